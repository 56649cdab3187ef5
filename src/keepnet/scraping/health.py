"""How well a rule fits the pages."""

from collections import Counter
from dataclasses import dataclass, field

from keepnet.page.extract.items import Extracted
from keepnet.page.extract.matches import FieldProblem
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.gaps import Gaps
from keepnet.store.reading.pages import Page, stored
from keepnet.wording import plural

_EXAMPLES = 5
_CHOOSE = """Choose with a filter, such as [?"@type" == '{first}'] | [0].name"""
_PROBLEMS = {
    FieldProblem.UNREADABLE: """{values} such as "{}" can't be read as {type}.""",
    FieldProblem.AMBIGUOUS: '{values} such as "{}" could be read two ways; give the rule a locale.',
    FieldProblem.NOT_JSON: """{values} such as "{}" can't be read as JSON.""",
    FieldProblem.CHOSEN: "on {pages}, several things in the JSON-LD have it ({}), and the {first}'s was taken. "
    + _CHOOSE,
    FieldProblem.SEVERAL: "on {pages}, several things in the JSON-LD have it ({}), so it is null. " + _CHOOSE,
    FieldProblem.SEVERAL_OF_A_TYPE: "on {pages}, it differs between one {} and another, so it is null. "
    "For a row of each, use each = 'schema:{first}'",
    FieldProblem.ASSUMED: '{values} such as "{}" named no country, so the commonest currency with that sign was taken. '
    "Give the rule a locale, such as en-US or en-CA.",
    FieldProblem.OUTDATED: '{values} such as "{}" looked like an old price, with a newer one after it. The first was '
    "taken. To take the newer, narrow the selector, as with :not(del *)",
    FieldProblem.NO_SIGN_OF_STOCK: "{pages} such as {} had a price and said nothing of stock, so InStock was taken.",
}


@dataclass
class _RunTally:
    matches: int = 0
    filled: Counter[str] = field(default_factory=Counter)


@dataclass
class Health:
    """Filled in as items are taken."""

    rule: Rule = field(repr=False)
    pages: int = 0  # that the crawl has, with a body to read
    matched: int = 0  # of those, by `match`
    parsed: int = 0  # of those, read now rather than remembered
    items: int = 0
    dropped: int = 0
    failed: int = 0
    failures: list[tuple[str, str]] = field(default_factory=list)  # the first few URLs, with their errors
    gaps: Gaps = field(default_factory=Gaps, repr=False)
    _failed_urls: set[str] = field(default_factory=set, repr=False)
    _runs: dict[tuple[str, int], _RunTally] = field(default_factory=dict, repr=False)
    _unread: Counter[tuple[str, FieldProblem]] = field(default_factory=Counter, repr=False)
    _examples: dict[tuple[str, FieldProblem], str] = field(default_factory=dict, repr=False)
    _is_history: bool = field(default=False, repr=False)

    @property
    def filled(self) -> dict[str, float]:
        """Gives for each field, the share of matches that had it, dropped ones included."""
        matches = max(1, self.items + self.dropped)
        return {name: count / matches for name, count in self.fill_counts.items()}

    @property
    def fill_counts(self) -> dict[str, int]:
        return {one.name: sum(run.filled[one.name] for run in self._runs.values()) for one in self.rule.fields}

    @property
    def warnings(self) -> list[str]:
        lines = self.gaps.warnings() + list(filter(None, [self._why_nothing()]))
        types = {one.name: one.type for one in self.rule.fields}
        for (name, problem), count in self._unread.items():
            example = self._examples[name, problem]
            said = {"values": plural(count, "value"), "pages": plural(count, "page"), "type": types.get(name)}
            lines.append(f"{name}: " + _PROBLEMS[problem].format(example, first=example.partition(",")[0], **said))
        if self.dropped:
            lines.append(f"Dropped {plural(self.dropped, 'item')} for want of a required field.")
        if self.failed:
            lines.append(f"The rule failed on {plural(self.failed, 'page')}. --retry-failed tries those again.")
            lines += [f"  {url}: {error}" for url, error in self.failures]
        return lines + (self._redesigns() if self._is_history else [])

    def has_failed_on(self, url: str) -> bool:
        return url in self._failed_urls

    def add(self, crawl: str, run: int, extracted: Extracted) -> None:
        tally = self._runs.get((crawl, run)) or self._runs.setdefault((crawl, run), _RunTally())
        tally.matches += len(extracted.items) + extracted.dropped
        self.items += len(extracted.items)
        self.dropped += extracted.dropped
        for one, count in zip(self.rule.fields, extracted.filled, strict=True):
            tally.filled[one.name] += count
        for name, problem, text in extracted.warnings:
            self._unread[name, problem] += 1
            self._examples.setdefault((name, problem), text)

    def add_page(self, page: Page) -> None:
        """Notes a page that the rule is for, whether or not it can be read."""
        self.gaps.note(page)
        if stored(page).is_lost:
            self._failed_urls.add(page.url)

    def add_failure(self, url: str, error: str) -> None:
        self.failed += 1
        self._failed_urls.add(url)
        if len(self.failures) < _EXAMPLES:
            self.failures.append((url, error))

    def _why_nothing(self) -> str | None:
        rule = self.rule
        if (self.gaps.lost or self.gaps.cut) and not self.matched:
            return None
        if not self.pages:
            return f"No items: {rule.crawl or 'the store'} has no page from that time or run. See `keepnet status`."
        if not self.matched:
            return f"No items: `match` ({rule.match}) is found in none of {plural(self.pages, 'URL')}."
        if not self.items and not self.dropped and self.failed < self.matched:
            missed = "`each` found nothing" if rule.each else f"there is no {rule.auto}"
            return (
                f"No items: {missed} on {plural(self.matched, 'page')}. See what was stored with "
                "`keepnet show URL`; a page that scripts fill needs `crawl --render auto`."
            )
        return None

    def _redesigns(self) -> list[str]:
        lines = []
        for ((crawl, _), before), ((next_crawl, run), after) in zip(
            self._runs.items(), list(self._runs.items())[1:], strict=False
        ):
            if crawl != next_crawl or not before.matches:
                continue
            if not after.matches:
                lines.append(f"`each` found nothing in run {run} of {crawl}, and did before. Was the site redesigned?")
                continue
            lines += [
                f"{one.name} went empty in run {run} of {crawl}. Was the site redesigned?"
                for one in self.rule.fields
                if before.filled[one.name] and not after.filled[one.name]
            ]
        return lines
