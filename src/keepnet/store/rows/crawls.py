"""Crawls: named start URLs and settings."""

import json
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from keepnet import clock
from keepnet.errors import NotFoundError, did_you_mean
from keepnet.store.db.database import Database, overwriting
from keepnet.store.rows.start_lists import PackedStarts, StartList, add_start_list, select_with_starts

CRAWL, CHECK = "crawl", "check"
HIDDEN = "hidden"  # the kind of one that is being copied in or deleted, and so is not whole


class SavedCrawl(NamedTuple):
    id: int
    kind: str
    name: str
    starts: StartList
    settings: dict[str, Any]
    schedule: str | None
    timezone: str | None
    due_at: int | None  # the last due time that started a run
    has_files: bool  # a check of local files, which only its command line can run again
    trouble: str | None  # why it last could not run under `serve`


def all_crawls(db: Database, kind: str | None = CRAWL) -> list[SavedCrawl]:
    return _select(db, "kind = coalesce(?, kind)", [kind])


def find_crawl(db: Database, name: str, kind: str = CRAWL) -> SavedCrawl | None:
    return next(iter(_select(db, "kind = ? AND name = ?", [kind, name])), None)


def crawls_covered(db: Database, pattern: str | None, kind: str | None = CRAWL) -> list[SavedCrawl]:
    """Finds crawls by name or wildcard; None is all of them."""
    return [crawl for crawl in all_crawls(db, kind) if pattern is None or fnmatchcase(crawl.name, pattern)]


def crawls_matching(db: Database, pattern: str | None, kind: str | None = CRAWL) -> list[SavedCrawl]:
    """Finds the crawls that the pattern covers, and raises if there is none."""
    if found := crawls_covered(db, pattern, kind):
        return found
    if not (crawls := all_crawls(db, kind)):
        raise NotFoundError("The store has no crawl yet. Make one with: keepnet crawl URL")
    names = [crawl.name for crawl in crawls]
    hint = did_you_mean(pattern or "", names) or f" It has {', '.join(names[:10])}{', …' * (len(names) > 10)}."
    raise NotFoundError(f"The store has no crawl named {pattern}.{hint}")


def crawl_with_id(db: Database, crawl_id: int) -> SavedCrawl:
    if found := _select(db, "id = ?", [crawl_id] if crawl_id < 2**63 else [0]):
        return found[0]
    raise NotFoundError("The store has no such crawl. It may have been deleted.")


def crawl_named(db: Database, name: str) -> SavedCrawl:
    if crawl := find_crawl(db, name):
        return crawl
    names = ", ".join(crawl.name for crawl in crawls_matching(db, name))
    raise NotFoundError(f"This takes one crawl, not a pattern. Name one of: {names}.")


def save_crawl(db: Database, kind: str, name: str, starts: PackedStarts, settings: dict[str, Any]) -> SavedCrawl:
    columns = "start_list_id, settings"
    with db.transaction("crawls"):
        row = [add_start_list(db, starts), json.dumps(settings), kind, name]
        if not db.execute("UPDATE crawl SET start_list_id = ?, settings = ? WHERE kind = ? AND name = ?", row):
            db.put("crawl", f"{columns}, kind, name", [row], overwriting("kind, name", columns))
    return _select(db, "kind = ? AND name = ?", [kind, name])[0]


def set_schedule(db: Database, crawl_id: int, schedule: str | None, timezone: str | None) -> None:
    """Saves a schedule. A new schedule counts from now."""
    db.execute(
        "UPDATE crawl SET schedule = :schedule, timezone = :zone, due_at = greatest(coalesce(due_at, 0), :now) "
        "WHERE id = :id AND (coalesce(schedule, '') != coalesce(:schedule, '') "
        "OR coalesce(timezone, '') != coalesce(:zone, ''))",
        {"schedule": schedule, "zone": timezone, "now": clock.now(), "id": crawl_id},
    )


def claim_due_time(db: Database, crawl_id: int, due_at: int) -> bool:
    """Claims a due time. Only the first to ask gets it, and only if it is later than the last."""
    return (
        db.execute("UPDATE crawl SET due_at = ? WHERE id = ? AND coalesce(due_at, 0) < ?", [due_at, crawl_id, due_at])
        > 0
    )


def note_trouble(db: Database, crawl_id: int, message: str | None) -> None:
    db.execute("UPDATE crawl SET trouble = ? WHERE id = ?", [message, crawl_id])


def note_files(db: Database, crawl_id: int, *, has_files: bool) -> None:
    db.execute("UPDATE crawl SET has_files = ? WHERE id = ?", [has_files, crawl_id])


def as_saved(settings: dict[str, Any]) -> dict[str, Any]:
    """Gives what the store would give back, for comparing."""
    return dict(json.loads(json.dumps(settings)))


def _select(db: Database, condition: str, values: list[Any]) -> list[SavedCrawl]:
    condition = f"kind != '{HIDDEN}' AND {condition} ORDER BY kind DESC, name"
    rows = select_with_starts(db, "crawl", SavedCrawl._fields, condition, values)
    for row in rows:
        row["settings"] = json.loads(row["settings"])
    return [SavedCrawl(**row) for row in rows]
