"""A page that holds links, on disk or in the store."""

from collections.abc import Sequence
from typing import NamedTuple

from keepnet.checking.files.reading import JudgedLink, LocalBody, links_in
from keepnet.model import PAGE_KINDS, Kind
from keepnet.page.linking.positions import LinkPosition, Wanted, as_rows, positions_in
from keepnet.page.linking.sitemaps import MAX_BYTES
from keepnet.store.reading.bodies import Body


class Referrer(NamedTuple):
    page: str  # as the report names it
    body: Body | LocalBody
    links: bytes  # packed
    judged: tuple[JudgedLink, ...] = ()
    placed: Sequence[LinkPosition] = ()  # the positions that are known already


def find_positions(job: tuple[Body | LocalBody, Wanted]) -> list[LinkPosition]:
    body, wanted = job
    if isinstance(body, LocalBody):
        found = links_in(body, wanted)
    else:
        limit = None if body.kind in (*PAGE_KINDS, Kind.CSS) else MAX_BYTES
        found = positions_in(body.document(positions=True, limit=limit), wanted)
    return as_rows(found)
