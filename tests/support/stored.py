"""Puts pages into a store without a crawl, whatever their URLs."""

import io
from pathlib import Path

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter


def import_pages(store, folder, pages, name="site", day=1):
    """`pages` has the HTML for each URL."""
    path = Path(folder, f"{name}-{day}.warc")
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=False)
        for url, html in pages.items():
            headers = StatusAndHeaders("200 OK", [("Content-Type", "text/html; charset=utf-8")], "HTTP/1.1")
            when = {"WARC-Date": f"2026-01-{day:02}T00:00:00Z"}
            body = io.BytesIO(html.encode())
            writer.write_record(
                writer.create_warc_record(url, "response", body, http_headers=headers, warc_headers_dict=when)
            )
    store.import_warc(path, name=name)
