"""Visits: one for each URL that a run has heard of. They are the frontier and the exact seen set."""

from collections.abc import Iterator
from enum import IntEnum, StrEnum

from msgspec import Struct

from keepnet.records import PASSING_SKIPS, Cut, Skip, Standing
from keepnet.store.database import Database, marks
from keepnet.store.urls import digest_of


class State(IntEnum):
    QUEUED = 0
    DONE = 1
    SKIPPED = 2


class Via(StrEnum):
    """How the shortest way reached a URL."""

    START = "start"  # or a redirect from one
    LINK = "link"
    REDIRECT = "redirect"
    ENTRY = "entry"  # listed in a sitemap
    SITEMAP = "sitemap"  # a sitemap, named by robots.txt or an index
    GUESS = "guess"  # an address that we made up, such as /sitemap.xml
    IMPORT = "import"


class Visit(Struct):
    url_id: int
    url: str
    host: str
    state: int
    role: int
    depth: int
    parent_id: int | None
    via: str
    hops: int  # redirects or sitemap indexes in a row that led here
    is_linked: bool
    returns: int = 0  # times that it was asked again
    reason: str | None = None  # why it was skipped; on one that is done, why its links were not followed
    detail: str | None = None
    capture_id: int | None = None


_OWN = "host, state, role, depth, parent_id, via, hops, is_linked, returns, reason, detail, capture_id"
_SELECT = f"SELECT url_id, text, {_OWN} FROM visit {{index}} JOIN url ON url.id = url_id WHERE run_id = :run"
_ANY, _QUEUE = _SELECT.format(index=""), _SELECT.format(index="INDEXED BY visit_queue")
_FIND = f"SELECT id, text, {_OWN} FROM url LEFT JOIN visit ON run_id = ? AND url_id = id WHERE digest = ?"
_SAVE = f"INSERT OR REPLACE INTO visit (run_id, url_id, {_OWN}) VALUES ({marks(14)})"


class Visits:
    def __init__(self, db: Database, run_id: int) -> None:
        self._db, self.run_id = db, run_id

    def find(self, url: str) -> tuple[int | None, Visit | None]:
        """The URL's ID if the store knows it, and its visit if this run does."""
        row = self._db.row(_FIND, (self.run_id, digest_of(url)))
        if row is None:
            return None, None
        return row[0], None if row[2] is None else Visit(*row)

    def get(self, url_id: int) -> Visit | None:
        row = self._db.row(_ANY + " AND url_id = :url", {"run": self.run_id, "url": url_id})
        return Visit(*row) if row else None

    def save(self, v: Visit) -> None:
        own = (v.host, v.state, v.role, v.depth, v.parent_id, v.via, v.hops, v.is_linked, v.returns, v.reason, v.detail)
        self._db.execute(_SAVE, (self.run_id, v.url_id, *own, v.capture_id))

    def queued(self, host: str, limit: int) -> list[Visit]:
        sql = _QUEUE + " AND state = 0 AND host = :host ORDER BY depth, url_id LIMIT :limit"
        return [Visit(*row) for row in self._db.rows(sql, {"run": self.run_id, "host": host, "limit": limit})]

    def queued_by_host(self) -> dict[str, int]:
        sql = "SELECT host, count(*) FROM visit INDEXED BY visit_queue WHERE run_id = ? AND state = 0 GROUP BY host"
        return dict(self._db.rows(sql, [self.run_id]))

    def done_by_host(self, least_role: int) -> dict[str, int]:
        sql = "SELECT host, count(*) FROM visit WHERE run_id = ? AND state = 1 AND role >= ? GROUP BY host"
        return dict(self._db.rows(sql, [self.run_id, least_role]))

    def where(self, condition: str, **values: object) -> Iterator[Visit]:
        sql = f"{_ANY} AND ({condition}) AND url_id > :after ORDER BY url_id"
        return (Visit(*row) for row in self._db.scan(sql, {"run": self.run_id, **values}))

    def done(self) -> Iterator[Visit]:
        return self.where("state = 1")

    def starts(self) -> Iterator[Visit]:
        return self.where(f"via = '{Via.START}'")

    def troubled(self) -> Iterator[Visit]:
        """Those that gave no whole answer, or were put off for a reason that may pass."""
        passing = ", ".join(f"'{reason}'" for reason in PASSING_SKIPS)
        return self.where(
            f"state = 2 AND reason IN ({passing}) "
            f"OR EXISTS (SELECT 1 FROM capture WHERE id = capture_id AND (standing = '{Standing.TROUBLE}' "
            f"OR status = 200 AND detail IN ('{Cut.TIME}', '{Cut.DISCONNECT}')))"
        )

    def read_otherwise(self, signature: str) -> Iterator[Visit]:
        links = "SELECT signature FROM capture JOIN links ON links.id = links_id WHERE capture.id = capture_id"
        return self.where(f"state = 1 AND ({links}) != :signature", signature=signature)

    def forget_unvisited(self) -> None:
        self._db.execute("DELETE FROM visit WHERE run_id = ? AND capture_id IS NULL", [self.run_id])
        self._db.execute("DELETE FROM trap_budget WHERE run_id = ?", [self.run_id])

    def leave_queued(self, limit: str) -> None:
        self._db.execute(
            "UPDATE visit SET state = 1 WHERE run_id = ? AND state = 0 AND capture_id IS NOT NULL", [self.run_id]
        )
        self._db.execute(
            "UPDATE visit SET state = 2, reason = ?, detail = ? WHERE run_id = ? AND state = 0",
            [Skip.LIMIT, limit, self.run_id],
        )

    def spend(self, key: str, budget: int) -> bool:
        spent: int = self._db.value(
            "INSERT INTO trap_budget VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET spent = spent + 1 RETURNING spent",
            [self.run_id, digest_of(key)],
        )
        return spent <= budget
