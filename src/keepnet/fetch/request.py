"""What to ask for, and how much of the answer to keep."""

from typing import NamedTuple

UNLIMITED = 2**62


class SizeLimits(NamedTuple):
    page_size: int  # a body that may hold links is cut here
    file_size: int  # any other body that is larger keeps its headers only


class Request(NamedTuple):
    url: str
    limits: SizeLimits
    method: str = "GET"
    headers: tuple[str, ...] = ()
    body: bytes | None = None
