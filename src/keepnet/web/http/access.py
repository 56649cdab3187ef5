"""What stands before every route: the token, the store, and errors as JSON."""

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.csrf import csrf_exempt

from keepnet.api.resources import stores, tokens
from keepnet.api.stores import Store
from keepnet.errors import BusyError, ConflictError, KeepnetError, NotFoundError, OverloadError, StoreError
from keepnet.output.writers import json_of
from keepnet.web.access import Handler
from keepnet.web.http.turns import Turns
from keepnet.web.setup import this_server
from keepnet.web.throttle import WINDOW, Throttle, token_limits_for

ROOT = "/api/v1/"
_OPEN = (f"{ROOT}openapi.json", f"{ROOT}docs")  # these say nothing of the store
_STATUSES = {NotFoundError: 404, ConflictError: 409, BusyError: 409, OverloadError: 429, StoreError: 503}
_DJANGOS_ERRORS = {
    400: "The request is malformed, or is for a host name that the server was not given in --public-url.",
    404: f"There is no such route. They are listed at {ROOT}docs",
    405: f"This route does not take that method. See {ROOT}docs",
    500: "That is a fault of Keepnet's. The server's log has the details.",
}
_HOW = "Make one with `keepnet token NAME`, and send it as: Authorization: Bearer TOKEN"


def with_tokens(respond: Handler) -> Handler:
    """Makes the middleware. A route is reached only with a token that may use it, and finds the store open."""
    throttle, turns = Throttle(), Turns()

    def refusal_of(request: HttpRequest, store: Store) -> HttpResponse | None:
        scheme, _, text = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            return refusal(401, f"This needs a token. {_HOW}", {"WWW-Authenticate": "Bearer"})
        # A good token is never held up: none can be guessed, and a neighbour's wrong one should stop nobody.
        if (token := tokens.find(store, text.strip())) is None:
            if throttle.admits(token_limits_for(request)):
                return refusal(401, f"That token is wrong, or was revoked. {_HOW}", {"WWW-Authenticate": "Bearer"})
            return refusal(429, "Too many wrong tokens. Try again in five minutes.", {"Retry-After": f"{WINDOW:.0f}"})
        if not (token.can_change or request.method in ("GET", "HEAD") or request.path == f"{ROOT}sql"):
            return refusal(403, f"This token can only read. For more: keepnet token {token.name} --can-change")
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refusal(400, "The address has a NUL character. Take it out.")
        return None

    def handle(request: HttpRequest) -> HttpResponseBase:
        if not request.path.startswith("/api/") or request.path in _OPEN:
            return respond(request)
        with ExitStack() as stack:
            try:
                store = request.META["keepnet.store"] = stack.enter_context(Store(this_server().store))
                # With PostgreSQL, requests also wait for the network, and that is best done side by side.
                with turns.turn() if stores.info(store).folder else nullcontext():
                    response = refusal_of(request, store) or _as_json(respond(request))
            except KeepnetError as error:
                return refusal_for(error)
            if response.streaming:
                response._resource_closers.append(stack.pop_all().close)  # type: ignore[attr-defined]
        response.headers["Cache-Control"] = "no-store"
        return response

    return handle


@csrf_exempt
def no_such_route(request: HttpRequest, rest: str) -> HttpResponse:
    """Answers in the place of the admin, which would ask for a login."""
    return refusal(404, _DJANGOS_ERRORS[404])


def store_of(request: HttpRequest) -> Store:
    store: Store = request.META["keepnet.store"]
    return store


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> HttpResponse:
    text = message.encode("utf-8", "replace").decode()
    return HttpResponse(json_of({"error": text}), "application/json", status, headers=dict(headers or {}))


def refusal_for(error: KeepnetError) -> HttpResponse:
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    setting, message = getattr(error, "setting", None), str(error)
    return refusal(status, f"{setting}: {message}" if setting and not message.startswith(setting) else message)


def _as_json(response: HttpResponseBase) -> HttpResponseBase:
    if response.status_code not in _DJANGOS_ERRORS or response.get("Content-Type") == "application/json":
        return response
    allowed = {"Allow": response["Allow"]} if "Allow" in response.headers else {}
    return refusal(response.status_code, _DJANGOS_ERRORS[response.status_code], allowed)
