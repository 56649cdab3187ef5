"""A run's counts, kept with each change to its rows, so that no question about a run has to count them."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from keepnet.model import is_error
from keepnet.store.db.database import Database, adding_up

# Each visit is counted under one of these, or under "skipped REASON".
QUEUED, REQUEUED, DONE, UNLINKED = "visit queued", "visit requeued", "visit done", "visit unlinked"
SKIPPED = "visit skipped "
NEW_BYTES, ARCHIVE_BYTES = "new bytes", "archive bytes"
_CAPTURE = "capture "


class Ending(NamedTuple):
    """How some of a run's URLs ended."""

    outcome: str
    status: int | None
    error: str | None


class Progress(NamedTuple):
    done: int
    queued: int
    errors: int


@lru_cache(maxsize=1024)
def ending_name(outcome: str | None, status: int | None, error: str | None) -> str:
    return f"{_CAPTURE}{outcome} {status or ''} {error or ''}"


@lru_cache(maxsize=1024)
def _ending_named(name: str) -> Ending:
    _, outcome, status, error = name.split(" ")
    return Ending(outcome, int(status) if status else None, error or None)


class Tally(Counter[str]):
    def endings(self) -> list[tuple[Ending, int]]:
        return [(_ending_named(name), count) for name, count in self.items() if name.startswith(_CAPTURE)]

    @property
    def outcomes(self) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        for ending, count in self.endings():
            outcomes[ending.outcome] += count
        return outcomes

    @property
    def skipped(self) -> dict[str, int]:
        return {name.removeprefix(SKIPPED): count for name, count in self.most_common() if name.startswith(SKIPPED)}

    @property
    def spent(self) -> int:
        """Counts the URLs that count against --max-pages."""
        return self[DONE] + self[UNLINKED] + self[REQUEUED]

    @property
    def progress(self) -> Progress:
        endings = self.endings()
        errors = sum(count for ending, count in endings if is_error(ending.status, ending.error))
        return Progress(sum(count for _, count in endings), self[QUEUED] + self[REQUEUED], errors)


def tally_of(db: Database, run_id: int) -> Tally:
    return Tally(dict(db.rows("SELECT name, value FROM tally WHERE run_id = ? AND value != 0 ORDER BY name", [run_id])))


def add_to_tally(db: Database, run_id: int, changes: Mapping[str, int]) -> None:
    rows = [(run_id, name, change) for name, change in changes.items() if change]
    db.put("tally", "run_id, name, value", rows, adding_up("tally", "run_id, name", "value"))


def archive_bytes_of(db: Database, crawl_id: int) -> int:
    """Gives the room that a crawl takes in the archive, with what pruned runs still hold."""
    sql = "SELECT sum(value) FROM run CROSS JOIN tally ON run_id = run.id AND name = ? WHERE crawl_id = ?"
    return int(db.value(sql, [ARCHIVE_BYTES, crawl_id]) or 0)


def recount_archive_bytes(db: Database) -> None:
    """Counts each record, with its share of a dictionary, for the first run that names it.

    The counts and the tallies are read in one statement and their difference is added, so runs may go on meanwhile.
    """
    named = " UNION ALL ".join(
        f"SELECT {column} AS record_id, run_id FROM capture WHERE {condition}"
        for column, condition in (
            ("body_id", "TRUE"),
            ("record_id", "record_id != body_id"),
            ("rendered_id", "rendered_id IS NOT NULL"),
        )
    )
    # A subquery, since PostgreSQL can't guess the number of groups, and would join them by comparing every pair.
    size = """SELECT r.length * 1.0 * s.length / greatest(s.length - s.dictionary_size, 1)
        FROM record r JOIN segment s ON s.id = segment_id WHERE r.id = record_id"""
    sql = f"""SELECT run_id, coalesce(sum(size), 0) FROM (
        SELECT min(run_id) AS run_id, ({size}) AS size FROM ({named}) named GROUP BY record_id
        UNION ALL SELECT run_id, -value FROM tally WHERE name = ?
    ) sizes GROUP BY 1"""
    for run_id, change in db.rows(sql, [ARCHIVE_BYTES]):
        add_to_tally(db, run_id, {ARCHIVE_BYTES: round(change)})
