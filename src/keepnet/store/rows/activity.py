"""Running totals, kept with each commit, so that dashboards and metrics never have to count captures."""

from bisect import bisect_left
from collections import Counter, defaultdict
from typing import NamedTuple

from keepnet.store.db.database import Database, adding_up
from keepnet.store.rows.captures import Capture

LATENCY_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)  # seconds
_LATENCY_MS = [1000 * bound for bound in LATENCY_BOUNDS]
_LATENCY_NAMES = [f"latency {bound}" for bound in (*LATENCY_BOUNDS, "more")]
_SLOT = 1000
_KEPT_FOR = 31 * 86_400_000


class HostActivity(NamedTuple):
    host: str
    requests: int
    mean_ms: int
    throttled: int


class Activity:
    def __init__(self, db: Database, run_id: int) -> None:
        self._db, self._run_id = db, run_id
        self._totals: dict[str, int] = defaultdict(int)
        self._outcomes: dict[tuple[int, str], int] = defaultdict(int)
        self._hosts: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])

    def note(self, host: str, capture: Capture, size: int) -> None:
        is_error = capture.status is not None and capture.status >= 400
        self._outcomes[capture.at // _SLOT * _SLOT, "error status" if is_error else str(capture.outcome)] += 1
        self._totals[f"outcome {capture.outcome}"] += 1
        self._totals["bytes"] += size
        if capture.at == capture.fetched_at and (elapsed := capture.elapsed_ms) is not None:
            self._totals[_LATENCY_NAMES[bisect_left(_LATENCY_MS, elapsed)]] += 1
            self._totals["latency ms"] += elapsed
            counts = self._hosts[host]
            counts[0], counts[1] = counts[0] + 1, counts[1] + elapsed

    def note_throttling(self, host: str) -> None:
        self._hosts[host][2] += 1

    def save(self) -> None:
        """Writes the counts. Call it last in a transaction, since all runs write these rows."""
        db, sums = self._db, "requests, total_ms, throttled"
        hosts = [(self._run_id, host, *counts) for host, counts in self._hosts.items()]
        db.put("host_activity", f"run_id, host, {sums}", hosts, adding_up("host_activity", "run_id, host", sums))
        db.put("total", "name, value", sorted(self._totals.items()), adding_up("total", "name", "value"))
        outcomes = sorted((*key, pages) for key, pages in self._outcomes.items())
        db.put("activity", "at, outcome, pages", outcomes, adding_up("activity", "at, outcome", "pages"))
        for counts in (self._totals, self._outcomes, self._hosts):
            counts.clear()


def forget_old_activity(db: Database, crawl_id: int, run_id: int, now: int) -> None:
    """Deletes old counts. Hosts are kept for each crawl's newest run only."""
    db.execute("DELETE FROM activity WHERE at < ?", [now - _KEPT_FOR])
    for old in db.column(
        "SELECT id FROM run WHERE crawl_id = ? AND id < ? ORDER BY id DESC LIMIT 9", [crawl_id, run_id]
    ):
        db.execute("DELETE FROM host_activity WHERE run_id = ?", [old])


def totals(db: Database) -> Counter[str]:
    return Counter(dict(db.rows("SELECT name, value FROM total")))


def outcomes_over_time(db: Database, since: int, step: int) -> list[tuple[int, str, int]]:
    """Gives the number of the step, the outcome and its pages."""
    sql = "SELECT (at - :since) / :step, outcome, sum(pages) FROM activity WHERE at >= :since GROUP BY 1, 2"
    return [(slot, outcome, pages) for slot, outcome, pages in db.rows(sql, {"since": since, "step": step})]


def notable_hosts(db: Database, *, throttled: bool, limit: int = 5) -> list[HostActivity]:
    order = "4" if throttled else "3"
    sql = (
        "SELECT host, sum(requests), sum(total_ms) / coalesce(nullif(sum(requests), 0), 1), sum(throttled) "
        f"FROM host_activity GROUP BY host HAVING {'sum(throttled)' if throttled else 'sum(requests)'} > 0 "
        f"ORDER BY {order} DESC LIMIT ?"
    )
    return [HostActivity(*row) for row in db.rows(sql, [limit])]
