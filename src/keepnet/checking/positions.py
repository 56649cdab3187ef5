"""Finds the positions of the links that will be reported, by reading their pages again."""

from collections.abc import Iterable, Iterator

from keepnet.checking.files.reading import LocalBody
from keepnet.checking.local import INLINE_FILES
from keepnet.checking.referrers import Referrer, find_positions
from keepnet.checking.results import Link, Position
from keepnet.crawling.run.progress import Control
from keepnet.page.linking.links import unpack_links
from keepnet.page.linking.positions import Wanted, wanted_in
from keepnet.procpool.pool import Pool
from keepnet.store.reading.bodies import Body


def add_positions(referrers: Iterable[Referrer], listed: dict[str, Link], helpers: int, control: Control) -> None:
    def jobs() -> Iterator[tuple[tuple[Referrer, frozenset[str]], tuple[Body | LocalBody, Wanted] | None]]:
        for referrer in referrers:
            control.raise_if_stopped()
            wanted = wanted_in(unpack_links(referrer.links), listed.keys(), (one.key for one in referrer.judged))
            if wanted.links:
                is_known = wanted.links <= {link.partition("#")[0] for link, *_ in referrer.placed}
                yield (referrer, wanted.links), None if is_known else (referrer.body, wanted)

    if not listed:
        return
    with Pool(find_positions, helpers) as pool:
        for (referrer, wanted), found in pool.map(jobs(), INLINE_FILES):
            unplaced = set(wanted)
            for name, line, column, text, written in found if isinstance(found, list) else referrer.placed:
                for link in {name, name.partition("#")[0]} & wanted:
                    listed[link].places.append(Position(referrer.page, line, column, text, written))
                    unplaced.discard(link)
            for link in unplaced:  # the page is known even where the line is not, as for a link in a header
                listed[link].places.append(Position(referrer.page, 1, 1, ""))
