"""Copies crawls with all their history, and saved rules and alerts into another store.

A crawl's records go first, and then its rows. It is hidden until the last of them is in.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

from msgspec import Struct

from keepnet.errors import UsageError
from keepnet.store.alerts.definitions import save_alert, saved_alerts
from keepnet.store.archive.reader import Location
from keepnet.store.archive.segments import check_archive, path_of, recover
from keepnet.store.archive.writer import SEGMENT_SIZE, Checkpoint, SegmentWriter
from keepnet.store.db.database import BATCH, Database, Row, in_batches
from keepnet.store.db.sqlite import Sqlite
from keepnet.store.maintenance.compaction import rewrite_wasteful
from keepnet.store.maintenance.locking import MaintenanceReport, records_held
from keepnet.store.maintenance.unused_rows import drop_hidden_crawls
from keepnet.store.rows import crawls, rules, runs
from keepnet.store.rows.tallies import recount_archive_bytes
from keepnet.store.storage import Storage

# For each column that holds an ID, the table that it is an ID in.
_TARGETS = {
    **{f"{name}_id": name for name in ("crawl", "run", "url", "content", "links", "capture", "start_list")},
    **dict.fromkeys(("record_id", "body_id", "rendered_id"), "record"),
    "parent_id": "url",
    "meta_from": "url",
}
_SHARED = ("url", "content", "start_list")  # found by digest, and the other store may have them already
_TOPIC = "copy"
_OF_A_RUN = {"capture": "id", "visit": "url_id", "tally": None, "trap_budget": None, "host_activity": None}
_OF_A_CRAWL = {"imported_body": None, "link_history": None, "reported_link": "number"}


class Copied(Struct):
    crawls: list[str] = []
    already_there: list[str] = []
    rules: list[str] = []
    rules_kept: list[str] = []  # the other store has its own of that name
    captures: int = 0
    alerts: list[str] = []


def copy_store(source: Storage, target: Storage, pattern: str | None, on_crawl: Callable[[str], None]) -> Copied:
    if source.id == target.id:
        raise UsageError("Those are the same store. Name another to copy into.")
    chosen = crawls.all_crawls(source.db, None) if pattern is None else crawls.crawls_matching(source.db, pattern, None)
    report = Copied(already_there=[crawl.name for crawl in chosen if _is_there(source.db, target.db, crawl)])
    check_archive(target.archive)
    with records_held(target):
        recover(target)
        _drop_unfinished_copies(target)
        for crawl in chosen:
            if crawls.find_crawl(target.db, crawl.name, crawl.kind) is None:
                on_crawl(crawl.name)
                held = source.holding(crawl.id, crawl.name) if source.is_writable else nullcontext()
                with held, closing(_Copy(source, target, crawl)) as copy:
                    report.captures += copy.run()
                report.crawls.append(crawl.name)
        recount_archive_bytes(target.db)
    target.keep_reserve()
    there = rules.saved_rules(target.db)
    for name, saved in rules.saved_rules(source.db).items():
        if name not in there:
            versions = source.db.rows("SELECT name, version, definition, saved_at FROM rule WHERE name = ?", [name])
            target.db.put("rule", "name, version, definition, saved_at", versions)
            report.rules.append(name)
        elif there[name].rule != saved.rule:
            report.rules_kept.append(name)
    for name, (alert, _) in saved_alerts(source.db).items():
        if name not in saved_alerts(target.db):
            save_alert(target.db, alert)
            report.alerts.append(name)
    return report


def _drop_unfinished_copies(target: Storage) -> None:
    """Removes what a copy that was cut short has left."""
    if target.db.value("SELECT 1 FROM crawl WHERE kind = ?", [crawls.HIDDEN]):
        drop_hidden_crawls(target.db)
        rewrite_wasteful(target, MaintenanceReport())


def _is_there(source: Database, target: Database, crawl: crawls.SavedCrawl) -> bool:
    if (other := crawls.find_crawl(target, crawl.name, crawl.kind)) is None:
        return False
    ours, theirs = (
        {run.started_at for run in runs.runs_of(db, one.id)} for db, one in ((source, crawl), (target, other))
    )
    if crawl.starts.fingerprint != other.starts.fingerprint or not ours <= theirs:
        raise UsageError(
            f"{target.name} has a {crawl.kind} named {crawl.name} with another history, and nothing was copied. "
            "Delete it there, or pick other crawls with --crawl."
        )
    return True


class _Copy:
    def __init__(self, source: Storage, target: Storage, crawl: crawls.SavedCrawl) -> None:
        self._source, self._from, self._to, self._crawl = source, source.db, target.db, crawl
        self._writer = SegmentWriter(target, target.archive)
        self._columns: dict[str, list[str]] = {}
        self._scratch = Sqlite(None)
        self._scratch.execute("CREATE TABLE renumbered (kind, old, new, PRIMARY KEY (kind, old)) WITHOUT ROWID")
        self._scratch.execute("CREATE TABLE placed (id INTEGER PRIMARY KEY, segment_id, start, length)")

    def run(self) -> int:
        crawl, to = self._crawl, self._to
        run_ids = self._from.column("SELECT id FROM run WHERE crawl_id = ? ORDER BY id", [crawl.id])
        with to.transaction(_TOPIC):
            new_id = self._new_ids("crawl", [crawl.id])[crawl.id]
            to.execute("UPDATE crawl SET kind = ?, name = ? WHERE id = ?", [crawls.HIDDEN, str(new_id), new_id])
        self._writer.commit_bytes(self._copy_records(run_ids))
        to.write_in_turns(in_batches(run_ids), partial(self._new_ids, "run"), _TOPIC)
        to.write_in_turns(self._batches_of_rows(run_ids), lambda batch: self._write(*batch), _TOPIC)
        with to.transaction("crawls"):
            if crawls.find_crawl(to, crawl.name, crawl.kind):
                raise UsageError(f"{to.name} got a {crawl.kind} named {crawl.name} during the copy. Delete it there.")
            to.execute("UPDATE crawl SET kind = ?, name = ? WHERE id = ?", [crawl.kind, crawl.name, new_id])
        return int(self._from.value("SELECT count(*) FROM capture WHERE crawl_id = ?", [crawl.id]))

    def close(self) -> None:
        self._writer.close()
        self._scratch.close()

    def _copy_records(self, run_ids: list[int]) -> list[Checkpoint | None]:
        points, writer = [], self._writer
        named = (
            "SELECT id, body_id, record_id, rendered_id FROM capture WHERE run_id = :run AND id > :after ORDER BY id"
        )
        located = (
            "SELECT r.id, place, name, start, r.length FROM record r JOIN segment s ON s.id = segment_id WHERE r.id IN"
        )
        for rows in (rows for run_id in run_ids for rows in self._from.batches(named, {"run": run_id})):
            wanted = {record_id for row in rows for record_id in row[1:] if record_id}
            wanted -= {row[0] for row in self._scratch.rows_for("SELECT id FROM placed WHERE id IN", wanted)}
            placed = [
                (record_id, *writer.append(Location(path_of(self._source.place, place, name), *span).gzipped()))
                for record_id, place, name, *span in sorted(self._from.rows_for(located, wanted))
            ]
            self._scratch.put("placed", "id, segment_id, start, length", placed)
            if writer.size >= SEGMENT_SIZE:
                points.append(writer.checkpoint())
                writer.make_durable(points[-1])
        points.append(writer.checkpoint())
        writer.make_durable(points[-1])
        return points

    def _batches_of_rows(self, run_ids: list[int]) -> Iterator[tuple[str, list[Row]]]:
        for run_id in run_ids:
            for table, key in _OF_A_RUN.items():
                yield from ((table, rows) for rows in self._batches(table, "run_id", run_id, key))
        for table, key in _OF_A_CRAWL.items():
            yield from ((table, rows) for rows in self._batches(table, "crawl_id", self._crawl.id, key))

    def _write(self, table: str, rows: list[Row]) -> None:
        if table == "capture":
            self._add(table, rows)
        else:
            self._to.put(table, ", ".join(self._columns_of(table)), self._renumbered(table, rows))

    def _batches(self, table: str, owner: str, owner_id: int, key: str | None) -> Iterable[list[Row]]:
        columns = ", ".join(self._columns_of(table))
        if key is None:
            rows = self._from.rows(f"SELECT {columns} FROM {table} WHERE {owner} = ?", [owner_id])
            return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
        sql = f"SELECT {key}, {columns} FROM {table} WHERE {owner} = :owner AND {key} > :after ORDER BY {key}"
        return ([row[1:] for row in rows] for rows in self._from.batches(sql, {"owner": owner_id}))

    def _new_ids(self, table: str, old_ids: Iterable[int]) -> dict[int, int]:
        """Copies those of the rows that have not been copied yet."""
        wanted = set(old_ids)
        known: dict[int, int] = dict(
            self._scratch.rows_for("SELECT old, new FROM renumbered WHERE kind = ? AND old IN", wanted, [table])
        )
        sql = f"SELECT {', '.join(self._columns_of(table))} FROM {table} WHERE id IN"
        rows = sorted(self._from.rows_for(sql, wanted - known.keys()))
        if table == "record":
            placed = {row[0]: row for row in self._scratch.rows_for("SELECT * FROM placed WHERE id IN", wanted)}
            rows = [(*placed[row[0]], *row[4:]) for row in rows]
        return known | self._add(table, rows)

    def _add(self, table: str, rows: list[Row]) -> dict[int, int]:
        columns, values = ", ".join(self._columns_of(table)[1:]), [row[1:] for row in self._renumbered(table, rows)]
        if table in _SHARED:
            by_digest = self._to.add_by_digest(table, columns, values)
            new_ids: Sequence[int] = [by_digest[row[0]] for row in values]
        else:
            new_ids = self._to.add(table, columns, values)
        renumbered = dict(zip((row[0] for row in rows), new_ids, strict=True))
        self._scratch.put("renumbered", "kind, old, new", [(table, *pair) for pair in renumbered.items()])
        return renumbered

    def _renumbered(self, table: str, rows: list[Row]) -> list[Row]:
        changed: list[list[Any]] = [list(row) for row in rows]
        for at, column in enumerate(self._columns_of(table)):
            if column in _TARGETS:
                new_ids = self._new_ids(_TARGETS[column], (row[at] for row in rows if row[at]))
                for row in changed:
                    row[at] = new_ids.get(row[at])
        return list(map(tuple, changed))

    def _columns_of(self, table: str) -> list[str]:
        if table not in self._columns:
            self._columns[table] = self._from.columns_of(table)
        return self._columns[table]
