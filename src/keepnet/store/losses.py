"""Takes records that `verify` could not read out of the database, so that the store is whole again without them."""

from msgspec.structs import replace

from keepnet.records import Fault, Outcome, Standing, is_success
from keepnet.store.captures import Capture, get_capture, tally_captures, update_capture
from keepnet.store.compaction import keeping_house, rewrite_wasteful
from keepnet.store.crawls import SavedCrawl, all_crawls
from keepnet.store.database import Database
from keepnet.store.housekeeping import drop_unused_rows
from keepnet.store.segments import path_of, size_of
from keepnet.store.storage import Storage

_IS_LOST = "coalesce((SELECT is_lost FROM record WHERE record.id = c.{}), FALSE)"
_BODY_IS_LOST = f"({_IS_LOST.format('body_id')} OR {_IS_LOST.format('rendered_id')})"
_HAS_LOSS = f"({_BODY_IS_LOST} OR {_IS_LOST.format('record_id')})"


def crawls_with_losses(db: Database) -> list[SavedCrawl]:
    harmed = db.column(f"SELECT DISTINCT crawl_id FROM capture c WHERE {_HAS_LOSS}")
    return [crawl for crawl in all_crawls(db, None) if crawl.id in harmed]


def write_off_losses(storage: Storage) -> tuple[int, list[str]]:
    """Gives how many captures got their body back from a later one, and the URLs of those that have none now."""
    db, restored, lost = storage.db, 0, []
    with keeping_house(storage, crawls_with_losses(db)) as report:
        with db.transaction():
            sql = (
                f"SELECT c.id, run_id, text, {_BODY_IS_LOST}, (SELECT size FROM content WHERE id = content_id) "
                f"FROM capture c JOIN url ON url.id = url_id WHERE {_HAS_LOSS} AND c.id > :after ORDER BY c.id"
            )
            for capture_id, run_id, url, is_body_lost, size in db.scan(sql, {}):
                old = get_capture(db, capture_id)
                assert old is not None
                new = _with_other_body(db, capture_id, old) if is_body_lost else replace(old, record_id=None)
                update_capture(db, capture_id, new)
                tally_captures(db, run_id, [(old, size or 0)], -1)
                tally_captures(db, run_id, [(new, size or 0)])
                restored += bool(is_body_lost and new.body_id and new.standing != Standing.ASIDE)
                lost += [url] * (new.error == Fault.LOST_RECORD)
            drop_unused_rows(db)
        segments = db.rows("SELECT id, length, place, name FROM segment WHERE state = 'sealed'")
        rewrite_wasteful(storage, report, [row[0] for row in segments if size_of(path_of(storage, *row[2:])) != row[1]])
    return restored, lost


def _with_other_body(db: Database, capture_id: int, capture: Capture) -> Capture:
    twin = db.row(
        "SELECT c.body_id, c.rendered_id FROM capture own CROSS JOIN capture c ON c.crawl_id = own.crawl_id "
        "AND c.url_id = own.url_id WHERE own.id = ? AND c.content_id = own.content_id AND c.status = own.status "
        f"AND c.body_id IS NOT NULL AND NOT {_BODY_IS_LOST} LIMIT 1",
        [capture_id],
    )
    if twin is not None:
        return replace(capture, record_id=None, body_id=twin[0], rendered_id=twin[1])
    if is_success(capture.status) and capture.standing != Standing.ASIDE:
        return Capture(capture.at, capture.fetched_at, Standing.TROUBLE, Outcome.FAILED, error=Fault.LOST_RECORD)
    # A redirect or an error status still says all that matters about it.
    return replace(capture, record_id=None, body_id=None, rendered_id=None, content_id=None, links_id=None)
