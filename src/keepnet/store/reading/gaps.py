"""Counts the pages that an answer passed over or saw only in part, so that it can say so."""

from dataclasses import dataclass

from keepnet.model import Kind, is_success
from keepnet.page.http.headers import kind_of
from keepnet.store.reading.pages import Page, stored
from keepnet.wording import plural


@dataclass
class Gaps:
    lost: int = 0
    cut: int = 0
    _lost_example: str = ""
    _cut_example: str = ""

    def note(self, page: Page) -> None:
        if not is_success(page.status) or kind_of(page.content_type) is Kind.OTHER:
            return
        if stored(page).is_lost:
            self.lost, self._lost_example = self.lost + 1, self._lost_example or page.url
        elif page.truncated:
            self.cut, self._cut_example = self.cut + 1, self._cut_example or page.url

    def warnings(self) -> list[str]:
        lost = (
            f"Left out {plural(self.lost, 'page')} that the archive has lost, such as {self._lost_example}. "
            "Run `keepnet repair`."
        )
        return [lost] * bool(self.lost) + self.cut_warnings()

    def cut_warnings(self) -> list[str]:
        cut = (
            f"The store has only part of {plural(self.cut, 'page')}, such as {self._cut_example}. "
            "Unless the server broke off, crawl with a larger --max-size (default 10MB)."
        )
        return [cut] * bool(self.cut)
