"""Takes records that `verify` could not read out of the database, as far as that loses nothing."""

from typing import NamedTuple

from msgspec.structs import replace

from keepnet.model import Fault, Outcome, Standing, is_success
from keepnet.store.archive.segments import path_of, size_of
from keepnet.store.db.database import Database, Row
from keepnet.store.maintenance.compaction import rewrite_wasteful
from keepnet.store.maintenance.locking import TOPIC, maintaining
from keepnet.store.maintenance.unused_rows import drop_unused_rows
from keepnet.store.rows.captures import KEPT_SIZE, Capture, get_capture, tally_captures, update_capture
from keepnet.store.rows.crawls import CRAWL, SavedCrawl, all_crawls
from keepnet.store.storage import Storage

_IS_LOST = "coalesce((SELECT is_lost FROM record WHERE record.id = c.{}), FALSE)"
_BODY_IS_LOST = f"({_IS_LOST.format('body_id')} OR {_IS_LOST.format('rendered_id')})"
_HAS_LOSS = f"({_BODY_IS_LOST} OR {_IS_LOST.format('record_id')})"
_HARMED = f"""
    SELECT c.id, run_id, text, {_BODY_IS_LOST}, (SELECT {KEPT_SIZE} FROM content WHERE id = content_id),
        (SELECT kind = '{CRAWL}' FROM crawl WHERE id = crawl_id)
    FROM capture c JOIN url ON url.id = url_id WHERE {_HAS_LOSS} AND c.id > :after ORDER BY c.id"""


class Losses(NamedTuple):
    restored: int  # captures that now share the body of another with the same bytes
    left: list[str]  # the URLs of those whose version no record holds


def crawls_with_losses(db: Database) -> list[SavedCrawl]:
    harmed = db.column(f"SELECT DISTINCT crawl_id FROM capture c WHERE {_HAS_LOSS}")
    return [crawl for crawl in all_crawls(db, None) if crawl.id in harmed]


def mend_losses(storage: Storage, *, write_off: bool) -> Losses:
    """Restores lost captures from their twins.

    What is left still names its record, in case that turns up. With `write_off` it becomes a failure.
    """
    db, restored, left = storage.db, 0, []

    def mend(row: Row) -> None:
        nonlocal restored
        capture_id, run_id, url, is_body_lost, size, is_of_crawl = row
        old = get_capture(db, capture_id)
        assert old is not None
        new = replace(old, record_id=None)
        if is_body_lost and not (is_of_crawl and is_success(old.status) and old.standing != Standing.ASIDE):
            new.body_id = new.rendered_id = None  # its row says all that matters, and a check fetches anew
        elif is_body_lost and (twin := _twin_of(db, capture_id)):
            new.body_id, new.rendered_id = twin
            restored += 1
        elif is_body_lost:
            left.append(url)
            if not write_off:
                return
            new = Capture(old.at, old.fetched_at, Standing.TROUBLE, Outcome.FAILED, error=Fault.LOST_RECORD)
            tally_captures(db, run_id, [(old, size or 0)], -1)
            tally_captures(db, run_id, [(new, 0)])
        update_capture(db, capture_id, new)

    with maintaining(storage, crawls_with_losses(db)) as report:
        for rows in db.batches(_HARMED, {}):
            db.write_in_turns(rows, mend, TOPIC)
        drop_unused_rows(db)
        segments = db.rows("SELECT id, length, place, name FROM segment WHERE state = 'sealed'")
        rewrite_wasteful(
            storage, report, [row[0] for row in segments if size_of(path_of(storage.place, *row[2:])) != row[1]]
        )
    return Losses(restored, left)


def _twin_of(db: Database, capture_id: int) -> tuple[int, int | None] | None:
    return db.row(
        "SELECT c.body_id, c.rendered_id FROM capture own CROSS JOIN capture c ON c.crawl_id = own.crawl_id "
        "AND c.url_id = own.url_id WHERE own.id = ? AND c.content_id = own.content_id AND c.status = own.status "
        f"AND c.body_id IS NOT NULL AND NOT {_BODY_IS_LOST} LIMIT 1",
        [capture_id],
    )
