"""Replaces addresses in a file's bytes, and leaves every other byte as it is. Nothing here does I/O."""

import codecs
import difflib
import re
from collections.abc import Callable, Iterator
from html.entities import codepoint2name
from urllib.parse import quote

from keepnet.page.lines import Lines
from keepnet.page.linking.links import SPACE
from keepnet.page.linking.positions import WrittenLink
from keepnet.page.markdown.marks import LinkSyntax
from keepnet.urls.normal import fragment_of

Reader = Callable[[bytes], list[WrittenLink]]
Span = tuple[int, int]

_ATTRIBUTE = re.compile(r"""[\s/]*+([^\s/>=]++)(?:\s*+=\s*+("[^"]*+"|'[^']*+'|[^\s>]*+))?""")
# A row of one of reStructuredText's tables, whose columns must keep their widths.
_IN_A_TABLE = re.compile(r"[ \t]*\|.*\|[ \t]*\r?$|(?:[ \t]*+\S.*\n){1,50}?[ \t]*=+(?: +=+)+[ \t]*\r?$", re.MULTILINE)
_REACH = 2000  # characters after a link's start in which its address must begin
_PYTHON_NAMES = {"windows-874": "cp874", "shift_jis": "cp932", "euc-kr": "cp949", "gbk": "gb18030"}


class Editor:
    def __init__(self, content: bytes, encoding: str, read: Reader, *, is_markup: bool) -> None:
        """Raises ValueError or LookupError if the text can't be written back as the same bytes."""
        self._codec = codecs.lookup(_PYTHON_NAMES.get(encoding.lower(), encoding)).name
        whole = content.decode(self._codec, "surrogateescape")
        self._text = whole.removeprefix("\ufeff")
        self._mark, self._lines = whole[: len(whole) - len(self._text)], Lines(self._text)
        if self._encoded(self._text) != content:
            raise ValueError(encoding)
        self._read, self._is_markup, self.links = read, is_markup, read(content)

    def replaced(self, changes: dict[WrittenLink, str]) -> tuple[bytes, set[WrittenLink]]:
        """Gives the new bytes, and the links that have their new address, before the fragment.

        Each result is read again, and is taken only if its links are the old ones with just those changed.
        """
        by_span: dict[Span, dict[WrittenLink, str]] = {}
        for link, address in changes.items():
            for span in self._spans_of(link):
                by_span.setdefault(span, {})[link] = address
        plain = {span: next(iter(own.values())) for span, own in by_span.items()}
        accepted = plain if self._is_sound(plain, by_span) else dict(self._one_by_one(plain, by_span))
        accepted = accepted if accepted is plain or self._is_sound(accepted, by_span) else {}
        return self._encoded(self._with(accepted, by_span)), {link for span in accepted for link in by_span[span]}

    def diff(self, new: bytes, name: str) -> str:
        """Bytes that are not UTF-8 are kept as surrogates, since a patch must have them as they are."""
        codec = self._codec if self._codec.startswith("utf-16") else "utf-8"
        texts = (content.decode(codec, "surrogateescape") for content in (self._encoded(self._text), new))
        old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in texts)
        lines = difflib.unified_diff(old_lines, new_lines, f"a/{name}", f"b/{name}", n=2)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)

    def _one_by_one(
        self, plain: dict[Span, str], by_span: dict[Span, dict[WrittenLink, str]]
    ) -> Iterator[tuple[Span, str]]:
        for span, address in plain.items():
            for spelling in dict.fromkeys((address, re.sub(r"""['"()\[\]|*`,]""", _percent_encoded, address))):
                if self._is_sound({span: spelling}, by_span):
                    yield span, spelling
                    break

    def _is_sound(self, edits: dict[Span, str], by_span: dict[Span, dict[WrittenLink, str]]) -> bool:
        new = {link: address for span, address in edits.items() for link in by_span[span]}
        old = ((link, link.value.strip(SPACE)) for link in self.links)
        expected = [new[link] + fragment_of(value) if link in new else value for link, value in old]
        return [one.value.strip(SPACE) for one in self._read(self._encoded(self._with(edits, by_span)))] == expected

    def _with(self, edits: dict[Span, str], by_span: dict[Span, dict[WrittenLink, str]]) -> str:
        parts, end = [], 0
        for (start, stop), address in sorted(edits.items()):
            is_escaped = self._is_markup or next(iter(by_span[start, stop])).attribute
            parts += [self._text[end:start], address.replace("&", "&amp;") if is_escaped else address]
            end = stop
        return "".join([*parts, self._text[end:]])

    def _spans_of(self, link: WrittenLink) -> list[Span]:
        stop = (start := self._lines.offset(link.address)) + _REACH + len(link.value)
        if link.attribute:
            at = start + 1
            while (found := _ATTRIBUTE.match(self._text, at)) and not (found[1].lower() == link.attribute and found[2]):
                at = found.end()
            if found is None:
                return []
            start, stop = found.span(2)
        elif link.form is LinkSyntax.WORD and _IN_A_TABLE.match(self._text, start - link.address[1] + 1):
            return []
        value = link.value.strip(SPACE).partition("#")[0]
        pattern = "".join(map(_spellings_of, value))
        if not link.attribute and (exact := re.compile(pattern).match(self._text, start)):
            return [exact.span()]
        spans = [
            one.span() for one in re.compile(rf"(?<![\w/.-]){pattern}(?![\w/.?%=-])").finditer(self._text, start, stop)
        ]
        return spans if link.attribute else spans[:1]  # a srcset or a style may have it twice

    def _encoded(self, text: str) -> bytes:
        return (self._mark + text).encode(self._codec, "surrogateescape")


def _spellings_of(letter: str) -> str:
    if letter.isascii() and letter.isalnum():
        return letter
    name = f"|{codepoint2name[ord(letter)]}" if ord(letter) in codepoint2name else ""
    entity = rf"&(?:#0*{ord(letter)}|#(?i:x0*{ord(letter):x}){name});"
    return rf"(?:{entity}|\\u(?i:{ord(letter):04x})|\\{{0,2}}{re.escape(letter)})"


def _percent_encoded(found: re.Match[str]) -> str:
    return quote(found[0], safe="")
