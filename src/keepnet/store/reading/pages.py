"""A stored page, as programs see it."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date, datetime
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.model import PAGE_KINDS, Kind, Standing, is_success
from keepnet.page.content.reader import Reader
from keepnet.page.data.metadata import Metadata
from keepnet.page.document import WHOLE, Document, Part
from keepnet.page.extract.nodes import Node, nodes_in
from keepnet.page.extract.selectors import Selector
from keepnet.page.extract.xpath import xpath_values
from keepnet.page.pdf import is_pdf
from keepnet.page.views import followed_links
from keepnet.store.archive.reader import Location, RecordReader
from keepnet.store.archive.segments import path_of
from keepnet.store.db.database import Database, Row, id_list
from keepnet.store.reading.bodies import Body, NoTextError, Source
from keepnet.store.reading.samples import Samples
from keepnet.store.rows.crawls import HIDDEN
from keepnet.store.storage import Storage
from keepnet.urls.keys import method_of, request_line, url_of, without_fragment
from keepnet.wording import bytes_text

log = logging.getLogger("keepnet")


class _PageRow(NamedTuple):
    capture_id: int
    run_id: int
    url_id: int
    content_id: int | None
    links_id: int | None
    at: int
    last_modified: str | None
    kind: str | None
    raw_place: str | None
    raw_segment: str | None
    raw_start: int
    raw_length: int
    rendered_place: str | None
    rendered_segment: str | None
    rendered_start: int
    rendered_length: int
    is_lost: bool | None
    standing: str
    is_withheld: bool
    settings: str | None
    crawl: str
    run: int
    url: str
    outcome: str
    status: int | None
    title: str | None
    text_len: int | None
    elapsed_ms: int | None
    depth: int | None
    parent: str | None
    content_type: str | None
    encoding: str | None
    size: int | None
    truncated: bool | None
    fetched_at: int
    redirect: str | None
    error: str | None
    request_body: str | None
    meta: str | None


# Any field that is not here is a column of `capture`.
_SOURCES = {
    **{name: f"content.{name}" for name in ("kind", "title", "text_len", "encoding", "size", "truncated")},
    "raw_place": "s.place",
    "raw_segment": "s.name",
    "raw_start": "r.start",
    "raw_length": "r.length",
    "rendered_place": "rs.place",
    "rendered_segment": "rs.name",
    "rendered_start": "rr.start",
    "rendered_length": "rr.length",
    "is_lost": "r.is_lost OR rr.is_lost",
    "capture_id": "c.id",
    "crawl": "crawl.name",
    "settings": "crawl.settings",
    "run": "run.number",
    "is_withheld": "run.is_withheld",
    "url": "url.text",
    "depth": "visit.depth",
    "parent": "parent.text",
    "content_type": "content.media_type",
    "request_body": "url.body",
    "meta": "visit.meta",
}
PAGE_COLUMNS = ", ".join(_SOURCES.get(name, f"c.{name}") for name in _PageRow._fields)
_FIELD_JOINS = """
    JOIN url ON url.id = c.url_id LEFT JOIN content ON content.id = c.content_id
    LEFT JOIN visit ON visit.run_id = c.run_id AND visit.url_id = c.url_id
    LEFT JOIN url parent ON parent.id = visit.parent_id"""
PAGE_JOINS = f"""{_FIELD_JOINS}
    JOIN run ON run.id = c.run_id JOIN crawl ON crawl.id = c.crawl_id AND crawl.kind != '{HIDDEN}'
    LEFT JOIN record r ON r.id = c.body_id LEFT JOIN segment s ON s.id = r.segment_id
    LEFT JOIN record rr ON rr.id = c.rendered_id LEFT JOIN segment rs ON rs.id = rr.segment_id"""
SELECT_PAGES = f"SELECT {PAGE_COLUMNS} FROM capture c {PAGE_JOINS}"
FIELDS = (
    *("url", "outcome", "status", "title", "text_len", "elapsed_ms", "depth", "parent", "content_type", "encoding"),
    *("size", "truncated", "fetched_at", "redirect", "error"),
)
REQUEST_FIELDS = ("method", "request_body", "meta")


class Stored(NamedTuple):
    """Where a page lies in the store."""

    capture_id: int
    run_id: int
    url_id: int
    content_id: int | None
    links_id: int | None
    key: str
    at: int
    last_modified: str | None
    raw: Location | None
    body: Body
    is_lost: bool  # `verify` could not read it
    is_trouble: bool
    is_withheld: bool  # its run is quarantined

    @property
    def is_believed(self) -> bool:
        return not (self.is_trouble or self.is_withheld)


class Page:
    """What one URL answered at one time. The body is read from the archive when it is first needed."""

    crawl: str
    run: int
    url: str
    outcome: str
    status: int | None
    title: str | None
    text_len: int | None
    elapsed_ms: int | None
    depth: int | None
    parent: str | None
    content_type: str | None
    encoding: str | None
    size: int | None
    truncated: bool
    fetched_at: datetime
    redirect: str | None
    error: str | None
    request_body: str | None

    def __init__(self, storage: Storage, values: Row) -> None:
        self._store_place, self._row = storage.place, (row := _PageRow._make(values))
        self._kept_folder, self._samples = storage.kept_folder, Samples.of(storage)
        self._part = part_in(row.settings)
        self.crawl, self.run, self.depth = row.crawl, row.run, row.depth
        self.url, self.parent, self.request_body = url_of(row.url), row.parent and url_of(row.parent), row.request_body
        self.outcome, self.status, self.redirect, self.error = row.outcome, row.status, row.redirect, row.error
        self.title, self.text_len, self.size, self.truncated = row.title, row.text_len, row.size, bool(row.truncated)
        self.content_type, self.encoding = row.content_type, row.encoding
        self.fetched_at, self.elapsed_ms = clock.to_datetime(row.fetched_at), row.elapsed_ms

    @property
    def method(self) -> str:
        return method_of(self.request_body)

    @cached_property
    def meta(self) -> dict[str, Any]:
        """Gives what the hook that asked for the page passed along with it."""
        return json.loads(self._row.meta) if self._row.meta else {}

    @cached_property
    def headers(self) -> dict[str, str]:
        """Gives the headers, with names in lower case. The values of a repeated header are joined by line feeds."""
        return RecordReader(self._stored.raw).headers if self._stored.raw else {}

    @property
    def body(self) -> bytes:
        """Gives the body as the server sent it, decompressed."""
        if has_only_headers(self):
            log.warning("%s", headers_only_notice(self))
        return b"".join(pieces_of(self))

    @property
    def text(self) -> str | None:
        return self._reader().text

    @property
    def markdown(self) -> str | None:
        return self._reader().markdown

    @property
    def main_text(self) -> str | None:
        """Gives the text without menus, footers and what else recurs across the site."""
        return self._main.main_text

    @property
    def main_markdown(self) -> str | None:
        return self._main.main_markdown

    @property
    def description(self) -> str | None:
        return self._metadata.description

    @property
    def author(self) -> str | None:
        return self._metadata.author

    @property
    def published(self) -> date | None:
        return self._metadata.published

    @property
    def language(self) -> str | None:
        return self._metadata.language

    @property
    def canonical(self) -> str | None:
        return self._metadata.canonical

    @property
    def data(self) -> list[dict[str, Any]]:
        """Gives each thing that the page's JSON-LD, microdata, RDFa or OpenGraph describes."""
        return self._metadata.data

    @property
    def html(self) -> str:
        """Gives HTML that is well-formed, and declared as UTF-8."""
        return self._document.clean_html()

    @property
    def links(self) -> list[str]:
        """Gives absolute URLs of the links that a crawl follows, before any filter."""
        return followed_links(self._document)

    def css(self, selector: str) -> list[str]:
        """Gives the text of each match, or with `a@href` its attribute."""
        return Selector(selector).values(self._document.tree)

    def xpath(self, expression: str) -> list[str]:
        return xpath_values(expression, self._document.tree)

    def select(self, selector: str) -> list[Node]:
        """Gives the elements that a CSS selector finds, each of which can be searched in turn."""
        return nodes_in(self._document.tree, selector)

    def json(self) -> Any:
        try:
            return json.loads(self._document.source or self.body, strict=False)
        except (ValueError, RecursionError) as error:
            hint = " The server may want the header Accept: application/json." * (self.content_type == "text/html")
            raise UsageError(f"{self.url} ({self.content_type}) is not JSON: {error}.{hint}") from None

    def to_dict(self) -> dict[str, Any]:
        """Gives the fields of a line of `crawl`'s output."""
        return {name: getattr(self, name) for name in (*FIELDS, *REQUEST_FIELDS)}

    def __repr__(self) -> str:
        return f"<Page {self.status or self.error} {request_line(self.url, self.request_body)}>"

    @cached_property
    def _stored(self) -> Stored:
        row = self._row
        raw = self._locate(row.raw_place, row.raw_segment, row.raw_start, row.raw_length)
        rendered = self._locate(row.rendered_place, row.rendered_segment, row.rendered_start, row.rendered_length)
        facts = (Kind(row.kind or Kind.OTHER), row.encoding, row.size or 0, rendered or raw)
        body = Body(without_fragment(row.url), *facts, row.content_type, bool(row.truncated))
        ids = (row.capture_id, row.run_id, row.url_id, row.content_id, row.links_id)
        flags = (bool(row.is_lost), row.standing == Standing.TROUBLE, bool(row.is_withheld))
        return Stored(*ids, row.url, row.at, row.last_modified, raw, body, *flags)

    def _locate(self, place: str | None, segment: str | None, start: int, length: int) -> Location | None:
        return Location(path_of(self._store_place, place, segment), start, length) if segment else None

    @cached_property
    def _document(self) -> Document:
        return self._stored.body.document()

    @cached_property
    def _readable(self) -> Document:
        body = self._stored.body
        try:
            return body.readable() if body.kind is Kind.OTHER or is_pdf(self._document.body) else self._document
        except NoTextError as error:
            log.warning("%s has no text: %s.", self.url, error)
            return Document(body.url, b"", Kind.OTHER)

    def _reader(self, template: Collection[str] = ()) -> Reader:
        return Reader(self._readable, self._part, template)

    @cached_property
    def _main(self) -> Reader:
        return self._reader(source_of(self, with_template=True).template)

    @cached_property
    def _metadata(self) -> Metadata:
        return Metadata(self._document, self.headers)


class UnsavedPage(Page):
    """A page as a hook is given it, before it has rows."""

    def __init__(
        self,
        storage: Storage,
        facts: dict[str, Any],
        headers: dict[str, str],
        body: Callable[[], bytes],
        document: Document,
    ) -> None:
        super().__init__(storage, tuple(map(facts.get, _PageRow._fields)))
        self.headers, self._read_body, self._document = headers, body, document
        self._readable = document

    @property
    def body(self) -> bytes:
        return self._read_body()


def stored(page: Page) -> Stored:
    return page._stored


def source_of(page: Page, given: Part = WHOLE, *, with_template: bool = False) -> Source:
    """`given` is what the command names of the part to read. The crawl's settings have the rest."""
    where, sample = page._stored, tuple[Body, ...]()
    if with_template and where.content_id and where.body.kind in PAGE_KINDS:
        sample = page._samples.for_page(where.run_id, where.url_id, where.content_id, where.key)
    return Source(where.body, given.over(page._part), where.raw, sample)


def read_as(page: Page, given: Part) -> Page:
    """Makes a page's texts come from another part of it."""
    page._part = given.over(page._part)
    return page


@lru_cache(maxsize=256)
def part_in(settings: str | None) -> Part:
    saved = json.loads(settings or "{}")
    return Part(saved.get("content_selector"), tuple(saved.get("drop", ())))


def is_readable(page: Page) -> bool:
    return is_success(page.status) and page._stored.body.kind is not Kind.OTHER and not page._stored.is_lost


def has_only_headers(page: Page) -> bool:
    return page.truncated and (raw := page._stored.raw) is not None and RecordReader(raw).is_headers_only


def headers_only_notice(page: Page) -> str:
    size = f", of {bytes_text(page.size)}," if page.size else ""
    return f"Only the headers of {page.url}{size} were kept. Crawl it with a larger --max-size, and no --head."


def pieces_of(page: Page, *, whole: bool = False) -> Iterator[bytes]:
    """Gives the raw response's body, decompressed.

    A page that was cut stays cut: the rest may be a decompression bomb.
    """
    raw, body = page._stored.raw, page._stored.body
    if raw is None:
        return
    if page.truncated and not whole and body.kind is not Kind.OTHER and body.location == raw:
        yield RecordReader(raw).body().up_to(body.size)[0]
    else:
        yield from RecordReader(raw).body()


def pages_with_ids(storage: Storage, capture_ids: Iterable[int]) -> list[Page]:
    sql = f"{SELECT_PAGES} WHERE c.id IN ({id_list(capture_ids)}) ORDER BY c.id"
    return [Page(storage, row) for row in storage.db.rows(sql)]


def output_fields(db: Database, first_id: int, last_id: int, run_id: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the ID and the output line of each of a run's captures within a span, at a third of a Page's cost."""
    columns = ", ".join(_SOURCES.get(name, f"c.{name}") for name in FIELDS)
    sql = f"""SELECT c.id, url.body, visit.meta, {columns} FROM capture c {_FIELD_JOINS}
        WHERE c.run_id = ? AND c.id BETWEEN ? AND ? ORDER BY c.id"""
    for capture_id, body, meta, *values in db.rows(sql, [run_id, first_id, last_id]):
        row = dict(zip(FIELDS, values, strict=True))
        row["url"], row["parent"] = url_of(row["url"]), row["parent"] and url_of(row["parent"])
        row["truncated"], row["fetched_at"] = bool(row["truncated"]), clock.iso(row["fetched_at"])
        row["method"], row["request_body"], row["meta"] = method_of(body), body, json.loads(meta) if meta else {}
        yield capture_id, row
