"""The `learn` and `mend` commands."""

from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.answers import opened
from keepnet.cli.options import command, crawl_flag, processes_flag
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import plural

if TYPE_CHECKING:
    from keepnet.api.stores import Store
    from keepnet.learning.learn import Proposed

_ROWS_SHOWN = 8
_output_flag = click.option("-o", "--output", metavar="FILE", help="Write the rule here, and not to standard output.")


@command(
    "learn",
    "keepnet learn https://shop.example/ --example name='Landing net, small' --example price=7.52 -o rule.toml",
    "keepnet learn examples.csv --name products --save",
    "keepnet learn https://shop.example/",
)
@click.argument("source", metavar="URL|CSV")
@click.option("--example", "flags", multiple=True, metavar="NAME[:TYPE]=VALUE", help="A value as the page shows it.")
@click.option("--name", metavar="NAME", help="The rule's name.")
@click.option("--save", is_flag=True, help="Keep the rule, and run it on pages as they are crawled.")
@crawl_flag
@click.option("--at", metavar="TIME", help="Learn from the pages as they stood then.")
@_output_flag
@processes_flag
def learn(
    terminal: Terminal, source: str, flags: tuple[str, ...], save: bool, output: str | None, **options: Any
) -> None:
    """Write a rule from example values on stored pages.

    The CSV has a _url column, and one for each field. With a URL alone, the page's main list is proposed.
    """
    from keepnet.settings.examples import rows_from_flags

    if save and options["name"] is None:
        raise UsageError("A rule needs a name to be saved. Give it one with --name NAME.")
    with opened(terminal) as store:
        learnt = store.learn(source, rows_from_flags(flags), **options)
        _write(terminal, learnt, output)
        _preview(terminal, learnt)
        if save:
            _save(terminal, store, learnt)
        elif output not in (None, "-"):
            terminal.say(f"Wrote {output}. Run it with: keepnet scrape {output}")


def _write(terminal: Terminal, proposed: "Proposed", output: str | None) -> None:
    proposed.write(output)
    terminal.say("" if output in (None, "-") else proposed.toml, "cyan")


def _preview(terminal: Terminal, proposed: "Proposed") -> None:
    """Shows the first rows, and how well the rule fits all of its pages."""
    from keepnet.cli.progress import live
    from keepnet.cli.summary import summarize_rule
    from keepnet.output.writers import cell_of
    from keepnet.scraping.items import pages_ahead

    items, names = proposed.items, [field.name for field in proposed.rule.fields]
    if not terminal.quiet:
        total = pages_ahead(items) if terminal.shows_progress else 0
        with live(terminal, lambda: (items.health.pages, total, f"Trying it: {plural(items.health.pages, 'page')}")):
            first = list(islice(rows := iter(items), _ROWS_SHOWN))
            more = sum(1 for _ in rows)
        cells = [["" if row[name] is None else cell_of(row[name]) for name in names] for row in first]
        terminal.say_table(names, cells + [["…"] * len(names)] * bool(more))
        summarize_rule(terminal, items.health)
    for line in proposed.warnings:
        terminal.say(line, "yellow")


def _save(terminal: Terminal, store: "Store", proposed: "Proposed") -> None:
    from keepnet.api.resources import rules

    for line in rules.losses(store, proposed.rule):
        terminal.say(line, "yellow")
    rules.save(store, proposed.rule)
    terminal.say(f"Saved {proposed.rule.name}. It now runs on pages as they are crawled, and is a table in SQL.")
