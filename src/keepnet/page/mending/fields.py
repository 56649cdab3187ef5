"""Finds the selectors that give a field's values on redesigned pages, and weighs the evidence for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean

from keepnet.page.learning.candidates import candidates_for, cheapest
from keepnet.page.learning.ranking import without_old_values
from keepnet.page.learning.scopes import Candidate, Family
from keepnet.page.mending.verdicts import Case, Found, Verdict, chain_of, find
from keepnet.sampling import spread

_SEEDS = 6  # items that candidates are made from
_PER_READING = 12  # candidates that are kept of those that find the same nodes
_MOST_MISSED = 0.1  # a short value may stand on a page by chance
_MOST_LOST = 0.3
_PRICE_OF_COST = 0.01  # in affinity
_NEAR_ENOUGH = 0.7  # of the highest affinity
_CLEAR_LEAD = 0.08  # in affinity, over a rival that finds other values


class Option:
    """Selectors, and what they find in each case."""

    def __init__(self, chain: Sequence[Candidate], cases: Sequence[Case]) -> None:
        self.chain, self.cases = list(chain), cases
        self.found = [find(chain, case.new, case.like) for case in cases]
        self._usual = [(case, one) for case, one in self._filled if case.is_as_expected(one)]

    @property
    def _filled(self) -> list[tuple[Case, Found]]:
        return [(case, one) for case, one in zip(self.cases, self.found, strict=True) if one]

    @property
    def added(self) -> list[Candidate]:
        return [one for one in self.chain if one not in chain_of(self.cases[0].field)]

    @property
    def sources(self) -> tuple[object, ...]:
        return tuple(one and (one.node, one.reading.key) for one in self.found)

    @property
    def values(self) -> tuple[object, ...]:
        return tuple(one and one.reading.key for one in self.found)

    @property
    def unexpected(self) -> list[Case]:
        return [case for case, one in zip(self.cases, self.found, strict=True) if not case.is_as_expected(one)]

    @property
    def lost(self) -> int:
        return sum(bool(case.before and not one) for case, one in zip(self.cases, self.found, strict=True))

    @property
    def support(self) -> int:
        return len(self._usual)

    def judge(self) -> None:
        usual = [one for _, one in self._usual]
        self.verdicts = [case.judge(one, usual) for case, one in zip(self.cases, self.found, strict=True)]
        self.counts = Counter(self.verdicts)
        self.affinity = mean([case.affinity(one) for case, one in self._usual[:12]] or [0])
        is_verbatim = all(case.before and case.before.reading.text == one.reading.text for case, one in self._usual)
        self.worth = self.affinity - _PRICE_OF_COST * (sum(one.cost + 2 for one in self.chain) - 3 * is_verbatim)

    @property
    def faults(self) -> int:
        return self.counts[Verdict.WRONG] + self.counts[Verdict.STALE]

    @property
    def is_sound(self) -> bool:
        valued = sum(case.before is not None for case in self.cases)
        is_telling = self.support > 1 or any(len(one.reading.text) > 3 for _, one in self._usual)
        is_whole = self.counts[Verdict.MISSED] <= _MOST_MISSED * valued and self.lost <= _MOST_LOST * valued
        return is_telling and is_whole and not self.faults and 4 * self.support >= valued

    def first_dispute(self, other: "Option") -> int | None:
        """Gives a case in which two options find different values."""
        pairs = enumerate(zip(self.found, other.found, strict=True))
        return next((at for at, (one, two) in pairs if one and two and one.reading.key != two.reading.key), None)


def options_for(name: str, present: Option) -> list[Option]:
    """Gives the options that find some of the expected values, the best first. `present` has the field's selectors."""
    cases = present.cases
    singles = _judged([[one] for one in _candidates(name, cases)], cases)
    options = list(singles)
    firsts = sorted((one for one in singles if not one.faults), key=_rank)[:6]
    for first in [present] * bool(present.support and not present.faults) + firsts:
        missed = [case for case, one in zip(cases, first.verdicts, strict=True) if one is Verdict.MISSED]
        seconds = _candidates(name, missed, 2)[:40]
        options += _judged([[*first.chain, one] for one in seconds] + [[one, *first.chain] for one in seconds], cases)
    # One that is plainly less like the old place reads a copy of the value, which would hide its changes.
    nearest = max((one.affinity for one in options), default=0)
    least = min(_NEAR_ENOUGH * nearest, nearest - _CLEAR_LEAD)
    return sorted((one for one in options if one.affinity >= least), key=_rank)


def rival_of(best: Option, options: Sequence[Option]) -> Option | None:
    """Gives a sound option that finds other values, and is as likely to be the field."""
    close = (one for one in options if one.is_sound and one.affinity > best.affinity - _CLEAR_LEAD)
    return next((one for one in close if best.first_dispute(one) is not None), None)


def _rank(option: Option) -> tuple[bool, int, int, float]:
    return not option.is_sound, option.faults + option.counts[Verdict.MISSED], option.lost, -option.worth


def _candidates(name: str, cases: Sequence[Case], seeds: int = _SEEDS) -> list[Candidate]:
    def made() -> Iterator[Candidate]:
        for case in spread([case for case in cases if case.expected], seeds):
            assert case.expected is not None
            for one in candidates_for(case.new, case.expected, name):
                yield one
                if case.like.kind == "number" and one.family is Family.NAME:
                    yield from without_old_values(one, [other.new for other in cases], case.like)

    return cheapest(made())


def _judged(chains: list[list[Candidate]], cases: Sequence[Case]) -> list[Option]:
    """Judges the cheapest of the chains that find the same nodes, and the expected value often enough."""
    options, taken = [], Counter[object]()
    valued = sum(case.before is not None for case in cases)
    for option in (Option(chain, cases) for chain in chains):
        taken[option.sources] += 1
        if taken[option.sources] <= _PER_READING and 5 * option.support >= valued:
            option.judge()
            options.append(option)
    return options
