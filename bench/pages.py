"""bench/run pages FILE: a crawl's CPU on real web pages, against the least that any such crawler would take.

FILE has JSON lines with an `html` field, and may be xz-compressed. The pages are served on loopback, and their links
are stored and judged but not followed.
"""

import hashlib
import json
import lzma
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import turbohtml
from isal import isal_zlib
from measuring import KEEPNET, arguments, measure, median_of, rounds
from support.programs import nginx


def floor(bodies):
    """CPU seconds for the tree, its text, its links' XPath, one digest and gzip."""
    started = time.process_time()
    for body in bodies:
        tree = turbohtml.parse(body, encoding="utf-8", positions=False)
        tree.to_text()
        tree.xpath("//a/@href")
        hashlib.sha256(body).digest()
        isal_zlib.compress(body, 0, 31)
    return time.process_time() - started


if len(arguments().names) != 1:
    sys.exit(__doc__)
path = Path(arguments().names[0])
with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
    bodies = [json.loads(line)["html"].encode("utf-8", "replace") for line in file]

with TemporaryDirectory() as root, nginx(root, extra="charset utf-8;") as site:
    for number, body in enumerate(bodies):
        Path(root, f"{number}.html").write_bytes(body)
    Path(root, "index.html").write_text("".join(f"<a href={number}.html></a>" for number in range(len(bodies))))
    costs, floors = [], []
    for _ in rounds():
        with TemporaryDirectory() as folder:
            command = [KEEPNET, "crawl", site.url, "--depth", 1, "--host-concurrency", 32, "-o", "pages.jsonl"]
            costs.append(measure(command, folder)._replace(pages=len(site.take_log())))
        floors.append(floor(bodies))

cost, least = median_of(costs), 1000 * median(floors) / len(bodies)
each = 1000 * cost.cpu / cost.pages
print(f"{len(bodies):,} pages of {sum(map(len, bodies)) / len(bodies) / 1000:.0f} KB on average")
print(f"The floor: {least:.2f} ms of CPU a page")
print(f"A crawl: {each:.2f} ms, {each / least:.2f} times the floor, in {cost.memory:.0f} MB")
print(f"  of which the coordinator: {1000 * cost.own_cpu / cost.pages:.2f} ms")
