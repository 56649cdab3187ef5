"""XPath 1.0, with XML's prefixes taken as the document writes them, so that a rule declares no namespace."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import turbohtml
from turbohtml import Element, Node

from keepnet.errors import UsageError
from keepnet.page.extract.selectors import Attribute
from keepnet.page.extract.text import folded_text

_EMPTY = turbohtml.parse("")
_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
_PREFIXED = re.compile(r"(?<![\w$.-])(?!xml:)([A-Za-z_][\w.-]*):(\*|[A-Za-z_][\w.-]*+)(?!\s*\()")
_LOCAL_NAME = re.compile(r"(?<![\w-])local-name\(([^()]*)\)")
_NTH_SIBLING = re.compile(r"(?<![\w-])(following|preceding)-sibling::([\w-]+|\*)\[([1-9]\d{0,2})\](?!\s*\[)")
_PATH_START = re.compile(r"(?:\A|[(\[,|=<>]|\s(?:and|or)\s)\s*\Z")
_NEAR = 64  # siblings that are walked in Python; past that, the library's own walk is quicker

Found = list[Node | str] | str | float | bool


def compile_xpath(expression: str) -> Callable[[Node], Found]:
    if "\0" in expression:  # which marks a literal's position while the rest is rewritten
        raise UsageError("not an XPath expression: it has a NUL character. Remove that.")
    try:
        compiled = turbohtml.XPath(
            _rewritten(expression), smart_strings=True, extensions={(None, "nth-sibling"): _nth_sibling}
        )
        compiled(_EMPTY)
    except (ValueError, TypeError) as error:
        raise UsageError(f"not an XPath expression: {_fault_of(expression) or error}.\n    {expression}") from error

    def evaluate(scope: Node) -> Found:
        found: Any = compiled(scope)
        if not isinstance(found, list):
            return found  # type: ignore[no-any-return]
        return [Attribute.named(name, one) if (name := getattr(one, "attrname", None)) else one for one in found]

    return evaluate


def xpath_values(expression: str, scope: Node) -> list[str]:
    found = compile_xpath(expression)(scope)
    if isinstance(found, list):
        return [str(match) if isinstance(match, str) else folded_text(match) for match in found]
    return [
        str(found) if isinstance(found, str) else str(found).lower() if isinstance(found, bool) else f"{found:.15g}"
    ]


def _fault_of(expression: str) -> str | None:
    """Gives the fault in the user's own words, whose offsets the rewritten ones would not match."""
    try:
        turbohtml.XPath(expression)
    except (ValueError, TypeError) as error:
        return str(error)
    return None


def _rewritten(expression: str) -> str:
    literals = _LITERAL.findall(expression)
    numbers = iter(range(len(literals)))
    text = _LITERAL.sub(lambda _: f"\0{next(numbers)}\0", expression)
    while step := _NTH_SIBLING.search(text):
        text = _with_nth_sibling(text, step)
    text = _PREFIXED.sub(
        lambda name: f"*[starts-with(name(), '{name[1]}:')]" if name[2] == "*" else f"*[name() = '{name[0]}']", text
    )
    text = _LOCAL_NAME.sub(
        r"substring(name(\1), string-length(substring-before(name(\1), ':')) + 1 + contains(name(\1), ':'))", text
    )
    return re.sub("\0(\\d+)\0", lambda number: literals[int(number[1])], text)


def _with_nth_sibling(text: str, step: re.Match[str]) -> str:
    """Turns `PATH/following-sibling::dd[1]` into a call that stops at that sibling. The library would list them all."""
    start, depth = step.start(), 0
    while start and (depth or re.match(r"[\w.:@*/\])-]", text[start - 1])):
        start -= 1
        depth += (text[start] in "])") - (text[start] in "[(")
    path, head = text[start : step.start()], text[:start]
    is_whole_path = re.fullmatch(r"|(?![-*\d]).*[^/]/", path, re.DOTALL) and _PATH_START.search(head)
    # A function is given text nodes as strings, which have no siblings.
    if is_whole_path and not re.search(r"(?:text|node|comment)\s*\(", head + path):
        call = f"nth-sibling({path[:-1] or '.'}, '{step[1]}', '{step[2]}', {step[3]})"
        call = f"({call} | /..)" if path else call  # a union is put in the page's order
    else:
        call = f"{path}{step[0][:-1]} ]"  # the space keeps it from being found again
    return head + call + text[step.end() :]


def _nth_sibling(_context: object, nodes: list[Any], direction: str, name: str, position: float) -> Any:
    found: dict[Node, None] = {}
    for node in nodes:
        if isinstance(node, Node):
            found.update(dict.fromkeys(_sibling(node, direction, name, int(position))))
    return list(found)


def _sibling(node: Node, direction: str, name: str, position: int) -> list[Any]:
    near = islice(node.next_siblings if direction == "following" else node.previous_siblings, _NEAR)
    named = (one for one in near if isinstance(one, Element) and name in ("*", one.tag))
    return list(islice(named, position - 1, position)) or list(node.xpath(f"{direction}-sibling::{name}[{position}]"))  # type: ignore[arg-type]
