"""How long the HTTP API takes for 20 clients at once, with a million captures in the store and a crawl running.

The argument is the number of runs that those are in. With fewer, the site is larger, and so is its index.
"""

import http.client
import json
import random
import re
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles
from urllib.parse import urlencode, urlsplit

from large_store import large_store
from measuring import OPENJDK
from support.admin import Api, serving
from support.running import process

CLIENTS, SECONDS = 20, 30
LISTS = ("crawls", "crawls/large/runs", "crawls/large/pages", "crawls/running/pages", "rules/titles/items")
# The names of classes, as people would seek them: one in each search, and seldom the same.
WORDS = sorted({path.stem for path in OPENJDK.rglob("*.html") if re.fullmatch(r"[A-Z]\w+", path.stem)})


def client(api, seed, paths, pause):
    """Asks again as soon as it is answered, or after `pause`. It goes through each list by its cursor."""
    draw, cursors, times = random.Random(seed), {}, []
    connection, deadline = http.client.HTTPConnection(urlsplit(api.admin.origin).netloc), time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        time.sleep(draw.uniform(0, 2 * pause))
        path = draw.choice(paths)
        query = {"q": draw.choice(WORDS), "crawl": "large"} if path == "search" else {"cursor": cursors.get(path) or ""}
        started = time.monotonic()
        connection.request(
            "GET", f"/api/v1/{path}?{urlencode(query)}", headers={"Authorization": f"Bearer {api.token}"}
        )
        body = (answer := connection.getresponse()).read()
        times.append((path, time.monotonic() - started))
        assert answer.status == 200, body
        cursors[path] = json.loads(body)["next"]
    return times


def measure(api, label, paths, pause):
    with ThreadPoolExecutor(CLIENTS) as pool:
        results = list(pool.map(lambda seed: client(api, f"{label}{seed}", paths, pause), range(CLIENTS)))
    by_path = defaultdict(list)
    for path, seconds in (pair for times in results for pair in times):
        by_path[path].append(seconds)
        by_path["all"].append(seconds)
    print(f"{label}: {len(by_path['all']) / SECONDS:.0f} requests a second. Median and 95th percentile, in seconds")
    for path, times in sorted(by_path.items()):
        print(f"{median(times):6.3f} {quantiles(times, n=20)[-1]:6.3f}  {path}")


with large_store(runs=int(sys.argv[1]) if sys.argv[1:] else 98) as site, serving() as admin:
    api = Api(admin)
    while api("GET", "search", q="HashMap").get("warnings"):
        print("Indexing", file=sys.stderr)
    with process("crawl", site.url, "--name", "running", "--rate", "50/s") as crawl:
        while api.ask("GET", "crawls/running/runs/1").status != 200:
            time.sleep(0.1)
        measure(api, "Lists and searches, with no pause", (*LISTS, "search"), 0)
        measure(api, "Searches alone, with no pause", ("search",), 0)
        measure(api, "Lists and searches, with a second's pause", (*LISTS, "search"), 1)
        assert crawl.poll() is None, "the crawl ended before the measuring did"
