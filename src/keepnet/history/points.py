"""A point in a crawl's history, which users name by a run's number or by a time."""

from typing import NamedTuple

from keepnet.errors import UsageError
from keepnet.settings import values
from keepnet.store import Database
from keepnet.store.reading.selection import Selection
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun, run_numbered, runs_with_captures


class Point(NamedTuple):
    run: SavedRun | None  # the last that had begun
    at: int | None = None

    @property
    def view(self) -> Selection:
        return Selection(through_run_id=self.run.id) if self.run and self.at is None else Selection(at=self.at)


def point_in(db: Database, crawl: SavedCrawl, given: object, flag: str, *, end_of_day: bool) -> Point:
    """Reads a run's number, a time or an age. Eight digits or more are a time."""
    try:
        if (written := str(given).strip()).isdecimal() and (isinstance(given, int) or len(written) < 8):
            return Point(run_numbered(db, crawl, values.whole(1)(given)))
        at = values.moment(given, end_of_day=end_of_day)
    except UsageError as error:
        raise UsageError(f"{flag}: {error} A run's number will do too.") from error
    begun = [run for run in runs_with_captures(db, crawl.id) if run.started_at <= at and not run.is_withheld]
    return Point(begun[-1] if begun else None, at)
