"""Captures: what one URL answered at one time."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from keepnet.model import Content, Fault, Kind, Outcome, Response, Standing, is_redirect, is_trouble
from keepnet.page.headers import location_of
from keepnet.page.links import Links, unpack_links
from keepnet.store.archive.warc import Original
from keepnet.store.db.database import Database, Row
from keepnet.store.rows.tallies import NEW_BYTES, add_to_tally, ending_name
from keepnet.store.rows.urls import find_url


class Capture(msgspec.Struct, gc=False):
    at: int  # its place in history
    fetched_at: int  # when the server was last asked; earlier than `at` for a cached page
    standing: str
    outcome: str | None
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    redirect: str | None = None
    sets_cookie: bool = False
    is_challenge: bool = False
    etag: str | None = None
    last_modified: str | None = None
    elapsed_ms: int | None = None
    content_id: int | None = None
    links_id: int | None = None
    record_id: int | None = None  # its own record, which may be a revisit
    body_id: int | None = None  # the record that holds its body
    rendered_id: int | None = None


class Previous(NamedTuple):
    """A URL's last answer in a crawl, with what it takes to ask for it conditionally and to replay it."""

    capture: Capture
    original: Original | None
    content_digest: bytes | None
    is_truncated: bool
    signature: str | None
    packed_links: bytes | None


OWN_FRAGMENT = "to an anchor"  # the detail of a redirect that overrides its link's fragment
_COLUMNS = Capture.__struct_fields__
_LISTED = ", ".join(f"c.{name}" for name in _COLUMNS)
_REPLAYABLE = f"""
    SELECT {_LISTED}, warc_id, date, payload_digest, content.digest, truncated, signature, packed FROM capture c
    LEFT JOIN record ON record.id = body_id AND NOT is_lost LEFT JOIN content ON content.id = content_id
    LEFT JOIN links ON links.id = links_id"""
_PREVIOUS = f"""{_REPLAYABLE}
    WHERE crawl_id = ? AND url_id = ? AND standing != '{Standing.TROUBLE}' AND status < 500 AND at <= ?
    ORDER BY at DESC, c.id DESC LIMIT 1"""
_BOT_WALL_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-datadome", "x-vercel-mitigated")


def capture_of(response: Response) -> Capture:
    """All that the status and the headers tell."""
    status, headers = response.status, response.headers
    capture = Capture(
        response.fetched_at,
        response.fetched_at,
        Standing.ANSWER,
        Outcome.FAILED if status is None else Outcome.FETCHED,
        status,
        response.fault,
        response.detail or response.cut,
        sets_cookie="set-cookie" in headers,
        is_challenge=status == 999 or (status != 200 and any(name in headers for name in _BOT_WALL_HEADERS)),
        etag=headers.get("etag", "").partition("\n")[0] or None,
        last_modified=headers.get("last-modified", "").partition("\n")[0] or None,
        elapsed_ms=response.elapsed_ms,
    )
    if is_trouble(status) or capture.is_challenge:
        capture.standing = Standing.TROUBLE
    if is_redirect(status):
        capture.redirect = location_of(response)
        if capture.redirect is not None:
            capture.outcome = Outcome.REDIRECTED
            capture.detail = OWN_FRAGMENT if headers["location"].partition("#")[2] else None
        else:
            capture.error = Fault.BAD_TARGET if headers.get("location") else Fault.NO_TARGET
    return capture


def add_captures(db: Database, crawl_id: int, run_id: int, captures: Iterable[tuple[int, Capture]]) -> Sequence[int]:
    """Each comes with its URL's ID. They are not tallied here, since only the caller knows their sizes."""
    rows = [(crawl_id, run_id, url_id, *msgspec.structs.astuple(capture)) for url_id, capture in captures]
    return db.add("capture", f"crawl_id, run_id, url_id, {', '.join(_COLUMNS)}", rows)


def update_capture(db: Database, capture_id: int, capture: Capture) -> None:
    sql = f"UPDATE capture SET {', '.join(f'{name} = ?' for name in _COLUMNS)} WHERE id = ?"
    db.execute(sql, [*msgspec.structs.astuple(capture), capture_id])


def tally_captures(db: Database, run_id: int, sized: Iterable[tuple[Capture, int]], sign: int = 1) -> None:
    changes: Counter[str] = Counter()
    for capture, size in sized:
        if capture.standing in (Standing.ANSWER, Standing.TROUBLE):
            changes[ending_name(capture.outcome, capture.status, capture.error)] += sign
            changes[NEW_BYTES] += sign * size * (capture.outcome == Outcome.FETCHED)
    add_to_tally(db, run_id, changes)


def drop_captures(db: Database, run_id: int, capture_ids: Collection[int]) -> list[Capture]:
    sql = f"SELECT {_LISTED}, size FROM capture c LEFT JOIN content ON content.id = content_id WHERE c.id IN"
    dropped = [(Capture(*row[:-1]), row[-1] or 0) for row in db.rows_for(sql, capture_ids)]
    tally_captures(db, run_id, dropped, -1)
    for capture_id in capture_ids:
        db.execute("DELETE FROM capture WHERE id = ?", [capture_id])
    return [capture for capture, _ in dropped]


def get_capture(db: Database, capture_id: int | None) -> Capture | None:
    row = db.row(f"SELECT {_LISTED} FROM capture c WHERE id = ?", [capture_id])
    return Capture(*row) if row else None


def previous_capture(db: Database, crawl_id: int, url_id: int, before: int = 2**62) -> Previous | None:
    return _replayable(db.row(_PREVIOUS, (crawl_id, url_id, before)))


def replayable_capture(db: Database, capture_id: int | None) -> Previous | None:
    return _replayable(db.row(f"{_REPLAYABLE} WHERE c.id = ?", [capture_id]))


def _replayable(row: Row | None) -> Previous | None:
    if row is None:
        return None
    warc_id, date, payload_digest, digest, truncated, signature, packed = row[len(_COLUMNS) :]
    original = Original(warc_id, date, payload_digest) if warc_id else None
    return Previous(Capture(*row[: len(_COLUMNS)]), original, digest, bool(truncated), signature, packed)


def add_contents(db: Database, contents: Iterable[Content]) -> dict[bytes, int]:
    """Their IDs by digest, whether they are new or not."""
    distinct = {content.digest: msgspec.structs.astuple(content) for content in contents}
    return db.add_by_digest("content", ", ".join(Content.__struct_fields__), list(distinct.values()))


def get_content(db: Database, content_id: int | None) -> Content | None:
    row = db.row("SELECT * FROM content WHERE id = ?", [content_id])
    return Content(row[1], Kind(row[2]), *row[3:]) if row else None


def get_links(db: Database, links_id: int | None) -> Links | None:
    return unpack_links(packed) if (packed := get_packed_links(db, links_id)) else None


def get_packed_links(db: Database, links_id: int | None) -> bytes | None:
    return db.value("SELECT packed FROM links WHERE id = ?", [links_id]) if links_id else None


def newest_capture_id(db: Database, run_id: int) -> int:
    """Gives 0 for a run that has none."""
    return db.value("SELECT max(id) FROM capture WHERE run_id = ?", [run_id]) or 0


def capture_in_run(db: Database, crawl_id: int, run_id: int, url: str) -> Capture | None:
    """Finds a URL's answer in a run that may have no visit for it, as with robots.txt or an import."""
    sql = "SELECT max(id) FROM capture WHERE crawl_id = ? AND url_id = ? AND run_id = ? AND outcome IS NOT NULL"
    return get_capture(db, db.value(sql, [crawl_id, find_url(db, url), run_id]))


def crawl_id_of(db: Database, capture_id: int) -> int:
    return int(db.value("SELECT crawl_id FROM capture WHERE id = ?", [capture_id]))
