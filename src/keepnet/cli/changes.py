"""How versions and diffs look in a terminal."""

import re
from collections import Counter
from difflib import SequenceMatcher
from itertools import groupby

from keepnet import clock
from keepnet.cli.terminal import Terminal
from keepnet.history.changes import Diff, PageChange
from keepnet.history.item_changes import ItemChange
from keepnet.history.versions import Version
from keepnet.urls.keys import request_line
from keepnet.wording import bytes_text, clipped, excerpts, one_line, value_text

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_DIFF_LINES = 40
_LONGEST, _AROUND, _MOST_PARTS = 400, 40, 15  # characters of a line; those kept beside an edit in a longer one


def show_versions(terminal: Terminal, versions: list[Version]) -> None:
    for body, group in groupby(versions, lambda one: one.request_body):
        if body is not None:
            terminal.print(f"POST {one_line(body)}", "bold")
        heading = ("Crawl", "Runs", "First seen (UTC)", "Change", "Status", "Size", "Title")
        terminal.print_table(heading, map(_version_row, group))


def _version_row(one: Version) -> tuple[object, ...]:
    runs = str(one.first_run) + f"-{one.last_run}" * (one.last_run != one.first_run)
    size = one.size and bytes_text(one.size)
    return (one.crawl, runs, clock.readable(one.first_seen), one.change, one.status, size, one.note or one.title)


def show_diff(terminal: Terminal, diff: Diff, only: str | None) -> None:
    sides = ((diff.from_run, diff.from_time), (diff.to_run, diff.to_time))
    first, second = (f"{clock.readable(at)} UTC" if at else f"run {run}" for run, at in sides)
    terminal.print(f"{diff.crawl}: {first} to {second}", "bold")
    if only != "items":
        terminal.print(f"Pages: {_counts(diff.pages)}", "bold")
    for page in diff.pages:
        mark, style = _MARKS[page.change]
        terminal.print(f"{mark} {one_line(request_line(page.url, page.request_body))}", style)
        _show_lines(terminal, page.diff[:_DIFF_LINES])
        if len(page.diff) > _DIFF_LINES:
            terminal.print(f"    and {len(page.diff) - _DIFF_LINES:,} more lines; --format json has them all", "dim")
    if only == "items" and not diff.items:
        terminal.print("No item changed.")
    for rule, group in groupby(diff.items, lambda item: item.rule):
        items = list(group)
        terminal.print(f"Items of {rule}: {_counts(items)}", "bold")
        for item in items:
            mark, style = _MARKS[item.change]
            key = one_line(", ".join(map(value_text, item.key.values())), 200)
            terminal.print(f"{mark} {key}  {one_line(_item_detail(item), 2 * _LONGEST)}".rstrip(), style)


def _show_lines(terminal: Terminal, lines: list[str]) -> None:
    """Shows a diff. Where a line was edited, the words that differ are marked."""
    runs = [(mark, [one_line(line[1:]) for line in group]) for mark, group in groupby(lines, lambda line: line[0])]
    for at, (mark, texts) in enumerate(runs):
        others = runs[at + 1 : at + 2] if mark == "-" else runs[at - 1 : at] if mark == "+" else []
        partners = [text for other, own in others if other in "-+" for text in own]
        for index, text in enumerate(texts):
            partner = partners[index] if index < len(partners) else None
            old, new = (text, partner) if mark == "-" else (partner, text)
            edits = _edits(old, new) if old is not None and new is not None else []
            _show_line(terminal, mark, text, edits)


def _show_line(terminal: Terminal, mark: str, text: str, edits: list[tuple[str, str]]) -> None:
    style = {"+": "green", "-": "red"}.get(mark, "dim")
    if not edits:
        terminal.print("    …" if mark == "@" else f"    {mark} {clipped(text, _LONGEST)}", style)
        return
    parts = [(new if mark == "+" else old, f"{style} reverse" if old != new else style) for old, new in edits]
    terminal.print_parts([(f"    {mark} ", style), *parts])
    if mark == "+" and not terminal.prints_color:
        marked = (old if old == new else f"[-{old}-]" * bool(old) + f"{{+{new}+}}" * bool(new) for old, new in edits)
        terminal.print(f"    ~ {''.join(marked)}")


def _edits(old: str, new: str) -> list[tuple[str, str]]:
    """Gives two lines in pairs of parts, with long stretches cut; or nothing if the lines are not alike."""
    olds, news = (re.findall(r"\w+(?:[.,]\d+)*|\W", text) for text in (old, new))
    matcher = SequenceMatcher(lambda word: word == " ", olds, news, autojunk=len(news) > 1000)
    pairs = [("".join(olds[a:b]), "".join(news[c:d])) for _, a, b, c, d in matcher.get_opcodes()]
    if 3 * sum(len(one.strip()) for one, two in pairs if one == two) < min(len(old), len(new)):
        return []
    if max(len(old), len(new)) <= _LONGEST:
        return pairs
    cut = [(_ends_of(one), _ends_of(two)) for one, two in pairs[:_MOST_PARTS]]
    return cut + [("…", "…")] * (len(pairs) > _MOST_PARTS)


def _ends_of(text: str) -> str:
    return text if len(text) <= 2 * _AROUND else f"{text[:_AROUND]}…{text[-_AROUND:]}"


def _counts(changes: list[PageChange] | list[ItemChange]) -> str:
    counts = Counter(one.change for one in changes)
    return ", ".join(f"{counts[change]:,} {change}" for change in ("added", "changed", "removed"))


def _item_detail(item: ItemChange) -> str:
    values = {
        name: value for name, value in (item.after or item.before or {}).items() if name not in (*item.key, "_url")
    }
    if item.before and item.after:
        return ", ".join(
            f"{name}: " + " → ".join(excerpts(value_text(item.before[name]), value_text(value), _LONGEST // 3))
            for name, value in values.items()
            if value != item.before[name]
        )
    return ", ".join(f"{name}: {value_text(value)}" for name, value in values.items() if value not in (None, []))
