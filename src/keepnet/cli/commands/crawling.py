"""The commands that use the network: `crawl`, `check` and `demo`."""

import os
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from keepnet.cli.options import command, config_flag, given, output_flags, settings_flags, worker_flags
from keepnet.cli.terminal import Terminal
from keepnet.errors import BusyError, KeepnetError, UsageError
from keepnet.model import QuarantineCause, StopReason
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.schema import as_flag

if TYPE_CHECKING:
    from keepnet.api.types import RunRequest

_REPORT_FORMATS = ("text", "json", "csv", "junit", "sarif", "github", "markdown", "html")
_TOO_FEW = 3


@command(
    "crawl",
    "keepnet crawl https://example.com -o pages.jsonl",
    "keepnet crawl example.com/docs/ --no-parent --rate 2/s --mirror docs --convert-links",
    "keepnet crawl --name shop      # a saved crawl again; flags given here hold for this run only",
    "keepnet crawl                  # whatever in the store is unfinished or due",
)
@click.argument("urls", nargs=-1)
@click.option("--name", metavar="NAME", help="Default: the first URL, with dashes.")
@click.option("--input-file", metavar="FILE", help="Start URLs, as a list or CSV; - is standard input.")
@click.option("-o", "--output", metavar="FILE", help="A JSON line for each URL; - is standard output.")
@click.option("--format", type=click.Choice(["jsonl"]), expose_value=False, help="The only one; see `export` for more.")
@click.option("--restart", is_flag=True, default=None, help="Begin a new run, even if the last was interrupted.")
@click.option("--retry-failed", is_flag=True, default=None, help="Ask again only for what failed in the last run.")
@worker_flags
@config_flag
@settings_flags(CrawlSettings)
def crawl(terminal: Terminal, urls: tuple[str, ...], output: str | None, config: str | None, **flags: Any) -> int:
    """Fetch a site into the store, or resume doing so."""
    from keepnet.api.crawls import request_of
    from keepnet.api.types import NotDueError
    from keepnet.settings.config import find_config

    options = given(flags) | {"config": find_config(config)}
    request = request_of(urls, options, as_flag)
    if request.starts.urls or request.name:
        return _crawl(terminal, request, output)
    status = 0
    for name, due_at in _waiting(terminal, output).items():
        try:
            request = request_of((), options | {"name": name}, as_flag)
            request.due_at, request.resumes_stopped = due_at, True
            status = max(status, _crawl(terminal, request, output))
        except (NotDueError, BusyError):  # another process was first
            continue
        except KeepnetError as error:  # one site that is down must not hold back the rest
            terminal.error(f"{name}: {error}")
            status = max(status, 2)
        if status > 128:
            break
    return status


def _waiting(terminal: Terminal, output: str | None) -> dict[str, int]:
    from keepnet.api.resources import crawls
    from keepnet.api.stores import Store
    from keepnet.api.types import CRAWL
    from keepnet.cli.alerts import show_deliveries
    from keepnet.errors import NotFoundError

    try:
        with Store(terminal.store) as store:
            waiting = crawls.waiting(store, crawls.unfinished(store))
            names = {crawl.name: due_at for crawl, due_at in waiting if crawl.kind == CRAWL}
            if not names:
                show_deliveries(terminal, store.send_alerts())
    except NotFoundError:
        raise UsageError("There is nothing to crawl. Give a start URL: keepnet crawl https://example.com") from None
    if len(names) > 1 and output not in (None, "-"):
        raise UsageError(f"Several crawls are waiting, and -o takes one. Pick it with --name: {', '.join(names)}.")
    if not names:
        terminal.say("Nothing is unfinished or due. Give a start URL, or run a saved crawl again with --name.")
    return names


def _crawl(terminal: Terminal, request: "RunRequest", output: str | None) -> int:
    from keepnet.api.running import Crawl
    from keepnet.api.types import Control, StoppedError
    from keepnet.cli.progress import STOP_STATUSES, live, run_status, stopping_on_signals
    from keepnet.cli.summary import summarize_crawl

    control = Control()
    shares_screen = output == "-" and sys.stdout.isatty()
    with stopping_on_signals(control), closing(Crawl(request, terminal.store, output)) as job:
        try:
            with live(terminal, run_status(control), enabled=not shares_screen):
                crawled = job.run(control)
        except StoppedError as stop:
            return STOP_STATUSES[stop.reason]
        summarize_crawl(terminal, crawled, control, is_kept=job.is_kept)
    if control.stopped_by == StopReason.CLOSED_OUTPUT:
        raise BrokenPipeError
    if control.stopped_by is not None:
        return STOP_STATUSES[control.stopped_by]
    if crawled.quarantined_by in (QuarantineCause.MIN_PAGES, QuarantineCause.MIN_ITEMS):
        terminal.error(f"Too little was found: {crawled.run.quarantined}.")
        return _TOO_FEW
    return 2 if crawled.run.stopped_by == StopReason.FOLLOW_FAILED else 0


@command(
    "check",
    "keepnet check https://blog.example",
    "keepnet check ./public --base-url https://blog.example",
    "keepnet check README.md docs/ --offline",
    "keepnet check ./public --sources . --fix --dry-run",
)
@click.argument("inputs", nargs=-1)
@click.option("--input-file", metavar="FILE", help="URLs and paths, as a list or CSV; - is standard input.")
@click.option("--name", metavar="NAME", help="With --store, what it is saved as, for an alert to name.")
@output_flags(", ".join(_REPORT_FORMATS))
@click.option("--restart", is_flag=True, default=None, help="With --store, don't resume an interrupted check.")
@config_flag
@settings_flags(CheckSettings)
def check(
    terminal: Terminal,
    inputs: tuple[str, ...],
    output: str | None,
    format: str | None,
    config: str | None,
    **flags: Any,
) -> int:
    """Find broken links in a site, a built folder or Markdown.

    Exits with 1 if there are any. It leaves nothing behind unless --store is given.
    """
    from keepnet.api.checks import checker_for, run_check
    from keepnet.api.types import Control, StoppedError
    from keepnet.checking.formats.text import styled_lines
    from keepnet.checking.formats.words import totals
    from keepnet.cli.progress import STOP_STATUSES, live, run_status, stopping_on_signals
    from keepnet.settings.config import find_config
    from keepnet.settings.files import format_of, writing
    from keepnet.wording import one_line

    format, control = format_of(output, format, _REPORT_FORMATS, "text"), Control()
    checker = checker_for(inputs, given(flags) | {"config": find_config(config)}, control, as_flag)
    place = terminal.store or os.environ.get("KEEPNET_STORE") or None
    try:
        with writing(output) as file:
            with stopping_on_signals(control), live(terminal, run_status(control)):
                report = run_check(checker, place, control, locates_skipped=format in ("json", "csv", "html"))
            if format != "text" or output not in (None, "-"):
                file.write(report.render(format).encode("utf-8", "replace"))
                terminal.say(totals(report), "bold")
            elif checker.is_dry_run:
                file.write(report.diff.encode("utf-8", "surrogateescape"))
                for line in [*report.notes, totals(report)]:
                    terminal.say(one_line(line))
            elif not (terminal.quiet and report.ok):
                for line, style in styled_lines(report):
                    terminal.print(line, style)
    except StoppedError as stop:
        terminal.say(f"Stopped. {'The same command resumes it.' if place else 'With --store, a check can be resumed.'}")
        return STOP_STATUSES[stop.reason]
    return int(not report.ok)


@command("demo", "keepnet demo", "keepnet demo --serve --port 8000")
@click.option("--serve", is_flag=True, help="Only serve the sample site, until Ctrl-C.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one.")
@click.option(
    "--day", type=click.IntRange(0, 100_000), metavar="N", help="With --serve, the shop's day. Default: today."
)
def demo(terminal: Terminal, serve: bool, port: int, day: int | None) -> None:
    """Crawl, check and query a sample site, and learn and mend a rule on it.

    The site is served on loopback. The store is thrown away unless --store is given.
    """
    from keepnet.cli import tour

    if serve:
        tour.serve(terminal, port, day)
    else:
        tour.take_tour(terminal, port)
