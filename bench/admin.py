"""How long the admin's pages take with a million captures in the store and a crawl running."""

import os
import re
import sqlite3
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK
from support.admin import serving
from support.programs import nginx
from support.running import process

CAPTURES = 1_000_000
PATHS = (
    *("/dashboard/", "/dashboard/?span=7+days", "/crawls/", "/crawls/1/", "/pages/", "/pages/?q=HashMap"),
    *("/pages/?q=matches-nothing", "/pages/?status=5xx", "/pages/?crawl=1&before=500000", "/pages/2/?tab=links+in"),
    *("/pages/2/?tab=versions", "/rules/", "/rules/titles/", "/rules/titles/items/", "/rules/-/new/", "/metrics"),
    *("/crawls/2/", "/crawls/?state=needs+attention", "/rules/titles/edit/", "/alerts/", "/alerts/-/new/?rule=titles"),
)


def multiply(path):
    """Copies a real run's captures under new URLs, as if it had been a hundred times the size."""
    with sqlite3.connect(path) as db:
        (urls,), (captures,) = (db.execute(f"SELECT max(id) FROM {table}").fetchone() for table in ("url", "capture"))
        columns = [row[1] for row in db.execute("PRAGMA table_info(capture)")][1:]
        for copy in range(1, CAPTURES // captures + 1):
            shift = copy * urls
            db.execute(
                f"INSERT INTO url (id, digest, text) "
                f"SELECT id + {shift}, randomblob(16), text || '?{copy}' FROM url WHERE id <= {urls}"
            )
            copied = ", ".join(f"url_id + {shift}" if name == "url_id" else name for name in columns)
            db.execute(f"INSERT INTO capture SELECT NULL, {copied} FROM capture WHERE id <= {captures}")
        db.execute(f"UPDATE tally SET value = value * {CAPTURES // captures + 1}")
        return db.execute("SELECT count(*) FROM capture").fetchone()[0]


with TemporaryDirectory() as folder, nginx(OPENJDK) as site:
    os.chdir(folder)
    subprocess.run([KEEPNET, "crawl", "-q", site.url, "--name", "large", "--host-concurrency", "32"], check=True)
    print(f"{multiply('keepnet-store/keepnet.db'):,} captures. Seconds: the median and the worst of 7")
    Path("rule.toml").write_text('[rule.titles.fields]\ntitle = "title"')
    subprocess.run([KEEPNET, "apply", "rule.toml"], check=True, stdout=subprocess.DEVNULL)
    with serving() as admin, process("crawl", site.url, "--name", "running", "--rate", "200/s") as crawl:
        admin.log_in()
        item = re.findall(r'href="../(item/.*?)"', admin.get("/rules/titles/items/").text)[0]
        for path in (*PATHS, "/rules/titles/" + item):
            times = []
            for _ in range(7):
                started = time.monotonic()
                assert admin.get(path).status == 200
                times.append(time.monotonic() - started)
            print(f"{median(times):6.3f} {max(times):6.3f}  {path[:60]}")
        assert crawl.poll() is None, "the crawl ended before the measuring did"
