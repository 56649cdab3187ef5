"""Drops the rows that nothing names any more, in short transactions, while other crawls go on.

Rows are marked by reading, which holds no lock. A URL, a content or a start list is found by its digest, so a crawl
may take up a marked one; each deletion first looks at what has been written since.
"""

from collections.abc import Collection, Iterator

from keepnet.store.db.database import Database, Row, id_list, in_batches
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.maintenance.locking import TOPIC
from keepnet.store.rows.crawls import HIDDEN, SavedCrawl, all_crawls
from keepnet.store.rows.runs import WORKING_TABLES, forget_budgets_and_robots
from keepnet.store.storage import Storage

_IDS_AT_ONCE = 500_000
_USES = {
    "record": ("capture.record_id", "capture.body_id", "capture.rendered_id"),
    "links": ("capture.links_id",),
    "content": ("capture.content_id",),
    "url": ("capture.url_id", "visit.url_id", "visit.parent_id"),
}
_CURRENT_RULES = "SELECT max(id) FROM rule GROUP BY name"


def drop_hidden_crawls(db: Database) -> None:
    """Finishes deletions, and clears up after copies that were cut short. Call it while records are held."""
    hidden = db.column("SELECT id FROM crawl WHERE kind = ?", [HIDDEN])
    for crawl_id in hidden:
        db.delete_in_turns("reported_link", f"crawl_id = {crawl_id:d}", "number", TOPIC)
        db.delete_in_turns("link_history", f"crawl_id = {crawl_id:d}", "digest", TOPIC, b"")
        db.delete_in_turns("imported_body", f"crawl_id = {crawl_id:d}", "digest", TOPIC, "")
        for run_id in db.column("SELECT id FROM run WHERE crawl_id = ?", [crawl_id]):
            db.delete_in_turns("visit", f"run_id = {run_id:d}", "url_id", TOPIC)
            db.delete_in_turns("capture", f"run_id = {run_id:d}", "id", TOPIC)
            drop_run(db, run_id)
    if hidden:
        drop_unused_rows(db)
        with db.transaction():  # last, so that a kill leaves the sign that there is more to do
            db.execute(f"DELETE FROM alert_state WHERE crawl_id IN ({id_list(hidden)})")
            db.execute(f"DELETE FROM crawl WHERE id IN ({id_list(hidden)})")
            _drop_unused_start_lists(db)


def drop_run(db: Database, run_id: int) -> None:
    """Drops a run that has no visits or captures left."""
    forget_budgets_and_robots(db, run_id)
    with db.transaction(TOPIC):
        for table in (*WORKING_TABLES, "tally", "host_activity", "rule_progress"):
            db.execute(f"DELETE FROM {table} WHERE run_id = ?", [run_id])
        db.execute("DELETE FROM run WHERE id = ?", [run_id])


def drop_unused_rows(db: Database) -> None:
    with db.transaction():  # none is half done at this moment
        last_ids = {table: db.value(f"SELECT max(id) FROM {table}") or 0 for table in _USES}
        recent = _RecentUses(db)
        _drop_unused_start_lists(db)
    for table, last_id in last_ids.items():

        def drop(ids: list[int], table: str = table) -> None:
            db.execute(f"DELETE FROM {table} WHERE id IN ({id_list(recent.unused_among(table, ids))})")

        for unused in _unused_ids(db, table, last_id):
            db.write_in_turns(in_batches(unused), drop)
    _drop_stale_work(db)


def shrink_database(storage: Storage, held: Collection[SavedCrawl] = ()) -> None:
    """Gives space back to the file system. `held` are the crawls whose locks the caller has."""
    db = storage.db
    is_idle = not any(storage.is_running(crawl.id) for crawl in all_crawls(db, None) if crawl not in held)
    if isinstance(db, Sqlite) and is_idle and not db.can_shrink():
        db.rebuild_to_shrink()
    db.shrink()


def _unused_ids(db: Database, table: str, last_id: int) -> Iterator[list[int]]:
    # EXCEPT, since PostgreSQL takes quadratic time over a large NOT IN.
    uses = (use.split(".") for use in _USES[table])
    others = "".join(f" EXCEPT SELECT {name} FROM {user} WHERE {name} BETWEEN :low AND :high" for user, name in uses)
    low = 0
    while (low := db.value(f"SELECT min(id) FROM {table} WHERE id > ?", [low])) and low <= last_id:
        span = {"low": low, "high": min(low + _IDS_AT_ONCE, last_id)}
        yield sorted(db.column(f"SELECT id FROM {table} WHERE id BETWEEN :low AND :high{others}", span))
        low = span["high"]


def _drop_unused_start_lists(db: Database) -> None:
    used = "SELECT start_list_id FROM crawl UNION SELECT start_list_id FROM run"
    db.execute(f"DELETE FROM start_list WHERE id NOT IN ({used})")


def _drop_stale_work(db: Database) -> None:
    """Drops what was worked out from captures, contents or versions of rules that have gone."""
    rule_ids, current = db.column("SELECT DISTINCT rule_id FROM extraction"), db.column(_CURRENT_RULES)
    for rule_id in rule_ids:
        is_stale = "NOT EXISTS (SELECT 1 FROM content WHERE id = content_id)" if rule_id in current else "TRUE"
        _delete_found(db, "extraction", f"rule_id = {rule_id:d} AND {is_stale}", "content_id", 0)
    for crawl_id in db.column("SELECT DISTINCT crawl_id FROM imported_body"):
        is_stale = "NOT EXISTS (SELECT 1 FROM capture WHERE id = capture_id)"
        _delete_found(db, "imported_body", f"crawl_id = {crawl_id:d} AND {is_stale}", "digest", "")


def _delete_found(db: Database, table: str, condition: str, key: str, after: object) -> None:
    """Deletes rows that may be few among very many, so that the search for them is outside any transaction."""
    sql = f"SELECT {key} FROM {table} WHERE {condition} AND {key} > :after ORDER BY {key}"
    for rows in db.batches(sql, {}, after):
        with db.transaction(TOPIC):
            keys = [row[0] for row in rows]
            db.execute(f"DELETE FROM {table} WHERE {condition} AND {key} IN ({', '.join('?' * len(keys))})", keys)
        db.let_others_write()


class _RecentUses:
    """Knows what other crawls have come to name since it was made. Make it, and ask it, within a transaction."""

    def __init__(self, db: Database) -> None:
        self._db, self._after = db, db.value("SELECT max(id) FROM capture") or 0
        self._finished = {row for row in self._runs() if row[1] is not None}
        self._named: dict[str, set[int]] = {"content": set(), "url": set()}

    def unused_among(self, table: str, ids: list[int]) -> set[int]:
        if table not in self._named:  # such a row is made with a capture, and reused only through that one
            return set(ids)
        sql = "SELECT id, content_id, url_id FROM capture WHERE id > :after ORDER BY id"
        for capture_id, content_id, url_id in self._db.scan(sql, {}, self._after):
            self._after = capture_id
            self._named["content"].add(content_id)
            self._named["url"].add(url_id)
        unused = set(ids) - self._named[table]
        for run_id, _ in set(self._runs()) - self._finished if table == "url" else ():
            sql = "SELECT url_id FROM visit WHERE run_id = ? AND url_id IN"
            unused -= {row[0] for row in self._db.rows_for(sql, unused, [run_id])}
        return unused

    def _runs(self) -> list[Row]:
        return self._db.rows("SELECT id, finished_at FROM run")
