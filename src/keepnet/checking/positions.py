"""Finds the positions of the links that will be reported, by reading their pages again."""

from collections.abc import Iterable, Iterator

from keepnet.checking.local import INLINE_FILES
from keepnet.checking.results import Link, Position
from keepnet.checking.sources import LocalBody, Source, find_positions
from keepnet.crawling.run.progress import Control
from keepnet.page.linking.links import Links, unpack_links
from keepnet.procpool.pool import Pool
from keepnet.store.reading.bodies import Body


def add_positions(sources: Iterable[Source], listed: dict[str, Link], helpers: int, control: Control) -> None:
    def jobs() -> Iterator[tuple[tuple[str, frozenset[str]], tuple[Body | LocalBody, frozenset[str]]]]:
        for source in sources:
            control.raise_if_stopped()
            if wanted := _wanted_in(unpack_links(source.links), listed):
                yield (source.page, wanted), (source.body, wanted)

    if not listed:
        return
    with Pool(find_positions, helpers) as pool:
        for (page, wanted), positions in pool.map(jobs(), INLINE_FILES):
            unplaced = set(wanted)
            for position in positions if isinstance(positions, list) else ():
                for link in {position.link, position.link.partition("#")[0]} & wanted:
                    listed[link].places.append(Position(page, position.line, position.column, position.text))
                    unplaced.discard(link)
            for link in unplaced:  # the page is known even where the line is not, as for a link in a header
                listed[link].places.append(Position(page, 1, 1, ""))


def _wanted_in(links: Links, listed: dict[str, Link]) -> frozenset[str]:
    lists = (links.invalid, links.fragments, *(group.urls for group in links.groups))
    return frozenset(link for urls in lists for link in urls if link in listed)
