"""The stored pages that are of one kind with the examples, and the `match` that picks them."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from statistics import median
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from keepnet.errors import StoreError
from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage
from keepnet.page.learning.similarity import outline_of, similarity
from keepnet.settings.rules.definition import Rule
from keepnet.store.reading.pages import Page, is_readable, stored
from keepnet.urls.generalizing import patterns_like
from keepnet.urls.patterns import compile_pattern

_PER_GROUP, _MOST_READ, _MOST_BYTES = 40, 160, 48 * 1024**2
_TRIED = 40  # pages on which candidates are compared
_ALIKE = 0.75  # of the similarity that pages of one kind were seen to have
Group = tuple[bool, ...]  # which of the patterns a URL matches


class _Sampled(NamedTuple):
    page: WholePage
    group: Group
    similarity: float


class SimilarPages:
    """A sample of a crawl's pages, in groups by how much their URLs are like the examples'."""

    def __init__(
        self, examples: Sequence[WholePage], urls: Sequence[str], pages: Iterable[Page], share: float = 1
    ) -> None:
        """A smaller `share` reads fewer pages, for someone who is waiting."""
        self._patterns = patterns_like(urls)
        self._sizes, chosen = self._grouped(pages, set(urls))
        outlines = [outline_of(page.document) for page in examples[:8]]
        self._sample: list[_Sampled] = []
        budget = share * _MOST_BYTES
        for group, page in chosen[: int(share * _MOST_READ)]:
            with suppress(StoreError):  # which the scrape that follows reports
                if (budget := budget - stored(page).body.size) > 0:
                    outline = outline_of(document := stored(page).body.document())
                    nearest = max(similarity(outline, one) for one in outlines)
                    self._sample.append(_Sampled(WholePage(document), group, nearest))
        best = sorted((one.similarity for one in self._sample), reverse=True)[:10]
        among_examples = [similarity(outlines[0], one) for one in outlines[1:]]
        self._least = _ALIKE * max(0.5, min([median(best or [1]), *among_examples]))

    @property
    def pages(self) -> list[WholePage]:
        """Gives pages that are built like the examples, those with the likest URLs first."""
        alike = [one for one in self._sample if one.similarity >= self._least]
        return [one.page for one in sorted(alike, key=lambda one: one.group, reverse=True)[:_TRIED]]

    def fitted(self, rule: Rule) -> Rule:
        """Gives a rule with the `match` that takes most pages of its kind, and fewest others."""
        items = [_items(rule, one.page) for one in self._sample]
        fits = [self._fits(rule, one, found) for one, found in zip(self._sample, items, strict=True)]
        worth: dict[Group, float] = {}
        for group, size in self._sizes.items():
            seen = [
                # A page without the list gives no rows, and so does little harm.
                1 if fit else -1.5 if found else -0.05
                for one, fit, found in zip(self._sample, fits, items, strict=True)
                if one.group == group
            ]
            worth[group] = size * (sum(seen) / len(seen) if seen else -1)
        totals = [sum(value for group, value in worth.items() if group[at]) for at in range(len(self._patterns))]
        # Of equals the broadest is taken, for pages yet to come; but a host's name says no more than the crawl does.
        index = max(range(len(totals)), key=lambda at: (totals[at], self._patterns[at][0] != "^", at), default=None)
        takes_all = index is None or all(group[index] for group in self._sizes)
        if index is not None and not (takes_all and self._patterns[index][0] == "^"):
            rule = replace(rule, match=self._patterns[index])
        taken = [
            (fit or (one.similarity >= _ALIKE * self._least and sum(map(_count_filled, found)) > 0), found)
            for one, fit, found in zip(self._sample, fits, items, strict=True)
            if index is None or one.group[index]
        ]
        return rule if rule.each else _with_required(rule, taken)

    def _fits(self, rule: Rule, sampled: _Sampled, items: list[list[object]]) -> bool:
        filled = sum(map(_count_filled, items))
        share = filled / max(1, len(items) * len(rule.fields))
        is_telling = share == 1 and len(rule.fields) > 2
        return share >= 0.5 and sampled.similarity >= self._least * (0.5 if is_telling else 1)

    def _grouped(self, pages: Iterable[Page], examples: set[str]) -> tuple[Counter[Group], list[tuple[Group, Page]]]:
        """Counts each group's pages, and picks some by a digest of the URL, which is the same each time."""
        patterns = [compile_pattern(one) for one in self._patterns]
        sizes, heaps = Counter[Group](), defaultdict[Group, list[tuple[int, int, Page]]](list)
        for number, page in enumerate(filter(is_readable, pages)):
            if page.url not in examples:
                sizes[group := tuple(bool(one.search(page.url)) for one in patterns)] += 1
                push = heapq.heappush if len(heaps[group]) < _PER_GROUP else heapq.heappushpop
                push(heaps[group], (crc32(page.url.partition("//")[2].partition("/")[2].encode()), number, page))
        ranked = [(at, group, page) for group, heap in heaps.items() for at, (*_, page) in enumerate(sorted(heap))]
        ranked.sort(key=lambda one: (one[0], one[1]))
        return sizes, [(group, page) for _, group, page in ranked]


def _count_filled(item: list[object]) -> int:
    return sum(value not in (None, []) for value in item)


def _items(rule: Rule, page: WholePage) -> list[list[object]]:
    try:
        return compiled(rule).extract(page.document).items
    except ValueError:
        return []


def _with_required(rule: Rule, taken: list[tuple[bool, list[list[object]]]]) -> Rule:
    """Requires a field that tells the rule's pages from others, where their URLs don't."""
    rows = [(fit, [value not in (None, []) for value in items[0]]) for fit, items in taken if items]
    sure = [at for at in range(len(rule.fields)) if all(row[at] for fit, row in rows if fit or 2 * sum(row) > len(row))]
    dropped = {at: sum(not row[at] for _, row in rows) for at in sure}
    if not any(dropped.values()):
        return rule
    best = max(dropped, key=dropped.__getitem__)
    return replace(rule, fields=tuple(replace(one, required=at == best) for at, one in enumerate(rule.fields)))
