"""Three workers crawl fifty hosts to the same end as one process does, whatever befalls them on the way."""

import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.running import PATIENCE, assert_store_is_sound, cli, process, rows_in, wait_until
from support.workers import Worker, busiest_second, linked_hosts, status, wait_for_workers

pytestmark = pytest.mark.slow

RULE = """
[rule.things]
each = "li"
[rule.things.fields]
name = "b"
price = { css = "i", type = "number" }
"""
HOSTS, PAGES, RATE = 50, 8, 1
FIELDS = ("url", "outcome", "status", "title", "depth", "parent", "size")


def answers(*store):
    pages = cli("sql", f"SELECT {', '.join(FIELDS)} FROM pages ORDER BY url", "--history", *store).rows()
    return pages, cli("sql", "SELECT name, price, _url FROM things ORDER BY ALL", *store).rows()


def busy_worker(workers):
    found = []
    wait_until(
        lambda: (
            found.extend(one for lease in status()["leases"] for one in workers if one.is_named(lease["worker"]))
            or found
        )
    )
    return found[0]


def nothing(workers, services):
    pass


def kill_a_worker(workers, services):
    busy_worker(workers).signal(signal.SIGKILL)


def end_a_worker(workers, services):
    worker = busy_worker(workers)
    assert worker.terminate() == 143
    now = status()  # it has handed its hosts back, and nobody waits for a lease to run out
    assert not any(worker.is_named(one.get("worker") or one["name"]) for one in now["leases"] + now["workers"])


def freeze_a_worker(workers, services):
    (worker := busy_worker(workers)).signal(signal.SIGSTOP)
    wait_until(lambda: any("gone silent" in other.said for other in workers))
    worker.signal(signal.SIGCONT)
    wait_until(lambda: "past its lease" in worker.said or "Lost postgresql" in worker.said)


def restart_redis(workers, services):
    services.redis.stop()
    busy_worker(workers).signal(signal.SIGKILL)  # so that the run can't end without new messages
    time.sleep(2)
    services.redis.start()


def restart_postgres(workers, services):
    services.postgres.stop()
    services.postgres.start()


def lose_s3(workers, services):
    services.minio.stop()
    time.sleep(20)
    wait_until(lambda: any("Can't reach s3://" in worker.said for worker in workers))
    services.minio.start()


@pytest.mark.parametrize(
    ("mishap", "archive"),
    [
        (nothing, "s3"),
        (kill_a_worker, "folder"),
        (end_a_worker, "s3"),
        (freeze_a_worker, "folder"),
        (freeze_a_worker, "s3"),
        (restart_redis, "s3"),
        (restart_postgres, "s3"),
        (lose_s3, "s3"),
    ],
)
def test_three_workers_and_fifty_hosts(make_shared_store, services, mishap, archive):
    Path("rule.toml").write_text(RULE)
    with linked_hosts(HOSTS, PAGES) as hosts, ExitStack() as stack:
        cli("apply", "rule.toml", "--store", "alone")
        cli("crawl", *hosts.urls, "--name", "many", "--store", "alone")
        expected = answers("--store", "alone")
        assert len(expected[0]) == HOSTS * (PAGES + 1)
        hosts.take_log()

        make_shared_store(archive)
        cli("apply", "rule.toml")
        workers = [stack.enter_context(Worker()) for _ in range(3)]
        wait_for_workers(*workers)
        flags = ("--name", "many", "--rate", f"{RATE}/s", "-o", "pages.jsonl")
        follower = stack.enter_context(
            process("crawl", *hosts.urls, *flags, stderr=subprocess.STDOUT, stdout=subprocess.PIPE)
        )
        wait_until(lambda: hosts.count() >= 3 * HOSTS)
        mishap(workers, services)
        said = follower.communicate(timeout=2 * PATIENCE)[0]
        assert follower.returncode == 0, said
        wait_until(lambda: not any(stage["backlog"] for stage in status()["stages"]), pause=0.1)
        log = hosts.take_log()
        assert not any("Traceback" in worker.said for worker in workers)

    assert busiest_second(log) <= RATE + 1
    if mishap is nothing:
        assert Counter(path for _, _, path in log)["/robots.txt"] == HOSTS
    assert answers() == expected
    assert sorted(row["url"] for row in rows_in("pages.jsonl")) == [row["url"] for row in expected[0]]
    (run,) = status()["crawls"][0]["runs"]
    assert (run["state"], run["complete"], run["visited"], run["queued"]) == ("finished", True, len(expected[0]), 0)
    assert_store_is_sound(None)
