"""The `search` command."""

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.commands.answers import ROW_FORMATS, opened
from keepnet.cli.options import Command, command, crawl_flag, output_flags, processes_flag, which_pages
from keepnet.cli.terminal import Terminal
from keepnet.wording import one_line, plural

if TYPE_CHECKING:
    from keepnet.output.rows import Rows


class _SearchCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Takes `-draft` for a word. click would read it as five flags, and `-old` as `-o ld`."""
        flags = {name for parameter in self.get_params(ctx) for name in parameter.opts}
        is_word = re.compile(r"-[^-]|--[^=]*\s").match
        return super().parse_args(ctx, [" " * (one not in flags and bool(is_word(one))) + one for one in args])


@command(
    "search",
    """keepnet search 'torque "relief valve" -draft'""",
    "keepnet search refund --crawl shop --at 2026-03-01 -o hits.csv",
    kind=_SearchCommand,
)
@click.argument("words", nargs=-1, required=True)
@crawl_flag
@click.option("--limit", type=click.IntRange(0), default=20, metavar="N", help="Default 20; 0 is all.")
@which_pages
@output_flags(ROW_FORMATS)
@processes_flag
def search(terminal: Terminal, words: tuple[str, ...], output: str | None, format: str | None, **options: Any) -> None:
    """Find pages by their words, the best first.

    A page must have every word. Quotes make a phrase, -word excludes, and OR gives a choice.
    """
    from keepnet.api.stores import search_with_progress
    from keepnet.cli.progress import live
    from keepnet.search.indexing import Progress

    progress = Progress()

    def status() -> tuple[int, int, str]:
        said = f"Indexing: {progress.done:,} of {plural(progress.total, 'page')}" if progress.total else "Searching"
        return progress.done, progress.total, said

    with opened(terminal) as store:
        with live(terminal, status):
            rows = search_with_progress(
                store, " ".join(map(_quoted, words)) if words[1:] else words[0], progress, **options
            )
        is_for_reading = format is None and output in (None, "-") and sys.stdout.isatty()
        count = _show(terminal, rows) if is_for_reading else rows.write(output, format)
    if not count:
        terminal.say("No page matches. Words are matched whole, so try other forms: valve OR valves")
    elif output not in (None, "-"):
        terminal.say(f"Wrote {plural(count, 'row')} to {output}")
    if count and count == options["limit"]:
        terminal.say(f"These are the best {count:,}. --limit 0 gives all.", "dim")


def _quoted(argument: str) -> str:
    """Puts back the quotes that the shell took from around a phrase."""
    found = re.fullmatch(r'\s*(-?)([^"]*\S\s+\S[^"]*)', argument)
    return f'{found[1]}"{found[2]}"' if found else argument


def _show(terminal: Terminal, rows: "Rows") -> int:
    count = 0
    for row in rows:
        count += 1
        terminal.print(one_line(row["title"] or row["url"], 200), "bold")
        terminal.print(f"{one_line(row['url'])}  {row['crawl']}, {row['fetched_at']:%Y-%m-%d %H:%M}", "cyan")
        terminal.print(f"{one_line(row['snippet'] or '')}\n")
    return count
