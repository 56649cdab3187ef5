"""The `learn` and `mend` commands."""

import shlex
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.commands.answers import opened
from keepnet.cli.options import command, crawl_flag, processes_flag
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import excerpts, one_line, plural

if TYPE_CHECKING:
    from keepnet.api.stores import Store
    from keepnet.learning.learn import Proposed
    from keepnet.learning.mend import Repair

_ROWS_SHOWN = 8
_output_flag = click.option(
    "-o", "--output", metavar="FILE", help="Write the rule into this file, which keeps its other tables."
)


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
    from keepnet.settings.rules.examples import rows_from_flags

    if save and options["name"] is None:
        raise UsageError("A rule needs a name to be saved. Give it one with --name NAME.")
    with opened(terminal) as store:
        learnt = store.learn(source, rows_from_flags(flags), **options)
        _write(terminal, learnt, output)
        _preview(terminal, learnt)
        for line in learnt.warnings:
            terminal.say(line, "yellow")
        if save:
            _save(terminal, store, learnt)
        elif output not in (None, "-"):
            terminal.say(f"Wrote {output}. Run it with: keepnet scrape {output}")


@command("mend", "keepnet mend products", "keepnet mend products --save", "keepnet mend rule.toml -o rule.toml")
@click.argument("rule", metavar="RULE")
@click.option("--rule", "name", metavar="NAME", help="Pick one of a file's rules.")
@click.option("--save", is_flag=True, help="Keep the mended rule, if all that broke was mended.")
@_output_flag
@processes_flag
def mend(terminal: Terminal, rule: str, save: bool, output: str | None, **options: Any) -> int:
    """Mend a rule after a redesign, from the items that it gave before.

    RULE is a saved rule or a file. It gains fallbacks, so that old runs and new both answer.
    The exit status is 1 if something broke that could not be mended for sure.
    """
    with opened(terminal) as store:
        mended = store.mend(rule, **options)
        name = mended.rule.name
        if not mended.repairs:
            terminal.say(f"{name} has not broken: no field has lost its values from one run to the next.")
            return 0
        for repair in mended.repairs:
            _describe(terminal, repair)
        if all(one.evidence.doubt for one in mended.repairs):
            terminal.say("Nothing was changed. Give examples from the new pages to: keepnet learn URL --example …")
            return 1
        terminal.say("")
        _write(terminal, mended, output)
        _preview(terminal, mended)
        if not mended.is_sure:
            terminal.say(
                f"{'It was not saved, since only' if save else 'Only'} part of it was mended. "
                "Write it to a file with -o, finish it, and save it with `keepnet apply FILE`.",
                "yellow",
            )
        elif save:
            _save(terminal, store, mended)
        elif output is None:
            terminal.say(f"Keep it with: keepnet mend {shlex.quote(rule)} --save")
    return 0 if mended.is_sure else 1


def _describe(terminal: Terminal, repair: "Repair") -> None:
    evidence = repair.evidence
    terminal.say(
        f"{repair.field} broke in run {repair.broken_run} of {repair.crawl}, and worked in run {repair.good_run}.",
        "bold",
    )
    if evidence.doubt:
        terminal.say(f"  Not mended. {evidence.doubt}", "yellow")
        return
    for selector in evidence.added:
        terminal.say(f"  + {selector}", "green")
    counts = {"are the same": evidence.same, "changed": evidence.changed, "are gone": evidence.empty}
    total = plural(sum(counts.values()), "item" if repair.field == "each" else "value")
    terminal.say(f"  Of {total} compared, " + ", ".join(f"{n:,} {words}" for words, n in counts.items() if n) + ".")
    for item, old, new in evidence.changes:
        terminal.say(
            f"    {one_line(item, 200)}: " + " → ".join(excerpts(one_line(old or "(empty)"), one_line(new), 40))
        )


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


def _save(terminal: Terminal, store: "Store", proposed: "Proposed") -> None:
    from keepnet.api.resources import rules

    for line in rules.losses(store, proposed.rule):
        terminal.say(line, "yellow")
    rules.save(store, proposed.rule)
    terminal.say(f"Saved {proposed.rule.name}. It now runs on pages as they are crawled, and is a table in SQL.")
