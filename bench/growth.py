"""What happens at size: a million pages, five million queued URLs, long start lists and many hosts.

Each is run once. An argument picks one of them by its function's name.
"""

import json
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import KEEPNET, measure
from sites import numbered_site
from support.programs import nginx
from support.running import children_of


def last_run(folder):
    said = subprocess.check_output([KEEPNET, "status", "--format", "json"], cwd=folder)
    return json.loads(said)["crawls"][0]["runs"][-1]


def questions(folder, *commands):
    return ", ".join(f"{command[0]} {measure([KEEPNET, *command], folder).seconds:.2f} s" for command in commands)


def many_pages():
    costs = []
    for digits in (5, 6):
        with numbered_site(digits) as site, TemporaryDirectory() as folder:
            costs.append(cost := measure([KEEPNET, "crawl", site.url, "--host-concurrency", 32], folder))
            pages, url = last_run(folder)["visited"], f"{site.url}p/{'9' * digits}"
            size = Path(folder, "keepnet-store/keepnet.db").stat().st_size / pages
            print(
                f"{pages:,} pages: {cost.seconds:.0f} s, {cost.cpu:.1f} s of CPU ({cost.own_cpu:.1f} the coordinator's)"
            )
            print(f"  {cost.memory:.0f} MB, and {size:.0f} bytes of database a page")
            print("  " + questions(folder, ["status"], ["why", url], ["show", url]), flush=True)
    small, large = costs
    print(
        f"CPU grew {large.cpu / small.cpu:.1f} times, time {large.seconds / small.seconds:.1f}, "
        f"and memory {large.memory / small.memory:.2f}"
    )


def long_frontier():
    """A hundred lists of 50,000 links, all of which lead to a page that never answers."""
    with TemporaryDirectory() as folder:
        Path(folder, "index.html").write_text("".join(f"<a href={number}/></a>" for number in range(100)))
        Path(folder, "list.html").write_text("".join(f"<a href=item-{number}></a>" for number in range(50_000)))
        extra = r"""location ~ ^/\d+/$ { try_files /list.html =404; } location ~ item- { echo_sleep 3600; }"""
        with nginx(folder, extra=extra, modules=["ngx_http_echo_module"]) as site:
            command = [KEEPNET, "crawl", site.url, "--host-concurrency", 64, "--timeout", "1h"]
            cost = measure(command, folder, (143,), until=every(5, lambda: last_run(folder)["queued"] >= 5_000_000))
            print(f"{last_run(folder)['queued']:,} URLs queued in {cost.seconds:.0f} s and {cost.memory:.0f} MB")
            print("  " + questions(folder, ["status"], ["why", site.url + "99/item-49999"]))
            # robots.txt is asked for on behalf of the first URL that is claimed.
            site.take_log()
            cost = measure(command, folder, (143,), until=lambda spent: "robots.txt" in site.unseen_log())
            print(f"  Resumed, to its first request: {cost.seconds:.2f} s", flush=True)


def start_lists():
    """One page of each run is fetched. Another writer tries the store's lock all the while."""
    with numbered_site(7) as site, TemporaryDirectory() as folder:
        command = [KEEPNET, "crawl", "--input-file", "list", "--max-pages", 1, "--name"]
        Path(folder, "list").write_text("".join(f"{site.url}p/{number}\n" for number in range(30_000)))
        for _ in range(40):
            measure([*command, "short"], folder)
        print(
            f"status, after 40 runs of 30,000 start URLs: {measure([KEEPNET, 'status', 'short'], folder).memory:.0f} MB"
        )
        Path(folder, "list").write_text("".join(f"{site.url}p/{number}\n" for number in range(1_000_000)))
        waits = []
        with closing(
            sqlite3.connect(Path(folder, "keepnet-store/keepnet.db"), timeout=600, isolation_level=None)
        ) as db:

            def write(pid):
                started = time.monotonic()
                db.executescript("BEGIN IMMEDIATE; COMMIT")
                waits.append(time.monotonic() - started)

            cost = measure([*command, "long"], folder, inspect=write)
        print(
            f"A million start URLs: {cost.seconds:.0f} s and {cost.memory:.0f} MB; "
            f"another writer waited {max(waits):.1f} s at most"
        )


def many_hosts():
    """libcurl takes every name under .localhost for this machine. The limit on open files is the usual 1,024."""
    pages = "location = / { return 200 '<a href=/a>a</a>'; } location = /a { return 200 'a'; }"
    with (
        TemporaryDirectory() as folder,
        nginx(folder, extra=f"default_type text/html; access_log off; {pages}") as site,
    ):
        Path(folder, "hosts").write_text(
            "".join(f"http://h{number}.localhost:{site.port}/\n" for number in range(50_000))
        )
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        most = [0]

        def count_files(pid):
            for one in (pid, *children_of(pid)):
                most[0] = max(most[0], len(list(Path(f"/proc/{one}/fd").iterdir())))

        cost = measure(
            [KEEPNET, "crawl", "--name", "hosts", "--input-file", "hosts", "--rate", "4/s"], folder, inspect=count_files
        )
        run = last_run(folder)
        print(
            f"50,000 hosts: {run['pages']:,} pages, errors {run['errors']}, "
            f"{cost.seconds:.0f} s, {cost.memory:.0f} MB, {most[0]} open files in one process"
        )


def every(seconds, condition):
    asked_at = [time.monotonic()]

    def ask(spent):
        if time.monotonic() < asked_at[0] + seconds:
            return False
        asked_at[0] = time.monotonic()
        return condition()

    return ask


if __name__ == "__main__":
    for trial in (many_pages, long_frontier, start_lists, many_hosts):
        if trial.__name__ in sys.argv or len(sys.argv) == 1:
            trial()
