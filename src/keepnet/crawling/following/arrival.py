"""A page that is not committed yet, read for those that work out where it leads."""

from functools import cached_property

from msgspec.structs import asdict

from keepnet.crawling.answer import Answer
from keepnet.model import Content, Kind, Response
from keepnet.page.document import Document
from keepnet.page.extract.matches import WholePage
from keepnet.page.http.decoding import Decoded
from keepnet.store.reading.pages import Page, UnsavedPage, pages_with_ids, stored
from keepnet.store.rows.captures import Capture, get_content
from keepnet.store.rows.crawls import crawl_with_id
from keepnet.store.rows.runs import run_with_id
from keepnet.store.rows.urls import key_with_id
from keepnet.store.storage import Storage
from keepnet.urls.keys import without_fragment


class Arrival:
    """One that has not changed is read from the archive, when it is first needed."""

    def __init__(self, storage: Storage, answer: Answer, capture: Capture, content: Content) -> None:
        self._storage, self._answer, self._capture, self._content = storage, answer, capture, content
        self.digest, self.is_cut = content.digest[:8].hex(), content.truncated
        self._stored = pages_with_ids(storage, [answer.repeats.capture_id])[0] if answer.repeats else None

    @cached_property
    def headers(self) -> dict[str, str]:
        """Gives the headers. A 304 need not repeat those that have not changed."""
        new = self._answer.response.headers if self._answer.response else {}
        return (
            self._stored.headers | {name: new[name] for name in new if "content-" not in name} if self._stored else new
        )

    @cached_property
    def whole(self) -> WholePage:
        if self._stored:
            return WholePage(stored(self._stored).body.document())
        answer, content = self._answer, self._content
        body = b"" if content.kind is Kind.OTHER else _body_of(answer.rendered or answer.response, content.size)
        return WholePage(Document(without_fragment(answer.claim.visit.url), body, content.kind, content.encoding))

    def page(self, run_id: int) -> Page:
        db, visit, content = self._storage.db, self._answer.claim.visit, self._content
        run = run_with_id(db, run_id)
        facts = asdict(self._capture) | asdict(content) | {"content_type": content.media_type}
        facts |= {"url": visit.url, "request_body": visit.body, "meta": visit.meta, "depth": visit.depth}
        facts |= {"crawl": crawl_with_id(db, run.crawl_id).name, "run": run.number}
        facts["parent"] = visit.parent_id and key_with_id(db, visit.parent_id)
        return UnsavedPage(self._storage, facts, self.headers, self._body, self.whole.document)

    def _body(self) -> bytes:
        answer = self._answer
        return self._stored.body if self._stored else _body_of(answer.response, answer.claim.options.limits.page_size)


def arrival_of(storage: Storage, answer: Answer, capture: Capture) -> Arrival | None:
    """Gives None for an answer with no body."""
    content = answer.reading.content if answer.reading else get_content(storage.db, capture.content_id)
    return Arrival(storage, answer, capture, content) if content else None


def _body_of(response: Response | None, limit: int) -> bytes:
    return Decoded(response.pieces(), response.headers.get("content-encoding")).up_to(limit)[0] if response else b""
