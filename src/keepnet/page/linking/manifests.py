"""A web app's manifest, which names its icons and screenshots."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

MEDIA_TYPE = "application/manifest+json"
MAX_BYTES = 1024**2

_NAME = re.compile(r"[^?#]*(?:\.webmanifest|/manifest\.json)(?:\?.*)?")
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_PART = re.compile(rf'"(icons|screenshots)"\s*:\s*\[|"src"\s*:\s*({_STRING})|{_STRING}|\]')


def is_manifest(url: str) -> bool:
    return "manifest" in url and _NAME.fullmatch(url) is not None


def images_in(source: str) -> Iterator[tuple[str, int]]:
    """Yields each image's address, and its offset. Bundlers' files of the same name have `src` outside such lists."""
    is_in_list = False
    for part in _PART.finditer(source, 0, MAX_BYTES):
        if part[1] or part[0] == "]":
            is_in_list = bool(part[1])
        elif part[2] and is_in_list:
            with suppress(ValueError):
                yield json.loads(part[2]), part.start(2) + 1
