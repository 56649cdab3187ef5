"""A Markdown file's links, with their positions, and its anchors."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from keepnet.page.lines import LineColumn, Lines
from keepnet.page.markdown.anchors import explicit_ids, heading_anchors
from keepnet.page.markdown.dialects import GITHUB, Dialect, Flavor
from keepnet.page.markdown.parser import link_parser, prepared
from keepnet.page.templating import has_expression, unmasked

if TYPE_CHECKING:
    from markdown_it.token import Token

_RAW_HEADING = re.compile(r"(?is)<h([1-6])\b[^<>]*>(.{0,2000}?)</h\1>")
_DIRECTIVE = re.compile(
    r"\{(image|figure|note|tip|hint|warning|caution|danger|error|attention|important|admonition|seealso|topic|sidebar"
    r"|dropdown|card|list-table|deprecated|version\w+)\}\s*(.*?)\s*"
)
_DEFINITION = re.compile(r"\]:[ \t]*<?")
# Other files' text, or what a plugin makes: mkdocstrings, snippets, mdBook's and Liquid's includes, shortcodes.
_INCLUSION = re.compile(r"(?m)^(?:::: +[\w.-]+$|-+8<-+|\{[{%!])|^import .*\.mdx?['\"]")


class LinkSyntax(StrEnum):
    LINK = "a"
    IMAGE = "img"
    HTML = "html"  # a piece of it
    COMPONENT = "component"  # an address that MDX passes to one
    WORD = "word"  # what looks like an address, in text that is not parsed
    EMPTY = "empty"
    UNDEFINED = "undefined"  # a reference with no definition


class Mark(NamedTuple):
    """A link or a piece of raw HTML."""

    form: LinkSyntax
    value: str
    text: str
    start: LineColumn
    address: LineColumn  # where its value is written, which for a reference is in the definition


class Markdown(NamedTuple):
    marks: list[Mark]
    anchors: list[str]
    has_inclusions: bool  # so that it may have more anchors and definitions than can be seen


def read_markdown(source: str, dialect: Dialect = GITHUB) -> Markdown:
    text, found = prepared(source, dialect), dict[str, Any]()
    tokens, lines = link_parser(dialect).parse(text, found), text.split("\n")
    definitions = {label: _address_in(lines, *one["map"]) for label, one in found.get("references", {}).items()}
    marks, headings, explicit = list[Mark](), list[str](), list[str]()
    block, previous, level, titles = _Block(lines, 0), "", "", list[str]()
    has_inclusions = dialect.has_tab_anchors and '=== "' in source
    for token in tokens:
        if token.map and token.type != "inline":  # the cells of a table's row share one
            block = _Block(lines, token.map[0])
        if token.type == "html_block":
            marks.append(Mark(LinkSyntax.HTML, block.indented(token.content), "", (block.first + 1, 1), (0, 0)))
            if dialect.flavor is Flavor.GITHUB:
                headings += [re.sub(r"<[^<>]*>", "", text) for _, text in _RAW_HEADING.findall(token.content)]
        elif token.type == "fence" and dialect.has_directives and (directive := _DIRECTIVE.fullmatch(token.info)):
            marks += _directive_marks(directive, token.content, block, dialect)
        elif token.type == "inline":
            marks += _inline_marks(token, block, definitions)
            explicit += explicit_ids(unmasked(token.content)) if dialect.has_explicit_ids else []
            if previous == "heading_open":
                headings.append(_plain(token.children or [], images=False))
                titles += headings[-1:] * (level == "h1")
            elif dialect.flavor is Flavor.MKDOCS and token.content.startswith("#"):  # it needs no space there
                headings.append(token.content.partition("\n")[0].strip("#"))
        if token.type in ("inline", "module_code") and _INCLUSION.search(token.content):
            has_inclusions = has_inclusions or not dialect.is_mdx or token.type == "module_code"
        previous, level = token.type, token.tag
    anchors = explicit + heading_anchors(headings, explicit, dialect)
    if dialect.flavor is Flavor.DOCUSAURUS:  # which gives a page's title no anchor
        anchors = [*(Counter(anchors) - Counter(heading_anchors(titles, [], dialect)))]
    anchors += [heading.replace(" ", "-") for heading in headings] * dialect.has_jupyter_anchors
    return Markdown(marks, anchors, has_inclusions or any(map(has_expression, headings)))


def _inline_marks(inline: "Token", block: "_Block", definitions: dict[str, LineColumn]) -> Iterator[Mark]:
    tokens, content = inline.children or [], inline.content
    shift = block.take(content.partition("\n")[0])
    lines = Lines(content)

    def spot(offset: int) -> LineColumn:
        line, column = lines.line_column(offset)
        start = offset - column + 1
        indent = block.indent_of(line - 1, content[start : start + 200].partition("\n")[0]) if line > 1 else shift
        return block.first + line, indent + column

    for index, token in enumerate(tokens):
        if "offset" not in (meta := token.meta):
            continue
        start = spot(meta["offset"])
        address = definitions[meta["label"]] if "label" in meta else spot(meta.get("address", meta["offset"]))
        if token.type == "link_open":
            end = next(at for at in range(index, len(tokens)) if tokens[at].type == "link_close")
            text, value = _plain(tokens[index:end]), unmasked(str(token.attrs["href"]))
            if value:
                yield Mark(LinkSyntax.LINK, value, text, start, address)
            elif text and not content.startswith("{", meta["end"]):  # with attributes, it is there for its ID
                yield Mark(LinkSyntax.EMPTY, f"[{text}]()", text, start, address)
        elif token.type == "image":
            text, value = unmasked(token.content), unmasked(str(token.attrs["src"]))
            yield Mark(LinkSyntax.IMAGE if value else LinkSyntax.EMPTY, value or f"![{text}]()", text, start, address)
        elif token.type == "component":
            yield from (
                Mark(LinkSyntax.COMPONENT, value, "", start, spot(at)) for value, at in meta["addresses"] if value
            )
        elif token.type == "html_inline":
            yield Mark(LinkSyntax.HTML, token.content, "", start, address)
        else:
            form = LinkSyntax.UNDEFINED if token.type == "undefined" else LinkSyntax.LINK
            yield Mark(form, unmasked(token.content), meta.get("text", ""), start, address)


def _directive_marks(directive: re.Match[str], content: str, block: "_Block", dialect: Dialect) -> Iterator[Mark]:
    if directive[1] in ("image", "figure") and directive[2]:
        yield Mark(LinkSyntax.IMAGE, directive[2], "", spot := (block.first + 1, block.take(directive[2]) + 1), spot)
    inner = content.split("\n")

    def moved(spot: LineColumn) -> LineColumn:
        return block.first + spot[0] + 1, spot[1] + block.indent_of(spot[0], "".join(inner[spot[0] - 1 : spot[0]]))

    for mark in read_markdown(content, dialect._replace(has_directives=False)).marks:
        if mark.form is not LinkSyntax.UNDEFINED:  # the page around it may have the definition
            yield mark._replace(start=moved(mark.start), address=moved(mark.address))


def _address_in(lines: list[str], first: int, end: int) -> LineColumn:
    """Finds where a definition's address starts."""
    for number in range(first, min(end, len(lines))):
        if found := _DEFINITION.search(lines[number]):
            return (number + 1, found.end() + 1) if lines[number][found.end() :] else (number + 2, 1)
    return first + 1, 1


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


def _plain(tokens: list["Token"], *, images: bool = True) -> str:
    kinds = ("text", "code_inline", "image") if images else ("text", "code_inline")
    parts = (" " if token.type == "softbreak" else token.content * (token.type in kinds) for token in tokens)
    return unmasked("".join(parts))
