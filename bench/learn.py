"""bench/run learn manuals | tables [SEED] | shops PRODUCTS | lists CONTENT | redesigns CONTENT PRODUCTS [SEED]

Scores `learn` and `mend`. `manuals`, `tables` and `shops` learn from two pages, beside autoscraper. PRODUCTS and
CONTENT are the files that `reading` takes. The manuals' right values come from selectors that a model wrote.
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from urllib.parse import urljoin

from scoring import rows_in, site_of

DOCS = Path("/usr/share/doc")
_FOOTER = {
    "previous": "//div[@class='navfooter']//tr[2]/td[1]",
    "next": "//div[@class='navfooter']//tr[2]/td[3]",
}
_TITLE = {"title": "(//h2[@class='title'])[1]", "chapter": "//div[@class='navheader']//tr[2]/th"}
# For each kind of page: its files, and for each field an XPath, and perhaps the part of that text.
MANUALS = {
    "PostgreSQL commands": (
        "postgresql-doc-15/html/sql-[acdr]*.html",
        {
            "name": "//div[@class='refnamediv']/h2",
            "purpose": ("//div[@class='refnamediv']/p", "— (.*)"),
            "synopsis": "//div[@class='refsynopsisdiv']/pre",
            **_FOOTER,
        },
    ),
    "PostgreSQL catalogs": (
        "postgresql-doc-15/html/catalog-pg-*.html",
        {"name": "//h2//code", "table": "//div[@class='table']/p[@class='title']", **_FOOTER},
    ),
    "PostgreSQL functions": ("postgresql-doc-15/html/functions-*.html", _TITLE | _FOOTER),
    "SQLite interface": (
        "sqlite3/c3ref/*.html",
        {"title": "(//h2)[2]", "declaration": "(//blockquote/pre)[1]"},
    ),
    "SQLite releases": (
        "sqlite3/releaselog/3_[1-3][0-9]_*.html",
        {
            "version": ("//h2", r"Release (\S+)"),
            "date": ("//h2", r"On (\S+)"),
            "source": ("//li[starts-with(., 'SQLITE_SOURCE_ID')]", r"ID: (.*)"),
        },
    ),
    "Git commands": (
        "git-doc/git-*.html",
        {
            "name": ("//div[@id='header']//p", r"^(\S+) -"),
            "purpose": ("//div[@id='header']//p", r" - (.*)"),
            "synopsis": "(//h2[@id='_synopsis']/following-sibling::div//pre[@class='content'])[1]",
        },
    ),
    "Python library": (
        "python3.11/html/library/*.html",
        {
            "title": ("(//h1)[1]", "(.*)¶"),
            "source": "(//p[strong='Source code:']/a)[1]",
            "previous": "(//h4[.='Previous topic']/following-sibling::p)[1]",
            "next": "(//h4[.='Next topic']/following-sibling::p)[1]",
        },
    ),
}


def squeezed(value):
    return None if value in (None, "") else "".join(str(value).split()).lower()


@contextmanager
def store_of(*days):
    from support.stored import import_pages

    import keepnet

    with tempfile.TemporaryDirectory() as folder, keepnet.open(Path(folder, "store"), create=True) as store:
        for day, pages in enumerate(days, 1):
            import_pages(store, folder, pages, day=day)
        yield store


def keepnet_values(store, examples, types):
    import keepnet

    rows = [
        {"_url": url} | {f"{name}:{types.get(name, 'text')}": value for name, value in values.items() if value}
        for url, values in examples.items()
    ]
    try:
        learnt = store.learn(rows, processes=1)
    except keepnet.UsageError:
        return {}
    if "-v" in sys.argv:
        print(learnt, *learnt.warnings, sep="\n")
    return {row["_url"]: row for row in reversed(list(learnt.items))}


def autoscraper_values():
    """Runs among the peers. Each field takes the value that most of its rules give."""
    from autoscraper import AutoScraper

    warnings.simplefilter("ignore")
    pages, examples = json.load(sys.stdin)
    scraper, found = AutoScraper(), {}
    for url, values in examples.items():
        wanted = {name: [str(value)] for name, value in values.items() if value}
        scraper.build(url, wanted_dict=wanted, html=pages[url], update=True)
    for url, html in pages.items():
        soup = scraper._get_soup(html=html)
        given = scraper.get_result_exact(url, soup=soup, group_by_alias=True, unique=False)
        found[url] = {name: max(values, key=values.count) for name, values in given.items() if values}
    json.dump(found, sys.stdout)


def f1(found, truth, name, same):
    """`truth` has the right values of each page, of which any will do."""
    given = {url: value for url in truth if (value := found.get(url, {}).get(name)) not in (None, "")}
    right = sum(any(same(value, one) for one in truth[url][name]) for url, value in given.items())
    wanted = sum(bool(values[name]) for values in truth.values())
    return 2 * right / (len(given) + wanted) if given or wanted else None


def is_same(value, wanted):
    if isinstance(wanted, float):
        digits = re.sub(r"[.,]00?$", "", re.sub(r"^\D+|\D+$", "", str(value)))
        return value == wanted or re.sub(r"\D", "", digits) == re.sub(r"\.00$|\D", "", f"{wanted:.2f}")
    return squeezed(value) == squeezed(wanted)


def compare(sites, draws):
    """Each site is a label, its pages, and their right values. The examples are drawn from the fullest pages."""
    from measuring import PEERS

    print(f"{'':28}{'pages':>6}{'keepnet':>9}{'autoscraper':>13}{'seconds':>9}")
    totals = []
    for label, pages, truth in sites:
        scores, seconds = ([], []), []
        filled = {url: sum(map(bool, values.values())) for url, values in truth.items()}
        fullest = sorted(truth, key=lambda url: -filled[url])
        fullest = [url for url in fullest if filled[url] >= filled[fullest[min(1, len(truth) - 2)]]]
        with store_of(pages) as store:
            for draw in range(draws):
                chosen = random.Random(draw).sample(fullest, min(2, len(truth) - 1))
                examples = {url: {name: next(iter(one), None) for name, one in truth[url].items()} for url in chosen}
                types = {name: "number" for one in examples.values() for name in one if isinstance(one[name], float)}
                started = time.monotonic()
                ours = keepnet_values(store, examples, types)
                seconds.append(time.monotonic() - started)
                command, given = [PEERS / "python", __file__, "autoscraper"], json.dumps([pages, examples])
                theirs = json.loads(subprocess.run(command, input=given, text=True, stdout=-1, check=True).stdout)
                rest = {url: values for url, values in truth.items() if url not in chosen}
                for name in sorted({name for values in examples.values() for name in values if values[name]}):
                    pair = [f1(found, rest, name, is_same) for found in (ours, theirs)]
                    if any(values[name] for values in rest.values()):
                        for own, score in zip(scores, pair, strict=True):
                            own.append(score)
                        if "-v" in sys.argv:
                            print("F1", label, name, *(f"{one:.2f}" for one in pair))
        if scores[0]:
            totals.append([mean(own) for own in scores])
            print(f"{label:28}{len(truth):6}{totals[-1][0]:9.3f}{totals[-1][1]:13.3f}{mean(seconds):9.1f}", flush=True)
    print("{:34}{:9.3f}{:13.3f}".format("mean", *map(mean, zip(*totals, strict=True))))


def manual(label):
    import lxml.html

    files, fields = MANUALS[label]
    pages, truth = {}, {}
    for path in sorted(DOCS.glob(files)):
        url, tree = f"http://manual.example/{path.relative_to(DOCS)}", lxml.html.fromstring(path.read_bytes())
        pages[url], truth[url] = path.read_text(errors="replace"), {}
        for name, where in fields.items():
            xpath, pattern = (where, "(.*)") if isinstance(where, str) else where
            texts = (" ".join(one.text_content().split()) for one in tree.xpath(xpath)[:1])
            truth[url][name] = [found[1] for text in texts if (found := re.search(pattern, text)) and found[1]]
    return label, pages, truth


def manuals():
    compare(map(manual, MANUALS), draws=3)


def tables(first=100):
    from support.table_sites import directory_site, table_site

    def site(make, seed):
        pages, truth = make(seed)
        listed = {url: {name: [one] * bool(one) for name, one in values.items()} for url, values in truth.items()}
        return f"{make.__name__} {seed}", pages, listed

    seeds = range(int(first), int(first) + 20)
    compare((site(make, seed) for make in (table_site, directory_site) for seed in seeds), draws=1)


def shops(path):
    by_site = defaultdict(list)
    for row in rows_in(path):
        by_site[site_of(row)].append(row)

    def values(row):
        return {"price": [float(one) for one in row["price"]], "sku": row["sku"], "brand": row["brand"]}

    compare(
        (
            (site, {row["url"]: row["html"] for row in rows}, {row["url"]: values(row) for row in rows})
            for site, rows in sorted(by_site.items())
            if len(rows) > 1
        ),
        draws=2,
    )


def main_list(row):
    """Gives the longest run of like headings or links that the benchmark's own main text has, each with its link."""
    import lxml.html

    groups, main = defaultdict(list), squeezed(row["main_text"]) or ""
    tree = lxml.html.fromstring(row["html"].encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))
    for element in tree.xpath("//body//*[self::h2 or self::h3 or self::h4 or self::a][not(ancestor::template)]"):
        if len(text := " ".join(element.text_content().split())) < 150 and not element.xpath(".//style | .//script"):
            link = element.xpath("(ancestor-or-self::a | .//a)/@href")
            shape = (element.tag, element.get("class"), *(one.tag for one in element.iterancestors()))
            groups[shape].append((text, urljoin(row["url"], link[0]) if link else None))
    lists = [
        items
        for items in groups.values()
        if len({text for text, _ in items}) == len(items) >= 5
        and mean(len(text) for text, _ in items) > 12
        and mean(bool(text) and squeezed(text) in main for text, _ in items) >= 0.9
    ]
    return max(lists, key=len, default=None)


def listing_pages(path):
    rows = [row for row in rows_in(path) if row["type"] in ("listing", "collection") and row["url"]]
    return [(row, items) for row in {site_of(row): row for row in rows}.values() if (items := main_list(row))]


def lists(path):
    import keepnet

    counts = defaultdict(int)
    for row, items in listing_pages(path):
        (text, link), wanted = items[1], {squeezed(text) for text, _ in items}
        with store_of({row["url"]: row["html"]}) as store:
            for way, example in (("one row", {"name:text": text} | ({"link": link} if link else {})), ("none", None)):
                try:
                    rows = list((learnt := store.learn(row["url"], example, processes=1)).items)
                except keepnet.UsageError:
                    rows = [{"name": None}]
                columns = [[squeezed(one[name]) for one in rows] for name in (rows or [{"name": 0}])[0]]
                share = max(len(wanted & {*column}) for column in columns) / len(wanted)
                counts[way, "the whole list"] += share == 1
                counts[way, "and under a tenth more"] += share == 1 and len(rows) <= 1.1 * len(wanted)
                if "-v" in sys.argv and not (share == 1 and len(rows) <= 1.1 * len(wanted)):
                    print(way, row["id"], len(wanted), len(rows), f"{share:.2f}", text[:30], learnt.rule.each)
        counts["pages", ""] += 1
    for key, count in counts.items():
        print(*key, count)


def redesign_cases(content, products):
    """Yields real pages with a rule that goes by their classes, and an XPath for the elements of each field."""
    import lxml.html

    def tree_of(html):
        return lxml.html.fromstring(html.encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))

    def by_class(element):
        named = next((one for one in (element, *element.iterancestors()) if one.get("class", "").strip()), None)
        if named is None or "'" in named.get("class"):
            return None
        return f"//{named.tag}[@class='{named.get('class')}']" + f"//{element.tag}" * (named is not element)

    for label in MANUALS:
        _, pages, _ = manual(label)
        xpaths = {name: f"({one})[1]" for name, one in MANUALS[label][1].items() if isinstance(one, str)}
        if any("@class" in one or "@id" in one for one in xpaths.values()):
            for start in (0, 1, 2):
                yield label, dict(list(pages.items())[start::3][:15]), None, xpaths
    by_site = defaultdict(list)
    for row in rows_in(products):
        by_site[site_of(row)].append(row)
    for site, rows in sorted(by_site.items()):
        trees = [tree_of(row["html"]) for row in rows]
        wanted = [[float(one) for one in row["price"]] for row in rows]
        prices = (by_class(one) for one in trees[0].xpath("//body//*[not(*)][not(self::script or self::style)]"))
        for price in (f"({one})[1]" for one in dict.fromkeys(prices) if one and "price" in one and len(rows) > 1):
            texts = ["".join(one.text_content() * (not len(one)) for one in tree.xpath(price)) for tree in trees]
            if all(any(is_same(text, one) for one in own) for text, own in zip(texts, wanted, strict=True)):
                name = next(filter(None, map(by_class, trees[0].xpath("//h1[normalize-space()]"))), None)
                pages = {row["url"]: row["html"] for row in rows}
                yield site, pages, None, {"price": price} | ({"name": f"({name})[1]"} if name else {})
                break
    for row, items in listing_pages(content):
        tree, texts = tree_of(row["html"]), [text for text, _ in items]
        for element in tree.xpath("//h2 | //h3 | //h4 | //a"):
            each = " ".join(element.text_content().split()) == texts[0] and by_class(element)
            if each and [" ".join(one.text_content().split()) for one in tree.xpath(each)] == texts:
                yield site_of(row), {row["url"]: row["html"]}, each, {"name": each}
                break


def redesigns(content, products, first_seed=0):
    from support.redesigns import redesigned

    counts = defaultdict(int)
    for seed, (label, pages, each, xpaths) in enumerate(redesign_cases(content, products), int(first_seed)):
        before, after, truth = redesigned(pages, xpaths, seed)
        fields = {
            name: {"xpath": "." if each else xpath, "type": "number" if name == "price" else "text"}
            for name, xpath in xpaths.items()
        }
        with store_of(before, after) as store:
            store.scrape(name="it", each=each and {"xpath": each}, fields=fields, save=True)
            was, started = list(store.scrape("it", run=1, processes=1)), time.monotonic()
            mended = store.mend("it", processes=1)
            seconds, found = time.monotonic() - started, defaultdict(lambda: defaultdict(list))
            for row in mended.items:
                for name in xpaths:
                    found[row["_url"]][name] += [row[name]] * (row[name] is not None)
            doubted = {one.field for one in mended.repairs if one.evidence.doubt}
            wrong = [
                (url, name, found[url][name], texts)
                for url, values in truth.items()
                for name, texts in values.items()
                if not doubted & {name, "each"} and not are_same(found[url][name], [one for one in texts if one])
            ]
            if mended.is_sure:
                store.mend("it", save=True)
                wrong += ["history"] * (list(store.scrape("it", run=1, processes=1)) != was)
        outcome = "wrong" if wrong else "refused" if doubted else "mended"
        counts[outcome] += 1
        if "-v" in sys.argv and outcome != "mended":
            print(
                outcome, seed, label, f"{seconds:.1f}s", mended.warnings, first_difference(wrong), sep=" | ", flush=True
            )
            print(*(one.evidence.added for one in mended.repairs))
    print(dict(counts))


def first_difference(wrong):
    if not wrong or wrong[0] == "history":
        return wrong
    url, name, values, texts = wrong[0]
    pairs = (pair for pair in zip(values, texts, strict=False) if not are_same(pair[:1], pair[1:]))
    return url[-40:], name, len(values), len(texts), [str(one)[:60] for one in next(pairs, ())]


def are_same(values, texts):
    def is_one(value, text):
        return is_same(text, float(value)) if not isinstance(value, str) else squeezed(value) == squeezed(text)

    return len(values) == len(texts) and all(map(is_one, values, texts))


if __name__ == "__main__":
    name, *arguments = (one for one in sys.argv[1:] if one != "-v")
    autoscraper_values() if name == "autoscraper" else globals()[name](*arguments)
