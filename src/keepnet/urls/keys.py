"""A page's key: the text that the store knows it by.

For a GET that is its URL, with its hash route if it has one. For a POST it is the URL, with a digest of the body as
its fragment. No link can spell such a key, since a link loses its fragment.
"""

import json
from contextlib import suppress
from hashlib import blake2b

from keepnet.urls.normal import normalize

_POST = "#POST-"


def key_for(url: str, body: str | None) -> str:
    """Gives the key of a GET, or of a POST of this body. The order of a JSON object's members does not count."""
    if body is None:
        return url
    with suppress(ValueError, RecursionError):
        body = json.dumps(json.loads(body), sort_keys=True)
    return without_fragment(url) + _POST + blake2b(body.encode("utf-8", "replace"), digest_size=12).hexdigest()


def key_of_method(url: str, method: str) -> str:
    """Gives the key of a request that is neither GET nor POST. Only imports have those, and they are no pages."""
    return f"{url}#{method}"


def method_in(key: str) -> str:
    fragment = key.partition("#")[2]
    return "POST" if _POST in key else fragment if fragment.isalpha() else "GET"


def url_of(key: str) -> str:
    return key.partition(_POST)[0]


def method_of(body: str | None) -> str:
    return "GET" if body is None else "POST"


def request_line(key: str, body: str | None) -> str:
    """Names a page for people. A long body keeps its end, which is where a series' requests tend to differ."""
    if body is None:
        return key
    return f"POST {url_of(key)} {body if len(body) <= 160 else f'{body[:40]}…{body[-119:]}'}".rstrip()


def without_fragment(key: str) -> str:
    """Gives the URL that the server is asked for."""
    return key.partition("#")[0]


def route_in(reference: str) -> str:
    """Gives a reference's hash route, such as `#/cart` or `#!cart`, in normal form; or nothing."""
    fragment = reference.strip().partition("#")[2]
    if not fragment.startswith(("/", "!")) or not fragment.strip("/!"):
        return ""
    return "#" + (normalize(f"http://a/?{fragment.replace('#', '%23')}") or "").partition("?")[2]
