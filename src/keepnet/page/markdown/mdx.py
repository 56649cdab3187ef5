"""What MDX adds to Markdown: imports, expressions, comments and components."""

import re
from typing import TYPE_CHECKING

from keepnet.page.templating import blanked

if TYPE_CHECKING:
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

_STRING = r"""(?:"[^"\n]*+"|'[^'\n]*+'|`[^`]*+`)"""
_BRACE = re.compile(rf"/\*.*?\*/|{_STRING}|[{{}}]", re.DOTALL)
_NAME = re.compile(r"<([A-Za-z][\w.]*+)(?=[\s/>])")
_IN_TAG = re.compile(r"""\s*+(?:(/?>)|(?:([\w:.-]++)\s*+(?:=\s*+("[^"]*+"|'[^']*+')?)?)|(?=\{))""")
_LONGEST = 20_000  # characters of a tag or an expression
_MOST_UNCLOSED = 100  # braces in a file, after which they are text. Seeking their ends takes quadratic time
_ADDRESSES = ("to", "href", "src")


def module_code(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
    """Takes an import or an export up to the next blank line, and a comment up to its end."""
    first, line = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[start]], start + 1
    if first.startswith(("import ", "export ")) and state.level == 0:
        while line < end and not state.isEmpty(line):
            line += 1
    elif first.startswith("{/*") and "*/" not in first:
        while line < end and "*/" not in state.src[state.bMarks[line - 1] : state.eMarks[line - 1]]:
            line += 1
    else:
        return False
    if not silent:
        state.push("module_code", "", 0).content = state.getLines(start, line, 0, False)
        state.line = line
    return True


def expression(state: "StateInline", silent: bool) -> bool:
    """Takes `{…}`. It stays as text, in which an explicit ID can be found, but holds no link."""
    if state.src[state.pos] != "{" or (end := _end_of_braces(state, state.pos)) is None:
        return False
    if not silent:
        text = state.src[state.pos : end]
        state.pending += "" if re.match(r"\{/\*(?! *#)", text) else text
    state.pos = end
    return True


def component(state: "StateInline", silent: bool) -> bool:
    """Takes an opening tag, and gives it as HTML without the attributes whose values are expressions."""
    if (name := _NAME.match(state.src, state.pos, state.posMax)) is None:
        return False
    at, markup, addresses = name.end(), name[0], []
    while part := _IN_TAG.match(state.src, at, min(state.posMax, state.pos + _LONGEST)):
        if part[3] and part[2] in _ADDRESSES:
            addresses.append((part[3][1:-1], part.start(3) + 1))
        at = part.end()
        if not (part[1] or part[3]) and state.src.startswith("{", at):
            if (at := _end_of_braces(state, at) or 0) == 0:
                return False
            markup += blanked(state.src[part.start() : at])
            continue
        markup += part[0]
        if part[1]:
            if not silent:
                is_html = name[1][0].islower()
                token = state.push("html_inline" if is_html else "component", "", 0)
                token.content, token.meta = markup, {"offset": state.pos, "addresses": addresses}
            state.pos = at
            return True
    return False


def _end_of_braces(state: "StateInline", start: int) -> int | None:
    depth, reach = 0, _LONGEST if state.env.get("unclosed", 0) < _MOST_UNCLOSED else 0
    for found in _BRACE.finditer(state.src, start, min(state.posMax, start + reach)):
        depth += (found[0] == "{") - (found[0] == "}")
        if depth == 0:
            return found.end()
    state.env["unclosed"] = state.env.get("unclosed", 0) + 1
    return None
