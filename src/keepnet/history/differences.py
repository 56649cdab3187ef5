"""How two versions of a page differ, for a person: in sentences, and in lines whose changed words are marked."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from keepnet.history.changes import Comparison
from keepnet.store.reading.pages import Page, stored
from keepnet.wording import bytes_text

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[\u3040-\u9fff]|\w+|\s+|.", re.DOTALL)
_MOST_TOKENS = 4000  # in a block of changed lines. difflib's time grows with the square of this
_LEAST_LIKENESS = 0.3  # below which it is another text, and marks would be noise


class Line(NamedTuple):
    sign: str  # +, -, a space, or @ for a gap
    parts: list[tuple[str, bool]]  # each with whether it changed


class Difference(NamedTuple):
    notes: list[str]
    lines: list[Line]


def difference_of(old: Page, new: Page) -> Difference:
    notes = list(_changes_of_answer(old, new))
    if None in (stored(old).content_id, stored(new).content_id) or old.redirect or new.redirect:
        return Difference(notes or ["The answer is the same."], [])
    found = Comparison().diff(old, new)
    lines = found() if found else []
    kind = "PDF" if new.content_type == "application/pdf" else "file"
    sizes = f"It had {bytes_text(old.size or 0)}, and has {bytes_text(new.size or 0)}."
    if stored(old).content_id == stored(new).content_id:
        notes.append("The body is the same, to the byte.")
    elif found and not lines:
        notes.append(f"The {kind} changed, and it has no text to compare. {sizes}")
    elif kind == "PDF":
        notes.append(f"The PDF changed{'' if lines else ', though its text is the same'}. {sizes}")
    elif not lines:
        notes.append("The text is the same. Only the markup changed.")
    return Difference(notes, list(marked_lines(lines)))


def _changes_of_answer(old: Page, new: Page) -> Iterator[str]:
    before, after = map(_answer_of, (old, new))
    if before != after:
        yield f"Before, it {before}. Now it {after}."
    if old.content_type and new.content_type and old.content_type != new.content_type and not new.redirect:
        yield f"Its type changed from {old.content_type} to {new.content_type}."
    if old.truncated or new.truncated:
        yield "Only a part of it was kept, so only that much is compared."


def _answer_of(page: Page) -> str:
    if page.outcome is None:
        return "was no longer linked"
    if page.status is None:
        return f"failed with {page.error}"
    return f"redirected to {page.redirect} with {page.status}" if page.redirect else f"answered {page.status}"


def marked_lines(lines: list[str]) -> Iterator[Line]:
    """Marks the words that differ between each block of lines that went and the block that came in its place."""
    for is_change, group in groupby(lines, lambda line: line[0] in "+-"):
        block = list(group)
        if not is_change:
            yield from (Line(line[0], [(line[1:] * (line != "@@"), False)]) for line in block)
            continue
        sides = [_TOKEN.findall("\n".join(line[1:] for line in block if line[0] == sign)) for sign in "-+"]
        for sign, tokens, changed in zip("-+", sides, _changed_in(*sides), strict=True):
            flagged = [(token, at in changed) for at, token in enumerate(tokens)]
            for is_break, own in groupby(flagged, lambda pair: "\n" in pair[0]):
                if not is_break:
                    runs = groupby(own, lambda pair: pair[1])
                    yield Line(sign, [("".join(token for token, _ in run), is_new) for is_new, run in runs])


def _changed_in(old: list[str], new: list[str]) -> tuple[set[int], set[int]]:
    if not (old and new) or len(old) + len(new) > _MOST_TOKENS:
        return set(), set()
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    changes = [one[1:] for one in matcher.get_opcodes() if one[0] != "equal"] * (matcher.ratio() >= _LEAST_LIKENESS)
    return {at for one in changes for at in range(*one[:2])}, {at for one in changes for at in range(*one[2:])}
