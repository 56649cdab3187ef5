"""The normal form of a URL: what a browser would ask for, with no fragment and no password."""

import re
from functools import lru_cache
from urllib.parse import quote

from ada_url import join_url

from keepnet.errors import UsageError

WEB_SCHEMES = ("http:", "https:")
FTP_SCHEMES = ("ftp:", "ftps:")
NETWORK_SCHEMES = WEB_SCHEMES + FTP_SCHEMES
MAX_LENGTH = 8192

_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21, "ftps": 990}
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")
_BAD_LABEL = re.compile(r"^\.|\.\.|[^.]{64}|[^\w.\-]")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.\-]*:")
_UNRESERVED = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~")
_CODECS = {"shift_jis": "cp932", "euc-kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs", "windows-874": "cp874"}


def resolve(base: str, reference: str, encoding: str | None = None) -> str | None:
    """Gives the normal form of a link, or None if no browser could follow it. `encoding` is that of the page."""
    reference = reference.partition("#")[0]
    if encoding and not reference.isascii():
        reference = _encode_query(reference, encoding)
    try:
        url: str = join_url(base, reference)
    except ValueError:
        return None
    if not url.startswith(NETWORK_SCHEMES):
        return url
    parts = url.split("/", 3)
    if len(parts) < 3 or parts[1]:
        return None
    if "@" in parts[2]:
        parts[2] = parts[2].rpartition("@")[2]
        url = "/".join(parts)
    if not _is_host(parts[2]):
        return None
    return _ESCAPE.sub(_normal_escape, url) if "%" in url else url


def normalize(url: str) -> str | None:
    return resolve("about:blank", url)


def read_url(text: str) -> str:
    """Reads a URL as a person types it: a bare `example.com` means `https://example.com`."""
    url = normalize(with_scheme(text)) if " " not in text.strip().partition("/")[0] else None
    shown = re.sub(r"//[^/]*@", "//", text)
    if url is None:
        raise UsageError(f"{shown!r} is not a URL. Write one such as https://example.com/docs/")
    if not url.startswith(NETWORK_SCHEMES):
        raise UsageError(f"Can't fetch {shown!r}. Use a URL that starts with http://, https:// or ftp://")
    return url


def with_scheme(text: str) -> str:
    text = text.strip()
    if text.startswith(("/", ".")) and not text.startswith("//"):
        return text
    has_port = re.match(r"[^/:]+:\d+(/|\?|$)", text)
    return text if has_scheme(text) and not has_port else "https://" + text.lstrip("/")


def has_scheme(reference: str) -> bool:
    return _SCHEME.match(reference) is not None


def fragment_of(reference: str) -> str:
    """Gives the fragment with its `#`, or nothing."""
    return "".join(reference.partition("#")[1:])


def origin_of(url: str) -> str:
    return "/".join(url.split("/", 3)[:3])


def authority_of(url: str) -> str:
    """Gives host and port; empty for a URL that has none, such as `mailto:`."""
    return url.split("/", 3)[2] if url.startswith(NETWORK_SCHEMES) else ""


def host_of(url: str) -> str:
    """Gives the unit of scope and politeness: the port counts, and `http`/`https` and `www.` twins are one."""
    return url.split("/", 3)[2].removeprefix("www.") if url.startswith(NETWORK_SCHEMES) else ""


def hostname_of(url: str) -> str:
    return _hostname(authority_of(url))


def port_of(url: str) -> int:
    port = authority_of(url).rpartition("]")[2].partition(":")[2]
    return int(port) if port else _DEFAULT_PORTS[url.partition(":")[0]]


def path_of(url: str) -> str:
    return url[len(origin_of(url)) :].partition("#")[0].partition("?")[0]


def _hostname(authority: str) -> str:
    return authority[1 : authority.find("]")] if authority.startswith("[") else authority.partition(":")[0]


@lru_cache(maxsize=4096)
def _is_host(authority: str) -> bool:
    """Says whether a resolver could take a name. The URL standard lets through some that none does."""
    name = _hostname(authority)
    return authority.startswith("[") or (0 < len(name) < 255 and not _BAD_LABEL.search(name))


def _normal_escape(match: re.Match[str]) -> str:
    # RFC 3986, 6.2.2: these spellings name the same resource.
    character = chr(int(match[0][1:], 16))
    return character if character in _UNRESERVED else match[0].upper()


def _encode_query(reference: str, encoding: str) -> str:
    """Escapes a query in the page's encoding, as browsers do, where ada would use UTF-8."""
    path, mark, query = reference.partition("?")
    codec = _CODECS.get(encoding.lower(), encoding)
    if codec.lower().startswith("utf-"):
        return reference

    def escape(match: re.Match[str]) -> str:
        try:
            return quote(match[0].encode(codec))
        except UnicodeError:
            return quote(f"&#{ord(match[0])};")
        except LookupError:
            return match[0]

    return path + mark + re.sub(r"[^\x00-\x7f]", escape, query)
