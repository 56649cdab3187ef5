"""What workers do when nothing goes wrong with them."""

import os
import signal
import threading
import time
from itertools import pairwise
from pathlib import Path

import pytest
from support.admin import serving
from support.programs import program
from support.running import (
    PATIENCE,
    assert_store_is_sound,
    children_of,
    cli,
    crawl,
    error_of,
    in_every_process,
    process,
    wait_until,
)
from support.site import after, hang, in_turn, links, numbered_pages, redirect, reply
from support.workers import Worker, linked_hosts, status, wait_for_workers

import keepnet
from keepnet.store.storage import Storage

pytestmark = pytest.mark.slow

RULE = '[rule.titles]\n[rule.titles.fields]\ntitle = "title"\n'
SHORT_SLICES = (
    *("-c", "from keepnet.cluster import slices; slices.SLICE = 0.5; from keepnet.cli import main; main()"),
    *("worker", "--processes", "1"),
)
SHORT_LEASES = (
    *("-c", "from keepnet.store.cluster import leases; leases.TERM = 7000; from keepnet.cli import main; main()"),
    *("worker", "--processes", "1"),
)


@pytest.fixture(autouse=True)
def _shared(make_shared_store):
    make_shared_store("folder")


def backlog(queue):
    return next(stage["backlog"] for stage in status()["stages"] if stage["queue"] == queue)


def last_run(name):
    return cli("status", name, "--format", "json").json()["crawls"][0]["runs"][-1]


def count(sql):
    with Storage(None) as storage:
        return storage.db.value(sql)


def test_stages_wait_for_their_own_workers(site):
    paths = numbered_pages(site, 30)
    Path("rule.toml").write_text(RULE)
    cli("apply", "rule.toml")
    assert "No worker serves the fetch queue" in cli("crawl", site.url, "--name", "s", "--detach").err
    assert (backlog("fetch"), site.log, last_run("s")["state"]) == (1, [], "running")
    assert "running on the workers" in error_of("crawl", site.url, "--name", "s", "--local")
    assert "other settings" in error_of("crawl", site.url, "--name", "s", "--depth", 1)
    with Worker("--queues", "fetch"):
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
        assert (site.requested, backlog("scrape"), count("SELECT count(*) FROM extraction")) == (paths, 31, 0)
        assert "scrape  31" in cli("status").out
    with Worker("--queues", "scrape"):
        wait_until(lambda: not backlog("scrape"), pause=0.1)
    assert count("SELECT count(*) FROM extraction") == count("SELECT pages FROM rule_progress") == 31


def test_scrape_hands_over_a_rule_that_is_not_saved(site):
    numbered_pages(site, 30)
    crawl(site, "--local")
    rule = ("scrape", "--field", "title=title")
    expected = cli(*rule, "--local").rows()
    cli(*rule, "--detach")
    assert (backlog("scrape"), status()["rules"]) == (31, [])
    with Worker():
        wait_until(lambda: count("SELECT count(*) FROM extraction") == 31, pause=0.1)
        assert cli(*rule).rows() == expected
    assert count("SELECT count(*) FROM rule") == count("SELECT count(*) FROM extraction") == 0


def test_plain_celery_runs_the_app_and_any_worker_ticks_the_schedules(site):
    site["/"] = links("/gone")
    Path("keepnet.toml").write_text(f'[crawl.s]\nurls = ["{site.url}"]\nschedule = "0 0 1 1 *"\n')
    cli("apply", "keepnet.toml")
    cli("check", site.url, status=1)
    with Storage(None) as storage:
        storage.db.execute("UPDATE crawl SET schedule = '0 0 1 1 *', due_at = 1 WHERE kind = 'check'")
    with Worker("-A", "keepnet.cluster", "worker", "-c", "2", command=("-m", "celery")) as first, Worker():
        wait_for_workers(first)
        wait_until(lambda: count("SELECT count(*) FROM run WHERE finished_at IS NOT NULL") == 3, pause=0.1)
        assert [len(one["runs"]) for one in status()["crawls"]] == [1, 2]
        assert first.terminate() == 0


@pytest.mark.parametrize(
    ("flags", "visited", "stopped_by"),
    [(("--max-pages", 37), 37, "max-pages"), (("--max-pages-per-host", 4), 48, "max-pages-per-host")],
)
def test_limits_hold_for_the_whole_run(flags, visited, stopped_by):
    with linked_hosts(12, 10) as hosts, Worker(command=SHORT_SLICES) as one, Worker("--processes", 2) as other:
        wait_for_workers(one, other)
        cli("crawl", *hosts.urls, "--name", "s", "--rate", "3/s", *flags)
        wait_until(lambda: hosts.count() >= visited + 12)
        asked = [path for _, _, path in hosts.take_log() if path != "/robots.txt"]
    assert (last_run("s")["visited"], len(asked), last_run("s")["stopped_by"]) == (visited, visited, stopped_by)


def test_max_time_ends_a_run(site):
    site.update({"/": links("/slow"), "/slow": hang})
    with Worker():
        cli("crawl", site.url, "--name", "s", "--detach", "--max-time", "1h", "--timeout", "1h")
        wait_until(lambda: "/slow" in site.requested)
        cli("stop", "s")
        assert (last_run("s")["state"], last_run("s")["stopped_by"], status()["leases"]) == ("interrupted", "stop", [])
        cli("crawl", "--name", "s", "--max-time", "1s")
    assert (last_run("s")["stopped_by"], last_run("s")["visited"]) == ("max-time", 1)


def test_pace_and_session_pass_from_slice_to_slice_and_from_crawl_to_crawl(site):
    site["/robots.txt"] = reply("User-agent: *\nCrawl-delay: 0.4", type="text/plain")
    site["/"] = reply(links(*(f"/{number}" for number in range(5))), headers={"Set-Cookie": "who=me"})
    site["/2"] = in_turn(reply(status=429, headers={"Retry-After": 3}), "at last")
    with Worker(command=SHORT_SLICES) as one, Worker(command=SHORT_SLICES) as other:
        wait_for_workers(one, other)
        for name in "ab":
            cli("crawl", site.url, "--name", name, "--detach")
        wait_until(lambda: all(last_run(name)["state"] == "finished" for name in "ab"), pause=0.1)
    times = sorted(one.at for one in site.log if one.path != "/robots.txt")
    assert [last_run(name)["statuses"] for name in "ab"] == [{"200": 2, "404": 4}] * 2
    assert len(site.requests_for("/robots.txt")) == 2
    assert count("SELECT last_value FROM lease_id_seq") > 2
    assert times[-1] - times[0] >= 3 + 0.4 * (len(times) - 6)
    assert max(later - at for at, later in pairwise(times)) >= 1.5


def test_a_slow_page_outlasts_its_slice_and_holds_up_no_other_crawl(site, other):
    is_released = threading.Event()
    site["/"], other["/"] = after(is_released, "slow"), "quick"
    with Worker(command=SHORT_SLICES):
        cli("crawl", site.url, "--name", "slow", "--detach", "--timeout", "1h")
        wait_until(lambda: site.requested)
        assert crawl(other)["/"]["status"] == 200
        is_released.set()
        wait_until(lambda: last_run("slow")["state"] == "finished", pause=0.1)
    assert (site.requested, last_run("slow")["pages"]) == (["/"], 1)


def test_a_site_that_moves_is_followed_by_every_worker(site, other):
    site["/"] = redirect(other.url)
    paths = numbered_pages(other, 10)
    with Worker("--processes", 2):
        run = keepnet.crawl(site.url)
    assert (other.requested, run.moved_to, run.complete) == (paths, [other.url], True)


def test_ctrl_c_leaves_a_run_to_the_workers_and_the_same_command_joins_it(site):
    is_released = threading.Event()
    site.update({"/": links("/slow"), "/slow": after(is_released, "slow")})
    with Worker(), process("crawl", site.url, "--name", "s", "--timeout", "1h") as follower:
        wait_until(lambda: "/slow" in site.requested)
        follower.send_signal(signal.SIGINT)
        assert "the workers have it" in follower.communicate(timeout=PATIENCE)[1]
        assert (follower.returncode, last_run("s")["state"]) == (130, "running")
        with process("crawl", "--name", "s", "-o", "pages.jsonl", "--mirror", "copy") as refused:
            assert "other settings" in refused.communicate(timeout=PATIENCE)[1]
        assert "the workers have it" in cli("crawl", "--name", "s", "--detach").err
        is_released.set()
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
    assert (last_run("s")["number"], site.requested) == (1, ["/", "/slow"])


def test_workers_quarantine_a_bad_day(site):
    paths = numbered_pages(site, 20)
    with Worker():
        crawl(site, "--name", "s")
        site["/"] = "Back soon"
        assert "quarantined" in crawl(site, "--name", "s").summary
        cli("scrape", "--each", "title", "--field", "title=:scope", "--rule", "titles", "--save", "--local")
        assert "found 0 items" in crawl(site, "--name", "s", "--min-items", 1, status=3).summary
    assert len(cli("export", "s").rows()) == len(paths)


def test_a_page_that_crashes_a_workers_parser_is_archived(site, monkeypatch):
    code = """
        import os, turbohtml
        parse = turbohtml.parse
        turbohtml.parse = lambda body, **rest: os.abort() if body == b"poison" else parse(body, **rest)"""
    in_every_process(monkeypatch, code)
    site["/"], site["/bad"] = links("/bad"), "poison"
    with Worker(command=SHORT_LEASES):
        rows = crawl(site)
    assert {path: row["error"] for path, row in rows.items()} == {"/": None, "/bad": "unreadable-page"}
    assert cli("show", site.url + "bad").out == "poison"


def test_a_page_that_kills_workers_is_set_aside(site):
    paths = numbered_pages(site, 12)
    with Worker(command=SHORT_LEASES) as worker:

        def kill(request):
            for child in children_of(worker.child.pid):
                os.kill(child, signal.SIGKILL)

        site["/p/11"] = kill
        rows = crawl(site)
    assert sorted(rows) == paths
    assert {path: row["error"] for path, row in rows.items() if row["error"]} == {"/p/11": "kills-workers"}
    assert len(site.requests_for("/p/11")) >= 3
    assert_store_is_sound(None)


def test_secrets_reach_workers_only_by_name(site, dead_url):
    site["/"] = "home"
    assert "env:NAME" in error_of("crawl", site.url, "--header", "X-Token: typed")
    flags = (site.url, "--header", "X-Token: env:SITE_TOKEN")
    with Worker():
        assert "names the variable SITE_TOKEN" in error_of("crawl", *flags)
        assert "No start URL gave a page" in error_of("crawl", dead_url, "--max-retries", 0)
    with Worker(SITE_TOKEN="abc"):
        cli("crawl", *flags)
    assert site.requests_for("/")[0].headers["x-token"] == "abc"


def test_rendered_crawls_have_their_own_queue(site):
    program("chromium")
    site["/"] = "<div id=app></div><script>app.innerHTML = '<h1>Made by a script</h1>'</script>"
    cli("crawl", site.url, "--name", "s", "--render", "always", "--detach")
    assert (backlog("fetch"), backlog("render")) == (0, 1)
    with Worker("--queues", "render"):
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
    assert "Made by a script" in cli("show", site.url, "--as", "text").out


def test_the_admin_leaves_crawls_to_workers_and_shows_them(site):
    site.update({"/": links("/slow"), "/slow": hang})
    with serving() as admin:
        admin.log_in()
        page = admin.post("/crawls/new/crawl/", urls=site.url, name="s", timeout="1h", run="1")
        wait_until(lambda: backlog("fetch") == 1, pause=0.1)
        assert site.log == []
        assert 'keepnet_backlog{queue="fetch"} 1.0' in admin.get("/metrics").text
        with Worker() as worker:
            wait_until(lambda: "/slow" in site.requested)
            assert admin.get("/workers/").text.count(f":{worker.child.pid}<") == 2
            admin.post(page.url + "act/", action="stop")
            admin.wait_for(page.url, "stopped")


def test_the_lease_of_a_dead_worker_does_not_outlive_it(site):
    site["/"] = hang
    with Worker():
        cli("crawl", site.url, "--name", "s", "--detach", "--timeout", "1h")
        wait_until(lambda: site.requested)
    with Storage(None) as storage:
        storage.db.execute("UPDATE lease SET expires_at = 0")
    cli("stop", "s")
    site["/"] = "home"
    assert crawl(site, "--name", "s", "--local")["/"]["status"] == 200
    assert status()["leases"] == []


def test_an_archive_that_cant_be_written_is_said_and_waited_out(site):
    site["/"] = "home"
    Path("pages/locks").write_text("in the way")
    with Worker():
        cli("crawl", site.url, "--name", "s", "--detach")
        wait_until(lambda: "Trouble: On " in cli("status", "s").out, pause=0.1)
        Path("pages/locks").unlink()
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
    assert (last_run("s")["pages"], "Trouble" in cli("status", "s").out) == (1, False)


def test_a_damaged_page_holds_up_no_other(site):
    numbered_pages(site, 20)
    crawl(site, "--local")
    (segment,) = Path("pages").glob("*/*.warc.gz")
    os.truncate(segment, segment.stat().st_size - 5)
    cli("scrape", "--field", "title=title", "--detach")
    with Worker():
        wait_until(lambda: not backlog("scrape"), pause=0.1)
    assert count("SELECT count(*) FROM extraction") == 20


def test_sigterm_does_not_wait_for_s3(site, make_shared_store, minio):
    make_shared_store("s3")
    is_down = threading.Event()
    site["/"] = after(is_down, "home")
    with Worker() as worker:
        cli("crawl", site.url, "--detach", "--timeout", "1h")
        wait_until(lambda: site.requested)
        minio.stop()
        is_down.set()
        wait_until(lambda: "Waiting for it" in worker.said)
        assert (worker.terminate(), status()["leases"]) == (143, [])


def test_one_process_serves_many_runs_at_once(make_site):
    """No site answers until all have been asked."""
    sites, together = [make_site() for _ in range(20)], threading.Barrier(20, timeout=PATIENCE)
    for number, one in enumerate(sites):
        one["/"], one["/a"] = lambda request: f"{together.wait()}{links('/a')}", "a"
        cli("crawl", one.url, "--name", f"s{number}", "--detach", "--timeout", "1h")
    with Worker():
        wait_until(lambda: count("SELECT count(*) FROM run WHERE is_complete") == 20, pause=0.1)
        assert count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()") < 10
    assert ([one.requested for one in sites], together.broken) == ([["/", "/a"]] * 20, False)


def test_a_run_is_not_over_while_a_url_is_queued_that_no_host_was_marked_for(site):
    site["/"] = "home"
    cli("crawl", site.url, "--name", "s", "--detach")
    with Storage(None) as storage:
        storage.db.execute("UPDATE run_host SET has_work = FALSE")
    with Worker():
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
    assert (last_run("s")["pages"], last_run("s")["complete"]) == (1, True)


def test_runs_take_turns_when_files_are_short_and_no_site_is_blamed(make_site):
    sites = [make_site() for _ in range(24)]
    for number, one in enumerate(sites):
        one["/"], one.fallback = links(*map(str, range(16))), lambda request: time.sleep(0.3) or "page"
        cli("crawl", one.url, "--name", f"s{number}", "--detach", "--host-concurrency", 8)
    few = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)); from keepnet.cli import main; main()"
    )
    with Worker(command=("-c", few, "worker", "--processes", "1")) as worker:
        wait_until(lambda: count("SELECT count(*) FROM run WHERE finished_at IS NOT NULL") == 24, pause=0.1)
        assert "Too many" not in worker.said
    assert [one["runs"][0]["statuses"] for one in status()["crawls"]] == [{"200": 17}] * 24


def test_a_schedule_whose_worker_dies_within_a_long_start_list_is_taken_up(site):
    site.fallback, urls = "page", [f"{site.url}{number}" for number in range(25)]
    Path("keepnet.toml").write_text(f'[crawl.s]\nurls = {urls}\nschedule = "0 0 1 1 *"\n')
    cli("apply", "keepnet.toml")
    killer = """import os, keepnet.crawling.run.state as state, keepnet.store.db.postgres as db
state._STARTS_AT_ONCE, db.Postgres.let_others_write = 10, lambda _: os.kill(os.getpid(), 9)
from keepnet.cli import main; main()"""
    with Worker(command=("-c", killer, "worker", "--processes", "1")) as worker:
        assert (worker.child.wait(PATIENCE), last_run("s")["queued"]) == (-9, 10)
    with Worker():
        wait_until(lambda: last_run("s")["state"] == "finished", pause=0.1)
    assert (last_run("s")["number"], last_run("s")["pages"]) == (1, 25)
