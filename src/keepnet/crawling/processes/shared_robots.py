"""Has each origin's robots.txt fetched once in a run, by the first fetcher that needs it."""

from collections import deque
from collections.abc import Callable

from keepnet.crawling.messages import RobotsAnswer
from keepnet.store import Database
from keepnet.store.rows import robots
from keepnet.store.rows.robots import SavedRobots


class SharedRobots:
    def __init__(self, db: Database, run_id: int, send: Callable[[int, RobotsAnswer], None]) -> None:
        self._db, self._run_id, self._send = db, run_id, send
        self._askers: dict[str, deque[int]] = {}  # the first is fetching it

    def answer(self, fetcher: int, origin: str) -> None:
        if origin in self._askers:
            self._askers[origin].append(fetcher)
            return
        if (saved := robots.saved_robots(self._db, self._run_id, origin)) is None:
            self._askers[origin] = deque([fetcher])
        self._send(fetcher, RobotsAnswer(origin, saved))

    def take(self, origin: str, saved: SavedRobots | None) -> None:
        """Takes a file from the fetcher whose turn it was. If that gave up, the next one has the turn."""
        if saved is not None:
            robots.save_robots(self._db, self._run_id, origin, saved)
        for fetcher in list(self._askers.pop(origin))[1:]:
            self.answer(fetcher, origin)

    def forget_fetcher(self, fetcher: int) -> None:
        for origin, askers in list(self._askers.items()):
            if askers[0] == fetcher:
                self.take(origin, None)
            elif fetcher in askers:
                askers.remove(fetcher)

    def forget_unavailable(self) -> None:
        robots.forget_unavailable_robots(self._db, self._run_id)
