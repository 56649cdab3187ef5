"""Chooses a URL's `meta` where several pages give one, so that the order in which they arrive does not matter."""

import logging

from keepnet.model import Via
from keepnet.store.rows.visits import Visit, Visits
from keepnet.urls.keys import request_line

log = logging.getLogger("keepnet")


class MetaChooser:
    def __init__(self, visits: Visits) -> None:
        self._visits = visits
        self._givers: dict[int, Visit | None] = {}
        self._has_warned = False

    def forget(self) -> None:
        """Drops what was read of the visits. Call it when they may have changed."""
        self._givers.clear()

    def prefers(self, visit: Visit, meta: str, giver_id: int) -> bool:
        """Says whether a page's meta is to replace a visit's. That of the page nearest to the start stands."""
        if visit.via == Via.START or (visit.meta, visit.meta_from) == (meta, giver_id):
            return False
        if (giver := self._get(giver_id)) is None:
            return False
        if visit.meta_from not in (None, giver_id) and (earlier := self._get(visit.meta_from or 0)):
            if meta != visit.meta and not self._has_warned:
                self._has_warned = True
                log.warning(
                    "Several pages ask for %s, with different meta. A URL is visited once, and has the meta from the "
                    "page that is nearest to the start.",
                    request_line(visit.url, visit.body),
                )
            if _rank(earlier) <= _rank(giver):
                return False
        return giver.depth < visit.depth or not self._has_its_meta_from(giver, visit)

    def _has_its_meta_from(self, giver: Visit, visit: Visit) -> bool:
        """Finds a circle, around which meta could change for ever."""
        passed: set[int] = set()
        step: Visit | None = giver
        while step is not None and step.url_id not in passed:
            if step.url_id == visit.url_id:
                return True
            passed.add(step.url_id)
            step = self._get(step.meta_from) if step.meta_from and visit.capture_id else None
        return False

    def _get(self, url_id: int) -> Visit | None:
        if url_id not in self._givers:
            self._givers[url_id] = self._visits.get(url_id)
        return self._givers[url_id]


def _rank(giver: Visit) -> tuple[int, int, str]:
    return giver.depth, len(giver.url), giver.url
