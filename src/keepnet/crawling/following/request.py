"""What a hook asks for."""

import json as json_module
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from keepnet.errors import UsageError
from keepnet.settings import bodies
from keepnet.urls.keys import request_line

MAX_META = 1024**2


class Request:
    """A URL for a crawl to visit. With `json` or `form` it is POSTed, and `meta` becomes its page's."""

    def __init__(
        self,
        url: str,
        *,
        method: str | None = None,
        json: str | dict[str, Any] | list[Any] | None = None,
        form: Mapping[str, Any] | None = None,
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(url, str):
            raise UsageError(f"A Request's URL is a text, and this is {url!r:.80}.")
        self.url, self.method = url, (method or ("GET" if json is None and form is None else "POST")).upper()
        if self.method not in ("GET", "POST"):
            raise UsageError(f"A crawl only reads, so a Request's method is GET or POST, and not {method}.")
        if json is not None and (form is not None or self.method == "GET"):
            raise UsageError("A Request with `json` is a POST of that alone.")
        if not isinstance(form, Mapping | None):
            raise UsageError("""A Request's form is a dict, such as {"q": "rods"}.""")
        self.body: str | None = None
        if json is not None:  # a text may come from a page, so it never names a file
            self.body = bodies.json_body(json_module.loads(json) if isinstance(json, str) else json)
        elif self.method == "POST":
            self.body = bodies.form_body(bodies.pairs_in(form or {}))
        elif form:  # as a browser sends a form whose method is GET
            self.url = f"{url.partition('#')[0].partition('?')[0]}?{urlencode(bodies.pairs_in(form))}"
        self.meta: dict[str, Any] = json_module.loads(_checked(meta)) if meta is not None else {}

    def __repr__(self) -> str:
        return f"<Request {request_line(self.url, self.body)}>"


def meta_text(request: Request) -> str | None:
    return _checked(request.meta) if request.meta else None


def _checked(meta: object) -> str:
    if not isinstance(meta, Mapping):
        raise UsageError("""A Request's meta is a dict, such as {"category": "rods"}.""")
    try:
        text = json_module.dumps(dict(meta), allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"A Request's meta is stored as JSON, and this can't be: {error}.") from None
    if len(text) > MAX_META:
        raise UsageError(f"A Request's meta has {len(text):,} characters, and the limit is {MAX_META:,}.")
    return text
