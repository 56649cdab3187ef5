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
from support.running import cli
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
    ratios = [
        ours["pages/s"] / theirs["pages/s"] for ours, theirs in zip(*(figures[name] for name in over), strict=True)
    ]
    print(f"  {' over '.join(over)}: {median(ratios):.2f}", flush=True)


with Postgres(durable=True) as postgres, Redis() as redis, Minio() as minio:
    os.environ.update(minio.variables)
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
