"""Guesses, from a page alone, the flags that would reach more of what it lists."""

import html
import json
import re
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from turbohtml import Element

from keepnet.model import PAGE_KINDS
from keepnet.page.document import Document
from keepnet.page.extract.matches import parsed_json
from keepnet.page.extract.text import folded_text
from keepnet.settings.bodies import fields_of, is_json

_NEXT = re.compile(r"(?i)(@odata\.|hydra:)?next[-_]?(page)?[-_]?(ur[il]|link|href)?|nextRecordsUrl")
_CURSOR = re.compile(r"(?i)next[-_]?(page)?[-_]?(cursor|token|offset|number)?|end_?cursor|cursor|after|continuation\w*")
_HAS_MORE = re.compile(r"(?i)(has|is)?[-_]?(more|next)[-_]?(pages?|results|items)?")
_TOTAL = re.compile(r"(?i)total\w*|count|\w+[-_]?count|n[bu]m?_?(hits|found|results)")
_PAGE, _OFFSET = re.compile(r"(?i)p|page[-_]?(n[ou]\w*)?"), re.compile(r"(?i)offset|skip|start|from")
_MORE_WORDS = (
    r"(load|show|see|view) (\d+ )?(more|older)( \w+){0,2}|more( \w+s)?|mehr (laden|anzeigen)|weitere \w+ laden"
    r"|(voir|afficher|charger) plus|(ver|cargar|mostrar) más|pokaż więcej|показать ещ[её]|もっと見る|加载更多"
)
_MORE = re.compile(rf"(?i)\W*({_MORE_WORDS})\W*")
_MORE_AFTER_A_TAG = re.compile(r"(?i)>[^<>\w]*+({})".format(_MORE_WORDS.replace(" ", r"\s+")))
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CSS_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)

Fields = list[tuple[str, str, Any]]  # each with its JMESPath and its own name


def flags_for_json(document: Document, body: str | None) -> str | None:
    """Gives flags, as they would be typed, for a JSON answer that seems to have a next page."""
    data = next(iter(parsed_json(document.source)), None) if not document.has_tree else None
    fields = list(_fields_in(data))
    flags = _flags(fields, _parameters(document.url, body), _graphql_variable(body))
    return shlex.join(flags) if flags else None


def flags_for_button(document: Document) -> str | None:
    """Gives the flag for a page with a button that loads more, which is not also a link."""
    if document.kind not in PAGE_KINDS or not _MORE_AFTER_A_TAG.search(html.unescape(document.source)):
        return None  # and most pages need no second parse
    for element in document.tree.select("button, a, [role=button]"):
        is_link = (element.attr("href") or "#").strip().partition("#")[0].lower().partition(":")[0] not in (
            "",
            "javascript",
        )
        is_toggle = element.attr("aria-expanded") is not None or element.attr("aria-haspopup") is not None
        if not (is_link or is_toggle or element.attr("disabled") is not None) and _MORE.fullmatch(
            folded_text(element)[:80]
        ):
            return shlex.join(["--click", _selector_for(element)])
    return None


def _flags(fields: Fields, parameters: dict[str, Any], variable: str | None) -> list[str]:
    more = next(
        ((path, value) for path, name, value in fields if _HAS_MORE.fullmatch(name) and isinstance(value, bool)), None
    )
    if more and not more[1]:
        return []
    condition = ["--while", f"json:{more[0]}"] if more else []
    for path, name, value in fields:
        is_next = _NEXT.fullmatch(name) or (name in ("href", "url") and _NEXT.fullmatch(path.split(".")[-2:][0]))
        if is_next and isinstance(value, str) and re.match(r"https?://|[/?]", value):
            return ["--follow", f"json:{path}"]
    for path, name, value in fields:
        if _CURSOR.fullmatch(name) and value and isinstance(value, str | int) and not isinstance(value, bool):
            bare = re.sub(r"(?i)^(next|end)[-_]?(.)", lambda found: found[2].lower(), name)
            guess = "cursor" if bare == "next" else bare
            return [
                "--next",
                f"{variable or next((one for one in parameters if one.endswith(guess)), guess)}=json:{path}",
                *condition,
            ]
    if any(_NEXT.fullmatch(name) or _CURSOR.fullmatch(name) for _, name, value in fields if value is None):
        return []  # it has a place for the next page, and that is empty
    lists = [(len(value), path) for path, _, value in fields if isinstance(value, list) and value]
    length, listed = max(lists, default=(0, ""))
    totals = [value for _, name, value in fields if _TOTAL.fullmatch(name) and type(value) is int]
    for name, value in parameters.items() if length and (not totals or max(totals) > length) else ():
        last = name.rpartition(".")[2]
        if str(value).isdecimal() and (
            step := 1 if _PAGE.fullmatch(last) else length if _OFFSET.fullmatch(last) else 0
        ):
            return ["--next", f"{name}=+{step}", *(condition or ["--while", f"json:{listed}"])]
    if length and (more or any(total > length for total in totals)):
        return ["--next", "PAGE=+1", *(condition or ["--while", f"json:{listed}"])]
    return []


def _fields_in(data: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    if isinstance(data, list) and not path:
        yield "@", "", data
    for name, value in data.items() if isinstance(data, dict) and depth < 6 else ():
        own = path + (name if _PLAIN_NAME.fullmatch(name) else json.dumps(name))
        yield own, name, value
        yield from _fields_in(value, own + ".", depth + 1) if isinstance(value, dict) else ()


def _parameters(url: str, body: str | None) -> dict[str, Any]:
    found: dict[str, Any] = dict(parse_qsl(url.partition("?")[2]))
    if body and is_json(body):
        return found | {path: value for path, _, value in _fields_in(next(iter(parsed_json(body)), None))}
    return found | dict(fields_of(body or ""))


def _graphql_variable(body: str | None) -> str | None:
    found = re.search(r"\bafter\s*:\s*\$(\w+)", body or "")
    return found and f"variables.{found[1]}"


def _selector_for(element: Element) -> str:
    if _CSS_NAME.fullmatch(name := element.attr("id") or ""):
        return f"#{name}"
    classes = [one for one in (element.attr("class") or "").split() if _CSS_NAME.fullmatch(one)]
    own = element.tag + "".join(f".{one}" for one in [one for one in classes if "more" in one.lower()] or classes[:3])
    parent = element.parent
    return own if classes or not isinstance(parent, Element) else f"{_selector_for(parent)} > {own}"
