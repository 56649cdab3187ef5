"""Workers on PostgreSQL, Redis and MinIO, all on this machine: how they scale, and what a page costs each part."""

import os
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK, cpu_seconds, measure, rounds
from sites import slow_hosts
from support.programs import nginx
from support.running import cli, wait_until
from support.services import Minio, Postgres, Redis
from support.workers import Worker, status, wait_for_workers

from keepnet.store.storage import Storage


def on_workers(count, *arguments):
    """Figures for each page, from the command's start to its end, with the workers already up."""
    os.environ["KEEPNET_STORE"] = postgres.new_database()
    cli("init", "--archive", place := minio.new_place(), "--broker", redis.url)
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(echo=False)) for _ in range(count)]
        wait_for_workers(*workers)
        parts = {
            "workers": [one.child.pid for one in workers],
            "PostgreSQL": [postgres.child.pid],
            "MinIO": [minio.child.pid],
        }
        before = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
        with Storage(None) as storage:
            empty, started = storage.db.value("SELECT pg_database_size(current_database())"), time.monotonic()
            subprocess.run([KEEPNET, "crawl", "-q", "--name", "bench", *map(str, arguments)], check=True)
            seconds, pages = time.monotonic() - started, status()["crawls"][0]["runs"][0]["visited"]
            return {
                "pages/s": pages / seconds,
                **{
                    f"{name} CPU ms": 1000 * (sum(map(cpu_seconds, pids)) - before[name]) / pages
                    for name, pids in parts.items()
                },
                "database bytes": (storage.db.value("SELECT pg_database_size(current_database())") - empty) / pages,
                "archive bytes": sum(minio.objects(place).values()) / pages,
                "pages an object": pages / len(minio.objects(place)),
                "URLs a page": storage.db.value("SELECT count(*) FROM visit") / pages,
            }


def show(title, figures, over):
    print(f"\n{title}")
    for name, own in figures.items():
        print(f"  {name}: " + ", ".join(f"{median(one[key] for one in own):,.2f} {key}" for key in own[0]))
    ours, theirs = (median(one["pages/s"] for one in figures[name]) for name in over)
    print(f"  {' over '.join(over)}: {ours / theirs:.2f}", flush=True)


def polite_crawls(count):
    """Seconds from the first one's start until all have finished, on one worker process."""
    os.environ["KEEPNET_STORE"] = postgres.new_database()
    cli("init", "--archive", minio.new_place(), "--broker", redis.url)
    with slow_hosts(count, 10, 20_000) as hosts, Worker(echo=False) as worker:
        wait_for_workers(worker)
        started, cpu = time.monotonic(), cpu_seconds(worker.child.pid)
        for url in hosts.urls:
            cli("crawl", url, "--rate", "1/s", "--detach")
        wait_until(lambda: all(one["runs"][0]["complete"] for one in status()["crawls"]), pause=0.5)
        seconds, pages = time.monotonic() - started, sum(one["runs"][0]["pages"] for one in status()["crawls"])
        share = (cpu_seconds(worker.child.pid) - cpu) / seconds
        print(
            f"{count} crawls at 1/s on one process: {pages} pages in {seconds:.1f} s, at {share:.0%} of a core",
            flush=True,
        )


with Postgres(durable=True) as postgres, Redis() as redis, Minio() as minio:
    os.environ.update(minio.variables)
    polite_crawls(20)
    polite_crawls(50)
    figures = defaultdict(list)
    with slow_hosts(200, 100, 20_000) as hosts:
        for _ in rounds():
            for count, name in ((1, "one worker"), (3, "three workers")):
                figures[name].append(on_workers(count, *hosts.urls, "--concurrency", 16))
    show("200 hosts that answer in 100 ms", figures, ("three workers", "one worker"))

    figures = defaultdict(list)
    with nginx(OPENJDK) as site:
        flags = (site.url, "--host-concurrency", 32)
        for _ in rounds():
            with TemporaryDirectory() as folder:
                site.take_log()
                cost = measure([KEEPNET, "crawl", *flags, "--processes", 1, "--store", Path(folder, "store")], folder)
                figures["one process"].append({"pages/s": len(site.take_log()) / cost.seconds})
            figures["one worker"].append(on_workers(1, *flags))
    show("OpenJDK 17 API", figures, ("one worker", "one process"))
