"""HTTP header blocks."""

import re
from functools import lru_cache
from urllib.parse import quote

from keepnet.model import Kind, Response
from keepnet.page.linking.references import refresh_target
from keepnet.urls.normal import resolve

_STATUS = re.compile(rb"HTTP/[\d.]+\s+(\d{3})")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)
_LINK = re.compile(r"""<([^<>\n]*+)>((?:[^"<,\n]++|"(?:[^"\\\n]++|\\.)*+"?)*+)""")
_LINK_PARAMETER = re.compile(r""";\s*+([^\s=;]++)\s*+=\s*+(?:"((?:[^"\\]++|\\.)*+)"?|'?([^;']*+))""")
_PRINTABLE = "".join(map(chr, range(0x20, 0x7F)))
LISTING_TYPE = "text/x-ftp-listing"
_KINDS = {
    "text/html": Kind.HTML,
    "application/xhtml+xml": Kind.XHTML,
    "text/css": Kind.CSS,
    "text/markdown": Kind.MARKDOWN,
    "text/xml": Kind.XML,
    "application/xml": Kind.XML,
    "application/json": Kind.TEXT,
    "image/svg+xml": Kind.OTHER,
    LISTING_TYPE: Kind.LISTING,
}
LINKLESS = (Kind.OTHER, Kind.TEXT, Kind.MARKDOWN)


def parse_head(head: bytes) -> tuple[int | None, dict[str, str]]:
    """Gives the status and the headers. A repeated header's values are joined by line feeds."""
    status = _STATUS.match(head)
    headers: dict[str, str] = {}
    name = ""
    for line in head.decode("latin-1").split("\n")[1:]:
        if name and line[:1] in (" ", "\t"):
            headers[name] += " " + line.strip(" \t\r")
            continue
        key, colon, value = line.partition(":")
        if colon:
            name, value = key.strip().lower(), value.strip(" \t\r")
            headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return int(status[1]) if status else None, headers


def media_type_of(headers: dict[str, str]) -> str | None:
    return _media_type_in(headers.get("content-type", ""))


@lru_cache(maxsize=256)
def _media_type_in(content_type: str) -> str | None:
    media_type = content_type.rpartition("\n")[2].partition(";")[0].partition(",")[0]
    return media_type.strip().lower() if "/" in media_type else None


def charset_of(headers: dict[str, str]) -> str | None:
    found = _CHARSET.search(headers.get("content-type", ""))
    return found[1] if found else None


def declared_size(headers: dict[str, str]) -> int | None:
    length = headers.get("content-length", "")
    return int(length) if length.isascii() and length.isdigit() and len(length) < 18 else None


@lru_cache(maxsize=256)
def kind_of(media_type: str | None) -> Kind | None:
    """Gives the kind of a media type, or None when only the body can tell."""
    if media_type is None or media_type in ("unknown/unknown", "application/unknown", "*/*"):
        return None
    if kind := _KINDS.get(media_type):
        return kind
    if media_type.endswith("+xml"):
        return Kind.XML
    is_text = media_type.startswith("text/") or media_type.endswith(("+json", "javascript"))
    return Kind.TEXT if is_text else Kind.OTHER


def has_links(headers: dict[str, str]) -> bool:
    return kind_of(_media_type_in(headers.get("content-type", ""))) not in LINKLESS


def location_of(response: Response) -> str | None:
    """Gives where a redirect leads. Raw bytes in the header are percent-encoded as they came."""
    location = response.headers.get("location", "").partition("\n")[0]
    return _resolve(response.url, location) if location else None


def next_links(url: str, headers: dict[str, str]) -> list[str]:
    """Gives the targets of `Link: <…>; rel=next` (RFC 8288, 3)."""
    targets = []
    for link in _LINK.finditer(headers.get("link", "")):
        parameters = [(name.lower(), quoted or bare) for name, quoted, bare in _LINK_PARAMETER.findall(link[2])]
        first = dict(reversed(parameters))
        if "next" in first.get("rel", "").lower().split() and not first.get("anchor"):
            targets.append(_resolve(url, link[1]))
    return list(dict.fromkeys(filter(None, targets)))


def refresh_link(url: str, headers: dict[str, str]) -> str | None:
    reference = refresh_target(headers.get("refresh", "").partition("\n")[0])
    return _resolve(url, reference) if reference else None


def _resolve(base: str, reference: str) -> str | None:
    return resolve(base, quote(reference, _PRINTABLE, "latin-1"))
