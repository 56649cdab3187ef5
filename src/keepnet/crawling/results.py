"""What became of a claim, on its way to be saved."""

from collections.abc import Sequence
from typing import NamedTuple

from keepnet.model import Skip
from keepnet.store.rows.pending import PendingCapture
from keepnet.store.rows.visits import Via, Visit


class Skipped(NamedTuple):
    reason: Skip
    detail: str | None = None


class Result(NamedTuple):
    claim: Visit
    outcome: PendingCapture | Skipped
    sitemaps: Sequence[tuple[str, Via]] = ()
