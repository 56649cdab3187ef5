"""What a check found."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Verdict(StrEnum):
    BROKEN = "broken"
    WARNING = "warning"
    UNVERIFIED = "unverified"
    SKIPPED = "skipped"
    OK = "ok"


class Position(Struct, frozen=True, order=True, gc=False, omit_defaults=True):
    """Lines and columns count from 1."""

    page: str
    line: int
    column: int
    text: str
    written: str = ""  # the address, as it stands there
    built: str = ""  # a page that was made of this source, with --sources


class Link(Struct, kw_only=True):
    url: str
    verdict: Verdict
    reason: str
    message: str
    status: int | None = None
    redirects: list[str] = []  # the URLs after this one, in order
    places: list[Position] = []
    internal: bool = False
    suggestion: str | None = None
    known: bool = False  # the baseline has it
    fails: bool = False  # it makes the check fail
    broken_since: datetime | None = None
    last_ok: datetime | None = None


class Fix(Struct, frozen=True):
    page: str
    line: int
    column: int
    old: str
    new: str


class CheckResult(Struct, kw_only=True):
    summary: dict[str, int]
    links: list[Link]
    mended: list[str] = []  # faults in the baseline that are gone
    notes: list[str] = []
    fixes: list[Fix] = []
    diff: str = ""  # of those

    @property
    def ok(self) -> bool:
        return not any(link.fails for link in self.links)

    @property
    def broken(self) -> list[Link]:
        return [link for link in self.links if link.verdict is Verdict.BROKEN]
