"""What a rule's selectors find: the page, an element, text or a JSON value. Each can be read as the others."""

import json
from enum import StrEnum
from functools import cached_property
from typing import Any

import turbohtml
from msgspec import Struct
from turbohtml import Node

from keepnet.page.document import Document
from keepnet.page.extract.text import folded_text


class FieldProblem(StrEnum):
    """Why a field's value is null, or may not be the one that was meant."""

    UNREADABLE = "unreadable"
    AMBIGUOUS = "ambiguous"
    NOT_JSON = "not-json"
    CHOSEN = "chosen"  # several things in the JSON-LD have it, and the page is about one
    SEVERAL = "several"


class Json(Struct):
    """A JSON value, told apart from text that was taken from markup."""

    value: Any


class WholePage:
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def data(self) -> list[Any]:
        """Gives a JSON response; or each thing that the page's JSON-LD describes."""
        if not self.document.has_tree:
            return parsed_json(self.document.source)
        things: list[Any] = []
        for script in self.document.tree.select("script[type='application/ld+json' i]"):
            for block in parsed_json(script.text):
                things += block if isinstance(block, list) else [block]
        graphs = (thing.get("@graph") for thing in things if isinstance(thing, dict))
        return things + [one for graph in graphs if isinstance(graph, list) for one in graph]


Match = Node | str | Json | WholePage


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
