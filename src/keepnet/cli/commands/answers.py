"""The commands that answer from the store."""

import sys
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.options import command, crawl_flag, output_flags, processes_flag, stacked, text_or_json, which_pages
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.settings.crawl import EXTRA_FIELDS
from keepnet.wording import plural

if TYPE_CHECKING:
    from keepnet.api.stores import Store

ROW_FORMATS = "table, jsonl, json, csv or parquet"
_part_flags = stacked(
    click.option("--content-selector", metavar="CSS", help="The part of a page that text comes from."),
    click.option("--drop", multiple=True, metavar="CSS", help="Leave this out of a page's text."),
)
_body_flags = stacked(
    click.option("--json", metavar="BODY", help="The POST that had this body, or @FILE."),
    click.option("--form", multiple=True, metavar="K=V", help="The POST that had these fields."),
)


def opened(terminal: Terminal, *, create: bool = False) -> "Store":
    from keepnet.api.stores import Store

    return Store(terminal.store, create=create)


@command(
    "sql",
    "keepnet sql 'SELECT `span.name`, `span.price` FROM `shop.div#listtable ul li`'",
    """keepnet sql "SELECT status, count(*) FROM pages WHERE crawl = 'shop' GROUP BY 1\"""",
    "keepnet sql --file prices.sql --history -o prices.parquet",
)
@click.argument("query", required=False)
@click.option("-f", "--file", metavar="FILE", help="Read the query from a file; - is standard input.")
@_part_flags
@which_pages
@output_flags(ROW_FORMATS)
@processes_flag
def sql(
    terminal: Terminal, query: str | None, file: str | None, output: str | None, format: str | None, **options: Any
) -> None:
    """Query stored pages with DuckDB's SQL.

    The tables are pages, captures, links, runs, each saved rule, and `crawl.selector` in backticks.
    """
    from keepnet.settings.files import read_text

    if (query and file) or not (query or file or not sys.stdin.isatty()):
        raise UsageError("Give one query: as an argument in single quotes, with --file, or on standard input.")
    if query is None or query == "-" or (query.lower().endswith(".sql") and " " not in query):
        query = read_text(file or query or "-")
    with opened(terminal) as store:
        count = store.sql(query, **options).write(output, format)
    if output not in (None, "-"):
        terminal.say(f"Wrote {plural(count, 'row')} to {output}")


@command("status", "keepnet status", "keepnet status shop --format json")
@click.argument("name", required=False)
@text_or_json
def status(terminal: Terminal, name: str | None, format: str) -> None:
    """List crawls, or one crawl's runs and counts."""
    from keepnet.cli.status import show_status

    with opened(terminal) as store:
        show_status(terminal, store, name, as_json=format == "json")


@command("why", "keepnet why https://example.com/missing-page")
@click.argument("url")
@crawl_flag
@_body_flags
@text_or_json
def why(terminal: Terminal, url: str, format: str, **which: Any) -> None:
    """Say how a URL was found, or what kept it out."""
    from keepnet.cli.views import show_explanations

    with opened(terminal) as store:
        explanations = store.why(url, **which)
    terminal.print_json(explanations) if format == "json" else show_explanations(terminal, explanations)


@command("show", "keepnet show https://example.com/ --as markdown", "keepnet show https://example.com/ --at 2026-03-01")
@click.argument("url")
@crawl_flag
@_body_flags
@click.option("--at", metavar="TIME", help="As it stood then.")
@click.option(
    "--as",
    "view",
    type=click.Choice(["raw", "html", "text", "markdown", "main", "headers"], case_sensitive=False),
    default="raw",
    help="Default raw; html is cleaned UTF-8, and main the main content as Markdown.",
)
@_part_flags
@click.option("-o", "--output", metavar="FILE", help="Write here, and not to standard output.")
def show(terminal: Terminal, url: str, view: str, output: str | None, **which: Any) -> None:
    """Print a stored page."""
    from keepnet.cli.views import show_page

    with opened(terminal) as store:
        show_page(terminal, store.show(url, **which), view, output)


@command("history", "keepnet history https://example.com/pricing")
@click.argument("url")
@crawl_flag
@_body_flags
@text_or_json
def history(terminal: Terminal, url: str, format: str, **which: Any) -> None:
    """List the versions of a page."""
    from keepnet.cli.changes import show_versions

    with opened(terminal) as store:
        versions = store.history(url, **which)
    terminal.print_json(versions) if format == "json" else show_versions(terminal, versions)


@command(
    "diff",
    "keepnet diff shop",
    "keepnet diff shop --from 1 --to 5 --only items",
    "keepnet diff shop --from 2026-03-01 --to 2026-03-08",
    "keepnet diff shop --field price --exit-code",
)
@click.argument("name")
@click.option("--from", "from_run", metavar="RUN|TIME", help="Default: the run before --to.")
@click.option("--to", "to_run", metavar="RUN|TIME", help="Default: the last run.")
@click.option("--rule", metavar="FILE|RULE", help="Compare this rule's items. Default: each saved rule's.")
@click.option("--only", type=click.Choice(["pages", "items"]), help="Leave the other out.")
@click.option("--main", is_flag=True, help="Compare only main content.")
@click.option("--field", multiple=True, metavar="NAME", help="Compare only this field of the items. Repeatable.")
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything changed.")
@_part_flags
@text_or_json
def diff(terminal: Terminal, name: str, only: str | None, exit_code: bool, format: str, **options: Any) -> int:
    """Show pages and items that changed between two runs or times."""
    from msgspec.structs import replace

    from keepnet.cli.changes import show_diff

    if options["field"] and only == "pages":
        raise UsageError("--field compares items. Leave out --only pages.")
    with opened(terminal) as store:
        found = store.diff(name, **options)
    found = replace(found, **{"items" if only == "pages" else "pages": []}) if only else found
    terminal.print_json(found) if format == "json" else show_diff(
        terminal, found, "items" if options["field"] else only
    )
    return int(exit_code and bool(found.pages or found.items))


@command(
    "export",
    "keepnet export docs --with markdown --changed-since 3 -o changes.jsonl",
    "keepnet export docs --history -o docs.wacz",
    "keepnet export docs --format files --convert-links -o site",
    "keepnet export docs --format markdown -o docs",
)
@click.argument("name")
@output_flags("jsonl, json, csv, parquet, table, warc, wacz, files or markdown")
@click.option("--with", "with_", multiple=True, metavar="LIST", help=f"More fields: {', '.join(EXTRA_FIELDS)}.")
@_part_flags
@click.option("--changed-since", metavar="RUN|TIME", help="Only what was added, changed or removed after it.")
@click.option("-k", "--convert-links", is_flag=True, help="Make the files' links work from disk.")
@click.option("--trust-server-names", is_flag=True, help="Name a redirected file after the URL where it ended.")
@which_pages
def export(terminal: Terminal, name: str, output: str | None, **options: Any) -> None:
    """Write a crawl's pages as rows, a WARC or a WACZ, files or Markdown."""
    if options["format"] in ("warc", "wacz") and output in (None, "-") and sys.stdout.isatty():
        raise UsageError("An archive is not text. Name a file with -o.")
    with opened(terminal) as store:
        count = store.export(name, output, **options)
    if output not in (None, "-"):
        terminal.say(f"Wrote {plural(count, 'page')} to {output}")
