"""Where each URL goes in a mirror: wget's layout, with a name of its own for every URL and none outside the folder."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from keepnet.urls.normal import authority_of, path_of

Parts = tuple[str, ...]

_LONGEST_NAME = 230  # bytes; file systems allow 255
_UNSAFE = re.compile("[\x00-\x1f\x7f/\udc80-\udcff]")
_UNSAFE_ON_WINDOWS = re.compile('[\x00-\x1f\x7f/\udc80-\udcff\\\\:*?"<>|]|[. ]$')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)\s*(\..*)?")


class System(NamedTuple):
    is_windows: bool = os.name == "nt"
    ignores_case: bool = sys.platform in ("win32", "darwin")


def natural_parts(url: str, system: System) -> Parts:
    *folders, name = path_of(url).split("/")[1:]
    address, *fragment = url.partition("#")  # which tells a POST, or a hash route, from the page at its URL
    _, mark, query = address.partition("?")
    host = authority_of(url).replace(":", "+") if system.is_windows else authority_of(url)
    name = (name or "index.html") + (("@" if system.is_windows else "?") + query if mark else "") + "".join(fragment)
    parts = tuple(_safe(part, system) for part in (host, *filter(None, folders), name))
    if len(os.fsencode("/".join(parts))) > (200 if system.is_windows else 800):
        return (parts[0], "_long", _hash(url), _shortened(parts[-1], 80))
    return parts


def lay_out(wanted: Iterable[tuple[str, str]], system: System, is_folder: Callable[[Parts], bool]) -> dict[str, Parts]:
    """Gives each URL its path in a mirror.

    `wanted` pairs each URL with a suffix that its file must have, or none. Its order does not matter.
    """

    def key(parts: Parts) -> Parts:
        return tuple(part.casefold() for part in parts) if system.ignores_case else parts

    natural = {}
    for url, suffix in sorted(wanted):
        *folders, name = natural_parts(url, system)
        name = re.sub(r"(?i)(?<=.)\.x?html?(?=$|[?@#])", "", name) if suffix == ".md" else name
        has_suffix = name.lower().endswith((".html", ".htm") if suffix == ".html" else suffix)
        natural[url] = (*folders, name if has_suffix else name + suffix)
    folders_used = {key(parts[:end]) for parts in natural.values() for end in range(1, len(parts))}
    owners: dict[Parts, str] = {}
    for url, parts in natural.items():
        if key(parts) not in folders_used and not is_folder(parts):
            owners.setdefault(key(parts), url)
    layout = {}
    for url, parts in natural.items():
        stem, dot, extension = parts[-1].rpartition(".")
        tagged = f"{stem}~{_hash(url)}.{extension}" if dot and len(extension) < 10 else f"{parts[-1]}~{_hash(url)}"
        layout[url] = parts if owners.get(key(parts)) == url else (*parts[:-1], tagged)
    return layout


def _safe(segment: str, system: System) -> str:
    name = unquote_to_bytes(segment).decode("utf-8", "surrogateescape")
    name = (_UNSAFE_ON_WINDOWS if system.is_windows else _UNSAFE).sub(lambda mark: f"%{ord(mark[0]) & 0xFF:02X}", name)
    if name in (".", "..") or (system.is_windows and _DEVICE.fullmatch(name)):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    return _shortened(name, _LONGEST_NAME)


def _shortened(name: str, limit: int) -> str:
    if len(name.encode()) <= limit:
        return name
    extension = found[0] if (found := re.search(r"\.[a-zA-Z0-9]{1,8}$", name)) else ""
    return f"{name.encode()[: limit - 24].decode('utf-8', 'ignore')}~{_hash(name)}{extension}"


def _hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=5).hexdigest()
