"""Routes for the definitions of crawls and checks."""

from datetime import datetime
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponseBase
from ninja import Query

from keepnet.api.lists.parts import Listing, Row, by_name
from keepnet.api.resources import crawls
from keepnet.api.stores import Store
from keepnet.api.types import CHECK, CRAWL, SavedCrawl
from keepnet.errors import UsageError, did_you_mean
from keepnet.settings.schema import Option, options_of
from keepnet.web.crawl_edits import CrawlEdit, offered_options
from keepnet.web.http.access import store_of
from keepnet.web.http.lists import Paging, listed
from keepnet.web.http.routing import JsonSchema, answer, definition_in, many, one, route, schema_of, warnings_of
from keepnet.web.supervisor import the_supervisor

_OWN = {
    "name": {"type": "string", "description": "Default: made from the first URL."},
    "urls": {"type": ["array", "string"], "items": {"type": "string"}, "examples": [["https://example.com/"]]},
    "schedule": {"type": ["string", "null"], "description": "A cron expression."},
    "timezone": {"type": ["string", "null"], "description": "The schedule's. Default: UTC."},
}


class Standing(msgspec.Struct):
    """How a crawl or a check stands. `state` is new, starting, running, stopped, failed or finished."""

    state: str
    failure: str | None
    last_run: int | None
    next_due: datetime | None
    url_count: int


class Deleted(msgspec.Struct):
    deleted: str


def _schema_of(option: Option) -> JsonSchema:
    if option.metavar is None:
        return {"type": ["boolean", "null"], "description": option.help}
    kinds = ["integer"] if option.metavar == "N" else ["string", "number"]
    kinds += ["object", "array"] if option.repeatable or option.metavar == "BODY" else []
    return {"type": [*kinds, "null"], "description": option.help}


def _definition(kind: str, *required: str) -> JsonSchema:
    properties = _OWN | {name: _schema_of(option) for name, option in offered_options(kind).items()}
    return {"type": "object", "properties": properties, "required": [*required], "examples": [_EXAMPLE]}


_EXAMPLE = {"urls": ["https://example.com/"], "depth": 2}
_CRAWL, _CHECK = ({"allOf": [_definition(kind, "name"), schema_of(Standing)]} for kind in (CRAWL, CHECK))
DELETED = one(schema_of(Deleted))


@route("GET", "crawls", many(_CRAWL))
def list_crawls(request: HttpRequest, query: Query[Paging]) -> HttpResponseBase:
    """List the crawls.

    Each has the settings that differ from the defaults. One with many `urls` has them only when asked for by name.
    """
    return _list(request, query, CRAWL)


@route("POST", "crawls", one(_CRAWL), takes=_definition(CRAWL, "urls"), status_201="It is new")
def create_crawl(request: HttpRequest) -> HttpResponseBase:
    """Save a new crawl.

    It runs when a run is started, or at once if it has a schedule. The same request twice makes one crawl.
    """
    return _save(request, CRAWL, None, definition_in(request, None, Standing.__struct_fields__))


@route("GET", "crawls/{name}", one(_CRAWL))
def get_crawl(request: HttpRequest, name: str) -> HttpResponseBase:
    """Get a crawl."""
    return answer(request, _row_of(store := store_of(request), crawls.named(store, name, CRAWL), is_whole=True))


@route("PATCH", "crawls/{name}", one(_CRAWL), takes=_definition(CRAWL))
def change_crawl(request: HttpRequest, name: str) -> HttpResponseBase:
    """Change a crawl.

    What is left out stays as it is, and null is the default. A run that is under way keeps its settings.
    """
    saved = crawls.named(store_of(request), name, CRAWL)
    return _save(request, CRAWL, saved, definition_in(request, name, Standing.__struct_fields__))


@route("DELETE", "crawls/{name}", DELETED)
def delete_crawl(request: HttpRequest, name: str) -> HttpResponseBase:
    """Delete a crawl, with all its runs and pages."""
    return _delete(request, CRAWL, name)


@route("GET", "checks", many(_CHECK))
def list_checks(request: HttpRequest, query: Query[Paging]) -> HttpResponseBase:
    """List the link checks."""
    return _list(request, query, CHECK)


@route("GET", "checks/{name}", one(_CHECK))
def get_check(request: HttpRequest, name: str) -> HttpResponseBase:
    """Get a link check."""
    return answer(request, _row_of(store := store_of(request), crawls.named(store, name, CHECK), is_whole=True))


@route("PUT", "checks/{name}", one(_CHECK), takes=_definition(CHECK, "urls"), status_201="It is new")
def save_check(request: HttpRequest, name: str) -> HttpResponseBase:
    """Save a link check.

    What is left out takes its default.
    """
    saved, given = crawls.find(store_of(request), name, CHECK), definition_in(request, name, Standing.__struct_fields__)
    cleared = dict.fromkeys(["urls", "schedule", "timezone", *offered_options(CHECK)]) if saved else {"name": name}
    return _save(request, CHECK, saved, cleared | given)


@route("DELETE", "checks/{name}", DELETED)
def delete_check(request: HttpRequest, name: str) -> HttpResponseBase:
    """Delete a link check, with its runs and its report."""
    return _delete(request, CHECK, name)


def _list(request: HttpRequest, query: Paging, kind: str) -> HttpResponseBase:
    store = store_of(request)
    named = {crawl.name: crawl for crawl in crawls.list_crawls(store) if crawl.kind == kind}
    columns = [*_OWN, *Standing.__struct_fields__, *options_of(crawls.settings_type(kind))]
    return listed(
        request,
        query,
        lambda start: Listing(lambda: columns, by_name(named, lambda one: _row_of(store, named[one]), start)),
    )


def _row_of(store: Store, crawl: SavedCrawl, *, is_whole: bool = False) -> Row:
    view, starts = the_supervisor().overview(store, crawl), crawl.starts
    standing = Standing(view.state, view.failure, view.run.number if view.run else None, view.next_due, starts.size)
    urls = {"urls": crawls.start_urls(store, crawl)} if is_whole else {"urls": starts.head}
    urls = urls if len(urls["urls"]) == starts.size else {}  # a part could be sent back as the whole
    own = {"name": crawl.name, **urls, "schedule": crawl.schedule, "timezone": crawl.timezone}
    return own | msgspec.structs.asdict(standing) | crawl.settings


def _save(request: HttpRequest, kind: str, saved: SavedCrawl | None, given: dict[str, Any]) -> HttpResponseBase:
    store = store_of(request)
    edit = CrawlEdit(store, kind, saved)
    kept = edit.old.settings
    changes = {key: value for key, value in given.items() if key not in kept or kept[key] != value}
    for unknown in sorted(changes.keys() - _OWN.keys() - edit.options.keys()):
        if unknown in options_of(crawls.settings_type(kind)):
            raise UsageError(f"{unknown} can be set only from the command line.")
        raise UsageError(f"There is no setting {unknown}.{did_you_mean(unknown, [*_OWN, *edit.options])}")
    for error in edit.apply(changes):
        raise error
    crawl = edit.save()
    warnings_of(request).extend(edit.warnings)
    return answer(request, _row_of(store, crawl, is_whole=True), 200 if saved else 201)


def _delete(request: HttpRequest, kind: str, name: str) -> HttpResponseBase:
    crawls.delete(store := store_of(request), crawls.named(store, name, kind))
    return answer(request, Deleted(name))
