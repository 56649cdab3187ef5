"""bench/run search [PAGES]: indexing and searching, beside the SQL that search replaces.

The pages are runs of paragraphs from PostgreSQL's manual, so their words are as skewed as real ones.
"""

import html
import io
import random
import sys
import tempfile
from pathlib import Path
from statistics import median

import turbohtml
from measuring import KEEPNET, arguments, measure, rounds
from support.programs import docs
from support.prose import framed
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

QUERIES = ("vacuum", "the", '"of the"', '"the of the of"', 'index "foreign key" -partition', "absentword")


def write_pages(path, count):
    trees = (turbohtml.parse(file.read_bytes()) for file in sorted(docs("postgresql-doc-15").glob("*.html")))
    paragraphs = [html.escape(" ".join(one.text.split())) for tree in trees for one in tree.select("p")]
    pick, words = random.Random(0).randrange, 0
    headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=utf-8")], "HTTP/1.1")
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        for number in range(count):
            own = paragraphs[(start := pick(len(paragraphs))) : start + 20]
            words += sum(one.count(" ") + 1 for one in own)
            page = framed(f"Page {number}", "<p>" + "<p>".join(own), [f"/{one}" for one in range(20)]).encode()
            url = f"http://127.0.0.1/{number}"
            writer.write_record(
                writer.create_warc_record(url, "response", io.BytesIO(page), len(page), http_headers=headers)
            )
    return words


def main(count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        words = write_pages(folder / "pages.warc", count)
        measure([KEEPNET, "import", "pages.warc", "--name", "s"], folder)
        before = (database := folder / "keepnet-store/keepnet.db").stat().st_size
        cost = measure([KEEPNET, "search", "vacuum"], folder)
        size = database.stat().st_size - before
        print(f"{count:,} pages of {words // count} words")
        print(f"indexing: {cost.seconds:.0f} s, {cost.cpu / cost.seconds:.1f} cores, {cost.memory:.0f} MB together")
        print(f"index: {size / 1e6:.0f} MB, {size / words:.1f} bytes a word")
        scan = measure([KEEPNET, "sql", "SELECT count(*) FROM pages WHERE text ILIKE '%vacuum%'"], folder).seconds
        print(f"ILIKE: {scan:.1f} s")
        for query in QUERIES:
            seconds = median(measure([KEEPNET, "search", query], folder).seconds for _ in rounds())
            print(f"{query:35}{seconds:5.2f} s, {scan / seconds:.0f} times as fast")
            sys.stdout.flush()


if __name__ == "__main__":
    main(int(next(iter(arguments().names), 100_000)))
