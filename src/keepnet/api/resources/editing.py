"""The rule editor: its steps, what it offers, and the pages to try a rule on."""

from keepnet.api.stores import Store, storage_of
from keepnet.learning import offers
from keepnet.learning.editor import Editor, State, Step
from keepnet.scraping.samples import Sample
from keepnet.store.reading.pages import Page
from keepnet.store.rows.rules import SavedRule


def take(store: Store, step: Step) -> tuple[State, Sample | None]:
    """Gives the editor's next state, and the rows of its page."""
    return Editor(storage_of(store), step).run()


def pages_for(store: Store, asked: Page | None, saved: SavedRule | None, crawl: str | None) -> list[Page]:
    return offers.pages_for(storage_of(store), asked, saved, crawl)


def pages_matching(store: Store, like: Page, text: str) -> list[Page]:
    return offers.pages_matching(storage_of(store), like.crawl, text)
