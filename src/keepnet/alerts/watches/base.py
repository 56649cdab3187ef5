"""What all watches have in common."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from msgspec import Struct

from keepnet.alerts.conditions import Columns
from keepnet.alerts.messages import Event, Values
from keepnet.store.reading.selection import Selection
from keepnet.store.rows.runs import SavedRun

Tick = Callable[[], object]  # called often, and may raise to stop the work


class Baseline(Struct, frozen=True, omit_defaults=True):
    """What an alert has told so far: the view as a run left it, but for the values that are held."""

    run_id: int
    capture_id: int
    held: list[Values] = []  # items as they were before some trouble, or the links that are broken
    empty: list[str] = []  # the fields and pages that are known to have gone empty

    def view(self, tick: Tick) -> Selection:
        return Selection(through_run_id=self.run_id, through_capture_id=self.capture_id, admits=lambda _: not tick())


class Findings(NamedTuple):
    baseline: Baseline
    events: Iterable[Event] = ()  # with every field that `when` may name
    troubles: list[Event] = []  # noqa: RUF012 - it is never changed
    columns: Columns = ()
    hidden: frozenset[str] = frozenset()  # the fields that a message leaves out


class Watch(Protocol):
    def start(self, run: SavedRun, now: Baseline) -> Baseline:
        """Gives the baseline after a run that is compared with none."""

    def compare(self, before: Baseline, run: SavedRun, now: Baseline) -> Findings: ...
