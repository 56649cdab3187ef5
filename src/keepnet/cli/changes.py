"""How versions and diffs look in a terminal."""

from collections import Counter
from itertools import groupby

from keepnet import clock
from keepnet.cli.terminal import Terminal
from keepnet.history.changes import Diff, PageChange
from keepnet.history.item_changes import ItemChange
from keepnet.history.versions import Version
from keepnet.urls.keys import request_line
from keepnet.wording import bytes_text, one_line

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_DIFF_LINES = 40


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
    terminal.print(f"{diff.crawl}: run {diff.from_run} to run {diff.to_run}", "bold")
    if only != "items":
        terminal.print(f"Pages: {_counts(diff.pages)}", "bold")
    for page in diff.pages:
        mark, style = _MARKS[page.change]
        terminal.print(f"{mark} {one_line(request_line(page.url, page.request_body))}", style)
        for line in page.diff[:_DIFF_LINES]:
            shown = "…" if line == "@@" else f"{line[0]} {one_line(line[1:], 400)}"
            terminal.print(f"    {shown}", {"+": "green", "-": "red"}.get(line[0], "dim"))
        if len(page.diff) > _DIFF_LINES:
            terminal.print(f"    and {len(page.diff) - _DIFF_LINES:,} more lines; --format json has them all", "dim")
    if only == "items" and not diff.items:
        terminal.print("No item changed.")
    for rule, group in groupby(diff.items, lambda item: item.rule):
        items = list(group)
        terminal.print(f"Items of {rule}: {_counts(items)}", "bold")
        for item in items:
            mark, style = _MARKS[item.change]
            key = one_line(", ".join(map(str, item.key.values())), 200)
            terminal.print(f"{mark} {key}  {one_line(_item_detail(item), 400)}".rstrip(), style)


def _counts(changes: list[PageChange] | list[ItemChange]) -> str:
    counts = Counter(one.change for one in changes)
    return ", ".join(f"{counts[change]:,} {change}" for change in ("added", "changed", "removed"))


def _item_detail(item: ItemChange) -> str:
    values = {
        name: value for name, value in (item.after or item.before or {}).items() if name not in (*item.key, "_url")
    }
    if item.before and item.after:
        return ", ".join(
            f"{name}: {item.before[name]} → {value}" for name, value in values.items() if value != item.before[name]
        )
    return ", ".join(f"{name}: {value}" for name, value in values.items())
