"""Markdown files: their links with positions, and the anchors that GitHub gives their headings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from keepnet.urls.normal import normalize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

Rule = Callable[["StateInline", bool], bool]

# What comes first, after blank lines and comments, must be a key or a table: a rule above prose is no front matter.
_FRONT_MATTER = re.compile(
    r"""\A(---|\+\+\+)[ \t]*\r?\n(?=(?:[ \t]*(?:#.*)?\r?\n)*+(?:["']?[\w.-]+["']?[ \t]*[:=]|\[\w+\]\s))"""
    r"(?s:.*?)\n\1[ \t]*(?=\r?\n|\Z)"
)
_SCHEME_BEFORE = re.compile(r"(?<![\w/])(?:https?|ftp)$")
_BARE_URL = re.compile(r"\w+://\w[^\s<>]*")
_CUSTOM_ID = re.compile(r"\{:?\s*#([\w-]+)\s*\}$")
_RAW_HEADING = re.compile(r"(?is)<h([1-6])\b[^<>]*>(.{0,2000}?)</h\1>")


class Mark(NamedTuple):
    """A link or a piece of raw HTML, and where it starts."""

    tag: str  # "a", "img", or "html" for raw HTML
    value: str
    text: str
    line: int
    column: int


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt, rules_inline
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    # Keep links as they were written.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    for name in ("link", "image", "autolink", "html_inline"):
        parser.inline.ruler.at(name, _noting_offset(getattr(rules_inline, name)))
    parser.inline.ruler.before("newline", "bare_url", _bare_url)
    return parser


def _noting_offset(rule: Rule) -> Rule:
    """Wraps an inline rule to note its offset, since the parser itself knows only the lines of each block."""

    def noting(state: "StateInline", silent: bool) -> bool:
        offset, first = state.pos, len(state.tokens) + bool(state.pending)
        if (is_taken := rule(state, silent)) and not silent:
            state.tokens[first].meta["offset"] = offset
        return is_taken

    return noting


def _bare_url(state: "StateInline", silent: bool) -> bool:
    """Finds a bare URL at a colon, before emphasis can take the underscores out of it."""
    scheme = None if silent or state.linkLevel > 0 else _SCHEME_BEFORE.search(state.pending[-7:])
    found = scheme and _BARE_URL.match(state.src, state.pos - len(scheme[0]), state.posMax)
    if not (scheme and found) or normalize(url := _trimmed(found[0])) is None:
        return False
    state.pending = state.pending[: -len(scheme[0])]
    token = state.push("link_open", "a", 1)
    token.attrs, token.meta = {"href": url.replace("\\_", "_").replace("&amp;", "&")}, {"offset": found.start()}
    state.push("text", "", 0).content = url
    state.push("link_close", "a", -1)
    state.pos = found.start() + len(url)
    return True


def markdown_to_html(source: str) -> str:
    return str(_parser().render(_without_front_matter(source)))


def read_markdown(source: str) -> tuple[list[Mark], list[str]]:
    """Gives the marks and the heading anchors."""
    source = _without_front_matter(re.sub(r"\r\n?", "\n", source))
    lines = source.split("\n")
    marks: list[Mark] = []
    headings: list[str] = []
    block, previous = _Block(lines, 0), ""
    for token in _parser().parse(source):
        if token.map and token.type != "inline":  # the cells of a table's row share one
            block = _Block(lines, token.map[0])
        if token.type == "html_block":
            marks.append(Mark("html", block.indented(token.content), "", token.map[0] + 1 if token.map else 1, 1))
            headings += [re.sub(r"<[^<>]*>", "", text) for _, text in _RAW_HEADING.findall(token.content)]
        elif token.type == "inline":
            marks += _inline_marks(token, block)
            if previous == "heading_open":
                headings.append(_plain(token.children or [], images=False))
        previous = token.type
    return marks, [custom for heading in headings for custom in _CUSTOM_ID.findall(heading)] + _slugs(headings)


def _inline_marks(inline: "Token", block: "_Block") -> Iterator[Mark]:
    tokens, content = inline.children or [], inline.content
    shift = block.take(content.partition("\n")[0])
    line, counted = 0, 0
    for index, token in enumerate(tokens):
        if (offset := token.meta.get("offset")) is None:
            continue
        line, counted = line + content.count("\n", counted, offset), offset
        start = content.rfind("\n", 0, offset) + 1
        indent = block.indent_of(line, content[start : start + 200].partition("\n")[0]) if line else shift
        position = (block.first + line + 1, indent + offset - start + 1)
        if token.type == "link_open":
            end = next(at for at in range(index, len(tokens)) if tokens[at].type == "link_close")
            yield Mark("a", str(token.attrs["href"]), _plain(tokens[index:end]), *position)
        elif token.type == "image":
            yield Mark("img", str(token.attrs["src"]), token.content, *position)
        else:
            yield Mark("html", token.content, "", *position)


class _Block:
    """The source lines of a block, whose content has lost its markers and indents."""

    def __init__(self, lines: list[str], first: int) -> None:
        self._lines, self.first, self._taken = lines, first, 0

    def take(self, text: str) -> int:
        """Says where the next piece of the first line starts."""
        start = max(self._lines[self.first].find(text, self._taken), self._taken)
        self._taken = start + len(text)
        return start

    def indent_of(self, line: int, text: str) -> int:
        return max(0, "".join(self._lines[self.first + line : self.first + line + 1]).find(text))

    def indented(self, content: str) -> str:
        return "\n".join(" " * self.indent_of(line, text) + text for line, text in enumerate(content.split("\n")))


def _slugs(headings: list[str]) -> list[str]:
    slugs: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for base in map(_slug, headings):
        slug = base
        while slug in slugs:
            repeats[base] += 1
            slug = f"{base}-{repeats[base]}"
        slugs[slug] = None
    return list(slugs)


def _without_front_matter(source: str) -> str:
    return _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), source)


def _plain(tokens: list["Token"], *, images: bool = True) -> str:
    kinds = ("text", "code_inline", "image") if images else ("text", "code_inline")
    return "".join(" " if token.type == "softbreak" else token.content * (token.type in kinds) for token in tokens)


def _slug(heading: str) -> str:
    kept = (letter for letter in heading.strip().lower() if letter in " -_" or unicodedata.category(letter)[0] in "LNM")
    return "".join(kept).replace(" ", "-")


def _trimmed(url: str) -> str:
    """Gives a URL less the punctuation of the sentence around it."""
    while url[-1] in "?!.,:;*_~'\"" or (
        url[-1] in ")]" and url.count(url[-1]) > url.count("(" if url[-1] == ")" else "[")
    ):
        url = url[:-1]
    return url
