"""Finds where a value stands in a page's markup."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Element, Node, Text

from keepnet.page.content.markup import NAVIGATION
from keepnet.page.extract.matches import Match, text_of
from keepnet.page.extract.old_values import outdating
from keepnet.page.extract.selectors import Attribute
from keepnet.page.learning.labels import words_in
from keepnet.page.learning.names import lineage
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import normal, readings_of

_CODE = frozenset({"script", "style", "template"})
_SHORT = 60  # characters of a text that is read whole as a number or a date
_LONGEST_AROUND = 3000
_ADDRESSES = ("href", "src", "data-src", "content", "poster", "action", "data-href", "data-url")
_NOT_VALUES = re.compile("style|width|height|size|colspan|rowspan|tabindex|srcset|d|border|cell.*|on.*")
_CENTS = re.compile("cent|frac|decimal", re.I)
_NUMBER = re.compile(r"\d+(?:[.,'\s]\d+)*")
_DATE = re.compile(r"(?=(\b\w+(?:\W{1,2}\w+){2}))")


class Place(NamedTuple):
    node: Element | Text
    attribute: str | None = None
    around: tuple[str, str, str] | None = None  # for a part of a text: what is before it, the part, and what is after

    @property
    def element(self) -> Element:
        return lineage(self.node)[-1]

    @property
    def is_shown(self) -> bool:
        return self.attribute is None and self.element.closest("head, script") is None

    @property
    def cost(self) -> float:
        is_old = outdating(self.node) is not None
        return 1.0 * bool(self.around) + 0.8 * bool(self.attribute) + 2 * is_old + 1.5 * is_in_frame(self.element)


def is_in_frame(element: Element) -> bool:
    return element.closest(f"{NAVIGATION}, aside") is not None


def places_of(scope: Scope, text: str, kind: str, within: list[Element] | None = None) -> list[Place]:
    """Gives the places of a value in a scope, or in some elements, the likeliest first."""
    if within:
        return _places_of(scope, text, kind, within)
    if (text, kind) not in scope.known_places:
        scope.known_places[text, kind] = _places_of(scope, text, kind, [scope.element] if scope.element else [])
    return list(scope.known_places[text, kind])


def _places_of(scope: Scope, text: str, kind: str, roots: list[Element]) -> list[Place]:
    wanted = readings_of(text, kind, scope.document)

    def agrees(match: Match) -> bool:
        return bool(wanted & readings_of(match, kind, scope.document))

    def parts_in(whole: str) -> Iterator[tuple[str, str, str]]:
        for start, end in _spans(whole[:_LONGEST_AROUND], text, kind):
            if agrees(whole[start:end]):
                yield whole[:start], whole[start:end], whole[end:]

    found: list[Place] = []
    for root in roots:
        for node in _holders(scope, root, text, kind) if kind != "url" else ():
            whole = text_of(node)
            if is_whole := (kind == "text" or _is_one_value(node, whole, kind)) and agrees(node):
                found.append(Place(node))
            if normal(whole) != normal(text) and (
                kind == "text" or len(_NUMBER.findall(whole)) > 1 or not is_whole or re.search(r"[^\W\d]{4}", whole)
            ):
                found += [Place(node, None, around) for around in parts_in(whole)][:2]
        for element, name, value in _attributes(root, text, kind):
            if (kind in ("text", "url") or _is_all_value(value, kind)) and agrees(Attribute.named(name, value)):
                found.append(Place(element, name))
            elif kind != "url" and len(text) > 2 and len(value) < 300:
                found += [Place(element, name, around) for around in parts_in(" ".join(value.split()))][:1]
    wholes = (place.node for place in found if not (place.around or place.attribute or isinstance(place.node, Text)))
    around_whole = {one for node in wholes for one in node.ancestors}
    found = [place for place in found if not place.around or place.attribute or place.node not in around_whole]
    return sorted(found, key=lambda place: place.cost)


def _is_one_value(node: Node, text: str, kind: str) -> bool:
    """Says whether a node can be read whole. In `Miles: 90 Price: 70`, the first number is only there by chance."""
    if len(text) > _SHORT or kind != "number":
        return len(text) <= _SHORT
    numbers = [one for one in words_in(node.descendants) if re.search(r"\d", one.data) and not outdating(one)]
    is_one = len(numbers) < 2 or is_cut_short(numbers[0])
    return is_one and len(re.findall(r"[^\W\d]{2,}", text)) <= 2 and getattr(node, "tag", "") != "title"


def is_cut_short(node: Node) -> bool:
    """Says whether an amount's cents stand after it, in an element of their own."""
    after = next(words_in(node.following), None)
    if after is None or not re.fullmatch(r"\s*[.,]?\d\d\W*", after.data) or re.search(r"[.,]\d\d\b", node.text):
        return False
    holder = lineage(after)[-1]
    is_cents = holder.tag in ("sup", "small") or _CENTS.search(holder.attr("class") or "") or after.data[0] in ".,"
    return bool(is_cents) and not set(lineage(after)[-3:]).isdisjoint(node.ancestors)


def _is_all_value(value: str, kind: str) -> bool:
    return len(value) <= _SHORT and (kind != "number" or len(re.findall(r"[^\W\d]", value)) <= 3)


def _sign_of(text: str, kind: str) -> str:
    """Gives what every spelling of a value has in it, for a quick first look."""
    if kind == "text":
        return normal(text)
    return _digits(normal(text)).strip("0") if kind == "number" else ""


def _digits(text: str) -> str:
    return re.sub(r"\D+", "", text)


def _holders(scope: Scope, root: Element, text: str, kind: str) -> Iterator[Element | Text]:
    """Yields the innermost elements that may have a value, and their texts that do not stand alone."""
    sign, stack = _sign_of(text, kind), [root]

    def may_hold(node: Node) -> bool:
        own = _digits(scope.normal_text(node)) if kind == "number" else scope.normal_text(node)
        return sign in own and (kind not in ("number", "date") or bool(re.search(r"\d", own)))

    while stack:
        element = stack.pop()
        inner = [one for one in element.children if isinstance(one, Element) and one.tag not in _CODE and may_hold(one)]
        texts = [one for one in element.children if isinstance(one, Text) and one.data.strip() and may_hold(one)]
        is_split = kind != "text" and len(element.text.strip()) <= _SHORT and len(element.select(":scope > *")) > 1
        if texts or ((is_split or not inner) and may_hold(element)):  # dollars and cents may be split
            yield element
            yield from (one for one in texts if one.data.strip() != element.text.strip())
        stack += reversed(inner)


def _attributes(root: Element, text: str, kind: str) -> Iterator[tuple[Element, str, str]]:
    sign, spelled = _sign_of(text, kind), _digits if kind == "number" else normal
    for element in (root, *root.select("*")):
        for name in element.attrs:
            if name in _ADDRESSES if kind == "url" else not _NOT_VALUES.fullmatch(name):
                value = element.attr(name) or ""
                if re.fullmatch(r"[\w:.-]+", name) and len(value) < _LONGEST_AROUND and sign in spelled(value):
                    yield element, name, value


def _spans(whole: str, text: str, kind: str) -> Iterator[tuple[int, int]]:
    if kind == "number":
        for run in _NUMBER.finditer(whole):
            yield run.span()
            if " " in run[0]:
                yield from ((run.start() + one.start(), run.start() + one.end()) for one in re.finditer(r"\S+", run[0]))
    elif kind == "date":
        yield from (one.span(1) for one in _DATE.finditer(whole))
    else:
        loose = r"\s?".join("." if one in "'\"‘’“”-–—" else re.escape(one) for one in "".join(text.split()))
        # Scripts that are written without spaces have no edges to their words.
        edge = r"[0-9A-Za-zÀ-ӿ]"
        pattern = f"(?<!{edge})" * bool(re.match(edge, text)) + loose + f"(?!{edge})" * bool(re.match(edge, text[-1]))
        yield from (one.span() for one in re.finditer(pattern, whole, re.IGNORECASE))
