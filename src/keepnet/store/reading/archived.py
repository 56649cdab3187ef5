"""Captures with all that the store has about them, for an export."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from keepnet.model import Content, Kind, Standing
from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import path_of
from keepnet.store.db.database import Database, Row
from keepnet.store.rows.captures import Capture
from keepnet.store.storage import Storage


class Archived(NamedTuple):
    capture_id: int
    run_id: int
    url_id: int
    key: str
    request_body: str | None
    depth: int | None
    parent: str | None
    via: str | None
    meta: str | None
    capture: Capture
    content: Content | None
    own: Location | None
    body: Location | None
    rendered: Location | None
    is_lost: bool


_RECORDS = ("record", "body", "rendered")
_FACTS = "c.id, c.run_id, c.url_id, url.text, url.body, depth, parent.text, via, meta"
_CAPTURE = ", ".join(f"c.{name}" for name in Capture.__struct_fields__)
_CONTENT = ", ".join(f"content.{name}" for name in Content.__struct_fields__)
_PLACES = ", ".join(f"{r}_s.place, {r}_s.name, {r}_r.start, {r}_r.length, {r}_r.is_lost" for r in _RECORDS)
_RECORD_JOINS = " ".join(
    f"LEFT JOIN record {r}_r ON {r}_r.id = c.{r}_id LEFT JOIN segment {r}_s ON {r}_s.id = {r}_r.segment_id"
    for r in _RECORDS
)
_SELECT = f"""SELECT {_FACTS}, {_CAPTURE}, {_CONTENT}, {_PLACES} FROM capture c
    JOIN url ON url.id = c.url_id LEFT JOIN content ON content.id = c.content_id
    LEFT JOIN visit ON visit.run_id = c.run_id AND visit.url_id = c.url_id
    LEFT JOIN url parent ON parent.id = visit.parent_id {_RECORD_JOINS} WHERE c.id IN"""
_CAPTURE_AT = _FACTS.count(",") + 1
_CONTENT_AT = _CAPTURE_AT + len(Capture.__struct_fields__)
_PLACES_AT = _CONTENT_AT + len(Content.__struct_fields__)


def archived(storage: Storage, capture_ids: Collection[int]) -> list[Archived]:
    """Gives a batch of captures, in the order of the IDs that were given."""
    found = {row[0]: _archived(storage, row) for row in storage.db.rows_for(_SELECT, capture_ids)}
    return [found[capture_id] for capture_id in capture_ids if capture_id in found]


def _archived(storage: Storage, row: Row) -> Archived:
    capture, (digest, kind, *facts) = Capture(*row[_CAPTURE_AT:_CONTENT_AT]), row[_CONTENT_AT:_PLACES_AT]
    if content := Content(bytes(digest), Kind(kind), *facts) if kind else None:
        content = replace(content, truncated=bool(content.truncated))
    records = [row[at : at + 5] for at in range(_PLACES_AT, len(row), 5)]
    locations = [name and Location(path_of(storage.place, place, name), *span) for place, name, *span, _ in records]
    return Archived._make((*row[:_CAPTURE_AT], capture, content, *locations, any(one[-1] for one in records)))


def capture_ids_between(db: Database, run_id: int, since: int, until: int) -> Iterator[int]:
    """Yields a run's captures of every standing."""
    sql = "SELECT id FROM capture WHERE run_id = :run AND id > :after AND at BETWEEN :since AND :until ORDER BY id"
    return (row[0] for row in db.scan(sql, {"run": run_id, "since": since, "until": until}))


def asides_of(db: Database, run_id: int, until: int) -> Iterator[tuple[int, int, int, int]]:
    """Yields the ID, the URL's ID, the time and the status of what a run asked for along the way."""
    sql = f"""SELECT id, url_id, at, status FROM capture WHERE run_id = :run AND id > :after AND at <= :until
        AND standing = '{Standing.ASIDE}' AND body_id IS NOT NULL ORDER BY id"""
    return db.scan(sql, {"run": run_id, "until": until})
