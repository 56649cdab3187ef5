"""Stores under strain: commands on a million pages in PostgreSQL, WARC transfer and packing, and pages of 1 MB.

Each is run once. An argument picks one of them by its function's name; a number sets the pages' digits.
"""

import os
import random
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import KEEPNET, measure
from sites import numbered_site
from support.programs import nginx
from support.services import Postgres

from keepnet.store.storage import Storage

DIGITS = next((int(word) for word in sys.argv[1:] if word.isdigit()), None)


def show(command, folder, place=None):
    """With `place`, another writer tries that store's lock all the while."""
    waits = [0.0]
    with closing(Storage(place or "none")) as other:

        def write(pid):
            started = time.monotonic()
            with other.db.transaction("another crawl"):
                waits.append(time.monotonic() - started)

        cost = measure([KEEPNET, *command], folder, inspect=write if place else lambda pid: None)
    wait = f", another writer waited {max(waits):.2f} s at most" * bool(place)
    print(f"{' '.join(map(str, command))[:70]:70} {cost.seconds:7.1f} s {cost.memory:4.0f} MB{wait}", flush=True)


@contextmanager
def crawled_site(digits):
    """Yields a folder, a PostgreSQL store that has crawled a site, an empty SQLite store, and the site's last URL."""
    with Postgres(durable=True) as postgres, numbered_site(digits) as site, TemporaryDirectory() as folder:
        os.environ["KEEPNET_STORE"] = store = postgres.new_database()
        copy = f"{folder}/copy"
        measure([KEEPNET, "init", "--archive", f"{folder}/pages"], folder)
        measure([KEEPNET, "init", "--store", copy], folder)
        show(["crawl", site.url, "--name", "s", "--host-concurrency", 32], folder, store)
        yield folder, store, copy, f"{site.url}p/{'9' * digits}"
        del os.environ["KEEPNET_STORE"]


def many_pages():
    with crawled_site(DIGITS or 6) as (folder, store, copy, url):
        show(["copy", store, copy], folder, copy)
        show(["crawl", "--name", "s", "--max-age", "1d", "--host-concurrency", 32], folder, store)
        for command in (
            *(["status"], ["why", url], ["show", url], ["history", url], ["accept", "s"]),
            *(["export", "s", "--run", 2], ["export", "s"], ["diff", "s"]),
            *(["sql", "SELECT status, count(*) FROM pages GROUP BY 1"], ["scrape", "--field", "title=title"]),
        ):
            show(command, folder)
        for command in (["verify"], ["repair"], ["prune", "--older-than", "0s"], ["compact"], ["delete", "s"]):
            show(command, folder, store)
        show(["delete", "s", "--store", copy], folder, copy)


def warc_files():
    """Export as WARC, packing and import, on 100,000 pages."""
    with crawled_site(DIGITS or 5) as (folder, store, copy, _):
        show(["export", "s", "-o", "s.warc.gz"], folder)
        for command in (["compact", "--pack"], ["delete", "s"]):
            show(command, folder, store)
        for place in (store, copy):
            show(["import", "s.warc.gz", "--name", "t", "--store", place], folder, place)


def large_pages():
    """600 pages, each with 1 MB of text."""
    noise = random.Random(1)
    words = [noise.randbytes(4).hex() for _ in range(20_000)]
    with TemporaryDirectory() as folder, TemporaryDirectory() as root:
        Path(root, "index.html").write_text("".join(f"<a href={number}.html></a>" for number in range(600)))
        for number in range(600):
            paragraphs = (" ".join(noise.choices(words, k=110)) for _ in range(1050))
            Path(root, f"{number}.html").write_text("<p>" + "<p>".join(paragraphs))
        with nginx(root) as site:
            measure([KEEPNET, "crawl", site.url, "--name", "s"], folder)
        for command in (
            ["sql", "SELECT count(*) FROM pages WHERE text LIKE '%00%'"],
            ["sql", "SELECT url, text FROM pages WHERE text LIKE '%00%'"],
            ["export", "s", "--with", "text", "-o", "pages.parquet"],
            ["export", "s", "--with", "text,markdown", "-o", "pages.jsonl"],
            ["scrape", "--field", "text=body", "-o", "items.parquet"],
        ):
            show(command, folder)


if __name__ == "__main__":
    trials = (large_pages, warc_files, many_pages)
    for trial in [trial for trial in trials if trial.__name__ in sys.argv] or trials:
        trial()
