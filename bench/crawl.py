"""Keepnet, wget2, spider-rs and Scrapy crawl the same sites. Pages are counted from the server's log."""

from collections import defaultdict
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK, PEERS, ROOT, measure, report, rounds
from support.programs import docs, nginx

SCRAPY = '{"CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 32, "DOWNLOAD_DELAY": 0}'
COMMANDS = {
    "keepnet": lambda url: [KEEPNET, "crawl", url, "--host-concurrency", 32],
    "wget2": lambda url: ["wget2", "-q", "-r", "-l", 0, "--max-threads=8", "--follow-tags=a/href", "--no-proxy", url],
    "spider": lambda url: ["node", ROOT / "bench" / "peer_spider.js", url],
    "scrapy": lambda url: [PEERS / "python", ROOT / "bench" / "peer_scrapy.py", SCRAPY, url],
}

for title, root in (("OpenJDK 17 API", OPENJDK), ("PostgreSQL 15 manual", docs("postgresql-doc-15"))):
    costs = defaultdict(list)
    with nginx(root) as site:
        for _ in rounds():
            for name, command in COMMANDS.items():
                if name == "spider" and root != OPENJDK:  # it finds no link in the manual's XHTML
                    continue
                with TemporaryDirectory() as folder:
                    cost = measure(command(site.url), folder, (0, 8))
                costs[name].append(cost._replace(pages=len(site.take_log())))
    report(title, costs)
