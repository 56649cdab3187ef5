"""Keepnet, wget2, spider-rs and Scrapy crawl the same sites, and the first two crawl them again.

Pages are counted from the server's log. Arguments pick the peers.
"""

from collections import defaultdict
from tempfile import TemporaryDirectory

from measuring import KEEPNET, OPENJDK, PEERS, ROOT, arguments, measure, report, rounds
from support.programs import docs, nginx

SCRAPY = '{"CONCURRENT_REQUESTS": 32, "CONCURRENT_REQUESTS_PER_DOMAIN": 32, "DOWNLOAD_DELAY": 0}'
COMMANDS = {
    "keepnet": lambda url: [KEEPNET, "crawl", url, "--host-concurrency", 32, "-o", "pages.jsonl"],
    "wget2": lambda url: ["wget2", "-q", "-r", "-l", 0, "--max-threads=8", "--follow-tags=a/href", "--no-proxy", url],
    "spider": lambda url: ["node", ROOT / "bench/peers/spider.js", url],
    "scrapy": lambda url: [PEERS / "python", ROOT / "bench/peers/scrapy_spider.py", SCRAPY, url],
}
AGAIN = {"keepnet": [], "wget2": ["-N"]}

for title, root in (("OpenJDK 17 API", OPENJDK), ("PostgreSQL 15 manual", docs("postgresql-doc-15"))):
    first, second = defaultdict(list), defaultdict(list)
    with nginx(root) as site:
        for _ in rounds():
            for name in ("keepnet", *(arguments().names or list(COMMANDS)[1:])):
                if name == "spider" and root != OPENJDK:  # it finds no link in the manual's XHTML
                    continue
                command = COMMANDS[name](site.url)
                with TemporaryDirectory() as folder:
                    first[name].append(measure(command, folder, (0, 8))._replace(pages=len(site.take_log())))
                    if name in AGAIN:
                        cost = measure([*command, *AGAIN[name]], folder, (0, 8))
                        second[name].append(cost._replace(pages=len(site.take_log())))
    report(title, first)
    report(f"{title}, a second time", second)
