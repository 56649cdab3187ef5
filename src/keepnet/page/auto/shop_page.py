"""Reads the product that a page shows, from its markup alone."""

import copy
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, islice, takewhile
from math import inf
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from turbohtml import Element, Node, Text

from keepnet.page.auto import shop_words as words
from keepnet.page.content.markup import HEADINGS, NOT_TEXT, elements_after
from keepnet.page.extract.currencies import CURRENCY
from keepnet.page.extract.numbers import AmbiguousError, read_number
from keepnet.page.extract.text import folded_text, number_text
from keepnet.urls.normal import resolve

_AMOUNT = r"\d(?:[\d.,'’⁰¹²³⁴-⁹]|\s(?=\d{2,3}(?!\d)|[.,]\d)|(?<=[.,])\s(?=\d))*"
_MONEY = re.compile(
    rf"{CURRENCY}\s?{_AMOUNT}|{_AMOUNT}(?:[-–—]{{1,2}})?\s?{CURRENCY}(?:\s?(?:\d\d|[⁰¹²³⁴-⁹]{{2}})(?![\d.,%]))?"
)
_BARE_AMOUNT = re.compile(rf"(?:\D{{0,12}}:|\W)?\s?({_AMOUNT})(?:[-–]|\s?[^\d\s%]{{1,4}})?")
_NEVER = f"""{NOT_TEXT}, noscript, pre, code, del, s, strike, [style*=line-through], [hidden], [style*='display:none'],
    [style*='display: none']"""
_FRAME = "nav, footer, aside, body > header, [role=dialog], [role=navigation], .hidden, .hide, .d-none"
_CONTROLS = "button, input[type=submit], input[type=button], input[type=image], [role=button]"
_STOCK_MARKS = "[class*=stock i], [id*=stock i], [class*=availab i], [id*=availab i]"
_CODE = r"[\s.:#：°º№-]{0,6}([A-Za-z0-9][A-Za-z0-9._/-]{2,40})"
_SKU, _GTIN = (re.compile(f"(?:{label.pattern}){_CODE}", re.I) for label in (words.SKU_LABEL, words.GTIN_LABEL))
_BRAND = re.compile(
    rf"(?:^|\n)\W*(?:{words.BRAND_LABEL.pattern})(?:\s*[:：]\s*|\s{{2,}}|\n)(\S[^\n]{{0,40}}?)\s*(?:\n|\s\s|$)", re.I
)
_ID_NAME = re.compile(r"sku|asin|(?:product|prod|item|article|^p)[-_]?(?:id|code|number|no)$", re.I)
_NEAR, _FAR = 1.5, 7.0  # distances from the heading: 36 elements, and about 800
_SURE = 7  # the score of an amount that is marked and labelled as the price, close to the heading
_LONGEST_PRICE, _LONGEST_CARD, _MOST_AMOUNTS = 60, 600, 3000


class Price(NamedTuple):
    text: str
    element: Element
    score: float


class ShopPage:
    def __init__(self, root: Element, url: str, titles: list[str], *, is_card: bool = False) -> None:
        """`titles` are what the product may be called. A card is one offer of a list, and has no neighbours in it."""
        self._whole, self._url, self._is_card = root, url, is_card
        self._root = root = copy.copy(root)
        self.heading = _heading_in(root, titles, is_card=is_card)
        self._above_heading = {self.heading, *self.heading.ancestors} if self.heading else {root}
        self._cards: dict[Node, bool] = {}
        self._unspaced: Callable[[Node], str] = cache(lambda node: "".join(node.text.split()))
        self._drop_others()
        self._order = {node: number for number, node in enumerate(root.iter_elements(None, True))}

    @cached_property
    def price(self) -> Price | None:
        best = max(self._prices(), key=lambda price: price.score, default=None)
        return best if best and best.score >= 2 else None

    @cached_property
    def buy_button(self) -> Element | None:
        def says_buy(button: Element) -> bool:
            label = " ".join(
                [button.text.strip(), *(button.attr(name) or "" for name in ("value", "alt", "aria-label"))]
            )
            is_link = button.tag == "a" and not re.search("btn|button|add|buy", _names(button), re.I)
            return len(label) < 100 and not is_link and bool(words.BUY.search(f"{label} {_names(button)}"))

        buttons = [one for one in self._root.select(f"{_CONTROLS}, a") if says_buy(one) and not self._is_neighbour(one)]
        return min(buttons, key=self._distance, default=None)

    @property
    def is_product(self) -> bool:
        """Says whether the page offers one thing: it has a heading, and a price that is marked or a way to buy."""
        if self._is_card or self.heading is None:
            return self._is_card and self.price is not None
        is_article = self._root.select_one("p ~ p ~ p ~ p ~ p ~ p ~ p ~ p") is not None
        if self.price is None:
            return self._stock() is not None and bool(self.buy_button or self.sku or self._stock(reach=_NEAR))
        reach = inf if self.price.score >= _SURE else _NEAR * 2 if is_article else _FAR
        can_buy = self.buy_button is not None and self._distance(self.buy_button) < reach
        return can_buy or (
            self._distance(self.price.element) < _NEAR and (self.price.score >= 4 or bool(self._stock()))
        )

    @property
    def availability(self) -> str | None:
        can_buy = self.buy_button is not None and not self.buy_button.matches(
            "[disabled], [aria-disabled=true], .disabled"
        )
        # Many shops have "Sold out" in every page, and show it by a style.
        return self._stock(is_marked=can_buy) or ("InStock" if can_buy and self.price else None)

    @property
    def may_be_on_sale(self) -> bool:
        """Says whether it has a price and some button, which may be a way to buy in words that aren't known."""
        return bool(self.price and not self.buy_button and self._root.select_one(_CONTROLS))

    @cached_property
    def sku(self) -> str | None:
        marked = (
            folded_text(one)
            for one in self._root.select(".sku, #sku, [class*=product-sku]")
            if not self._is_neighbour(one)
        )
        labelled = list(_SKU.finditer(self._text))
        codes = chain(
            (text for text in marked if re.fullmatch(r"[\w./-]{3,40}", text)),
            (found[1] for found in labelled if not words.ANY_CODE_LABEL.match(found[0])),
            (found[1] for found in labelled if found[1] in self._url),
            self._ids_in_url(),
            (found[1] for found in labelled),
        )
        return next((code.rstrip("./-") for code in codes if _is_code(code)), None)

    @property
    def gtins(self) -> list[str]:
        return _GTIN.findall(self._text)

    @property
    def brand(self) -> str | None:
        found = _BRAND.search(self._text)
        marked = (one for one in self._root.select(".brand, .product-brand, #brand") if one.closest("header") is None)
        named = (folded_text(one) for one in marked if not self._is_neighbour(one))
        return found[1] if found else next((name for name in named if 1 < len(name) < 40), None)

    @property
    def image(self) -> str | None:
        images = [
            one for one in self._root.select("img") if not re.search("logo|icon", _names(one) + (one.attr("src") or ""))
        ]
        own = min((one for one in images[:50] if not self._is_neighbour(one)), key=self._distance, default=None)
        return own.attr("data-src") or own.attr("src") if own else None

    @property
    def link(self) -> str | None:
        link = self._root if self._root.tag == "a" else self._root.select_one("a[href]")
        return link.attr("href") if link else None

    def _drop_others(self) -> None:
        """Removes what is hidden, struck out, in the page's frame, or about other products."""
        doomed = self._root.select(f"{_NEVER}, {_FRAME}")
        doomed += [one for one in self._root.select("[class], [id]") if words.NEIGHBOUR_NAME.search(_names(one))]
        for title in self._root.select("h2, h3, h4"):
            if len(text := title.text.strip()) < 80 and words.NEIGHBOUR_HEADING.search(text) and title != self.heading:
                doomed += _section_of(title)
        for element in doomed:
            if element not in self._above_heading and not element.matches(".visually-hidden, .sr-only"):
                element.extract()

    def _prices(self) -> Iterator[Price]:
        seen: set[Node] = set()
        numbers = (node for node in self._root.descendants if type(node) is Text and re.search(r"\d", node.data))
        for node in islice(numbers, _MOST_AMOUNTS):
            element = self._whole_amount(node)
            if element is None or element in seen or element == self.heading:
                continue
            seen.add(element)
            text = " ".join(number_text(element).split())
            above = [one for one in islice(element.ancestors, 3) if one not in self._above_heading]
            names = [_names(one) for one in (node.parent, element, *above) if isinstance(one, Element)]
            is_marked = any(map(words.PRICE_NAME.search, names))
            amounts = [*_MONEY.finditer(text)] or [*filter(None, [_BARE_AMOUNT.fullmatch(text)])] * is_marked
            lead = _text_before(element)
            for amount in amounts:
                before, after = f"{lead} {text[: amount.start()]}"[-40:], text[amount.end() :] + _text_after(element)
                is_other = words.NOT_THE_PRICE.search(before) or words.NOT_THE_PRICE_AFTER.search(after)
                if (
                    not is_other
                    and _is_positive(amount[0])
                    and not self._is_old(element, names)
                    and not self._is_neighbour(element)
                ):
                    score = 1 + 4 * is_marked + 2 * bool(words.PRICE_NAME.search(before)) + (amount.re is _MONEY) * 2
                    score += bool(words.SALE_NAME.search(" ".join(names[:3]))) * is_marked - (len(text) > 25) * 2
                    score -= 2 * bool(words.REGULAR_NAME.search(f"{names[0]} {names[1]} {before}"))
                    yield Price(amount[0], element, score - self._distance(element))
                    break

    def _whole_amount(self, node: Node) -> Element | None:
        """Gives the element that holds all of an amount, whose sign and cents may be elements of their own."""
        best = None
        for element in islice(node.ancestors, 4):
            if not isinstance(element, Element) or len(text := self._unspaced(element)) > _LONGEST_PRICE:
                break
            if best is not None and not re.fullmatch(rf"{CURRENCY}?[\d.,'’–-]+{CURRENCY}?(?:\d\d)?\*?", text):
                break
            if best is not None and len(re.findall(r"[.,]\d\d(?!\d{1}\b)", text)) > 1:
                break
            best = element
        return best

    def _is_old(self, element: Element, names: list[str]) -> bool:
        """Says whether the nearest class that tells marks an amount as an earlier price, or as some other cost."""
        own = len(self._unspaced(element))
        holders = [one for one in islice(element.ancestors, 3) if len(self._unspaced(one)) < own + 25]
        is_alone = [len(_MONEY.findall(" ".join(one.text.split()))) < 2 for one in holders]
        nearest = " ".join(names[: 2 + sum(is_alone)])
        return bool(words.OLD_NAME.search(nearest) or words.ASIDE_NAME.search(nearest))

    def _distance(self, element: Element) -> float:
        """Grows with the elements between this and the heading, and with how little of the page the two share."""
        steps = self._order.get(element, 0) - self._order.get(self.heading or self._root, 0)
        return float((abs(steps) * (2 if steps < 0 else 1)) ** 0.5 / 4)

    def _is_neighbour(self, element: Element) -> bool:
        """Says whether an element is on another product's card."""
        for above in () if self._is_card else (element, *element.ancestors):
            if above in self._above_heading or not isinstance(above, Element):
                break
            if above not in self._cards:
                self._cards[above] = self._looks_like_card(above)
            if self._cards[above]:
                return True
        return False

    def _looks_like_card(self, element: Element) -> bool:
        text = " ".join(element.text.split())
        if len(text) > _LONGEST_CARD or not _MONEY.search(text):
            return False
        links = [link for link in element.iter_elements("a", True) if self._leads_away(link)]
        is_titled = any(link.select_one("h2, h3, h4, h5") or link.closest("h2, h3, h4, h5") for link in links)
        if is_titled or (links and links[0] == element and element.select_one("img")):
            return True
        siblings = (*islice(element.previous_siblings, 4), *islice(element.next_siblings, 4))
        kind = (element.tag, (element.attr("class") or "").split()[:1])
        alike = [
            one
            for one in siblings
            if isinstance(one, Element) and (one.tag, (one.attr("class") or "").split()[:1]) == kind
        ]
        is_named = bool(links or element.select_one("h2, h3, h4, h5, [class*=name], [class*=title]"))
        is_listed = element.tag in ("li", "article") or bool(kind[1]) or element.select_one("h2, h3, h4") is not None
        return (
            is_named
            and is_listed
            and any(_MONEY.search(" ".join(one.text.split())) and _shape(one) == _shape(element) for one in alike)
        )

    def _leads_away(self, link: Element) -> bool:
        url = resolve(self._url, link.attr("href") or "") or ""
        return url.startswith("http") and url.partition("?")[0] != self._url.partition("?")[0]

    def _stock(self, *, is_marked: bool = False, reach: float = _FAR) -> str | None:
        """Gives what the nearest short text says of stock. One size that has run out says nothing."""
        said = []
        for node in self._root.descendants:
            if type(node) is Text and 2 < len(text := node.data.strip()) < 60 and isinstance(node.parent, Element):
                states = (
                    ("OutOfStock", words.OUT_OF_STOCK),
                    ("PreOrder", words.PRE_ORDER),
                    ("InStock", words.IN_STOCK),
                )
                state = next((state for state, pattern in states if pattern.search(text)), None)
                if state == "OutOfStock" and is_marked and not node.parent.closest(_STOCK_MARKS):
                    continue
                if (
                    state
                    and not node.parent.closest("label, [class*=swatch], [class*=size]")
                    and not self._is_neighbour(node.parent)
                ):
                    said.append((self._distance(node.parent), state))
        if not (self.price or self.buy_button):  # then "in stock" is a filter's, or about another offer
            said = [one for one in said if one[1] == "OutOfStock"] or said
        return min(said)[1] if said and min(said)[0] < reach else None

    @cached_property
    def _text(self) -> str:
        for card in [one for one in self._root.select("li, article, div, a") if self._cards.get(one)]:
            card.extract()
        return self._root.to_text()

    def _ids_in_url(self) -> Iterator[str]:
        """Yields what the markup calls a product's ID, if the URL has it too and so vouches that it is this one's."""
        parts = set(re.split(r"[^0-9A-Za-z]+", url := unquote(self._url).partition("//")[2].partition("/")[2]))
        yield from (value for name, value in parse_qsl(urlsplit(self._url).query) if _ID_NAME.search(name))
        for element in self._whole.iter_elements(None, True):
            named = [(element.attr("name") or "", element.attr("value"))] if element.tag == "input" else []
            for name, value in (*named, *element.attrs.items()):
                if (
                    isinstance(value, str)
                    and len(value) > 3
                    and _ID_NAME.search(name)
                    and (value in parts or (len(value) > 5 and value in url))
                ):
                    yield value


def _heading_in(root: Element, titles: list[str], *, is_card: bool) -> Element | None:
    wanted = [set(re.findall(r"\w+", title.casefold())) for title in titles]

    def likeness(heading: Element) -> float:
        own = set(re.findall(r"\w+", folded_text(heading).casefold()))
        shared = max((len(own & title) / len(own | title) for title in wanted if own), default=0)
        return (
            shared + 0.4 * (heading.tag == "h1") - 0.5 * bool(heading.closest("nav, footer, body > header, [hidden]"))
        )

    selector = (
        "h1, h2, h3, h4, [class*=name], [class*=title], a" if is_card else "h1, h2, [class*=title], [class*=name]"
    )
    headings = [one for one in root.select(selector)[:300] if 0 < len(one.text.strip()) < 400]
    if is_card:
        return min(headings, key=lambda one: one.tag == "a", default=None)
    best = max(headings, key=likeness, default=None)
    return best if best is not None and (likeness(best) >= 0.4 or best.tag == "h1") else None


def _section_of(title: Element) -> list[Element]:
    """Gives the box that a heading opens, or else what follows it up to the next heading of its rank."""
    for node in (title, *title.ancestors):
        if any(one.text.strip() for one in node.previous_siblings):
            break
        if any(one.text.strip() for one in node.next_siblings) and isinstance(node.parent, Element):
            return [node.parent]
    return [*takewhile(lambda one: one.tag not in HEADINGS or one.tag > title.tag, elements_after(title))]


def _names(element: Element) -> str:
    return " ".join(element.attr(name) or "" for name in ("class", "id", "itemprop", "data-testid", "data-test"))


def _shape(element: Element) -> set[str]:
    return {one.tag for one in element.children if isinstance(one, Element)} - {"span", "del", "s", "ins"}


def _text_before(element: Element) -> str:
    """Gives the label before an amount, if that is all that its neighbour holds."""
    for above in (element, *islice(element.ancestors, 2)):
        if text := next(filter(None, (one.text.strip() for one in islice(above.previous_siblings, 3))), None):
            return (
                "" if re.search(r"\d\D*$", text) and not re.search(r"\d ?x\b", text) else " ".join(text.split())[-40:]
            )
    return ""


def _text_after(element: Element) -> str:
    after = element.next_sibling
    return " ".join(after.data.split())[:20] if isinstance(after, Text) else ""


def _is_positive(text: str) -> bool:
    with suppress(AmbiguousError):
        return (read_number(text) or 0) > 0
    return True


def _is_code(text: str) -> bool:
    return any(map(str.isdigit, text)) or ("-" in text.strip("-") and text.isupper())
