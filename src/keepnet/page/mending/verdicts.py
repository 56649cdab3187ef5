"""Judges what a selector finds on a redesigned page against what the field gave there before.

Values may have changed on the same day. So one that is the same may be a stale copy or an old price, and one that
differs may be right.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace
from turbohtml import Element, Node

from keepnet.page.extract.matches import text_of
from keepnet.page.extract.old_values import has_old_name
from keepnet.page.extract.steps import alternatives_of
from keepnet.page.learning.labels import label_before, node_behind, text_above
from keepnet.page.learning.names import lineage
from keepnet.page.learning.places import Place, is_cut_short, places_of
from keepnet.page.learning.ranking import read_chain
from keepnet.page.learning.rules import COMPARED_AS
from keepnet.page.learning.scopes import Candidate, Family, Reading, Scope
from keepnet.page.learning.values import Wanted, has_currency, is_amount, likeness, normal, readings_of
from keepnet.page.mending.context import is_marked_old, resemblance, signature
from keepnet.settings.rules.definition import Field, selectors_of

_NEARBY = 90  # characters of text around an amount, in which another may be its successor
_SNATCH = 30  # characters by which a long text is known again
_OWN_COST = -2.0  # a selector that the rule has already
_MOST_COPIES = 30
_CLEARLY, _FAR_OFF = 0.05, 0.5  # of resemblance


class Verdict(Enum):
    SAME = "same"
    CHANGED = "changed"
    EMPTY = "empty"
    MISSED = "missed"  # it finds nothing, and the old value is still there
    WRONG = "finds another part of the page"
    STALE = "finds the old value, which may no longer be the current one"


class Found(NamedTuple):
    """A reading, with the node that it came from if it came from markup."""

    reading: Reading
    node: Node | None
    candidate: Candidate

    @property
    def is_shown(self) -> bool:
        return self.node is not None and not _attribute_of(self.candidate) and Place(lineage(self.node)[-1]).is_shown

    @property
    def is_marked_old(self) -> bool:
        selector = self.candidate.selector
        names = (*selector.json, *selector.schema, _attribute_of(self.candidate), self.candidate.regex or "")
        return any(map(has_old_name, names)) or (self.node is not None and is_marked_old(self.node))


def chain_of(field: Field) -> list[Candidate]:
    """Gives a field's selectors as candidates, with their patterns apart so that a value's node is known."""
    return [
        Candidate(replace(one, regex=()) if pattern else one, Family.NAME, _OWN_COST, pattern)
        for one in map(selectors_of, alternatives_of(field))
        for pattern in (one.regex if one.regex and (one.css or one.xpath) and not one.json else [None])
    ]


def kind_like(field: Field) -> Wanted:
    return Wanted((), COMPARED_AS.get(field.type, "text"), field.many)


def wanted_in(scope: Scope, field: Field) -> Wanted | None:
    reading = read_chain(chain_of(field), scope, like := kind_like(field))
    return reading and like._replace(texts=tuple(map(text_of, reading.values)))


def find(chain: Sequence[Candidate], scope: Scope, like: Wanted) -> Found | None:
    for candidate in chain:
        if reading := scope.read(candidate, like):
            return Found(reading, node_behind(reading.source) or _owner(candidate, scope), candidate)
    return None


def _attribute_of(candidate: Candidate) -> str:
    found = re.search(r"(?:@|::attr\()([\w:.-]+)\)?$", "".join((*candidate.selector.css, *candidate.selector.xpath)))
    return found[1] if found else ""


def _owner(candidate: Candidate, scope: Scope) -> Node | None:
    """Gives the element whose attribute or text a selector takes."""
    shorter = {
        kind: tuple(re.sub(r"/?@[\w:.-]+$|::\w+(\(.*\))?$", "", one) or ":scope" for one in sources)
        for kind, sources in (("css", candidate.selector.css), ("xpath", candidate.selector.xpath))
    }
    if not any(shorter.values()) or candidate.selector.json or candidate.selector.schema:
        return None
    attribute, matches = _attribute_of(candidate), scope.matches(replace(candidate.selector, **shorter))
    return next(
        (one for one in matches if isinstance(one, Element) and (not attribute or attribute in one.attrs)), None
    )


class Case:
    """One field of one item, before and after."""

    def __init__(self, field: Field, old: Scope, new: Scope) -> None:
        self.field, self.old, self.new, self.like = field, old, new, kind_like(field)
        self.before = find(chain_of(field), old, self.like)
        self._amounts: dict[Node, list[str]] = {}
        self._may_be_outdated = bool(self.before and self.like.kind == "number" and not self.before.is_marked_old)

    @cached_property
    def expected(self) -> Wanted | None:
        """Gives the old value; or, if that is now struck out, the one amount that has come beside it."""
        if self.before is None:
            return None
        shown = [one for one in self._places(self.new) if one.is_shown] if self._may_be_outdated else []
        successors = {text for one in shown if is_marked_old(one.node) for text in self._new_amounts(one.node)}
        texts = successors if len(successors) == 1 else map(text_of, self.before.reading.values)
        return self.like._replace(texts=tuple(texts))

    def is_as_expected(self, found: Found | None) -> bool:
        if found is None or (expected := self.expected) is None:
            return False
        return len(found.reading.values) == len(expected.texts) and all(
            readings_of(one, expected.kind, self.new.document) & self._expected_values for one in found.reading.values
        )

    def judge(self, found: Found | None, usual: Sequence[Found]) -> Verdict:
        """`usual` is what the same selectors found wherever that was the expected value."""
        if found is None:
            return Verdict.MISSED if self.is_still_there else Verdict.EMPTY
        if self.is_outdated(found) or (self._has_successor and self._is_old_value(found)):
            return Verdict.STALE
        if self.like.kind == "number" and found.node is not None and is_cut_short(found.node):
            return Verdict.WRONG
        if self.before and self.is_as_expected(found):
            if not self._is_old_value(found):
                return Verdict.CHANGED
            return Verdict.STALE if self._may_be_stale(found) else Verdict.SAME
        return Verdict.CHANGED if self._is_placed_as(found, usual) and self._is_plausible(found) else Verdict.WRONG

    def is_misread(self, found: Found) -> bool:
        """Says whether another value was found while the old one still stands. An old price may, beside its new one."""
        is_amount_too = self.like.kind == "number" and readings_of(found.reading.values[0], "number")
        return self.is_still_there and (not is_amount_too or self.was_elsewhere(found.reading.text))

    def has_moved(self, found: Found) -> bool:
        """Says whether a value has another label than the old one had, or stands in quite another place."""
        if self.before is None or (old := self.before.node) is None or found.node is None:
            return False
        labels = [text_above(one) or label_before(one) for one in (old, found.node)]
        if labels[0] and labels[1] and labels[0] not in labels[1]:
            return any(text.startswith(labels[0]) for text in Scope(self.new.page).texts)
        return signature(old) != signature(found.node) and resemblance(old, found.node) < _FAR_OFF

    def is_outdated(self, found: Found) -> bool:
        return self._may_be_outdated and found.is_marked_old

    def affinity(self, found: Found) -> float:
        """Says how much a value's place is like the old one's."""
        assert self.before is not None
        if self.before.node is None or found.node is None:
            return 0.5 * (self.before.node is found.node)
        ways = [(_attribute_of(one.candidate), not one.candidate.regex) for one in (found, self.before)]
        return resemblance(self.before.node, found.node) * (1 if ways[0] == ways[1] else 0.5)

    def was_elsewhere(self, text: str) -> bool:
        return any(not one.around for one in places_of(self.old, text, self.like.kind))

    @cached_property
    def _expected_values(self) -> set[object]:
        texts = self.expected.texts if self.expected else ()
        return {value for text in texts for value in readings_of(text, self.like.kind, self.new.document)}

    def _is_old_value(self, found: Found) -> bool:
        assert self.before is not None
        olds = (readings_of(one, self.like.kind, self.old.document) for one in self.before.reading.values)
        return bool(readings_of(found.reading.values[0], self.like.kind, self.new.document) & set().union(*olds))

    def _places(self, scope: Scope) -> list[Place]:
        if self.before is None:
            return []
        places = places_of(scope, self.before.reading.text, self.like.kind)
        return [one for one in places if not one.around or self.before.candidate.regex or self.like.kind == "number"]

    @cached_property
    def _copies(self) -> tuple[list[Place], list[Place]]:
        """Gives the places of the old value, before and after, that are as visible as the field's own was."""
        is_shown = bool(self.before and self.before.is_shown)
        old, new = (
            list({one.element: one for one in self._places(scope) if one.is_shown == is_shown}.values())
            for scope in (self.old, self.new)
        )
        return old, [one for one in new if not (self._may_be_outdated and is_marked_old(one.node))]

    @cached_property
    def is_still_there(self) -> bool:
        old, new = self._copies
        return self.before is not None and (len(new) >= max(1, len(old)) or self._has_successor)

    @property
    def _has_successor(self) -> bool:
        return bool(self.expected and self.before and self.expected.texts[0] != self.before.reading.text)

    def _may_be_stale(self, found: Found) -> bool:
        assert self.before is not None
        if self._may_be_outdated and found.node is not None and any(self._new_amounts(found.node)):
            return True
        old, new = self._copies
        if (own := self.before.node) is None or len(new) >= len(old):
            return False
        if found.node is None or found.is_shown != self.before.is_shown:
            return True
        # A copy has gone or changed. Was that the field's own?
        others = [one.node for one in old[:_MOST_COPIES] if own not in (one.node, *one.node.ancestors)]
        nearest = max((resemblance(one, found.node) for one in others), default=0)
        return resemblance(own, found.node) < nearest + _CLEARLY

    def _new_amounts(self, node: Node) -> list[str]:
        if node not in self._amounts:
            self._amounts[node] = list(self._amounts_near(node))
        return self._amounts[node]

    def _amounts_near(self, node: Node) -> Iterator[str]:
        """Yields the amounts near a node that could be the field's, and that the old page did not have."""
        assert self.before is not None
        limit, top = _NEARBY + len(text_of(node)), self.new.element
        line = lineage(node, top and top.parent)[-6:]
        line = (
            line[max((at for at, one in enumerate(line) if one.tag == "td"), default=0) :] if text_above(node) else line
        )
        around = [one for one in line if len(text_of(one)) <= limit][:1]
        sizes = readings_of(self.before.reading.values[0], "number")
        is_money = has_currency(text_of(node)) or has_currency(self.before.reading.text)
        for element in (one for holder in around for one in (holder, *holder.select("*"))):
            for part in (element, *element.children):
                text = re.sub(r"(?i)^(?:now|sale|only)\W*?\s", "", text_of(part)) if part.text.strip() else ""
                if is_amount(text) and has_currency(text) == is_money and not is_marked_old(part):
                    values = readings_of(text, "number")
                    is_near = any(size and 0.2 <= one / size <= 5 for one in values for size in sizes)
                    if is_near and not values & sizes and not self.was_elsewhere(text):
                        yield text

    def _is_placed_as(self, found: Found, usual: Sequence[Found]) -> bool:
        nodes = [one.node for one in usual if one.node is not None]
        if found.node is None:
            return any(one.candidate == found.candidate for one in usual)
        labels = {label_before(one) for one in nodes}
        has_label = len(nodes) > 1 and len(labels) == 1 and None not in labels
        return signature(found.node) in map(signature, nodes) and not (
            has_label and label_before(found.node) not in (*labels, None)
        )

    def _is_plausible(self, found: Found) -> bool:
        texts = [text_of(one) for one in found.reading.values]
        if self.before is None:
            old_text = normal(text_of(self.old.element or self.old.root))
            has_old_words = len(text := normal(texts[0])) > _SNATCH and text[:_SNATCH] in old_text
            return not (has_old_words or self.was_elsewhere(texts[0]))
        if self.like.many:
            olds = {text_of(one) for one in self.before.reading.values}
            return not any(map(self.was_elsewhere, {*texts} - olds)) and not any(
                places_of(self.new, text, self.like.kind) for text in olds - {*texts}
            )
        is_readable = readings_of(found.reading.values[0], self.like.kind, self.new.document)
        if not is_readable or likeness(texts[0], self.before.reading.text) < 0.3:
            return False
        return not self.is_misread(found)
