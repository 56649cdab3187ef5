"""A page's body in the archive, and the reading of it in any process."""

import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from keepnet.errors import StoreError
from keepnet.model import Kind
from keepnet.page import pdf
from keepnet.page.document import WHOLE, Document, Part
from keepnet.page.views import HEADER_VIEWS, TEXT_VIEWS, views_of
from keepnet.procpool.process import Helper
from keepnet.store.archive.reader import Location, RecordReader

_LARGEST_PDF = 256 * 1024**2
_PDF_SECONDS, _PDF_SECONDS_PER_MB = 5.0, 2.0  # a manual of 400 pages and 1.4 MB takes about a second


class NoTextError(ValueError):
    """A body that should have text can't be read. The message completes "X has no text:"."""


class Body(NamedTuple):
    """All that another process needs to read a page. It is the rendered one, where there is one."""

    url: str
    kind: Kind
    encoding: str | None
    size: int
    location: Location | None
    media_type: str | None = None
    is_cut: bool = False

    @property
    def may_have_text(self) -> bool:
        return self.kind is not Kind.OTHER or self.media_type in pdf.MEDIA_TYPES

    def document(self, *, positions: bool = False, limit: int | None = None) -> Document:
        if self.location is None or (self.kind is Kind.OTHER and limit is None):
            return Document(self.url, b"", Kind.OTHER)
        body = RecordReader(self.location).body().up_to(limit or self.size)[0]
        return Document(self.url, body, self.kind, self.encoding, positions=positions)

    def readable(self) -> Document:
        """Gives the document that text is made from. A PDF's is plain text, or else NoTextError says why not."""
        document = self.document()
        if self.location is None or not self.may_have_text:
            return document
        start = RecordReader(self.location).body().up_to(1024)[0] if self.kind is Kind.OTHER else document.body
        is_named = self.kind is Kind.OTHER and (self.media_type or "").endswith("pdf")
        if not (is_named or pdf.is_pdf(start)):
            return document
        if self.is_cut:
            raise NoTextError("the store has only part of the PDF; crawl with a larger --max-size (default 10MB)")
        body, has_more = RecordReader(self.location).body().up_to(_LARGEST_PDF)
        read = pdf.Pdf(problem=f"the PDF is over {_LARGEST_PDF >> 20} MB") if has_more else _pdf_reader.read(body)
        if read.problem:
            raise NoTextError(read.problem)
        document = Document(self.url, read.text.encode(), Kind.TEXT, "utf-8")
        document.title = read.title
        return document


class Source(NamedTuple):
    """All that another process needs to make a page's fields."""

    body: Body
    part: Part = WHOLE
    raw: Location | None = None  # of the response, for its headers
    sample: tuple[Body, ...] = ()  # other pages of the site, for its template

    def views(self, names: Sequence[str]) -> tuple[list[Any], str | None]:
        """Gives the fields of `--with`, and why it has no text if it should have."""
        headers = RecordReader(self.raw).headers if self.raw and HEADER_VIEWS & {*names} else {}
        try:
            document, problem = self.body.readable() if TEXT_VIEWS & {*names} else self.body.document(), None
        except NoTextError as error:
            document, problem = Document(self.body.url, b"", Kind.OTHER), str(error)
        return views_of(document, names, self.part, headers, self.template), problem

    @property
    def template(self) -> Collection[str]:
        return _template_of(self.sample) if self.sample else ()


@lru_cache(maxsize=64)
def _template_of(sample: tuple[Body, ...]) -> Collection[str]:
    from keepnet.page.content.main import blocks_of
    from keepnet.page.content.template import template_of

    def pages() -> Any:
        for body in sample:
            with suppress(StoreError):  # which is reported when that page is asked for
                document = body.document()
                yield document.title or "", blocks_of(document.tree)[0]

    return template_of(pages())


class _PdfReader:
    """Keeps one helper for all of a process's PDFs. It ends with the process, or at a PDF that overtaxes it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._helper: Helper | None = None

    def read(self, body: bytes) -> pdf.Pdf:
        seconds = _PDF_SECONDS + _PDF_SECONDS_PER_MB * len(body) / 1024**2
        with self._lock:
            helper, self._helper = self._helper or Helper(), None
            try:
                helper.ask(pdf.read_pdf, [body], seconds)
                (answer,) = helper.answer()
                self._helper = helper
            except OSError:
                return pdf.Pdf(
                    problem=f"the PDF took over {seconds:.0f} seconds or 2 GB to read, or crashed the reader"
                )
            finally:
                if self._helper is None:
                    helper.close()
        return answer if isinstance(answer, pdf.Pdf) else pdf.Pdf(problem=f"the PDF can't be read ({answer})")


_pdf_reader = _PdfReader()
