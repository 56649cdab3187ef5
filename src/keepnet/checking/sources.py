"""A page that holds links, on disk or in the store. Helper processes read these."""

from pathlib import Path
from typing import NamedTuple

from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.linking.links import Reach, links_of
from keepnet.page.linking.positions import LinkPosition, positions_in
from keepnet.page.linking.sitemaps import MAX_BYTES
from keepnet.store.reading.bodies import Body


class LocalBody(NamedTuple):
    url: str  # what its links are resolved against
    path: str
    kind: Kind
    encoding: str | None

    def document(self, *, positions: bool = False) -> Document:
        body = Path(self.path).read_bytes()
        # A file has no header to name its encoding, and its server will most likely say UTF-8.
        is_plain = self.encoding is None and body.isascii() and b"charset" not in body[:2048].lower()
        return Document(self.url, body, self.kind, "UTF-8" if is_plain else self.encoding, positions=positions)


class Source(NamedTuple):
    page: str  # as the report names it
    body: Body | LocalBody
    links: bytes  # packed


class Scanned(NamedTuple):
    links: bytes
    anchors: str | None  # one on each line, which takes a fraction of a set's memory


def scan(body: LocalBody) -> Scanned | None:
    """Finds a file's links and anchors, or gives None if it can't be read."""
    try:
        links = links_of(body.document(), Reach.EVERYTHING)
    except OSError:
        return None
    anchors, links.anchors = links.anchors, None
    return Scanned(links.pack(), None if anchors is None else "\n".join(anchors))


def find_positions(job: tuple[Body | LocalBody, frozenset[str]]) -> list[LinkPosition]:
    body, wanted = job
    is_sitemap = isinstance(body, Body) and body.kind not in (Kind.HTML, Kind.XHTML, Kind.CSS)
    document = (
        body.document(positions=True, limit=MAX_BYTES)
        if isinstance(body, Body) and is_sitemap
        else body.document(positions=True)
    )
    return list(positions_in(document, lambda link: link in wanted or link.partition("#")[0] in wanted))
