"""A three-field rule over the stored OpenJDK docs, against a warcio and parsel script; then on ten times as many."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK, PEERS, ROOT, measure, report, rounds
from support.programs import nginx

FIELDS = {"title": "title", "heading": "h1", "package": "div.header div.sub-title a@href"}
SCRAPE = [KEEPNET, "scrape", *(part for name, css in FIELDS.items() for part in ("--field", f"{name}={css}"))]


def rows_in(folder):
    rows = map(json.loads, Path(folder, "out").read_bytes().splitlines())
    return sorted((row["_url"], *(row[name] or "" for name in FIELDS)) for row in rows)


def crawl(url, name, folder):
    subprocess.run(
        [KEEPNET, "crawl", "-q", url, "--name", name, "--host-concurrency", "32", "-A", "html"], cwd=folder, check=True
    )


with TemporaryDirectory() as folder, nginx(OPENJDK, extra="rewrite ^/copy\\d+(/.*)$ $1;") as site:
    crawl(site.url, "jdk", folder)
    peer = [PEERS / "python", ROOT / "bench/peers/parsel_script.py", *Path(folder).glob("keepnet-store/archive/*/*.gz")]
    costs = defaultdict(list)
    for _ in rounds():
        rows = {}
        for name, command in (("keepnet", SCRAPE), ("parsel", peer)):
            cost = measure(command, folder)
            rows[name] = rows_in(folder)
            costs[name].append(cost._replace(pages=len(rows[name])))
        assert rows["keepnet"] == rows["parsel"], sorted(set(rows["keepnet"]) ^ set(rows["parsel"]))[:4]
    report("OpenJDK 17 API; the rows are the same", costs)
    for copy in range(9):
        crawl(f"{site.url}copy{copy}/", f"copy{copy}", folder)
    report("Ten times the pages", {"keepnet": [measure(SCRAPE, folder)._replace(pages=len(rows_in(folder)))]})
