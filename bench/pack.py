"""bench/run pack [manual] [year]: the archive's size before and after `compact --pack`, and a scrape's speed."""

import random
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from fastwarc.warc import ArchiveIterator, WarcRecordType
from measuring import KEEPNET, OPENJDK, arguments, measure, report, rounds
from support.programs import nginx
from support.prose import framed, paragraph
from support.site import Site, with_etag

import keepnet

SCRAPE = [KEEPNET, "scrape", "--field", "title=title", "--field", "heading=h1"]
DAYS, PRODUCTS, ON_A_PAGE = 365, 200, 20


def size_of(store):
    return sum(path.stat().st_size for path in Path(store).glob("archive/*/*"))


def manual(folder):
    with nginx(OPENJDK) as site:
        subprocess.run(
            [KEEPNET, "crawl", "-q", site.url, "--host-concurrency", "32", "--store", "gzip"], cwd=folder, check=True
        )
    shutil.copytree(folder / "gzip", folder / "packed")
    cost = measure([KEEPNET, "compact", "--pack", "--store", "packed"], folder)
    before, after = size_of(folder / "gzip"), size_of(folder / "packed")
    print(
        f"OpenJDK 17 API: {before / 1e6:.1f} MB to {after / 1e6:.1f} MB, "
        f"in {cost.seconds:.0f} s and {cost.memory:.0f} MB"
    )
    for store in ("gzip", "packed"):
        paths = (folder / store).glob("archive/*/*")
        sizes = [
            len(one.reader.read()) for path in paths for one in ArchiveIterator(str(path), WarcRecordType.response)
        ]
        print(f"FastWARC reads {len(sizes):,} responses of {sum(sizes) / 1e6:.1f} MB from the {store} store")
    costs, rows = defaultdict(list), {}
    for _ in rounds():
        for name, store in (("keepnet", "packed"), ("gzip", "gzip")):
            cost = measure([*SCRAPE, "--store", store], folder)
            rows[name] = (folder / "out").read_bytes().splitlines()
            costs[name].append(cost._replace(pages=len(rows[name])))
    assert rows["keepnet"] == rows["gzip"]
    report("A scrape of the packed store, and of the other; the rows are the same", costs)


def stock_shop(site, prices, day, *, has_token):
    menu = [f"/list/{number}" for number in range(PRODUCTS // ON_A_PAGE)]

    def page(path, title, content):
        token = f'<meta name="token" content="{random.Random(f"{path}{day}").randbytes(16).hex()}">' * has_token
        site[path] = with_etag(framed(title, content, menu, token, paragraph("footer", 60)))

    for number, price in enumerate(prices):
        page(f"/p/{number}", f"Product {number}", f'<p class="price">${price}</p><p>{paragraph(number, 60)}</p>')
    for start, path in zip(range(0, PRODUCTS, ON_A_PAGE), menu, strict=True):
        own = range(start, start + ON_A_PAGE)
        page(path, "Products", "".join(f'<li><a href="/p/{one}">{paragraph(one, 1)}</a> ${prices[one]}' for one in own))


def year(folder, *, has_token):
    """Each day a twentieth of the prices change. With a token, every page's bytes change too."""
    chance, store = random.Random(0), folder / f"shop-{has_token}"
    prices = [chance.randrange(5, 500) for _ in range(PRODUCTS)]
    with Site() as site:
        for day in range(DAYS):
            for number in chance.sample(range(PRODUCTS), PRODUCTS // 20):
                prices[number] += 1
            stock_shop(site, prices, day, has_token=has_token)
            run = keepnet.crawl(site.url + "list/0", name="shop", store=store, processes=1)
            site.log.clear()
    before = size_of(store)
    cost = measure([KEEPNET, "compact", "--pack", "--store", store], folder)
    print(
        f"{DAYS} runs of {run.pages} pages{', each with a token' * has_token}: {before / DAYS:,.0f} bytes a run, and "
        f"{size_of(store) / DAYS:,.0f} packed, in {cost.seconds:.0f} s; "
        f"the database {(store / 'keepnet.db').stat().st_size / DAYS:,.0f}",
        flush=True,
    )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        wanted = arguments().names or ["manual", "year"]
        if "manual" in wanted:
            manual(Path(name))
        for has_token in (False, True) if "year" in wanted else ():
            year(Path(name), has_token=has_token)
