"""Chooses a field's selectors among those that give its examples, by how they agree on pages without any.

Each family of selectors votes for the value that it finds in a scope, and a value counts for as much as it looks like
the examples. The best selector is the one that most often gives the winner.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from turbohtml import Element, Node

from keepnet.page.extract.old_values import old_class, outdating
from keepnet.page.learning.candidates import candidates_for, cheapest, finds
from keepnet.page.learning.labels import label_before, label_within, node_behind, text_above, text_beside
from keepnet.page.learning.names import lineage
from keepnet.page.learning.places import is_cut_short
from keepnet.page.learning.scopes import Candidate, Family, Reading, Scope
from keepnet.page.learning.values import Wanted, likeness

Labelled = Sequence[tuple[Scope, Wanted]]
_SEEDS = 6  # examples that candidates are made from; the rest only test them
_PER_FAMILY = 30
_MOST_FALLBACKS = 2
_PRICE_OF_COST, _PRICE_OF_FALLBACK = 0.008, 0.02  # in shares of the scopes
# What it says of a scope that a family finds nothing there.
_SILENCE = {Family.DATA: 0.3, Family.LABEL: 0.45, Family.NAME: 0.35, Family.POSITION: 0.15}


class Choice(NamedTuple):
    chain: list[Candidate]  # the selector, and then its fallbacks
    missed: list[Scope]  # where it does not give the example
    doubted: list[Scope]  # where selectors that give the examples as well find another value


def read_chain(chain: Sequence[Candidate], scope: Scope, like: Wanted) -> Reading | None:
    return next(filter(None, (scope.read(one, like) for one in chain)), None)


def choose(name: str, labelled: Labelled, others: Sequence[Scope]) -> Choice | None:
    made = cheapest(one for scope, wanted in labelled[:_SEEDS] for one in candidates_for(scope, wanted, name))
    like = labelled[0][1]
    if not (pool := _shortlist(_whole_lists(made, labelled) if like.many else made, labelled)):
        return None
    examples = [reading for scope, _ in labelled if (reading := scope.read(pool[0], like))]
    if like.kind == "number" and not any(map(is_outdated, examples)):
        refined = (one for candidate in pool for one in without_old_values(candidate, others, like))
        pool += [one for one in cheapest(refined) if any(finds(one, *pair) for pair in labelled)]
    ballot = _Ballot(pool, labelled, others)
    chain: list[Candidate] = []
    for _ in range(1 + _MOST_FALLBACKS):
        longer = max((new for one in pool for new in ([*chain, one], [one, *chain])), key=ballot.score)
        if chain and ballot.score(longer) <= ballot.score(chain):
            break
        chain = longer
    return Choice(chain, ballot.missed(chain), ballot.doubted(chain))


def _shortlist(candidates: list[Candidate], labelled: Labelled) -> list[Candidate]:
    """Keeps the cheapest of each family, among those that give the same examples. Those that give most come first."""
    taken = Counter[object]()
    kept = []
    for one in candidates:
        right = tuple(finds(one, *pair) for pair in labelled)
        taken[right, one.family] += 1
        taken[right, one.selector] += 1
        most = _PER_FAMILY if all(right) else _PER_FAMILY // 3
        if taken[right, one.selector] > 6:
            taken[right, one.family] -= 1
        elif taken[right, one.family] <= most:
            kept.append((-sum(right), one))
    return [one for _, one in sorted(kept, key=lambda pair: pair[0])][: 8 * _PER_FAMILY]


def _whole_lists(candidates: list[Candidate], labelled: Labelled) -> list[Candidate]:
    """Keeps the candidates that give just the examples; or, if those are only a list's start, its longest run."""
    scope, wanted = labelled[0]

    def is_exact(candidate: Candidate) -> bool:
        readings = ((own.read(candidate, one), one) for own, one in labelled)
        return all(reading and len(reading.values) == len(one.texts) for reading, one in readings)

    if any(len(one.texts) > 1 for _, one in labelled) and (exact := list(filter(is_exact, candidates))):
        return exact

    def length(candidate: Candidate) -> int:
        reading = scope.read(candidate, wanted)
        lines = [lineage(node) for node in map(node_behind, reading.values if reading else []) if node]
        is_one_list = len({(*line[-4:-3], *(one.tag for one in line)) for line in lines}) <= 1
        return len(reading.values) if reading and is_one_list else 0

    longest = max(map(length, candidates), default=0)
    return [one for one in candidates if length(one) == longest]


def is_outdated(reading: Reading) -> bool:
    node = node_behind(reading.source)
    return node is not None and outdating(node) is not None


def without_old_values(candidate: Candidate, scopes: Sequence[Scope], like: Wanted) -> Iterator[Candidate]:
    """Yields a CSS candidate again with `:not()`, for each way in which it finds a struck-out price."""
    if not candidate.selector.css or "@" in (css := candidate.selector.css[0]):
        return
    for reading in filter(None, (scope.read(candidate, like) for scope in scopes)):
        if isinstance(reading.source, Element) and (old := outdating(reading.source)):
            mark = f".{name}" if (name := old_class(old)) else "[style*=line-through]" if old.attr("style") else old.tag
            narrowed = f"{css}:not({mark}{'' if old == reading.source else ' *'})"
            yield candidate._replace(selector=replace(candidate.selector, css=(narrowed,)), cost=candidate.cost + 0.3)


class _Ballot:
    def __init__(self, pool: list[Candidate], labelled: Labelled, others: Sequence[Scope]) -> None:
        self._labelled, self._others, self._like = labelled, others, labelled[0][1]
        self._items = {one.element for one in (*others, *(scope for scope, _ in labelled)) if one.is_item}
        self._right = {one: [finds(one, *pair) for pair in labelled] for one in pool}
        self._known = {one: [scope.read(one, self._like) for scope, _ in labelled] for one in pool}
        self._found = {one: [scope.read(one, self._like) for scope in others] for one in pool}
        most = max(map(sum, self._right.values()))
        examples = [
            reading
            for one in pool
            for reading, is_right in zip(self._known[one], self._right[one], strict=True)
            if reading and is_right
        ]
        self._texts = {reading.text for reading in examples}
        self._wants_old = all(map(is_outdated, examples)) or self._like.kind != "number"
        self._labels = {one: self._label_of(one) for one in pool}
        self._varies = {one: self._variety(one) for one in pool}
        self._weights = {
            one: self._credit(one) / (1 + max(0.0, one.cost)) * (1 if sum(self._right[one]) == most else 0.3)
            for one in pool
            if all(is_right or not found for is_right, found in zip(self._right[one], self._known[one], strict=True))
            or sum(self._right[one]) == most
        }
        self._beliefs = [self._count_votes(index) for index in range(len(others))]

    def score(self, chain: list[Candidate]) -> float:
        right = 1 - len(self.missed(chain)) / len(self._labelled)
        agreement = sum(beliefs.get(key, 0) for beliefs, key in zip(self._beliefs, self._keys(chain), strict=True))
        cost = _PRICE_OF_COST * (chain[0].cost + sum(one.cost for one in chain[1:]) / 2)
        return 10 * right + agreement / max(8, len(self._others)) - cost - _PRICE_OF_FALLBACK * len(chain)

    def missed(self, chain: list[Candidate]) -> list[Scope]:
        return [
            scope
            for index, (scope, _) in enumerate(self._labelled)
            if not next((self._right[one][index] for one in chain if self._known[one][index]), False)
        ]

    def doubted(self, chain: list[Candidate]) -> list[Scope]:
        return [
            scope
            for scope, beliefs, key in zip(self._others, self._beliefs, self._keys(chain), strict=True)
            if beliefs.get(key, 0) < 0.5
        ]

    def _keys(self, chain: list[Candidate]) -> Iterator[Any]:
        for readings in zip(*(self._found[one] for one in chain), strict=True):
            yield next((reading.key for reading in readings if reading), None)

    def _label_of(self, candidate: Candidate) -> str | None:
        """Gives the label that stands before the value in every example."""
        labels = {self._label_before(reading) for reading in self._known[candidate] if reading}
        return labels.pop() if len(labels) == 1 else None

    def _variety(self, candidate: Candidate) -> int:
        return len({reading.key for reading in (*self._known[candidate], *self._found[candidate]) if reading})

    def _credit(self, candidate: Candidate) -> float:
        """Gives less to a candidate that finds one value alone: it goes by the example's own words, or a fixed text."""
        return 0.1 if self._varies[candidate] == 1 < max(self._varies.values()) else 1.0

    def _count_votes(self, index: int) -> dict[Any, float]:
        votes: dict[Any, float] = defaultdict(float, {None: 0.02})
        seen: dict[tuple[Any, ...], float] = {}
        for family in Family:
            backing = defaultdict[Any, list[tuple[float, float]]](list)
            members = [one for one in self._weights if one.family is family]
            for one in members:
                if (reading := self._found[one][index]) is None:
                    is_fussy = one.regex and family is not Family.LABEL  # its pattern may only be too narrow
                    backing[None].append((self._weights[one], _SILENCE[family] * (0.3 if is_fussy else 1)))
                    continue
                case = (reading.key, node_behind(reading.source), self._labels[one], one.regex is None)
                if case not in seen:
                    seen[case] = self._plausibility(one, reading, self._others[index])
                backing[reading.key].append((self._weights[one], seen[case]))
            total = sum(self._weights[one] for one in members)
            for key, pairs in backing.items():
                share = sum(weight for weight, _ in pairs) / total
                votes[key] += max(weight * worth for weight, worth in pairs) * (0.5 + 0.5 * share)
        total = sum(vote**3 for vote in votes.values())
        return {key: vote**3 / total for key, vote in votes.items()}

    def _plausibility(self, candidate: Candidate, reading: Reading, scope: Scope) -> float:
        if not self._wants_old and is_outdated(reading):
            return 0.0
        worth = max(likeness(reading.text, text) for text in self._texts)
        if self._like.kind != "text" and isinstance(reading.key[0], str):  # it can't be read as the examples were
            worth *= 0.5
        if node := node_behind(reading.source):
            if self._is_in_another_item(node, scope):
                return 0.0
            worth *= 0.1 if self._like.kind == "number" and is_cut_short(node) else 1
        wanted, label = self._labels[candidate], self._label_before(reading)
        if not (wanted and label and self._label_recurs(candidate)):
            return worth
        if wanted[:5] not in label and label[:5] not in wanted:
            return 0.15 * worth
        if abs(len(label) - len(wanted)) <= 3:
            return worth
        return worth * (0.2 if label.startswith(wanted) else 0.6)  # "Price when new" is no "Price"; "Our price" may be

    def _is_in_another_item(self, node: Node, scope: Scope) -> bool:
        return next((one for one in (node, *node.ancestors) if one in self._items), scope.element) != scope.element

    def _label_before(self, reading: Reading) -> str | None:
        """Gives a text by a value that looks like a label, or that stands in most scopes, as a label does."""
        if own := label_within(reading.source, reading.text):
            return own
        above, beside = (
            text if text and self._is_fixed(text) else None
            for text in (text_above(reading.source), text_beside(reading.source))
        )
        return above or label_before(reading.source) or beside

    def _is_fixed(self, text: str) -> bool:
        scopes = self._others[:20]
        return sum(text in scope.texts for scope in scopes) > max(1, 0.4 * len(scopes))

    def _label_recurs(self, candidate: Candidate) -> bool:
        """Says whether the text before the example is a label at all, and not the value of another field."""
        readings = filter(None, (*self._known[candidate], *self._found[candidate][:12]))
        return sum(self._label_before(reading) == self._labels[candidate] for reading in readings) > 1
