"""Running totals, kept with each commit, so that dashboards and metrics never have to count captures."""

from collections import Counter, defaultdict
from typing import NamedTuple

from keepnet.store.captures import Capture
from keepnet.store.database import Database

LATENCY_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)  # seconds
_SLOT = 1000
_KEPT_FOR = 31 * 86_400_000


class Progress(NamedTuple):
    done: int
    queued: int
    errors: int
    waiting_for: str


class HostActivity(NamedTuple):
    host: str
    requests: int
    mean_ms: int
    throttled: int


class Activity:
    def __init__(self, db: Database, run_id: int) -> None:
        self._db, self._run_id = db, run_id
        self._totals: Counter[str] = Counter()
        self._outcomes: Counter[str] = Counter()
        self._hosts: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])

    def note(self, host: str, capture: Capture, size: int) -> None:
        is_error = capture.status is not None and capture.status >= 400
        self._outcomes["error status" if is_error else str(capture.outcome)] += 1
        self._totals[f"outcome {capture.outcome}"] += 1
        self._totals["bytes"] += size
        if capture.at == capture.fetched_at and (elapsed := capture.elapsed_ms) is not None:
            self._totals[f"latency {next((bound for bound in LATENCY_BOUNDS if elapsed <= 1000 * bound), 'more')}"] += 1
            self._totals["latency ms"] += elapsed
            self._hosts[host][0] += 1
            self._hosts[host][1] += elapsed

    def note_throttling(self, host: str) -> None:
        self._hosts[host][2] += 1

    def save(self, now: int, progress: Progress) -> None:
        db, run_id = self._db, self._run_id
        db.execute("UPDATE run SET done = ?, queued = ?, errors = ?, waiting_for = ? WHERE id = ?", (*progress, run_id))
        db.execute_many(
            "INSERT INTO total VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value",
            self._totals.items(),
        )
        db.execute_many(
            "INSERT INTO activity VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET pages = pages + excluded.pages",
            ((now // _SLOT * _SLOT, *pair) for pair in self._outcomes.items()),
        )
        db.execute_many(
            "INSERT INTO host_activity VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET requests = requests + excluded.requests, "
            "total_ms = total_ms + excluded.total_ms, throttled = throttled + excluded.throttled",
            ((run_id, host, *counts) for host, counts in self._hosts.items()),
        )
        for counts in (self._totals, self._outcomes, self._hosts):
            counts.clear()


def forget_old_activity(db: Database, crawl_id: int, run_id: int, now: int) -> None:
    """Hosts are kept for each crawl's newest run only."""
    db.execute("DELETE FROM activity WHERE at < ?", [now - _KEPT_FOR])
    db.execute(
        "DELETE FROM host_activity WHERE run_id IN (SELECT id FROM run WHERE crawl_id = ? AND id < ?)",
        [crawl_id, run_id],
    )


def progress_of(db: Database, run_id: int) -> Progress:
    return Progress(*db.rows("SELECT done, queued, errors, waiting_for FROM run WHERE id = ?", [run_id])[0])


def totals(db: Database) -> Counter[str]:
    return Counter(dict(db.rows("SELECT name, value FROM total")))


def outcomes_over_time(db: Database, since: int, step: int) -> list[tuple[int, str, int]]:
    """The number of the step, the outcome and its pages."""
    sql = "SELECT (at - :since) / :step, outcome, sum(pages) FROM activity WHERE at >= :since GROUP BY 1, 2"
    return [(slot, outcome, pages) for slot, outcome, pages in db.rows(sql, {"since": since, "step": step})]


def notable_hosts(db: Database, *, throttled: bool, limit: int = 5) -> list[HostActivity]:
    order = "4" if throttled else "3"
    sql = (
        "SELECT host, sum(requests), sum(total_ms) / max(sum(requests), 1), sum(throttled) FROM host_activity "
        f"GROUP BY host HAVING {'sum(throttled)' if throttled else 'sum(requests)'} > 0 ORDER BY {order} DESC LIMIT ?"
    )
    return [HostActivity(*row) for row in db.rows(sql, [limit])]
