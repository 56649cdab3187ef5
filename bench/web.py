"""A crawl like one of the real web: 1,000 hosts, TLS, gzip, pages of 200 KB, 100 ms of latency and --rate 4/s."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import trustme
from measuring import KEEPNET, PEERS, ROOT, measure, report, rounds
from sites import addresses, slow_hosts

HOSTS, PAGES, SIZE = 1000, 20, 200_000
# One in twenty takes 5 s to answer, and one in twenty never does.
UNHEALTHY = {address: 5 if number % 2 else 3600 for number, address in enumerate(addresses(HOSTS)[9::10])}
HEALTHY_PAGES = (HOSTS - len(UNHEALTHY)) * PAGES
SCRAPY = {
    "CONCURRENT_REQUESTS": 64,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
    "DOWNLOAD_DELAY": 0.25,
    "DOWNLOAD_TIMEOUT": 30,
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",  # as its docs advise for broad crawls
}
SCRAPY_SECONDS = 90


def run(hosts, command, seconds=3600):
    """Until the healthy hosts are done, or time is up. Only their pages count."""

    def count():
        return sum(host not in UNHEALTHY and path != "/robots.txt" for _, host, path in hosts.read_log())

    with TemporaryDirectory() as folder:
        hosts.take_log()
        cost = measure(
            command,
            folder,
            (0, 143, -9),
            until=lambda spent: spent > seconds or (hosts.count() > HEALTHY_PAGES and count() >= HEALTHY_PAGES),
        )
    return cost._replace(pages=count())


costs = defaultdict(list)
with TemporaryDirectory() as keys:
    authority, root, certificate = trustme.CA(), Path(keys, "ca.pem"), Path(keys, "${server_addr}.pem")
    authority.cert_pem.write_to_path(root)
    for address in addresses(HOSTS):
        authority.issue_cert(address).private_key_and_cert_chain_pem.write_to_path(Path(keys, f"{address}.pem"))
    with slow_hosts(HOSTS, PAGES, SIZE, certificate=certificate, waits=UNHEALTHY) as hosts:
        healthy = [url for url, address in zip(hosts.urls, addresses(HOSTS), strict=True) if address not in UNHEALTHY]
        ours = [KEEPNET, "crawl", "--name", "web", "--rate", "4/s", "--cacert", root]
        for _ in rounds():
            costs["keepnet"].append(run(hosts, [*ours, *hosts.urls]))
            costs["healthy"].append(run(hosts, [*ours, *healthy]))
            theirs = [PEERS / "python", ROOT / "bench/peers/scrapy_spider.py", json.dumps(SCRAPY)]
            costs["scrapy"].append(run(hosts, [*theirs, *hosts.urls], SCRAPY_SECONDS))
            costs["scrapy-h"].append(run(hosts, [*theirs, *healthy], SCRAPY_SECONDS))
report("1,000 hosts. `healthy` is Keepnet, and `scrapy-h` Scrapy, without the slow and dead tenth", costs)
for name, own in costs.items():
    print(f"{name}: {median(cost.pages / cost.cpu for cost in own):.0f} pages for each CPU second")
