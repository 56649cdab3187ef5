"""A Markdown text by its headings, and in parts of a bounded size."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple


class Section(NamedTuple):
    heading: str
    level: int
    start: int
    end: int  # of its last subsection


def sections_of(markdown: str) -> list[Section]:
    from markdown_it import MarkdownIt

    # The parser would also end a line at a carriage return.
    starts = [0, *accumulate(len(line) + 1 for line in markdown.split("\n"))]
    tokens = MarkdownIt("commonmark").parse(markdown.replace("\r", " "))
    sections, under_way = list[Section](), list[int]()
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.map:
            level, start = int(token.tag[1]), starts[token.map[0]]
            while under_way and sections[under_way[-1]].level >= level:
                at = under_way.pop()
                sections[at] = sections[at]._replace(end=start)
            words = "".join(one.content for one in inline.children or () if one.type in ("text", "code_inline"))
            under_way.append(len(sections))
            sections.append(Section(" ".join(words.split()), level, start, len(markdown)))
    return sections


def parts_of(text: str, size: int) -> Iterator[str]:
    """Yields parts of up to `size` bytes that add up to the text. Each ends at the best break near its end."""
    start = 0
    while start < len(text):
        part = text[start : start + size].encode("utf-8", "replace")[:size].decode("utf-8", "ignore")
        if start + len(part) < len(text):
            ends = (part.rfind(mark, len(part) // 2) + 1 for mark in ("\n#", "\n\n", "\n", " "))
            part = part[: next(filter(None, ends), len(part))]
        yield part
        start += len(part)
