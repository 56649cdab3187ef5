"""Reads JSON as pages embed it, faults included."""

import html
import json
import re
from typing import Any

from turbohtml import Node

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_NOT_DATA = re.compile(
    rf"({_STRING})|/\*.*?(?:\*/|\Z)|//[^\n]*?(?:\n|CDATA\[|\Z)|<!--(?:[^{{\[]*?-->)?|-->|<!\[CDATA\[|\]\]>", re.S
)
_LAST_COMMA = re.compile(rf"({_STRING})|,[\s,]*+(?=[}}\]])|(,)[\s,]*+", re.S)
_ESCAPE = re.compile(r'\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|(\')|)')
_BETWEEN_VALUES = re.compile(r"[\s;,\ufeff]*")
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


def json_ld_in(root: Node) -> tuple[list[Any], list[str]]:
    """Gives each thing that a page's JSON-LD describes, with those of a `@graph`; and the blocks that can't be read."""
    things: list[Any] = []
    broken = []
    for script in root.select("script[type*='ld+json' i]"):
        if not (blocks := lenient_json(text := script.text)) and text.strip():
            broken.append(text.strip())
        for block in blocks:
            things += block if isinstance(block, list) else [block]
    graphs = [thing["@graph"] for thing in things if isinstance(thing, dict) and "@graph" in thing]
    return things + [one for graph in graphs for one in (graph if isinstance(graph, list) else [graph])], broken


def lenient_json(text: str) -> list[Any]:
    """Gives the values in a text, or none. It may have comments, CDATA, stray commas, a `;` or HTML's entities."""
    return _values(text) or _values(_mended(text)) or _values(_mended(html.unescape(text)))


def _values(text: str) -> list[Any]:
    values, position = [], 0
    try:
        while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
            value, position = _DECODER.raw_decode(text, gap.end())
            values.append(value)
    except (ValueError, RecursionError):
        return []
    return values if len(values) == 1 or all(isinstance(value, dict | list) for value in values) else []


def _mended(text: str) -> str:
    text = _ESCAPE.sub(lambda found: found[0] if found[1] else found[2] or "\\\\", text)
    return _LAST_COMMA.sub(lambda found: found[1] or found[2] or "", _NOT_DATA.sub(r"\1", text))
