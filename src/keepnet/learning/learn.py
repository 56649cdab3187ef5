"""`learn`: from example values on stored pages to a rule, tried on the other pages of their kind."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from keepnet.errors import UsageError
from keepnet.learning.similar_pages import SimilarPages
from keepnet.page.extract.matches import WholePage
from keepnet.page.learning.proposal import proposed_row
from keepnet.page.learning.rules import Example, infer
from keepnet.page.learning.scopes import Scope
from keepnet.scraping.items import Items
from keepnet.settings.files import Pathish
from keepnet.settings.rules.definition import Rule, as_toml, check_name
from keepnet.settings.rules.editing import write_rule
from keepnet.settings.rules.examples import Examples
from keepnet.store.reading.pages import Page, is_readable, stored
from keepnet.store.reading.selection import Selection, select_pages
from keepnet.store.storage import Storage


@dataclass(frozen=True)
class Proposed:
    """A rule that is yet to be saved, with what it gives."""

    rule: Rule = field(repr=False)
    items: Items = field(repr=False)
    warnings: list[str]

    @property
    def toml(self) -> str:
        return as_toml(self.rule)

    def write(self, path: Pathish | None = None) -> None:
        """Writes the rule to standard output, or into a file, which keeps all else that it has."""
        write_rule(self.rule, path)

    def __str__(self) -> str:
        return self.toml


def learn(
    storage: Storage,
    name: str,
    examples: Examples | str,
    find_page: Callable[[str], Page],
    crawl: str | None,
    selection: Selection,
) -> tuple[Rule, list[str]]:
    """Gives a rule and the warnings about it. A URL alone asks for that page's main list."""
    check_name(name)
    is_proposal = isinstance(examples, str)
    urls = [examples] if isinstance(examples, str) else [url for url, _ in examples.rows]
    pages = {url: _readable(find_page(url)) for url in dict.fromkeys(urls)}
    by_url = {page.url: WholePage(stored(page).body.document()) for page in pages.values()}
    if isinstance(examples, str):
        examples = _proposed(examples, by_url[pages[examples].url])
    examples.check_is_filled()
    names = {page.crawl for page in pages.values()}
    crawl = crawl or (names.pop() if len(names) == 1 else None)
    similar = SimilarPages(list(by_url.values()), list(by_url), select_pages(storage, crawl, selection))
    given = [Example(by_url[pages[url].url], values) for url, values in examples.rows]
    rule, warnings = infer(name, examples.columns, given, similar.pages, is_list=is_proposal or None)
    if not rule.fields:
        raise UsageError("\n".join(["No field could be learnt.", *warnings]))
    return replace(similar.fitted(rule), crawl=crawl), warnings


def _readable(page: Page) -> Page:
    if not is_readable(page):
        raise UsageError(f"{page.url} answered {page.status}, with no page to learn from. Try: keepnet why {page.url}")
    return page


def _proposed(url: str, page: WholePage) -> Examples:
    if not (row := proposed_row(Scope(page))):
        raise UsageError(f"{url} has no list or table to propose. Give a value from it: --example NAME=VALUE")
    examples = Examples()
    examples.add(url, row.items())
    return examples
