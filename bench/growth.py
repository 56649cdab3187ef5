"""What happens at size: a million pages, five million queued URLs, and fifty thousand hosts. Each is run once.

An argument picks one of them by its function's name.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import KEEPNET, measure
from sites import numbered_site
from support.programs import nginx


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
            print(f"{pages:,} pages: {cost.seconds:.0f} s, {cost.memory:.0f} MB, {size:.0f} bytes of database a page")
            print("  " + questions(folder, ["status"], ["why", url], ["show", url]), flush=True)
    print(
        f"Time grew {costs[1].seconds / costs[0].seconds:.1f} times, and memory {costs[1].memory / costs[0].memory:.2f}"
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
            most[0] = max(most[0], len(list(Path(f"/proc/{pid}/fd").iterdir())))

        cost = measure(
            [KEEPNET, "crawl", "--name", "hosts", "--input-file", "hosts", "--rate", "4/s"], folder, inspect=count_files
        )
        run = last_run(folder)
        print(
            f"50,000 hosts: {run['pages']:,} pages, errors {run['errors']}, "
            f"{cost.seconds:.0f} s, {cost.memory:.0f} MB, {most[0]} open files"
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
    for trial in (many_pages, long_frontier, many_hosts):
        if trial.__name__ in sys.argv or len(sys.argv) == 1:
            trial()
