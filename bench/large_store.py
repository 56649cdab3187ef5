"""A store of a million captures, for the benchmarks of the admin and the API."""

import math
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK
from support.programs import nginx

CAPTURES = 1_000_000
DAY = 86_400_000


def copy_rows(db, table, condition, **changes):
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changes.get(one, one) for one in columns)
    db.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {condition}")


def widen(db, times):
    """Copies a real run's captures under new URLs, as if its site had been larger."""
    (urls,), (captures,) = (db.execute(f"SELECT max(id) FROM {table}").fetchone() for table in ("url", "capture"))
    for copy in range(1, times):
        shift = copy * urls
        copy_rows(db, "url", f"id <= {urls}", id=f"id + {shift}", digest="randomblob(16)", text=f"text || '?{copy}'")
        copy_rows(db, "capture", f"id <= {captures}", id="NULL", url_id=f"url_id + {shift}")
    db.execute(f"UPDATE tally SET value = value * {times}")


def repeat(db, times):
    """Copies a run, as if it had been made on each of as many days."""
    first = {name: f"{name} - {times * DAY}" for name in ("at", "fetched_at", "started_at", "finished_at")}
    db.execute("UPDATE run SET started_at = {started_at}, finished_at = {finished_at}".format(**first))
    db.execute("UPDATE capture SET at = {at}, fetched_at = {fetched_at}".format(**first))
    for day in range(1, times):
        number, later = str(day + 1), {name: f"{name} + {day * DAY}" for name in first}
        copy_rows(db, "run", "id = 1", id=number, number=number, **later)
        copy_rows(db, "capture", "run_id = 1", id="NULL", run_id=number, **later)
        copy_rows(db, "tally", "run_id = 1", run_id=number)


@contextmanager
def large_store(runs):
    """Has the crawl `large` and the rule `titles` in the current folder, and gives their site."""
    with TemporaryDirectory() as folder, nginx(OPENJDK) as site:
        os.chdir(folder)
        subprocess.run([KEEPNET, "crawl", "-q", site.url, "--name", "large", "--host-concurrency", "32"], check=True)
        with closing(sqlite3.connect("keepnet-store/keepnet.db")) as db, db:
            counting = "SELECT count(*) FROM capture"
            widen(db, math.ceil(CAPTURES / runs / db.execute(counting).fetchone()[0]))
            repeat(db, runs)
            print(f"{db.execute(counting).fetchone()[0]:,} captures, in {runs} runs")
        Path("rule.toml").write_text('[rule.titles.fields]\ntitle = "title"')
        subprocess.run([KEEPNET, "apply", "rule.toml"], check=True, stdout=subprocess.DEVNULL)
        yield site
