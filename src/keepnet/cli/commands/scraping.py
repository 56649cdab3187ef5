"""The `scrape` command."""

import sys
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.commands.answers import ROW_FORMATS, opened
from keepnet.cli.options import command, crawl_flag, output_flags, processes_flag, which_pages, worker_flags
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import plural

if TYPE_CHECKING:
    from keepnet.api.stores import Store


@command(
    "scrape",
    "keepnet scrape products.toml -o items.csv",
    "keepnet scrape products --history",
    "keepnet scrape --crawl shop --auto product -o products.csv",
    "keepnet scrape --crawl shop --each 'ul li' --field name=span.name --field link:url=a@href",
)
@click.argument("source", required=False, metavar="[FILE|RULE]")
@click.option("--rule", "name", metavar="NAME", help="Which of the file's rules; or the name for one made from flags.")
@crawl_flag
@click.option("--match", metavar="REGEX", help="Only URLs in which this is found.")
@click.option("--each", metavar="SELECTOR", help="One item for each match. Default: one for each page.")
@click.option("--field", "fields", multiple=True, metavar="NAME[:TYPE]=CSS", help="A field. NAME[] takes every match.")
@click.option("--auto", metavar="KIND", help="Read product, article or table with no selector.")
@click.option("--key", multiple=True, metavar="FIELD", help="What makes two items the same one in diff.")
@click.option("--locale", metavar="NAME", help="How numbers and dates are written, such as de.")
@click.option("--save", is_flag=True, help="Keep the rule, and run it on pages as they are crawled.")
@click.option("--retry-failed", is_flag=True, help="Try again the pages on which a saved rule failed.")
@click.option("--min-items", type=click.IntRange(0), default=0, metavar="N", help="Exit with 3 if there are fewer.")
@which_pages
@output_flags(ROW_FORMATS)
@processes_flag
@worker_flags
def scrape(
    terminal: Terminal,
    source: str | None,
    fields: tuple[str, ...],
    min_items: int,
    output: str | None,
    format: str | None,
    detach: bool | None,
    local: bool | None,
    **options: Any,
) -> int:
    """Turn stored pages into rows, with a rule."""
    from keepnet.api.resources import rules, stores
    from keepnet.cli.progress import live
    from keepnet.cli.summary import summarize_rule
    from keepnet.output.writers import FORMATS
    from keepnet.scraping.items import pages_ahead
    from keepnet.settings.files import format_of
    from keepnet.settings.rules.definition import field_from_flag

    named = dict(map(field_from_flag, fields))
    if len(named) < len(fields):
        raise UsageError(
            "--field: two fields have the same name. For fallbacks, write a rule file with css = [..., ...]."
        )
    with opened(terminal) as store:
        has_workers = stores.info(store).broker is not None and not local
        if detach and (output or not has_workers):
            raise UsageError("--detach leaves the work to a store's workers, and takes neither -o nor --local.")
        items, rule_id = store.scrape(source, fields=named, **options), 0
        if has_workers:
            format_of(output, format, FORMATS, "jsonl")  # refused now, and not after the wait
            rule_id = rules.hand_over(store, items, retry_failed=options["retry_failed"])
            if detach:
                terminal.say("The workers have it. The same command without --detach collects their items.")
                return 0
            _wait_for_workers(terminal, store, rule_id)
        total = pages_ahead(items) if terminal.shows_progress else 0

        def status() -> tuple[int, int, str]:
            return (
                items.health.pages,
                total,
                f"Scraping: {plural(items.health.pages, 'page')}, {plural(items.health.items, 'item')}",
            )

        with live(terminal, status, enabled=output not in (None, "-") or not sys.stdout.isatty()):
            count = items.write(output, format)
        rules.drop_temporary(store, rule_id)
    summarize_rule(terminal, items.health)
    if options["save"]:
        terminal.say(
            f"Saved {items.health.rule.name}. It now runs on pages as they are crawled, and is a table in SQL."
        )
    if count < min_items:
        terminal.error(
            f"There {'is' if count == 1 else 'are'} {plural(count, 'item')}, and --min-items is {min_items:,}."
        )
        return 3
    return 0


def _wait_for_workers(terminal: Terminal, store: "Store", rule_id: int) -> None:
    from keepnet.api.resources import rules
    from keepnet.cli.progress import live

    counts = [0, 0]  # all, and those that are left

    def status() -> tuple[int, int, str]:
        return counts[0] - counts[1], counts[0], f"Workers are scraping: {plural(counts[1], 'page')} left"

    try:
        with live(terminal, status):
            for left in rules.follow(store, rule_id):
                counts = [counts[0] or left, left]
    except KeyboardInterrupt:
        terminal.say("The workers go on. The same command collects their items.")
        raise
