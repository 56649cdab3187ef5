"""What a rule's selectors find: the page, an element, text or a JSON value. Each can be read as the others."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import StrEnum
from functools import cached_property
from typing import Any

import turbohtml
from msgspec import Struct
from turbohtml import Node

from keepnet.errors import UsageError
from keepnet.model import Kind
from keepnet.page.data.json_ld import json_ld_in
from keepnet.page.data.metadata import Metadata
from keepnet.page.data.things import Things
from keepnet.page.document import Document
from keepnet.page.extract.numbers import locale_named
from keepnet.page.extract.text import folded_text


class FieldProblem(StrEnum):
    """Why a field's value is null, or may not be the one that was meant."""

    UNREADABLE = "unreadable"
    AMBIGUOUS = "ambiguous"
    NOT_JSON = "not-json"
    CHOSEN = "chosen"  # several things in the JSON-LD have it, and the page is about one
    SEVERAL = "several"
    SEVERAL_OF_A_TYPE = "several-of-a-type"
    ASSUMED = "assumed"  # a currency, from a sign that several share
    NO_SIGN_OF_STOCK = "no-sign-of-stock"
    OUTDATED = "outdated"  # the first match is marked as an old value, and a later one is not


Warn = Callable[[FieldProblem, str], None]  # with the text that it is about


class Json(Struct):
    """A JSON value, told apart from text that was taken from markup."""

    value: Any
    things: Things | None = None  # the structured data that it is part of, in which its references are found


class WholePage:
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def data(self) -> list[Any]:
        """Gives a JSON response; or each thing that the page's JSON-LD describes."""
        return json_ld_in(self.document.tree)[0] if self.document.has_tree else parsed_json(self.document.source)

    def within(self, element: Node) -> "WholePage":
        """Gives a part of the page as a page of its own."""
        return WholePage(Document(self.document.base, element.html.encode(), Kind.HTML, "utf-8"))

    def nothing_in_data(self, warn: Warn) -> "list[Match]":
        """Gives no match, and says so if what was sought may be in JSON-LD that can't be read."""
        for text in json_ld_in(self.document.tree)[1][:1]:
            warn(FieldProblem.NOT_JSON, text)
        return []

    @cached_property
    def metadata(self) -> Metadata:
        return Metadata(self.document)

    @cached_property
    def locale(self) -> str | None:
        """Gives the page's language, if it is one whose ways are known."""
        with suppress(UsageError):
            if (language := self.metadata.language) and locale_named(language):
                return language
        return None


Match = Node | str | Json | WholePage
Step = Callable[[Match, Warn], Iterable[Match]]


def node_of(scope: Match) -> Node:
    if isinstance(scope, WholePage):
        return scope.document.tree
    return scope if isinstance(scope, Node) else turbohtml.parse_fragment(raw_of(scope))  # markup within JSON, say


def raw_of(match: Match) -> str:
    if isinstance(match, WholePage):
        return match.document.source
    if isinstance(match, Json):
        text = match.value if isinstance(match.value, str) else json.dumps(match.value, ensure_ascii=False)
        return text.encode("utf-8", "replace").decode()  # JSON can spell half a surrogate pair
    return match if isinstance(match, str) else match.text


def text_of(match: Match) -> str:
    return folded_text(match) if isinstance(match, Node) else " ".join(raw_of(match).split())


def parsed_json(text: str) -> list[Any]:
    try:
        return [json.loads(text, strict=False)]
    except (ValueError, RecursionError):
        return []
