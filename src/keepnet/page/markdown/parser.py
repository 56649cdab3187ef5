"""markdown-it, set up to read as each dialect does, and to note where each link stands."""

import re
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from keepnet.page.markdown import mdx
from keepnet.page.markdown.dialects import Dialect, Flavor
from keepnet.page.templating import as_word, masked
from keepnet.urls.normal import normalize

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline

Rule = Callable[["StateInline", bool], bool]

# What comes first, after blank lines and comments, must be a key or a table: a rule above prose is no front matter.
FRONT_MATTER = re.compile(
    r"""\A(---|\+\+\+)[ \t]*\r?\n(?=(?:[ \t]*(?:#.*)?\r?\n)*+(?:["']?[\w.-]+["']?[ \t]*[:=]|\[\w+\]\s))"""
    r"(?s:.*?)\n\1[ \t]*(?=\r?\n|\Z)"
)
_PLAIN_KEY = re.compile(r"""(?m)^(\w+)[ \t]*[:=][ \t]*["']?([^\s"'#]+)["']?[ \t]*\r?$""")
_SCHEME_BEFORE = re.compile(r"(?<![\w/])(?:https?|ftp)$")
_BARE_URL = re.compile(r"\w+://\w[^\s<>]*")
_BEFORE_ADDRESS = re.compile(r"\]\(\s*<?")
_REFERENCE = re.compile(r"(?<![\w\])\\])\[(?!\^)([^\[\]]{1,500})\]\[(?!\^)([^\[\]]{0,200})\](?![(\[])")
_NO_WORDS = re.compile(r"[\d\W]*|\w|\^?(?:\w-\w)+\S*")  # as in [1][2], [i][j] and [a-z][0-9]
_LINKING_SHORTCODE = re.compile(r"\{\{[<%][^{}]*?\b(?:(?:rel)?ref\b|(?:src|href|link|url)=)[^{}]*+\}\}")
# Admonitions, tabs and definitions hold what is indented by four spaces, just as a list item with this marker does.
_CONTAINER = re.compile(r'(?m)^([ \t>]*+)(?:!!! ?(?=\w)|\?\?\?\+? ?(?=\w)|===[+!]* (?=")|: {1,3}(?=\S))')
_ADDRESS_WITH_SPACES = re.compile(r"""(?<=\]\()[^\s()"'<>`]++(?: ++[^\s()"'<>`]++)++(?=\))""")
_HOLDS_MARKDOWN = re.compile(r"<\w[^<>]*\smarkdown\b")
_HOLDS_NO_MARKDOWN = re.compile(r"<(?:!--|(?:script|style|pre)\b)")
_INTERRUPTS = ["paragraph", "reference", "blockquote"]


def markdown_to_html(source: str) -> str:
    return str(_renderer().render(_without_front_matter(source)))


def front_matter_of(source: str) -> dict[str, str]:
    """Gives the keys at the top level that have a plain value, in YAML or TOML."""
    found = FRONT_MATTER.match(source)
    return dict(_PLAIN_KEY.findall(found[0])) if found else {}


def prepared(source: str, dialect: Dialect) -> str:
    """Gives the text to parse. Each link in it is at its own line and column."""
    source = _without_front_matter(re.sub(r"\r\n?", "\n", source))
    source = source if dialect.is_mdx else masked(source)
    if dialect.flavor is Flavor.MKDOCS:
        source = _CONTAINER.sub(_as_list_item, source)
        source = _ADDRESS_WITH_SPACES.sub(lambda found: found[0].replace(" ", as_word(" ")), source)
    return source


@cache
def link_parser(dialect: Dialect) -> "MarkdownIt":
    from markdown_it import rules_block, rules_inline

    parser = _parser(links_bare_urls=dialect.links_bare_urls)
    parser.options["store_labels"] = True
    for name in ("link", "image", "autolink", "html_inline"):
        parser.inline.ruler.at(name, _noting_offsets(getattr(rules_inline, name)))
    parser.inline.ruler.after("link", "undefined", _undefined_reference)
    parser.inline.ruler.before("link", "shortcode", _shortcode)

    def html_block(state: "StateBlock", start: int, end: int, silent: bool) -> bool:
        at = state.bMarks[start] + state.tShift[start]
        is_raw = _HOLDS_NO_MARKDOWN.match(state.src, at) if dialect.is_mdx else not _HOLDS_MARKDOWN.match(state.src, at)
        return bool(is_raw) and rules_block.html_block(state, start, end, silent)

    if dialect.is_mdx or dialect.flavor is Flavor.MKDOCS:
        parser.block.ruler.at("html_block", html_block, {"alt": _INTERRUPTS})
    if dialect.flavor is Flavor.MKDOCS:
        parser.block.ruler.at("reference", rules_block.reference, {"alt": ["paragraph"]})
    if dialect.is_mdx:
        parser.disable("code")
        parser.block.ruler.before("table", "module_code", mdx.module_code)
        parser.inline.ruler.before("html_inline", "component", mdx.component)
        parser.inline.ruler.before("link", "expression", mdx.expression)
    return parser


@cache
def _renderer() -> "MarkdownIt":
    return _parser(links_bare_urls=True)


def _parser(*, links_bare_urls: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.footnote import footnote_plugin

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    # Keep links as they were written.
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    if links_bare_urls:
        parser.inline.ruler.before("newline", "bare_url", _bare_url)
    return parser


def _noting_offsets(rule: Rule) -> Rule:
    """Wraps an inline rule to note where a link and its address start, since the parser knows only blocks' lines."""

    def noting(state: "StateInline", silent: bool) -> bool:
        offset, first = state.pos, len(state.tokens) + bool(state.pending)
        if (is_taken := rule(state, silent)) and not silent:
            address = offset + 1
            if state.src[offset] != "<":
                label_end = state.md.helpers.parseLinkLabel(state, state.src.index("[", offset))
                address = opening.end() if (opening := _BEFORE_ADDRESS.match(state.src, label_end)) else offset
            state.tokens[first].meta |= {"offset": offset, "address": address, "end": state.pos}
        return is_taken

    return noting


def _bare_url(state: "StateInline", silent: bool) -> bool:
    """Finds a bare URL at a colon, before emphasis can take the underscores out of it."""
    scheme = None if silent or state.linkLevel > 0 else _SCHEME_BEFORE.search(state.pending[-7:])
    found = scheme and _BARE_URL.match(state.src, state.pos - len(scheme[0]), state.posMax)
    if not (scheme and found) or normalize(url := trimmed(found[0])) is None:
        return False
    state.pending = state.pending[: -len(scheme[0])]
    token = state.push("link_open", "a", 1)
    token.attrs = {"href": url.replace("\\_", "_").replace("&amp;", "&")}
    token.meta = {"offset": found.start(), "address": found.start()}
    state.push("text", "", 0).content = url
    state.push("link_close", "a", -1)
    state.pos = found.start() + len(url)
    return True


def _undefined_reference(state: "StateInline", silent: bool) -> bool:
    """Notes `[text][label]` where the rule for links has just found none. It takes nothing."""
    found = None if silent or state.linkLevel > 0 else _REFERENCE.match(state.src, state.pos, state.posMax)
    if found and not (_NO_WORDS.fullmatch(found[1]) and _NO_WORDS.fullmatch(found[2])):
        token = state.push("undefined", "", 0)
        token.content, token.meta = found[0], {"offset": state.pos, "text": found[1]}
    return False


def _shortcode(state: "StateInline", silent: bool) -> bool:
    """Notes a shortcode of Hugo's that makes a link or an image. It takes nothing."""
    if not silent and state.src.startswith("{{", state.pos):
        text = state.src[state.pos : state.pos + 1100].replace(as_word("<"), "<")
        if found := _LINKING_SHORTCODE.match(text):
            token = state.push("shortcode", "", 0)
            token.content, token.meta = found[0], {"offset": state.pos}
    return False


def _as_list_item(found: re.Match[str]) -> str:
    width = len(found[0]) - len(found[1])
    return found[1] + ("-   " + "." * (width - 4) if width >= 4 else "-".ljust(width))


def _without_front_matter(source: str) -> str:
    return FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), source)


def trimmed(url: str) -> str:
    """Gives a URL less the punctuation of the sentence around it."""
    while url[-1] in "?!.,:;*_~'\"" or (
        url[-1] in ")]" and url.count(url[-1]) > url.count("(" if url[-1] == ")" else "[")
    ):
        url = url[:-1]
    return url
