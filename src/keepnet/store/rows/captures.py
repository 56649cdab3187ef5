"""Captures: what one URL answered at one time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec

from keepnet.model import Content, Fault, Kind, Outcome, Response, Standing, is_redirect, is_trouble
from keepnet.page.http.headers import location_of
from keepnet.page.linking.links import Links, unpack_links
from keepnet.store.archive.warc import Original
from keepnet.store.db.database import NO_LIMIT, Database, Row
from keepnet.store.rows.runs import BELIEVED
from keepnet.store.rows.tallies import NEW_BYTES, add_to_tally, ending_name
from keepnet.store.rows.urls import find_url


class Capture(msgspec.Struct, array_like=True, gc=False):
    at: int  # its time in history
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


class Previous(msgspec.Struct, array_like=True, gc=False):
    """A URL's last answer in a crawl, with what it takes to ask for it conditionally and to replay it."""

    capture: Capture
    original: Original | None
    is_truncated: bool
    capture_id: int
    run_id: int
    content_digest: bytes | None
    media_type: str | None
    encoding: str | None
    size: int | None
    signature: str | None
    packed_links: bytes | None
    kept_size: int
    was_asked_otherwise: bool = False  # its request had other headers, for which the server may have another answer


OWN_FRAGMENT = "to an anchor"  # the detail of a redirect that overrides its link's fragment
# A file past the size limit has the size that its headers gave, and none of those bytes.
KEPT_SIZE = f"CASE WHEN truncated AND kind = '{Kind.OTHER}' THEN 0 ELSE size END"
_COLUMNS = Capture.__struct_fields__
_LISTED = ", ".join(f"c.{name}" for name in _COLUMNS)
_PREVIOUS_COLUMNS = f"""{_LISTED}, warc_id, date, payload_digest, truncated,
    c.id, c.run_id, content.digest, media_type, encoding, size, signature, packed, coalesce({KEPT_SIZE}, 0)"""
_PREVIOUS_JOINS = """LEFT JOIN record ON record.id = body_id AND NOT is_lost
    LEFT JOIN content ON content.id = content_id LEFT JOIN links ON links.id = links_id"""
_PREVIOUS = f"""
    SELECT u.id, {_PREVIOUS_COLUMNS} FROM url u CROSS JOIN capture c ON c.id = (
        SELECT id FROM capture n WHERE n.crawl_id = ? AND n.url_id = u.id AND n.standing != '{Standing.TROUBLE}'
        AND n.status < 500 AND n.at <= ? AND {BELIEVED} ORDER BY n.at DESC, n.id DESC LIMIT 1
    ) {_PREVIOUS_JOINS} WHERE u.id IN"""
_BOT_WALL_HEADERS = frozenset({"cf-mitigated", "x-amzn-waf-action", "x-datadome", "x-vercel-mitigated"})


def capture_of(response: Response) -> Capture:
    """Makes a capture of all that the status and the headers tell."""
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
        is_challenge=status == 999 or (status != 200 and not _BOT_WALL_HEADERS.isdisjoint(headers)),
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
    """Inserts captures, each with its URL's ID. They are not tallied here, since only the caller knows their sizes."""
    rows = [(crawl_id, run_id, url_id, *msgspec.structs.astuple(capture)) for url_id, capture in captures]
    return db.add("capture", f"crawl_id, run_id, url_id, {', '.join(_COLUMNS)}", rows)


def update_capture(db: Database, capture_id: int, capture: Capture) -> None:
    sql = f"UPDATE capture SET {', '.join(f'{name} = ?' for name in _COLUMNS)} WHERE id = ?"
    db.execute(sql, [*msgspec.structs.astuple(capture), capture_id])


def tally_captures(db: Database, run_id: int, sized: Iterable[tuple[Capture, int]], sign: int = 1) -> None:
    changes: dict[str, int] = defaultdict(int)
    for capture, size in sized:
        if capture.standing in (Standing.ANSWER, Standing.TROUBLE):
            changes[ending_name(capture.outcome, capture.status, capture.error)] += sign
            changes[NEW_BYTES] += sign * size * (capture.outcome == Outcome.FETCHED)
    add_to_tally(db, run_id, changes)


def drop_captures(db: Database, run_id: int, capture_ids: Collection[int]) -> list[Capture]:
    sql = f"SELECT {_LISTED}, {KEPT_SIZE} FROM capture c LEFT JOIN content ON content.id = content_id WHERE c.id IN"
    dropped = [(Capture(*row[:-1]), row[-1] or 0) for row in db.rows_for(sql, capture_ids)]
    tally_captures(db, run_id, dropped, -1)
    for capture_id in capture_ids:
        db.execute("DELETE FROM capture WHERE id = ?", [capture_id])
    return [capture for capture, _ in dropped]


def get_capture(db: Database, capture_id: int | None) -> Capture | None:
    row = db.row(f"SELECT {_LISTED} FROM capture c WHERE id = ?", [capture_id])
    return Capture(*row) if row else None


def previous_captures(
    db: Database, crawl_id: int, url_ids: Collection[int], before: int = NO_LIMIT
) -> dict[int, Previous]:
    """Finds each URL's last answer that is believed, in one query."""
    return {row[0]: _previous(row[1:]) for row in db.rows_for(_PREVIOUS, url_ids, (crawl_id, before))}


def previous_capture(db: Database, crawl_id: int, url_id: int, before: int = NO_LIMIT) -> Previous | None:
    return previous_captures(db, crawl_id, [url_id], before).get(url_id)


def replayable_capture(db: Database, capture_id: int | None) -> Previous | None:
    row = db.row(f"SELECT {_PREVIOUS_COLUMNS} FROM capture c {_PREVIOUS_JOINS} WHERE c.id = ?", [capture_id])
    return _previous(row) if row else None


def _previous(row: Row) -> Previous:
    warc_id, date, payload_digest, truncated, *rest = row[len(_COLUMNS) :]
    original = Original(warc_id, date, payload_digest) if warc_id else None
    return Previous(Capture(*row[: len(_COLUMNS)]), original, bool(truncated), *rest)


def add_contents(db: Database, contents: Iterable[Content]) -> dict[bytes, int]:
    """Gives contents' IDs by digest, whether they are new or not."""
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


def newest_capture_ids(db: Database, crawl_id: int) -> dict[int, int]:
    """Gives that for each of a crawl's runs, by the run's ID."""
    newest = "SELECT max(id) FROM capture WHERE run_id = run.id"
    return dict(db.rows(f"SELECT id, coalesce(({newest}), 0) FROM run WHERE crawl_id = ?", [crawl_id]))


def first_and_last_captures(db: Database, run_id: int, first: int, last: int) -> set[int]:
    sql = f"SELECT id FROM capture WHERE run_id = ? AND standing = '{Standing.ANSWER}' ORDER BY id"
    return {*db.column(f"{sql} LIMIT ?", [run_id, first]), *db.column(f"{sql} DESC LIMIT ?", [run_id, last])}


def capture_in_run(db: Database, crawl_id: int, run_id: int, url: str) -> Capture | None:
    """Finds a URL's answer in a run that may have no visit for it, as with robots.txt or an import."""
    sql = "SELECT max(id) FROM capture WHERE crawl_id = ? AND url_id = ? AND run_id = ? AND outcome IS NOT NULL"
    return get_capture(db, db.value(sql, [crawl_id, find_url(db, url), run_id]))


def crawl_id_of(db: Database, capture_id: int) -> int:
    return int(db.value("SELECT crawl_id FROM capture WHERE id = ?", [capture_id]))
