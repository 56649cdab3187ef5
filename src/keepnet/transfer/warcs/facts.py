"""What an export says beyond the answers themselves, so that an import gives the same history.

Each is JSON in one field of an `application/warc-fields` block, which other tools neither index nor replay. What is
read comes from a file, so every value is checked.
"""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from keepnet.model import Fault, Kind, Outcome, QuarantineCause, Standing, StopReason, Via

_Text = Annotated[str, Meta(pattern=r"\A[^\x00]*\Z")]
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Time = Annotated[int, Meta(gt=0, lt=253_402_300_800_000)]  # before the year 10000


class CrawlFacts(Struct, omit_defaults=True):
    """The settings that stored pages are read by."""

    content_selector: _Text | None = None
    drop: list[_Text] = []
    drop_param: list[_Text] = []


class RunFacts(Struct, omit_defaults=True):
    """It holds for the records after it."""

    number: Annotated[int, Meta(gt=0, lt=2**30)]
    started_at: _Time
    finished_at: _Time | None = None
    stopped_by: StopReason | None = None
    is_complete: bool = False
    is_pruned: bool = False
    quarantined_by: QuarantineCause | None = None
    quarantine: _Text | None = None
    is_withheld: bool = False


class ContentFacts(Struct, omit_defaults=True):
    """How a body was read, which depended on the crawl's settings."""

    digest: bytes
    kind: Kind
    size: Annotated[int, Meta(ge=0, lt=2**62)]
    media_type: _Text | None = None
    encoding: Annotated[str, Meta(pattern=r"\A[\w:.-]{1,40}\Z")] | None = None
    truncated: bool = False
    title: _Text | None = None
    text_len: _Count | None = None


class CaptureFacts(Struct, omit_defaults=True):
    at: _Time
    fetched_at: _Time
    standing: Standing
    outcome: Outcome | None = None
    status: Annotated[int, Meta(ge=0, le=999)] | None = None
    error: Fault | None = None
    detail: _Text | None = None
    redirect: _Text | None = None
    elapsed_ms: _Count | None = None
    route: _Text = ""
    request_body: _Text | None = None
    depth: _Count | None = None
    parent: _Text | None = None
    via: Via | None = None
    meta: dict[str, Any] | None = None
    content: ContentFacts | None = None


Facts = TypeVar("Facts", CrawlFacts, RunFacts, CaptureFacts)
_NAMES = {CrawlFacts: b"Keepnet-Crawl: ", RunFacts: b"Keepnet-Run: ", CaptureFacts: b"Keepnet-Capture: "}


def field_of(facts: CrawlFacts | RunFacts | CaptureFacts) -> bytes:
    return _NAMES[type(facts)] + msgspec.json.encode(facts) + b"\r\n"


def facts_in(block: bytes, kind: type[Facts]) -> Facts | None:
    """Gives None if the block has no such field, and raises ValueError if it can't be read."""
    for line in block.split(b"\r\n"):
        if line.startswith(name := _NAMES[kind]):
            try:
                return msgspec.json.decode(line.removeprefix(name), type=kind)
            except (msgspec.MsgspecError, RecursionError) as error:
                raise ValueError(str(error)) from error
    return None
