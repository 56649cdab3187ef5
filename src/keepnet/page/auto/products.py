"""A page's products: from its structured data first, and otherwise from what it shows."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from turbohtml import Element

from keepnet.page.auto import shop_words as words
from keepnet.page.auto.shop_page import ShopPage
from keepnet.page.data.attributes import Shown, Thing, short_name
from keepnet.page.data.things import Things, is_a
from keepnet.page.extract.currencies import currency_in
from keepnet.page.extract.matches import FieldProblem, WholePage
from keepnet.page.extract.numbers import AmbiguousError, read_number
from keepnet.page.extract.text import folded_text
from keepnet.urls.normal import resolve

_STATES = (
    "InStock OutOfStock PreOrder PreSale BackOrder SoldOut Discontinued LimitedAvailability InStoreOnly OnlineOnly"
)
_AVAILABILITY = {state.lower(): state for state in (*_STATES.split(), "MadeToOrder", "Reserved")} | {
    "oos": "OutOfStock"
}
_OWN_PATHS = ((), ("mainEntity",), ("about",), ("itemOffered",), ("mainEntity", "itemOffered"), ("object",))
_SAME_PRODUCT = frozenset({"hasVariant", "isVariantOf", "itemReviewed", "model", "offers", "review", "aggregateRating"})
_GTINS = ("gtin", "gtin13", "gtin12", "gtin14", "gtin8", "isbn", "ean")
_MACHINE_NUMBER = re.compile(r"\d+(\.\d+)?")


class Product(NamedTuple):
    values: dict[str, Any]
    things: list[Thing]
    element: Element | None  # that holds it and no other
    is_main: bool


class Products:
    def __init__(
        self,
        page: WholePage,
        locale: str | None,
        warn: Callable[[str, FieldProblem, str], None],
        card: Element | None = None,
    ) -> None:
        """`card` is an element that holds one product, which is then the only one."""
        self._page, self._locale, self._warn, self._card = page, locale, warn, card
        self._document, self._meta = page.document, page.metadata
        self.things = self._meta.things if card is None else Things(card, page.document.base)
        self._own_urls = {self._document.url, self._meta.canonical}

    def __iter__(self) -> Iterator[Product]:
        things = self.things
        found = [one for one in things.of_kind("Product") if _SAME_PRODUCT.isdisjoint(one[1])]
        found += [
            one for one in things.of_kind("Book") if not one[1] and "offers" in one[0] and not is_a(one[0], "Product")
        ]
        mains = (
            [one[0] for one in found]
            if self._card
            else self._mains([one for one, path, _ in found if path in _OWN_PATHS])
        )
        is_declared = self._card is None and any(self._meta.named("product:price:amount", "og:price:amount"))
        is_typed = self._card is None and "product" in self._meta.named("og:type")
        if mains or (
            self._shown
            and (self._shown.is_product or (not found and (is_declared or (is_typed and self._shown.price))))
        ):
            yield Product(self._main_values(mains), mains, self._card, is_main=True)
        seen = {self._identity(thing) for thing in mains}
        for thing, _, _ in found:
            if not any(thing is main for main in mains) and (identity := self._identity(thing)) not in seen:
                seen.add(identity)
                if (values := self._values([thing]))["name"]:
                    yield Product(values, [thing], things.element_of(thing), is_main=False)

    def _identity(self, thing: Thing) -> tuple[object, ...]:
        things = self.things
        return things.text(thing, "name"), things.text(thing, "sku"), self._url_of(thing)

    def _mains(self, candidates: list[Thing]) -> list[Thing]:
        """Gives the things that describe the product that the page is about, which may be in several syntaxes."""

        def evidence(thing: Thing) -> int:
            url, element, name = self._url_of(thing), self.things.element_of(thing), self.things.text(thing, "name")
            is_here = url is not None and _path(url) in map(_path, filter(None, self._own_urls))
            is_aside = element is not None and any(
                one.tag == "aside" or words.NEIGHBOUR_NAME.search(f"{one.attr('class')} {one.attr('id')}")
                for one in (element, *element.ancestors)
                if isinstance(one, Element) and one.select_one("h1") is None
            )
            has_heading = element is not None and element.select_one("h1") is not None
            is_heading = name is not None and name.casefold() in self._headings
            is_alone = len(candidates) == 1
            is_titled = self._meta.is_titled(name) * (2 if is_alone or element is None else 1)
            return (
                2 * is_here
                - (url is not None and not is_here)
                + 3 * has_heading
                + 2 * is_heading
                + is_titled
                + is_alone
                - 4 * is_aside
            )

        scores = [evidence(thing) for thing in candidates]
        if not scores or max(scores) < 1 or (max(scores) == 1 and scores.count(1) > 1):
            return []
        best = candidates[scores.index(max(scores))]
        name, url = self.things.text(best, "name"), self._url_of(best)
        alike = [
            thing
            for thing, score in zip(candidates, scores, strict=True)
            if thing is best
            or (score > 0 and self.things.text(thing, "name") in (name, None) and self._url_of(thing) in (url, None))
            or (score > 1 and thing.get("@syntax") != best.get("@syntax"))
        ]
        return sorted(alike, key=lambda thing: thing.get("@syntax") != "json-ld")

    @cached_property
    def _headings(self) -> set[str]:
        return {folded_text(one).casefold() for one in self._document.tree.select("h1")[:2]}

    @cached_property
    def _shown(self) -> ShopPage | None:
        root = self._card or self._document.tree.select_one("body")
        titles = [self._document.title or "", *self._meta.named("og:title")]
        return ShopPage(root, self._document.url, titles, is_card=self._card is not None) if root else None

    def _main_values(self, mains: list[Thing]) -> dict[str, Any]:
        values, things = self._values(mains, is_main=True), self.things
        graph = [thing for thing, _, _ in things.of_kind("OpenGraph")]

        def declared(name: str) -> str | None:
            return things.text(graph, f"product_{name}") or things.text(graph, name)

        if not values["price"] and (text := declared("sale_price_amount") or declared("price_amount")):
            values["price"] = self._number(text, declared("price_currency")) or values["price"]
        values["currency"] = values["currency"] or self._currency(declared("price_currency"))
        values["availability"] = values["availability"] or _availability(declared("availability"))
        values["sku"] = values["sku"] or declared("retailer_item_id")
        values["brand"] = values["brand"] or declared("brand")
        values["image"] = values["image"] or things.text(graph, "image")
        if not all(values[name] for name in values if name != "url") and (shown := self._shown):
            self._add_shown(values, shown)
        values["name"] = values["name"] or declared("title")
        if self._card is None:
            values["url"] = values["url"] or self._meta.canonical or self._document.url
        return values

    def _add_shown(self, values: dict[str, Any], shown: ShopPage) -> None:
        if shown.price and not (values["price"] and values["currency"]):
            values["currency"] = values["currency"] or self._currency(shown.price.text)
            values["price"] = values["price"] or self._number(Shown(shown.price.text), values["currency"])
        readers: dict[str, Callable[[], object]] = {
            "name": lambda: shown.heading and folded_text(shown.heading),
            "availability": lambda: shown.availability,
            "sku": lambda: shown.sku,
            "gtin": lambda: next(filter(None, map(_gtin, shown.gtins)), None),
            "brand": lambda: shown.brand,
            "image": lambda: self._absolute(shown.image),
            "url": lambda: self._absolute(shown.link) if self._card else None,
        }
        if " " in (values["sku"] or ""):  # some shops put the product's name there
            values["sku"] = shown.sku or values["sku"]
        values.update({name: read() for name, read in readers.items() if not values[name]})
        if not values["availability"] and shown.may_be_on_sale:
            values["availability"] = "InStock"
            self._warn("availability", FieldProblem.NO_SIGN_OF_STOCK, self._document.url)

    def _values(self, products: list[Thing], *, is_main: bool = False) -> dict[str, Any]:
        things = self.things
        # Some shops list each size as a product of the same name.
        twins = [one for one in products[1:] if one.get("@syntax") == products[0].get("@syntax") and "offers" in one]
        variants = things.values(products, "hasVariant") or (twins and [products[0], *twins])
        sources = [*self._chosen(variants, is_main), *products]
        offers = things.values(sources[:1], "offers") or things.values(sources, "offers")
        offers += things.values(offers, "offers")
        offer = self._chosen([one for one in offers if self._amount(one)] or offers, is_main)
        amount, currency = (
            self._amount(offer) or self._amount([*things.values(sources, "offers"), *sources]) or (None, None)
        )
        currency = self._currency(currency or things.text([*offers, *sources], "priceCurrency") or amount)
        images = things.values(sources, "image")
        states = map(
            _availability, things.values([*offer, *sources, *offers, *things.values(sources, "offers")], "availability")
        )
        gtins = (things.text([*sources, *offer], name) for name in _GTINS)
        return {
            "name": things.text([*products, *sources], "name"),
            "price": None if amount is None else self._number(amount, currency),
            "currency": currency,
            "sku": things.text([*sources, *offer], "sku") or _without_label(things.text(sources, "productID")),
            "gtin": next(filter(None, map(_gtin, gtins)), None),
            "brand": things.text(sources, "brand") or things.text(sources, "manufacturer"),
            "availability": next(filter(None, states), None),
            "image": self._absolute(
                next(
                    (
                        one
                        for one in (*images, *things.values(images, "url"), *things.values(images, "contentUrl"))
                        if isinstance(one, str)
                    ),
                    None,
                )
            ),
            "url": next(filter(None, map(self._url_of, products)), None),
        }

    def _chosen(self, options: list[Any], is_main: bool) -> list[Any]:
        """Picks the offer or variant that the page's URL names, or else one in stock, at the price that is shown."""
        things, asked = self.things, {value for _, value in parse_qsl(urlsplit(self._document.url).query)}

        shown = self._shown.price if is_main and len(options) > 1 and self._shown else None

        def rank(option: Any) -> tuple[bool, bool, bool]:
            both = [option, *things.values(option, "offers")]
            urls = [self._absolute(url) or "" for url in things.values(both, "url") if isinstance(url, str)]
            is_named = things.text(both, "sku") in asked or (bool(asked) and self._document.url in urls)
            is_out = _availability(things.text(both, "availability")) in ("OutOfStock", "SoldOut", "Discontinued")
            is_shown = shown is not None and _digits(shown.text) == _digits((self._amount(both) or [""])[0])
            return not is_named, is_out, not is_shown

        return sorted((one for one in options if isinstance(one, dict)), key=rank)[:1]

    def _amount(self, offer: Any) -> tuple[Any, str | None] | None:
        things = self.things
        stated = things.values(offer, "priceSpecification")
        current = [one for one in stated if not re.search("List|Strike|MSRP|SRP", things.text(one, "priceType") or "")]
        for source, name in ((offer, "price"), (current, "price"), (offer, "lowPrice")):
            for value in things.values(source, name):
                if isinstance(value, str | int | float) and re.search(r"\d", str(value)):
                    return value, things.text(source, "priceCurrency")
        return None

    def _number(self, value: Any, currency: str | None) -> float | None:
        text = str(value)
        if not isinstance(value, Shown) and _MACHINE_NUMBER.fullmatch(text):
            return read_number(text, "en")
        for written, locale in ((text, self._locale), (f"{text} {currency or ''}", self._page.locale)):
            try:
                return read_number(written, locale)
            except AmbiguousError:
                continue
        self._warn("price", FieldProblem.AMBIGUOUS, text)
        return None

    def _currency(self, text: Any) -> str | None:
        code, problem = (
            currency_in(text, self._locale or self._page.locale, self._document.url)
            if isinstance(text, str)
            else (None, None)
        )
        if problem:
            self._warn("currency", FieldProblem(problem), text)
        return code

    def _url_of(self, thing: Thing) -> str | None:
        urls = (*self.things.values(thing, "url"), *self.things.values(thing, "offers", "url"))
        return self._absolute(next((url for url in urls if isinstance(url, str)), None))

    def _absolute(self, reference: str | None) -> str | None:
        url = reference and resolve(self._document.base, reference)
        return url if url and url.startswith("http") else None


def _digits(amount: object) -> str:
    return re.sub(r"\D", "", unicodedata.normalize("NFKC", str(amount))).rstrip("0")


def _path(url: str) -> str:
    return urlsplit(url).path.rstrip("/")


def _availability(value: Any) -> str | None:
    if not isinstance(value, str):
        return None
    if state := _AVAILABILITY.get(re.sub(r"[\W_]", "", short_name(value)).lower()):
        return state
    return "OutOfStock" if words.OUT_OF_STOCK.search(value) else "InStock" if words.IN_STOCK.search(value) else None


def _gtin(text: str | None) -> str | None:
    digits = re.sub(r"[\s.-]", "", text or "")
    return digits if digits.isdecimal() and len(digits) in (8, 12, 13, 14) and int(digits) else None


def _without_label(text: str | None) -> str | None:
    return text and re.sub(r"(?i)^sku:\s*", "", text)
