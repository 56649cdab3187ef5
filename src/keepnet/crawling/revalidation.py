"""Decides when a URL's previous capture can stand in for a new one. Nothing here does I/O."""

from collections.abc import Mapping
from typing import Any

from keepnet.crawling.messages import Claim
from keepnet.model import Response, is_success
from keepnet.page.document import Document, sniff_kind
from keepnet.page.http.decoding import Decoded
from keepnet.page.http.headers import charset_of, media_type_of
from keepnet.page.reading import ParseOptions
from keepnet.settings.following import following_in
from keepnet.store.rows.captures import Previous

_IN_REQUESTS = ("header", "user_agent", "user", "load_cookies", "login_url", "login_field", "proxy")
_IN_RENDERINGS = ("scroll", "click", "max_actions", "keep_xhr")
_PRESCAN = 1024  # the bytes within which HTML must declare its encoding


def asks_alike(settings: Mapping[str, Any], others: Mapping[str, Any]) -> bool:
    """Says whether two runs' saved settings make the same requests. Many servers vary without sending `Vary`."""
    accepts_alike = following_in(settings).wants_json == following_in(others).wants_json
    return accepts_alike and all(settings.get(name) == others.get(name) for name in _IN_REQUESTS + _IN_RENDERINGS)


def is_fresh(claim: Claim, previous: Previous, options: ParseOptions, now: int, *, checks_links: bool) -> bool:
    """Says whether the previous capture is young and whole enough that no request is needed."""
    capture = previous.capture
    age = max(0, now - capture.fetched_at)  # its writer's clock may have been ahead of ours
    if age >= claim.options.max_age * 1000 or claim.visit.returns or capture.error or not previous.original:
        return False
    if previous.was_asked_otherwise or (checks_links and (capture.status or 0) >= 400):
        return False
    is_whole = not previous.is_truncated or not claim.options.limits.file_size  # a check needs no file's body
    return is_whole and _has_links_for(previous, options) and not (capture.redirect and capture.sets_cookie)


def conditions_for(previous: Previous, options: ParseOptions) -> tuple[str, ...]:
    """Gives the headers of a conditional request (RFC 9110, 13.1), or none if a 304 would not do."""
    if not _is_reusable(previous) or previous.was_asked_otherwise or not _has_links_for(previous, options):
        return ()
    validators = (("If-None-Match", previous.capture.etag), ("If-Modified-Since", previous.capture.last_modified))
    return tuple(
        [f"{name}: {value}" for name, value in validators if value and value.isascii() and value.isprintable()]
    )


def parses_the_same(response: Response, previous: Previous, options: ParseOptions) -> bool:
    """Says whether a body that equals the previous one would be parsed as it was then, given the new headers."""
    return (
        _is_reusable(previous)
        and (previous.capture.status, previous.signature) == (response.status, options.signature)
        and previous.media_type == media_type_of(response.headers)
        and (previous.size or 0) <= options.max_size
        and "x-robots-tag" not in response.headers
        and _declared_encoding(response, options) == previous.encoding
    )


def _declared_encoding(response: Response, options: ParseOptions) -> str | None:
    start = Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(_PRESCAN)[0]
    kind = sniff_kind(media_type_of(response.headers), start)
    return Document(response.url, start, kind, options.encoding or charset_of(response.headers)).declared_encoding


def _has_links_for(previous: Previous, options: ParseOptions) -> bool:
    """Says whether its links were read as they would be now. Those of what a browser fetched were never read."""
    if previous.signature is None:
        return not (is_success(previous.capture.status) and options.reads_links_in(previous.media_type))
    return previous.signature == options.signature


def _is_reusable(previous: Previous) -> bool:
    capture = previous.capture
    is_whole = is_success(capture.status) and previous.original is not None and not previous.is_truncated
    return is_whole and capture.rendered_id is None  # a rendered page can change behind its shell
