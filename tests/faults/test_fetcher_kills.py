"""A crawl of several hosts, whose fetchers and coordinator are killed at random moments.

KEEPNET_KILLS=200 makes it long, and KEEPNET_SEED picks other moments.
"""

import os
import random
import select
import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest
from support.running import PATIENCE, assert_store_is_sound, children_of, cli, is_gone, process, rows_in, wait_until
from support.site import after, links, with_etag

pytestmark = pytest.mark.slow

KILLS, SEED = int(os.environ.get("KEEPNET_KILLS", "12")), int(os.environ.get("KEEPNET_SEED", "0"))
PAGES, RATE, CONCURRENCY = 200, 210, 3


class Host:
    """A tree of pages, which keeps count of the requests whose clients are still there."""

    def __init__(self, site):
        self.site, self.most_in_flight = site, 0
        self._lock, self._waiting = threading.Lock(), set()

    def serve(self, day, is_open):
        for number in range(PAGES):
            children = links(*(f"/{child}" for child in range(8 * number + 1, min(8 * number + 9, PAGES))))
            self.site[f"/{number}"] = self._counting(
                with_etag(f"<title>{number} {day * (number % 2)}</title>{children}")
            )
        self.site["/"] = after(is_open, "the run can't end before this")

    def _counting(self, answer):
        def handle(request):
            with self._lock:
                self._waiting.add(request.connection)
                poller = select.poll()
                for connection in self._waiting:
                    poller.register(connection, select.POLLRDHUP)
                self.most_in_flight = max(self.most_in_flight, len(self._waiting) - len(poller.poll(0)))
            time.sleep(0.01)
            with self._lock:
                self._waiting.remove(request.connection)
            return answer(request)

        return handle


@pytest.mark.timeout(0)
@pytest.mark.parametrize("any_store", ["sqlite+folder", "postgres+s3"], indirect=True)
def test_kills_of_fetchers_and_coordinators_lose_and_double_nothing(make_site, any_store):
    chance, kills, day = random.Random(SEED), Counter(), 0
    hosts = [Host(make_site()) for _ in range(3)]
    starts = [hosts[0].site.url, *(host.site.url + "0" for host in hosts)]
    limits = ("--rate", f"{RATE}/s", "--host-concurrency", CONCURRENCY, "--processes", 3, "--timeout", "1h")
    command = ("crawl", *starts, "--name", "s", "-o", "pages.jsonl", *limits)

    def requests():
        return sum(len(host.site.log) for host in hosts)

    def let_it_work():
        goal, deadline = requests() + chance.randrange(1, 150), time.monotonic() + 1.5
        wait_until(lambda: requests() >= goal or time.monotonic() > deadline)
        time.sleep(chance.random() * 0.02)

    while kills.total() < KILLS or len(kills) < 2:
        day, is_open = day + 1, threading.Event()
        for host in hosts:
            host.serve(day, is_open)
        for _ in range(2):
            before = requests()
            with process(*command) as child:
                wait_until(lambda before=before: requests() > before)
                for _ in range(chance.randrange(4)):
                    let_it_work()
                    for fetcher in chance.sample(children := children_of(child.pid), min(1, len(children))):
                        with suppress(ProcessLookupError):
                            os.kill(fetcher, signal.SIGKILL)
                            kills["fetcher"] += 1
                let_it_work()
                assert child.poll() is None, child.stderr.read()
                orphans = children_of(child.pid)
                kills["coordinator"] += 1
            wait_until(lambda orphans=orphans: all(map(is_gone, orphans)))
        is_open.set()
        with process(*command) as child:
            assert (child.communicate(timeout=PATIENCE)[1], child.returncode)[1] == 0
        expected = {
            f"{host.site.url}{number}": f"{number} {day * (number % 2)}" for host in hosts for number in range(PAGES)
        } | {hosts[0].site.url: None}
        for rows in (rows_in("pages.jsonl"), cli("export", "s", "--run", day).rows()):
            assert sorted((row["url"], row["title"]) for row in rows) == sorted(expected.items())
        assert_store_is_sound(None)
    assert max(host.most_in_flight for host in hosts) <= CONCURRENCY
    for host in hosts:
        # Only those in flight can arrive later than their turns, and so bunch with the next.
        times = sorted(request.at for request in host.site.log)
        assert min(later - at for at, later in zip(times, times[RATE + CONCURRENCY + 1 :], strict=False)) >= 1
    print(f"{day} days, and these kills: {dict(kills)}")
