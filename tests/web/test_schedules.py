import os
import sqlite3
import threading
from contextlib import ExitStack, closing
from datetime import datetime

import pytest
from support.admin import serving
from support.running import PATIENCE, children_of, cli, process, wait_until, write_files
from support.site import hang, in_turn, links

import keepnet
from keepnet import clock
from keepnet.crawling.run.schedule import due_time
from keepnet.store.rows.crawls import claim_due_time, crawl_named
from keepnet.store.storage import Storage
from keepnet.web import supervisor

pytestmark = pytest.mark.slow

# Due once in four years, so that no due time passes while a test runs.
RARELY = "17 3 29 2 *"


def schedule(site, cron, zone="UTC"):
    write_files(
        {"jobs.toml": f'[crawl.s]\nurls = "{site.url}"\nschedule = "{cron}"\ntimezone = "{zone}"\ntimeout = "1h"'}
    )
    cli("apply", "jobs.toml")


def last_due(text):
    with closing(sqlite3.connect("keepnet-store/keepnet.db", timeout=PATIENCE)) as db, db:
        db.execute("UPDATE crawl SET due_at = ?", [at(text)])


def at(text):
    return clock.from_datetime(datetime.fromisoformat(text))


def runs():
    with keepnet.open() as store:
        return [(run.number, run.state) for run in store.status()]


def ticks(*moments):
    """The due times that ticks at these moments start."""
    started = []
    with Storage(None) as storage:
        for moment in moments:
            crawl = crawl_named(storage.db, "s")
            if (due := due_time(storage.db, crawl, at(moment))) and claim_due_time(storage.db, crawl.id, due):
                started.append(clock.iso(due)[5:16])
    return started


def test_each_due_time_once_through_gaps_and_clock_changes(site):
    site["/"] = "home"
    schedule(site, "30 2 * * *", "Europe/Warsaw")
    cli("crawl")
    last_due("2026-03-27T12:00Z")
    assert ticks("2026-03-28T01:29:59Z", "2026-03-28T01:30Z", "2026-03-28T01:31Z") == ["03-28T01:30"]
    assert ticks("2026-03-28T01:00Z", "2026-03-28T01:30Z") == [], "the clock was set back"
    assert ticks("2026-03-29T00:59Z", "2026-03-29T01:00Z", "2026-03-29T01:30Z") == ["03-29T01:00"], "there is no 02:30"
    assert ticks("2026-10-24T12:00Z", "2026-10-24T12:01Z") == ["10-24T00:30"], "missed times collapse"
    assert ticks("2026-10-25T00:30Z", "2026-10-25T01:30Z", "2026-10-25T02:30Z") == ["10-25T00:30"], "02:30 comes twice"


def test_two_servers_and_cron_start_one_run(site):
    site["/"] = "home"
    schedule(site, RARELY)
    cli("crawl")
    with serving(), serving(), ExitStack() as stack:
        last_due("2001-01-01T00:00Z")
        crons = [stack.enter_context(process("crawl")) for _ in range(2)]
        assert [cron.wait(PATIENCE) for cron in crons] == [0, 0]
        wait_until(lambda: (2, "finished") in runs())
    assert (runs(), site.requested) == ([(1, "finished"), (2, "finished")], ["/", "/"])


def test_a_crash_takes_nothing_down_and_a_restart_resumes(site):
    site["/"], site["/slow"] = links("/slow"), in_turn(hang, hang, "done")
    schedule(site, RARELY)
    with serving() as admin:
        wait_until(lambda: site.requested.count("/slow") == 1)
        for child in children_of(admin.child.pid):
            os.kill(child, 9)
        wait_until(lambda: site.requested.count("/slow") == 2)
        assert admin.get("/healthz").status == 200
    assert runs() == [(1, "interrupted")]
    with serving():
        wait_until(lambda: runs() == [(1, "finished")])
    assert site.requested == ["/", "/slow", "/slow", "/slow"]


def test_more_than_eight_crawls_run_at_once(site):
    count = min(12, supervisor._most_runs())
    together = threading.Barrier(count, timeout=PATIENCE)
    site.update({f"/{number}": lambda request: f"place {together.wait()}" for number in range(count)})
    table = '[crawl.s{0}]\nurls = "{1}{0}"\nschedule = "{2}"\ntimeout = "1h"\n'
    write_files({"jobs.toml": "".join(table.format(number, site.url, RARELY) for number in range(count))})
    cli("apply", "jobs.toml")
    with serving():
        wait_until(lambda: runs() == [(1, "finished")] * count, pause=0.2)
    assert (len(site.requested), together.broken) == (count, False)


def wait_for_ticks(admin, other):
    """A crawl with a new schedule starts at the next tick, which has by then passed over the others."""
    other["/"] = "home"
    admin.wait_for(admin.post("/crawls/new/crawl/", urls=other.url, schedule=RARELY).url, "finished")


@pytest.mark.parametrize("began", ["before the server", "when it was due"])
def test_stop_is_not_undone(site, other, began):
    site["/"], site["/slow"] = links("/slow"), hang
    schedule(site, RARELY)
    with ExitStack() as stack:
        if began == "before the server":
            stack.enter_context(process("crawl"))
            wait_until(lambda: "/slow" in site.requested)
        (admin := stack.enter_context(serving())).log_in()
        wait_until(lambda: "/slow" in site.requested)
        last_due("2001-01-01T00:00Z")  # so a due time has passed during the run
        admin.post("/crawls/1/act/", action="stop")
        admin.wait_for("/crawls/1/", "stopped")
        wait_for_ticks(admin, other)
        assert (admin.state_of("/crawls/1/"), site.requested) == ("stopped", ["/", "/slow"])
