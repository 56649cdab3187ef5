"""What is said when a run or a scrape ends."""

import shlex
import time
from collections.abc import Iterator

from keepnet.api.running import Crawled
from keepnet.api.types import FAULTS, SKIPS, Control, Run
from keepnet.cli.alerts import show_deliveries
from keepnet.cli.terminal import Terminal
from keepnet.model import FAILURES, HEADERS_ONLY, LIMITS, MORE_LINKS, Cut, Skip
from keepnet.scraping.health import Health
from keepnet.settings.rules.definition import CELLS
from keepnet.wording import bytes_text, inert, one_line, plural, seconds_text

_TRAPS_SHOWN = 10
_CUTS: dict[str, str] = {
    Cut.LENGTH: "--max-size (for a sitemap, 50 MB), and only that much was read.",
    HEADERS_ONLY: "--max-size, so only the headers were kept. Raise it to keep such files.",
    MORE_LINKS: "the limit on links, and only that much was read.",
}


def ending_of(run: Run) -> str:
    if run.state != "finished":
        return run.state + (f" by {run.stopped_by}" if run.stopped_by else "")
    if run.quarantined:
        return "quarantined"
    if run.stopped_by is None:
        return "finished"
    return f"ended at --{run.stopped_by}" if run.stopped_by in LIMITS else f"ended ({run.stopped_by})"


def details_of(run: Run) -> Iterator[tuple[str, str]]:
    """Gives lines, each with its style."""
    if run.outcomes:
        yield "  " + ", ".join(f"{count:,} {outcome}" for outcome, count in run.outcomes.items()), ""
    if bad := {status: count for status, count in run.statuses.items() if status >= 400}:
        yield "  Error statuses: " + ", ".join(f"{count:,} × {status}" for status, count in bad.items()), "yellow"
    for error, count in run.errors.items():
        yield f"  {count:,} × {error}: {FAULTS[error].sentence()}", "yellow"
    for url in run.moved_to[:5]:
        yield f"  A start URL redirects to {one_line(url)}, so that site was crawled.", ""
    if run.only_in_sitemap:
        yield f"  {plural(run.only_in_sitemap, 'page')} only in a sitemap: no page links there.", ""
    if run.skipped:
        yield "Skipped", "bold"
    for reason, count in run.skipped.items():
        yield f"  {count:>7,} {SKIPS[reason].sentence()}", ""
        for trap in run.traps[:_TRAPS_SHOWN] if reason == Skip.TRAP else ():
            yield (
                f"          {trap.urls:,} × {one_line(trap.pattern, 150)}, such as {one_line(trap.example, 150)}",
                "yellow",
            )


def summarize_crawl(terminal: Terminal, crawled: Crawled, control: Control, *, is_kept: bool) -> None:
    run, seconds = crawled.run, time.monotonic() - control.started
    # A database's URL may hold a password, and is left for the reader to add.
    store = f" --store {shlex.quote(terminal.store)}" if terminal.store and "://" not in terminal.store else ""
    if run.state == "running":
        terminal.say(f"{run.crawl}, run {run.number}: the workers have it", "bold green")
        for line in (
            f"status {run.crawl}",
            f"crawl --name {run.crawl}      # follow it; -o then writes all its pages",
            f"stop {run.crawl}",
        ):
            terminal.say(f"  keepnet {line}", "cyan")
        return
    speed = (control.done - control.done_before) / seconds
    ending = ending_of(run) + ", with nothing left to visit" * (ending_of(run) == "finished" and not crawled.notices)
    terminal.say(
        f"{run.crawl}, run {run.number}{' (resumed)' * crawled.is_resumed}: {ending}",
        "bold green"
        if run.state == "finished" and not (run.quarantined or run.stopped_by in FAILURES)
        else "bold yellow",
    )
    pace = f"in {seconds_text(seconds)}, {speed:,.1f} a second"
    if crawled.is_resumed:  # the time is this command's alone
        pace = f"in all, {max(0, control.done - control.done_before):,} more in {seconds_text(seconds)}"
    terminal.say(f"  {plural(run.visited, 'URL')} {pace}, {bytes_text(run.size)} new")
    for line, style in details_of(run):
        terminal.say(line, style)
    for limit, count in control.cut_short.items():
        terminal.say(f"  {plural(count, 'answer')} passed {_CUTS[limit]}", "yellow")
    if crawled.mirrored:
        terminal.say(f"Wrote {plural(crawled.mirrored.files, 'file')} to {crawled.settings.mirror}")
        if crawled.mirrored.incomplete:
            terminal.say(
                f"  {crawled.mirrored.incomplete:,} left out: they broke off, or passed --max-size or --head.", "yellow"
            )
    for health in crawled.health:
        summarize_rule(terminal, health)
    show_deliveries(terminal, [one for one in crawled.deliveries if one.error is None])  # the rest were warned of
    for line in "\n".join(crawled.notices).splitlines():
        terminal.say(inert(line), "yellow")
    if (
        run.state == "finished"
        and crawled.is_one_html_page
        and not (run.skipped or run.quarantined or crawled.notices)
        and crawled.settings.render == "never"
    ):
        terminal.say(
            "Only one page was found. If scripts make its links, try --render auto; or try --sitemaps.", "yellow"
        )
    if is_kept:
        terminal.say("Next", "bold")
        for line in _next_steps(run):
            terminal.say(f"  keepnet {line}{store}", "cyan")


def summarize_rule(terminal: Terminal, health: Health) -> None:
    shares = ", ".join(f"{name} {_percent(share)}" for name, share in health.filled.items() if name != CELLS)
    filled = f" Filled: {shares}" if shares and health.items + health.dropped else ""
    terminal.say(
        f"{health.rule.name}: {plural(health.items, 'item')} from {plural(health.matched, 'page')}.{filled}", "bold"
    )
    for line in health.warnings:
        terminal.say(line, "yellow")


def _percent(share: float) -> str:
    """Writes a share as a percentage that is never rounded to all or nothing."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def _next_steps(run: Run) -> Iterator[str]:
    if run.state != "finished":
        yield f"crawl --name {run.crawl}"
        return
    if (
        run.stopped_by in FAILURES
        or run.outcomes.get("failed")
        or any(status == 429 or status >= 500 for status in run.statuses)
    ):
        yield f"crawl --name {run.crawl} --retry-failed"
    if run.quarantined:
        yield f"export {run.crawl} --run {run.number}"
        yield f"accept {run.crawl}"
        return
    if run.number > 1:
        yield f"diff {run.crawl}"
    yield f"""sql "SELECT url, status, title FROM pages WHERE crawl = '{run.crawl}'\""""
    if run.skipped:
        yield "why URL"
