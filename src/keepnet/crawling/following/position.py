"""Where a page stands in its series. A visit keeps this as JSON, so a series goes on from any committed page."""

from typing import Self

import msgspec


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int = 1
    digests: tuple[str, ...] = ()  # of the bodies of the first page and of the last few before this one
    gist: int | None = None  # of the page before
    blanks: int = 0  # the pages in a row that had that gist, after the first
    follows_json: bool = False
    asked: tuple[str, str | None] | None = None  # the URL and the body, where a redirect has changed them

    @classmethod
    def read(cls, text: str | None) -> Self:
        return msgspec.json.decode(text, type=cls) if text else cls()

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()
