"""How a route is declared, and how it comes to stand in the OpenAPI document."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from ninja import NinjaAPI, Schema, Swagger
from ninja.errors import ValidationError

from keepnet.api.notices import captured_warnings
from keepnet.errors import KeepnetError, UsageError, did_you_mean
from keepnet.output.writers import json_of
from keepnet.version import VERSION
from keepnet.web.http.access import refusal, refusal_for

JsonSchema = dict[str, Any]
View = Callable[..., HttpResponseBase]
_REFERENCE = "#/components/schemas/{name}"
_TEXT = {"type": "string"}
_WARNINGS = {"type": "array", "items": _TEXT, "description": "What the answer lacks. It is left out if nothing."}
_ERRORS = {
    400: "Something in the request is wrong",
    401: "There is no valid token",
    403: "The token can only read",
    404: "The store has no such thing",
    409: "It has changed meanwhile, or is in use",
    413: "The request is too large",
    429: "Too many wrong tokens, queries or runs",
    503: "The store can't be used",
}
_DESCRIPTION = """Crawls, stored pages, items and SQL. Make a token with `keepnet token NAME [--can-change]`.

A list has `rows` and `next`. Repeat the request with that as `cursor` until it is null: a part may be short, or empty,
and not be the last. With `format=jsonl` or `csv`, the whole list comes in one stream."""

api = NinjaAPI(
    title="Keepnet",
    version=VERSION,
    description=_DESCRIPTION,
    docs=Swagger(settings={"validatorUrl": None}),  # which is on another host
    openapi_extra={"security": [{"token": []}]},
)
_components: dict[str, JsonSchema] = {}


class Error(msgspec.Struct):
    """The cause, and the fix."""

    error: str


class Gives(NamedTuple):
    """What a route answers, by media type."""

    content: Mapping[str, JsonSchema]


def schema_of(kind: Any) -> JsonSchema:
    (schema,), components = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    _components.update(components)
    return schema


def one(schema: JsonSchema) -> Gives:
    return Gives({"application/json": {"allOf": [schema, {"properties": {"warnings": _WARNINGS}}]}})


def many(row: JsonSchema, **facts: Any) -> Gives:
    """`facts` are the types of what else the list has."""
    own = {"rows": {"type": "array", "items": row}, "next": {"type": ["string", "null"]}}
    own |= {name: schema_of(kind) for name, kind in facts.items()}
    whole = {"type": "object", "properties": own | {"warnings": _WARNINGS}, "required": [*own]}
    return Gives({"application/json": whole, "application/x-ndjson": {}, "text/csv": {}})


def route(
    method: str, path: str, gives: Gives | None, *, takes: JsonSchema | None = None, name: str = "", **more: str
) -> Callable[[View], View]:
    """Adds a route. `more` describes its other good answers, as in `status_201="It is new"`."""

    def add(view: View) -> View:
        @functools.wraps(view)
        def checked(request: HttpRequest, **given: Any) -> HttpResponseBase:
            _refuse_unknown(request, [one for one in given.values() if isinstance(one, Schema)])
            if not takes and request.body.strip() not in (b"", b"{}", b"null"):
                raise UsageError("This route takes no body. Its parameters, if it has any, go in the address.")
            with captured_warnings() as request.META["keepnet.warnings"]:
                return view(request, **given)

        summary, _, description = (view.__doc__ or "").partition("\n")
        good = {200: "Done"} | {int(key.removeprefix("status_")): text for key, text in more.items()}
        content = {kind: {"schema": schema} for kind, schema in gives.content.items()} if gives else {}
        answers = {status: {"description": text, "content": content} for status, text in good.items()}
        failure = {"application/json": {"schema": schema_of(Error)}}
        answers |= {status: {"description": text, "content": failure} for status, text in _ERRORS.items()}
        body = {"requestBody": {"required": True, "content": {"application/json": {"schema": takes}}}} if takes else {}
        return api.api_operation(
            [method],
            path,
            operation_id=name or view.__name__,
            summary=summary,
            description=" ".join(description.split()) or " ",
            tags=[path.partition("/")[0]],
            openapi_extra={"responses": answers, **body},
        )(checked)

    return add


def finish_document() -> None:
    """Adds what the routes refer to. Call it once they are all there."""
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    make = api.get_openapi_schema

    def document(**options: Any) -> Any:
        made = make(**options)
        made["components"] = {"schemas": _components, "securitySchemes": schemes}
        return made

    api.get_openapi_schema = document  # type: ignore[method-assign]


def body_of(request: HttpRequest) -> dict[str, Any]:
    try:
        return msgspec.json.decode(request.body.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
        raise UsageError(f'The body must be a JSON object, such as {{"name": "value"}}. {error}.') from None


def definition_in(request: HttpRequest, name: str | None, ignored: tuple[str, ...]) -> dict[str, Any]:
    """Gives a body less what a GET gave and can't be set, so that an answer can be changed and sent back."""
    body = body_of(request)
    given = {key: value for key, value in body.items() if key not in (*ignored, "warnings")}
    if body and not given:
        raise UsageError(f"{next(iter(body))}: it is only reported, and can't be set.")
    if name is not None and given.pop("name", name) != name:
        raise UsageError("name: it differs from the one in the address, and nothing can be renamed. Leave it out.")
    if "\\u0000" in json_of(given).decode().replace("\\\\", ""):
        raise UsageError("The body has a NUL character. Take it out.")
    return given


def warnings_of(request: HttpRequest) -> list[str]:
    """Gives the list that holds the library's warnings so far, and to which a route may add."""
    lines: list[str] = request.META["keepnet.warnings"]
    return lines


def answer(request: HttpRequest, value: Mapping[str, Any] | msgspec.Struct, status: int = 200) -> HttpResponse:
    fields = msgspec.structs.asdict(value) if isinstance(value, msgspec.Struct) else {**value}
    fields |= {"warnings": [*dict.fromkeys(lines)]} if (lines := warnings_of(request)) else {}
    return HttpResponse(json_of(fields), "application/json", status)


def _refuse_unknown(request: HttpRequest, schemas: list[Schema]) -> None:
    """Raises for a misspelt parameter, which would otherwise give the answer to another question."""
    known = [field.alias or name for schema in schemas for name, field in type(schema).model_fields.items()]
    for unknown in sorted(request.GET.keys() - {*known}):
        hint = did_you_mean(unknown, known) or f" This takes {', '.join(known) or 'none'}."
        raise UsageError(f"There is no parameter {unknown}.{hint}")


@api.exception_handler(KeepnetError)
def _refused(request: HttpRequest, error: KeepnetError) -> HttpResponse:
    return refusal_for(error)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
    return refusal(400, "; ".join(f"{one['loc'][-1]}: {one['msg']}" for one in error.errors))
