"""Markdown files: their links with places, and the anchors that GitHub gives their headings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\r?\n(?=[\w#\"]).*?\n\1[ \t]*(?=\r?\n|\Z)", re.DOTALL)
_BARE_URL = re.compile(r"(?<![\w/])(?:https?|ftp)://[^\s<>]+")
_CUSTOM_ID = re.compile(r"\{:?\s*#([\w-]+)\s*\}$")


class Mark(NamedTuple):
    """A link or a piece of raw HTML, and where it starts."""

    tag: str  # "a", "img", or "html" for raw HTML
    value: str
    text: str
    line: int
    column: int


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    # Keep links as they were written, so that they can be found again in the source.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    return parser


def markdown_to_html(source: str) -> str:
    return str(_parser().render(_without_front_matter(source)))


def read_markdown(source: str) -> tuple[list[Mark], list[str]]:
    """The marks and the heading anchors."""
    source = _without_front_matter(re.sub(r"\r\n?", "\n", source))
    lines = source.split("\n")
    marks: list[Mark] = []
    anchors: list[str] = []
    seen: Counter[str] = Counter()
    finder, previous = _Finder(lines, 0, len(lines)), ""
    for token in _parser().parse(source):
        if token.map and token.type != "inline":  # the cells of a table's row share one finder
            finder = _Finder(lines, *token.map)
        if token.type == "html_block":
            marks.append(Mark("html", token.content, "", *finder.find(token.content.partition("\n")[0])))
        elif token.type == "inline":
            children = token.children or []
            marks += _inline_marks(children, finder)
            if previous == "heading_open":
                heading = _plain(children, images=False)
                anchors += _CUSTOM_ID.findall(heading)
                slug = _slug(heading)
                anchors.append(f"{slug}-{seen[slug]}" if seen[slug] else slug)
                seen[slug] += 1
        previous = token.type
    return marks, anchors


def _inline_marks(tokens: list["Token"], finder: "_Finder") -> Iterator[Mark]:
    in_link = False
    for index, token in enumerate(tokens):
        if token.type == "link_open":
            in_link = True
            end = next(at for at in range(index, len(tokens)) if tokens[at].type == "link_close")
            target, text = str(token.attrs["href"]), _plain(tokens[index:end])
            place = finder.find(f"({target}", f"<{target}", f"[{text}]", target, peek=tokens[index + 1].type == "image")
            yield Mark("a", target, text, *place)
        elif token.type == "link_close":
            in_link = False
        elif token.type == "image":
            target = str(token.attrs["src"])
            yield Mark("img", target, token.content, *finder.find(f"({target}", f"[{token.content}]", target))
        elif token.type == "html_inline":
            in_link = token.content.lower().startswith("<a ") or (in_link and token.content.lower() != "</a>")
            yield Mark("html", token.content, "", *finder.find(token.content.partition("\n")[0]))
        elif token.type == "text" and not in_link:
            for url in map(_trimmed, _BARE_URL.findall(token.content)):
                yield Mark("a", url, url, *finder.find(url))


class _Finder:
    """Finds each link of a block in its source lines, in order. The parser knows only the block's lines."""

    def __init__(self, lines: list[str], start: int, end: int) -> None:
        self._lines, self._start, self._end, self._offset = lines, start, end, 0

    def find(self, *spellings: str, peek: bool = False) -> tuple[int, int]:
        block = "\n".join(self._lines[self._start : self._end])
        for spelling in spellings:
            if (at := block.find(spelling, self._offset)) >= 0:
                if not peek:
                    self._offset = at + len(spelling)
                at += spelling.startswith("(")
                return self._start + block.count("\n", 0, at) + 1, at - block.rfind("\n", 0, at)
        return self._start + 1, 1


def _without_front_matter(source: str) -> str:
    return _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), source)


def _plain(tokens: list["Token"], *, images: bool = True) -> str:
    kinds = ("text", "code_inline", "image") if images else ("text", "code_inline")
    return "".join(" " if token.type == "softbreak" else token.content * (token.type in kinds) for token in tokens)


def _slug(heading: str) -> str:
    kept = (letter for letter in heading.strip().lower() if letter in " -_" or unicodedata.category(letter)[0] in "LNM")
    return "".join(kept).replace(" ", "-")


def _trimmed(url: str) -> str:
    """Less the punctuation of the sentence around it."""
    while url[-1] in "?!.,:;*_~'\"" or (
        url[-1] in ")]" and url.count(url[-1]) > url.count("(" if url[-1] == ")" else "[")
    ):
        url = url[:-1]
    return url
