"""The addresses in a source file. Markdown is parsed; in any other kind they are words that look like one."""

import re
from collections.abc import Iterator
from pathlib import Path

from keepnet.checking.files.reading import LocalBody, written_in
from keepnet.model import Kind
from keepnet.page.lines import Lines
from keepnet.page.linking.positions import WrittenLink
from keepnet.page.markdown.marks import LinkSyntax
from keepnet.page.markdown.parser import FRONT_MATTER, trimmed
from keepnet.page.templating import blanked, has_expression, without_expressions

_MARKUP_SUFFIXES = ".html .htm .xml .j2 .jinja .jinja2 .njk .liquid .hbs .tmpl .gohtml .vue .astro .svelte"
_CODE_SUFFIXES = ".js .mjs .cjs .ts .jsx .tsx .css .scss .json .webmanifest"
_LISTS_PACKAGES = re.compile(r"pyproject\.toml|Cargo\.toml|package(-lock)?\.json|pnpm-lock\.yaml|setup\.py")
_CODE_DIRECTIVES = r"(?:source)?code[\w-]*|(?:doc)?test\w*|ipython|jupyter-\w+|prompt|plot|graphviz|mermaid|math"
_INDENTED = r"(?:\n(?:\1[ \t]+\S.*|[ \t\r]*$))*+"
_NOT_LINKS_IN = {
    **dict.fromkeys(
        _MARKUP_SUFFIXES.split(),
        re.compile(r"(?is)<!--.*?(?:-->|\Z)|\{#.{0,2000}?#\}|\{\{-? */\*.*?(?:\*/|\Z)|<(pre|code)\b.*?(?:</\1>|\Z)"),
    ),
    **dict.fromkeys(_CODE_SUFFIXES.split(), re.compile(r"(?m)^[ \t]*(?://|/?\*).*")),
    **dict.fromkeys((".toml", ".yml", ".yaml"), re.compile(r"(?m)(?<!\S)#[ #].*|^[ \t]*#.*")),
    # Literal blocks, code, comments, inline literals, and the text of a link. Docstrings are reStructuredText too.
    **dict.fromkeys(
        (".rst", ".py"),
        re.compile(
            rf"(?m)^([ \t]*)(?:(?![ \t]|\.\. )(?P<prose>.*)::\r?$|\.\. (?:{_CODE_DIRECTIVES})::.*"
            rf"|\.\.(?![^\r\n])\r?|\.\. (?![_\[|]|[\w:-]+::).*){_INDENTED}|``[^`]++``|^[ \t]*(?:# |>>> ).*"
            r"|:(?:code|samp|literal|file|command|kbd):`[^`]++`|(?<=`)\w+://[^`<]*+(?=<)"
        ),
    ),
}
_WORD = re.compile(r"""https?://[^\s"'<>`{}|\\]++|[^\s"'<>`{}|\\()\[\],;=]++""")
_LIKE_AN_ADDRESS = re.compile(r"#\w|.*(?:\w/|/\w|\w#\w|\w\.[a-z]\w{1,4}$)")
_CONTEXT = 200  # characters on each side, in which a link's text may be found


def can_hold_addresses(path: Path) -> bool:
    return path.suffix.lower() in _NOT_LINKS_IN and not _LISTS_PACKAGES.fullmatch(path.name)


def addresses_in(body: LocalBody, content: bytes) -> list[WrittenLink]:
    source, suffix = body.document(content).source, Path(body.path).suffix.lower()
    if body.kind is not Kind.MARKDOWN:
        masked = _NOT_LINKS_IN[suffix].sub(_blanked_but_prose, source)
        return list(_words(masked, needs_quotes=suffix in _MARKUP_SUFFIXES.split()))
    found = list(_words(front[0], needs_quotes=False)) if (front := FRONT_MATTER.match(source)) else []
    for link in written_in(body, content).links:
        if has_expression(link.value):
            values = [word.value for word in _words(link.value, needs_quotes=True)] + [without_expressions(link.value)]
            found += [link._replace(value=value, form=LinkSyntax.WORD) for value in values if value]
        else:
            found.append(link)
    return found


def _words(text: str, *, needs_quotes: bool) -> Iterator[WrittenLink]:
    lines = Lines(text)
    for word in _WORD.finditer(text):
        before = text[word.start() - 1 : word.start()]
        if _LIKE_AN_ADDRESS.match(word[0][:300]) and (not needs_quotes or (before and before in "\"'=(}")):
            value = word[0] if before and before in "\"'<" else trimmed(word[0])
            value = re.sub(r"&(?:amp|#38);", "&", value)
            context, spot = (
                text[max(0, word.start() - _CONTEXT) : word.end() + _CONTEXT],
                lines.line_column(word.start()),
            )
            yield WrittenLink(value, context, spot, spot, form=LinkSyntax.WORD)


def _blanked_but_prose(found: re.Match[str]) -> str:
    """The line that announces a literal block is not part of it."""
    kept = found.end("prose") - found.start() if found.groupdict().get("prose") else 0
    return found.re.sub(lambda inner: blanked(inner[0]), found[0][:kept]) + blanked(found[0][kept:])
