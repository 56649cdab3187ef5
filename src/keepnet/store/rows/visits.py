"""Visits: one for each URL that a run has heard of. They are the frontier and the exact seen set."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from keepnet.model import FAILURE_NOTES, PASSING_SKIPS, Cut, Note, Role, Skip, Standing, State, Via
from keepnet.store.db.database import BATCH, Database, Row, adding_up, id_list, in_batches, overwriting
from keepnet.store.rows import tallies
from keepnet.store.rows.runs import topic_of
from keepnet.store.rows.urls import digest_of


class Visit(Struct, array_like=True, gc=False):
    url_id: int
    url: str  # its key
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
    meta: str | None = None  # a JSON object
    meta_from: int | None = None  # the URL ID of the page that gave it
    series: str | None = None  # its place in one
    note: str | None = None  # with `detail`
    body: str | None = None  # of a POST
    tallied_as: str | None = None  # when it was read or last saved

    @property
    def is_in_series(self) -> bool:
        """Says whether --next goes on from it."""
        return self.via in (Via.START, Via.NEXT)

    @property
    def keeps_capture(self) -> bool:
        """Says whether it is queued only to be followed again, which needs no request."""
        return self.capture_id is not None and not self.returns

    def tally_name(self) -> str:
        return _tally_name(self.state, self.reason, self.via, self.is_linked, self.capture_id is None)


@lru_cache(maxsize=1024)
def _tally_name(state: int, reason: str | None, via: str, is_linked: bool, is_new: bool) -> str:
    if state == State.QUEUED:
        return tallies.QUEUED if is_new else tallies.REQUEUED
    if state == State.SKIPPED:
        return f"{tallies.SKIPPED}{reason}"
    return tallies.UNLINKED if via == Via.ENTRY and not is_linked else tallies.DONE


_OWN = ", ".join(name for name in Visit.__struct_fields__ if name not in ("url_id", "url", "body", "tallied_as"))
_SELECT = f"SELECT url_id, text, {_OWN}, body FROM visit {{index}} JOIN url ON url.id = url_id WHERE run_id ="
_ANY, _QUEUE, _STARTS = (
    _SELECT.format(index=index) for index in ("", "INDEXED BY visit_queue", "INDEXED BY visit_start")
)
_stored_values = attrgetter("url_id", *_OWN.split(", "))
_OVERWRITE = overwriting("run_id, url_id", _OWN)


def _loaded(row: Row) -> Visit:
    visit = Visit(*row)
    visit.tallied_as = visit.tally_name()
    return visit


class Visits:
    def __init__(self, db: Database, run_id: int) -> None:
        self._db, self.run_id = db, run_id

    def find(self, url: str) -> Visit | None:
        row = self._db.row(
            f"{_ANY} ? AND url_id = (SELECT id FROM url WHERE digest = ?)", (self.run_id, digest_of(url))
        )
        return _loaded(row) if row else None

    def get(self, url_id: int) -> Visit | None:
        return self.get_all([url_id]).get(url_id)

    def get_all(self, url_ids: Collection[int]) -> dict[int, Visit]:
        return {row[0]: _loaded(row) for row in self._db.rows_for(f"{_ANY} ? AND url_id IN", url_ids, [self.run_id])}

    def save(self, visits: Iterable[Visit]) -> None:
        """Writes visits. Each must be new, or have been read within this transaction."""
        rows: list[Row] = []
        changes: dict[str | None, int] = defaultdict(int)
        for visit in visits:
            rows.append((self.run_id, *_stored_values(visit)))
            changes[visit.tallied_as] -= 1
            visit.tallied_as = name = visit.tally_name()
            changes[name] += 1
        self._db.put("visit", f"run_id, url_id, {_OWN}", rows, _OVERWRITE)
        tallies.add_to_tally(self._db, self.run_id, {name: change for name, change in changes.items() if name})

    def queued(self, host: str, limit: int) -> list[Visit]:
        sql = f"{_QUEUE} ? AND state = 0 AND host = ? ORDER BY depth, url_id LIMIT ?"
        return list(map(_loaded, self._db.rows(sql, [self.run_id, host, limit])))

    def has_queued(self) -> bool:
        sql = "SELECT 1 FROM visit INDEXED BY visit_queue WHERE run_id = ? AND state = 0 LIMIT 1"
        return bool(self._db.value(sql, [self.run_id]))

    def queued_hosts(self) -> list[str]:
        """Lists the hosts with queued URLs. It steps from host to host in the index, so long queues cost nothing."""
        first = "SELECT min(host) FROM visit INDEXED BY visit_queue WHERE run_id = :run AND state = 0"
        sql = f"""WITH RECURSIVE hosts (name) AS (
            {first} UNION ALL SELECT ({first} AND host > name) FROM hosts WHERE name IS NOT NULL
        ) SELECT name FROM hosts WHERE name IS NOT NULL"""
        return self._db.column(sql, {"run": self.run_id})

    def spent_by_host(self, least_role: int) -> dict[str, int]:
        sql = f"""SELECT host, count(*) FROM visit
            WHERE run_id = ? AND capture_id IS NOT NULL AND role >= ? AND via != '{Via.XHR}' GROUP BY host"""
        return dict(self._db.rows(sql, [self.run_id, least_role]))

    def where(self, condition: str, **values: object) -> Iterator[Visit]:
        sql = f"{_ANY} :run AND ({condition}) AND url_id > :after ORDER BY url_id"
        return map(_loaded, self._db.scan(sql, {"run": self.run_id, **values}))

    def done(self) -> Iterator[Visit]:
        return self.where("state = 1")

    def followed(self) -> Iterator[Visit]:
        """Gives the visits whose links were followed."""
        return self.where(f"state = 1 AND role > {Role.PROBE:d} AND reason IS NULL")

    def answered(self) -> Iterator[Visit]:
        """Gives the visits, other than probes, that got a 200."""
        return self.where(f"role > {Role.PROBE:d} AND (SELECT status FROM capture WHERE id = capture_id) = 200")

    def starts(self) -> Iterator[Visit]:
        sql = f"{_STARTS} :run AND via = '{Via.START}' AND url_id > :after ORDER BY url_id"
        return map(_loaded, self._db.scan(sql, {"run": self.run_id}))

    def troubled(self) -> Iterator[Visit]:
        """Gives the visits that got no whole answer, or were put off for a reason that may pass."""
        passing, failures = (", ".join(f"'{one}'" for one in codes) for codes in (PASSING_SKIPS, FAILURE_NOTES))
        return self.where(
            f"state = 2 AND reason IN ({passing}) OR note IN ({failures}) "
            f"OR (SELECT standing = '{Standing.TROUBLE}' OR status = 200 AND detail IN ('{Cut.TIME}', "
            f"'{Cut.DISCONNECT}') FROM capture WHERE id = capture_id)"
        )

    def noted(self, note: Note, limit: int) -> tuple[int, list[Visit]]:
        """Counts the visits that have a note, and gives the first of them."""
        having = "FROM visit INDEXED BY visit_note WHERE run_id = ? AND note = ?"
        first = self._db.column(f"SELECT url_id {having} ORDER BY url_id LIMIT ?", [self.run_id, note, limit])
        return self._db.value(f"SELECT count(*) {having}", [self.run_id, note]), list(self.get_all(first).values())

    def read_otherwise(self, signature: str) -> Iterator[Visit]:
        links = "SELECT signature FROM capture JOIN links ON links.id = links_id WHERE capture.id = capture_id"
        return self.where(f"state = 1 AND ({links}) != :signature", signature=signature)

    def forget_unvisited(self) -> None:
        """Drops the visits that have no capture, in short transactions."""

        def forget(visits: list[Visit]) -> None:
            ids = id_list(visit.url_id for visit in visits)
            self._db.execute(f"DELETE FROM visit WHERE run_id = ? AND url_id IN ({ids})", [self.run_id])
            counts = Counter(visit.tally_name() for visit in visits)
            tallies.add_to_tally(self._db, self.run_id, {name: -count for name, count in counts.items()})

        self._db.write_in_turns(in_batches(self.where("capture_id IS NULL")), forget, topic_of(self.run_id))

    def leave_queued(self, limit: str) -> None:
        """Gives up the queue, in short transactions. A visit that was only to be asked again keeps its capture."""

        def leave(rows: list[Row]) -> None:
            self.save(
                replace(visit, state=State.DONE)
                if visit.capture_id
                else replace(visit, state=State.SKIPPED, reason=Skip.LIMIT, detail=limit)
                for visit in map(_loaded, rows)
            )

        queue = iter(lambda: self._db.rows(f"{_QUEUE} ? AND state = 0 LIMIT {BATCH}", [self.run_id]), [])
        self._db.write_in_turns(queue, leave, topic_of(self.run_id))

    def spend(self, key: str, budget: int) -> bool:
        spent: int = self._db.value(
            f"INSERT INTO trap_budget VALUES (?, ?, 1) {adding_up('trap_budget', 'run_id, digest', 'spent')} "
            "RETURNING spent",
            [self.run_id, digest_of(key)],
        )
        return spent <= budget
