"""The view: each URL's newest answer that is believed. Every query here takes URLs in batches."""

from collections.abc import Iterator
from typing import NamedTuple

from keepnet.model import Outcome, Standing
from keepnet.store.db.database import BATCH, Database, Row
from keepnet.store.rows.runs import BELIEVED, SavedRun

END_OF_TIME = 2**62
# `+ 0` keeps the planner from walking the primary key.
_LATEST = f"""SELECT id FROM capture n WHERE n.crawl_id = :crawl AND n.url_id = known.url_id AND n.at <= :at
    AND n.run_id <= :run AND n.id + 0 <= :capture AND {{}} AND {BELIEVED} ORDER BY n.at DESC, n.id DESC LIMIT 1"""
# A URL's newest answer, or the mark that it is gone. An error status stands only where there is nothing better.
NEWEST = "coalesce(({}), ({}))".format(
    _LATEST.format(f"n.standing IN ('{Standing.ANSWER}', '{Standing.GONE}')"),
    _LATEST.format(f"n.standing = '{Standing.TROUBLE}' AND n.status IS NOT NULL"),
)
_KNOWN = """(SELECT DISTINCT url_id FROM capture WHERE crawl_id = :crawl AND url_id > :after AND url_id <= :last
    ORDER BY 1 LIMIT {:d}) known"""
_IS_PAGE = "status BETWEEN 200 AND 299"


class View(NamedTuple):
    crawl_id: int
    at: int = END_OF_TIME
    through_run_id: int = END_OF_TIME
    through_capture_id: int = END_OF_TIME
    batch: int = BATCH  # URLs that are read at once

    @property
    def values(self) -> dict[str, object]:
        """Gives the values that NEWEST names."""
        return {"crawl": self.crawl_id, "at": self.at, "run": self.through_run_id, "capture": self.through_capture_id}


class Replacement(NamedTuple):
    """What a run has in the place of a page of the view. Pages that a reader can't tell apart have one look."""

    url_id: int
    is_gone: bool
    is_page: bool
    old_look: object
    new_look: object


def view_before(run: SavedRun) -> View:
    return View(run.crawl_id, through_run_id=run.id - 1)


def capture_ids_in(db: Database, view: View, after: int = 0, last: int = END_OF_TIME) -> Iterator[list[int]]:
    """Yields the view's captures and marks in batches, for the URL IDs past `after` and up to `last`."""
    return ([row[1] for row in rows if row[1]] for rows in _for_each_url(db, view, NEWEST, after, last))


def count_pages(db: Database, view: View) -> int:
    is_page = f"(SELECT {_IS_PAGE} FROM capture WHERE id = {NEWEST})"
    return sum(bool(row[1]) for rows in _for_each_url(db, view, is_page) for row in rows)


def unreached_urls(db: Database, run: SavedRun) -> Iterator[int]:
    """Yields the IDs of the URLs that earlier runs left standing, and for which this one has no capture."""
    reached = """SELECT standing FROM capture WHERE id =
        (SELECT capture_id FROM visit WHERE visit.run_id = :own AND visit.url_id = known.url_id)"""
    latest = _LATEST.format(f"n.standing != '{Standing.ASIDE}'")
    is_unreached = f"""CASE WHEN coalesce(({reached}), '{Standing.ASIDE}') = '{Standing.ASIDE}'
        THEN (SELECT standing != '{Standing.GONE}' FROM capture WHERE id = ({latest})) END"""
    return (row[0] for rows in _for_each_url(db, view_before(run), is_unreached, own=run.id) for row in rows if row[1])


def replacements(db: Database, run: SavedRun) -> Iterator[Replacement]:
    """Yields each page of the view before a run that the run would change or remove."""
    old = f"(SELECT id FROM capture WHERE id = {NEWEST} AND {_IS_PAGE})"
    sql = f"""SELECT known.id, known.url_id, known.standing = '{Standing.GONE}', known.{_IS_PAGE},
        known.content_id, (SELECT content_id FROM capture WHERE id = {old})
        FROM capture known WHERE run_id = :own AND id > :after AND standing IN ('{Standing.ANSWER}', '{Standing.GONE}')
        AND coalesce(outcome, '') NOT IN ('{Outcome.UNCHANGED}', '{Outcome.CACHED}') ORDER BY id"""
    for rows in db.batches(sql, view_before(run).values | {"own": run.id}):
        replaced = [row[1:] for row in rows if row[5]]
        contents = {content_id for row in replaced for content_id in row[3:] if content_id}
        looks = {
            content_id: (title, text_len) if title or text_len == 0 else content_id
            for content_id, title, text_len in db.rows_for(
                "SELECT id, title, text_len FROM content WHERE id IN", contents
            )
        }
        for url_id, is_gone, is_page, new, was in replaced:
            yield Replacement(url_id, bool(is_gone), bool(is_page), looks.get(was), looks.get(new))


def _for_each_url(
    db: Database, view: View, expression: str, after: int = 0, last: int = END_OF_TIME, **values: object
) -> Iterator[list[Row]]:
    sql = f"SELECT url_id, {expression} FROM {_KNOWN.format(view.batch)} ORDER BY 1"
    return db.batches(sql, view.values | values | {"last": last}, after)
