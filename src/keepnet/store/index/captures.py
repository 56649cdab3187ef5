"""What the index needs to know of captures: which have text, and which a choice of pages includes."""

from collections.abc import Collection, Iterator

from keepnet.model import Kind
from keepnet.page import pdf
from keepnet.store.db.database import Database, Row, id_list
from keepnet.store.reading.selection import LISTED, Selection
from keepnet.store.reading.view import END_OF_TIME, NEWEST, View

_IS_PAGE = f"{LISTED} AND c.status BETWEEN 200 AND 299"
_PDF_TYPES = ", ".join(f"'{name or ''}'" for name in pdf.MEDIA_TYPES)
_SCRIPT_TYPES = "'text/javascript', 'application/javascript', 'application/x-javascript'"
_HAS_TEXT = f"""content.kind != '{Kind.CSS}' AND CASE content.kind
    WHEN '{Kind.OTHER}' THEN coalesce(content.media_type, '') IN ({_PDF_TYPES})
    ELSE coalesce(content.media_type, '') NOT IN ({_SCRIPT_TYPES}) END"""


def captures_with_text(db: Database, run_id: int) -> Iterator[list[Row]]:
    """Yields the IDs of capture, URL and content for a run's pages, in batches."""
    sql = f"""SELECT c.id, c.url_id, c.content_id FROM capture c JOIN content ON content.id = c.content_id
        WHERE c.run_id = :run AND c.id > :after AND {_IS_PAGE} AND {_HAS_TEXT} ORDER BY c.id"""
    return db.batches(sql, {"run": run_id})


def chosen_captures(db: Database, crawl_id: int, selection: Selection, url_ids: Collection[int]) -> dict[Row, int]:
    """Gives the newest capture that a selection has of each content of some URLs, by the IDs of URL and content."""
    urls, values = id_list(url_ids), View(crawl_id, END_OF_TIME if selection.at is None else selection.at).values
    if not selection.is_view:
        until = END_OF_TIME if selection.until is None else selection.until
        chosen = f"c.crawl_id = :crawl AND c.url_id IN ({urls}) AND c.at BETWEEN {selection.since or 0:d} AND {until:d}"
        if selection.run is not None:
            chosen += f" AND c.run_id + 0 = (SELECT id FROM run WHERE crawl_id = :crawl AND number = {selection.run:d})"
    else:
        newest = db.column(f"SELECT {NEWEST} FROM (SELECT id AS url_id FROM url WHERE id IN ({urls})) known", values)
        chosen = f"c.id IN ({id_list(filter(None, newest))})"
    rows = db.rows(f"SELECT c.id, c.url_id, c.content_id FROM capture c WHERE {chosen} AND {_IS_PAGE}", values)
    return {(url_id, content_id): capture_id for capture_id, url_id, content_id in sorted(rows)}
