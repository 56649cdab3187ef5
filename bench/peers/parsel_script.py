"""What one would write without Keepnet: warcio to read the archive, and parsel to select."""

import json
import sys
from pathlib import Path

from parsel import Selector
from warcio.archiveiterator import ArchiveIterator


def text(page, css):
    found = page.css(css)
    return (
        " ".join(
            "".join(" " if part == "<br>" else part for part in found[0].xpath(".//text()|.//br").getall()).split()
        )
        if found
        else None
    )


for path in sys.argv[1:]:
    with Path(path).open("rb") as file:
        for record in ArchiveIterator(file):
            headers = record.http_headers
            if (
                record.rec_type == "response"
                and headers.get_statuscode() == "200"
                and "html" in headers["Content-Type"]
            ):
                page = Selector(record.content_stream().read().decode("utf-8", "replace"))
                row = {"title": text(page, "title"), "heading": text(page, "h1")}
                row["package"] = page.css("div.header div.sub-title a::attr(href)").get()
                print(json.dumps(row | {"_url": record.rec_headers["WARC-Target-URI"]}))
