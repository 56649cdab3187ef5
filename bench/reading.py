"""bench/run reading content|products FILE: scores main content, on pages that no tuning has seen, and products.

FILE is JSON lines, compressed with xz. For `content` it has WCXB's url, type, html and main_text. For `products` it
has url, html, and for each attribute a list of the right values, as Zyte's product extraction benchmark labels them.
"""

import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from statistics import mean, median

from scoring import HELD_BACK, fold_of, rows_in, text_f1

ATTRIBUTES = ("price", "sku", "availability", "gtin", "brand")


def keepnet_text(row):
    from keepnet.page.content.reader import Reader

    return Reader(document_of(row)).main_text


def trafilatura_text(row):
    import trafilatura

    return trafilatura.extract(row["html"])


def document_of(row):
    from keepnet.model import Kind
    from keepnet.page.document import Document

    return Document(row["url"] or "http://example.com/", row["html"].encode(), Kind.HTML, "utf-8")


def extract_all(tool):
    """Runs in a new process for each round, so that no cache has seen the pages."""
    rows, extract = json.load(sys.stdin), globals()[f"{tool}_text"]
    extract({"url": None, "html": "<p>Loads the libraries."})
    started = time.perf_counter()
    texts = [extract(row) for row in rows]
    json.dump([(time.perf_counter() - started) / len(rows), texts], sys.stdout)


def content(path):
    from measuring import PEERS, rounds

    rows = [row for row in rows_in(path) if fold_of(row) == HELD_BACK]
    seconds, texts, given = defaultdict(list), {}, json.dumps(rows)
    for _ in rounds():
        for tool, python in (("keepnet", sys.executable), ("trafilatura", PEERS / "python")):
            done = subprocess.run([python, __file__, "extract", tool], input=given, text=True, stdout=-1, check=True)
            taken, texts[tool] = json.loads(done.stdout)
            seconds[tool].append(taken)
    print(f"{'':26}{'pages':>6}{'keepnet':>10}{'trafilatura':>13}")
    kinds = [(kind, kind, 1) for kind in sorted({row["type"] for row in rows})]
    for label, kind, size in [("all", None, 1), *kinds, ("article, 4-word shingles", "article", 4)]:
        chosen = [index for index, row in enumerate(rows) if kind in (None, row["type"])]
        ours, theirs = (mean(text_f1(texts[tool][at], rows[at]["main_text"], size) for at in chosen) for tool in texts)
        print(f"{label:26}{len(chosen):6}{ours:10.3f}{theirs:13.3f}")
    ours, theirs = (1000 * median(taken) for taken in seconds.values())
    print(f"{'ms a page':32}{ours:10.1f}{theirs:13.1f}   {theirs / ours:.1f} times as fast")
    print("in each round:", *(f"{slow / quick:.1f}" for quick, slow in zip(*seconds.values(), strict=True)))


def products(path):
    from keepnet.page.extract.items import compiled
    from keepnet.settings.rules.definition import read_rule

    rule, rows, counts = read_rule("products", {"auto": "product"}), rows_in(path), Counter()
    for row in rows:
        first, *_ = compiled(rule).extract(document_of(row)).items or [[]]
        found = dict(zip((field.name for field in rule.fields), first, strict=False))
        for name in ATTRIBUTES:
            right = [float(one) if name == "price" else one for one in row[name]]
            counts[name, "right"] += 2 * (found.get(name) in right)
            counts[name, "all"] += (found.get(name) is not None) + bool(right)
    scores = ", ".join(f"{name} {counts[name, 'right'] / counts[name, 'all']:.2f}" for name in ATTRIBUTES)
    print(f"F1 on {len(rows)} pages: {scores}")


if __name__ == "__main__":
    what, argument = sys.argv[-2:]
    {"content": content, "products": products, "extract": extract_all}[what](argument)
