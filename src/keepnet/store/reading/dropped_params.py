"""The query parameters that each run took out of its URLs, so that links can be spelled as its pages' URLs are."""

from keepnet.store.db.database import Database
from keepnet.store.reading.pages import Page, stored
from keepnet.store.rows.runs import run_with_id
from keepnet.urls.filters import without_params


class DroppedParams:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._by_run: dict[int, list[str]] = {}

    def removed_from(self, url: str, page: Page) -> str:
        """Gives a URL that was found on a page, as the page's run would have named it."""
        if "?" not in url:
            return url
        if (run_id := stored(page).run_id) not in self._by_run:
            self._by_run[run_id] = run_with_id(self._db, run_id).settings.get("drop_param", [])
        return without_params(url, names) if (names := self._by_run[run_id]) else url
