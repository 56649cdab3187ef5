"""Two stores go through the same days, and the commands on one are killed at random moments.

KEEPNET_KILLS=200 makes it long, and KEEPNET_SEED picks other moments.
"""

import os
import random
import signal
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest
from support.running import PATIENCE, assert_store_is_sound, cli, process, rows_in
from support.site import links, with_etag

import keepnet

pytestmark = pytest.mark.slow

KILLS, SEED = int(os.environ.get("KEEPNET_KILLS", "12")), int(os.environ.get("KEEPNET_SEED", "0"))
PAGES = 250
# The time is counted from when the program has loaded, so that it is spent on work.
KILLER = """
import os, threading, keepnet.api.running, keepnet.api.stores, keepnet.cli.summary
timer = threading.Timer({delay}, os.kill, (os.getpid(), 9))
timer.daemon = True
timer.start()
"""


def change(site, chance, day):
    site["/"] = links(*(f"/{number}" for number in range(10) if number != day % 10))
    for number in range(PAGES):
        if day == 1 or chance.random() < 0.3:
            children = links(*(f"/{child}" for child in range(5 * number + 10, min(5 * number + 15, PAGES))))
            site[f"/{number}"] = with_etag(f"<h1>{number}</h1><li>day {day}<li>{chance.randbytes(500).hex()}{children}")


def runs(store):
    with keepnet.open(store) as opened:
        return opened.status("s")


def commands(site, day, store):
    """Each is made when its turn comes."""
    yield "crawl", site.url, "--name", "s", "-o", "pages.jsonl"
    yield (
        "scrape",
        "--rule",
        "things",
        "--save",
        "--each",
        "li",
        "--field",
        f"text{day}=:scope",
        "--history",
        "-o",
        "items.jsonl",
    )
    yield "compact", *["--to", f"cold-{bool(store)}-{day}"] * (day % 2), *["--pack"] * (day % 3 != 1)
    yield "prune", "--older-than", (runs(store)[-2:][0].finished_at + timedelta(milliseconds=1)).isoformat()


def answers(command, store):
    with keepnet.open(store) as opened:
        pages = [(one.run, one.url, one.outcome, one.status, one.depth, one.body) for one in opened.pages(history=True)]
    written = rows_in(command[-1]) if "-o" in command else []
    passing = ("fetched_at", "_fetched_at", "elapsed_ms")
    return sorted(pages), sorted(repr([value for name, value in row.items() if name not in passing]) for row in written)


@pytest.mark.timeout(0)
@pytest.mark.parametrize("any_store", ["sqlite+folder", "postgres+s3"], indirect=True)
def test_kills_lose_and_double_nothing(site, any_store):
    chance, kills, day = random.Random(SEED), Counter(), 0
    while kills.total() < KILLS or len(kills) < 4:
        change(site, chance, day := day + 1)
        for calm, harried in zip(commands(site, day, "calm"), commands(site, day, None), strict=True):
            started = time.monotonic()
            cli(*calm, "--store", "calm")
            seconds, expected = time.monotonic() - started, answers(calm, "calm")
            for name in ("pages.jsonl", "items.jsonl"):
                Path(name).unlink(missing_ok=True)
            for _ in range(3):
                with process(*harried, prelude=KILLER.format(delay=chance.random() * 2.5 * seconds)) as child:
                    said = child.communicate(timeout=PATIENCE)[1]
                assert child.returncode in (0, -signal.SIGKILL), said
                kills.update([calm[0]] * (child.returncode != 0))
                is_done = child.returncode == 0 or (calm[0] == "crawl" and has_finished(day))
                if is_done:
                    break
            if not is_done:
                cli(*harried)
            assert answers(harried, None) == expected, (day, harried)
        assert_store_is_sound(None)
    print(f"{day} days, and these kills: {dict(kills)}")


def has_finished(day):
    with keepnet.open() as store:
        return any(run.number == day and run.state == "finished" for run in store.status())
