"""The commands that change a store, or look after it."""

import sys
from typing import TYPE_CHECKING

import click

from keepnet.cli.commands.answers import opened
from keepnet.cli.options import command, crawl_flag, text_or_json
from keepnet.cli.terminal import Terminal
from keepnet.wording import bytes_text, one_line, plural

if TYPE_CHECKING:
    from keepnet.api.types import MaintenanceReport

_PROBLEMS_SHOWN = 100
_dry_run = click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")


@command("import", "keepnet import site.warc.gz --name site", "keepnet import site.wacz old.arc.gz --name site")
@click.argument("files", nargs=-1, required=True)
@click.option("--name", required=True, metavar="NAME", help="The crawl that they become a run of.")
def import_(terminal: Terminal, files: tuple[str, ...], name: str) -> int:
    """Take in WARC, ARC and WACZ files, or folders of them.

    Exits with 2 if a file was cut or damaged, after importing what is whole.
    """
    from keepnet.transfer.warcs.unpacking import find_sources

    find_sources(files)  # before a store is made
    with opened(terminal, create=True) as store:
        done = store.import_warc(files, name=name)
    runs = f"runs {done.runs[0]} to {done.run}" if len(done.runs) > 1 else f"run {done.run}"
    into = f" into {runs} of {name}" if done.run else ""
    skipped = f"; {done.already_there:,} were there already" if done.already_there else ""
    terminal.say(f"Imported {plural(done.captures, 'capture')} ({plural(done.revisits, 'revisit')}){into}{skipped}.")
    for warning in done.warnings:
        terminal.say(one_line(warning), "yellow")
    for problem in done.problems[:_PROBLEMS_SHOWN]:
        terminal.error(one_line(problem))
    if len(done.problems) > _PROBLEMS_SHOWN:
        terminal.say(f"There were {len(done.problems) - _PROBLEMS_SHOWN:,} more problems.")
    return 2 if done.problems else 0


@command("apply", "keepnet apply keepnet.toml --dry-run")
@click.argument("file")
@_dry_run
def apply(terminal: Terminal, file: str, dry_run: bool) -> None:
    """Save a file's crawls, rules and alerts in the store."""
    from keepnet.api.applying import Application
    from keepnet.api.stores import Store, apply_checked
    from keepnet.errors import NotFoundError
    from keepnet.settings.config import Config

    application = Application(Config(file))  # before a store is made
    try:
        store = opened(terminal, create=not dry_run)
    except NotFoundError:
        store = Store("none")
    with store:
        for one in apply_checked(store, application, dry_run=dry_run):
            terminal.print(
                f"{one.kind} {one.name}: {'would be ' * (dry_run and one.change != 'unchanged')}{one.change}"
            )


@command("stop", "keepnet stop shop")
@click.argument("name")
def stop(terminal: Terminal, name: str) -> None:
    """Stop a crawl that another process is running."""
    with opened(terminal) as store:
        was_running = store.stop(name)
    terminal.say(f"Stopped. Resume it with: keepnet crawl --name {name}" if was_running else f"{name} is not running.")


@command("accept", "keepnet accept shop")
@click.argument("name")
@text_or_json
def accept(terminal: Terminal, name: str, format: str) -> None:
    """Believe a crawl's newest run, which was quarantined."""
    with opened(terminal) as store:
        before, run = store.status(name), store.accept(name)
    if format == "json":
        terminal.print_json(run)
    elif not any(one.quarantined for one in before if one.number == run.number):
        terminal.say(f"Run {run.number} of {name} is not quarantined.")
    else:
        terminal.say(f"Accepted run {run.number} of {name}. See what that changed with: keepnet diff {name}")


@command("delete", "keepnet delete shop")
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help="Don't ask, even on a terminal.")
def delete(terminal: Terminal, name: str, yes: bool) -> None:
    """Remove a crawl with all its pages, or a saved rule or alert."""
    with opened(terminal) as store:
        if sys.stdin.isatty() and not yes:
            click.confirm(f"Delete {name} and all its history?", abort=True, err=True)
        done = store.delete(name)
    terminal.say(f"Deleted {name}" + (f": {_removed(done)}." if done.runs_removed else "."))


@command("verify", "keepnet verify")
@text_or_json
def verify(terminal: Terminal, format: str) -> int:
    """Check the database against the archive.

    Exits with 2 if anything is missing or damaged.
    """
    with opened(terminal) as store:
        found = store.verify()
    counted = f"{plural(found.records, 'record')} in {plural(found.segments, 'segment')}"
    if format == "json":
        terminal.print_json(
            {"ok": found.ok, "segments": found.segments, "records": found.records, "problems": found.problems}
        )
    elif found.ok:
        terminal.print(f"The store is sound: {counted}.", "green")
    else:
        for problem in found.problems[:_PROBLEMS_SHOWN]:
            terminal.print(one_line(f"{problem.where}: {problem.message}"))
        terminal.error(
            f"{plural(len(found.problems), 'problem')} in a store of {counted}; --format json lists them all. "
            "Restore the files from a backup, or fetch the pages again with: keepnet repair"
        )
    return 0 if found.ok else 2


@command("repair", "keepnet repair", "keepnet repair --write-off")
@click.option("--write-off", is_flag=True, help="Give up the lost versions that no site has any longer.")
def repair(terminal: Terminal, write_off: bool) -> int:
    """Fetch again the pages that the archive has lost.

    Exits with 2 if some are still lost.
    """
    from keepnet.api import repairing
    from keepnet.api.types import Control, StoppedError
    from keepnet.cli.progress import STOP_STATUSES, live, run_status, stopping_on_signals

    control = Control()
    try:
        with opened(terminal) as store, stopping_on_signals(control), live(terminal, run_status(control)):
            done = repairing.repair(store, control, write_off=write_off)
    except StoppedError as stop:
        terminal.say("Stopped. The same command goes on.")
        return STOP_STATUSES[stop.reason]
    if done is None:
        terminal.say("The store is sound, and there is nothing to repair.", "green")
        return 0
    restored, left = done.losses
    terminal.say(f"Fetched {plural(done.refetched, 'page')} again, and restored {plural(restored, 'older capture')}.")
    if left:
        terminal.say(f"{'Written off' if write_off else 'Still lost'}: {plural(len(left), 'capture')}", "yellow")
    for url in list(dict.fromkeys(left))[:_PROBLEMS_SHOWN]:
        terminal.say(f"  {one_line(url)}")
    for trouble in done.troubles:
        terminal.error(trouble)
    if not done.after.ok:
        advice = "give those versions up with: keepnet repair --write-off" if left else "see: keepnet verify"
        terminal.error(f"The store is not whole yet. Restore its files from a backup, or {advice}")
    return 0 if done.after.ok else 2


@command("prune", "keepnet prune --older-than 90d --dry-run")
@click.option("--older-than", required=True, metavar="T", help="An age such as 90d, or a date.")
@crawl_flag
@_dry_run
def prune(terminal: Terminal, older_than: str, crawl: str | None, dry_run: bool) -> None:
    """Drop old history. Each URL's newest answer stays."""
    with opened(terminal) as store:
        done = store.prune(older_than, crawl=crawl, dry_run=dry_run)
    counts = f"{plural(done.runs_removed, 'run')} and {plural(done.captures_removed, 'capture')}"
    terminal.say(f"Would remove {counts}." if dry_run else f"Removed {_removed(done)}.")


@command(
    "compact", "keepnet compact", "keepnet compact --pack", "keepnet compact --older-than 90d --to /mnt/cold/keepnet"
)
@click.option("--older-than", metavar="T", help="Only segments whose records are all this old.")
@click.option("--to", metavar="PLACE", help="Move them to a folder or s3://…. Their pages still answer.")
@click.option("--pack", is_flag=True, help="Rewrite them as .warc.zst, which takes far less room.")
def compact(terminal: Terminal, older_than: str | None, to: str | None, pack: bool) -> None:
    """Merge small segments, pack them, or move them to cold storage."""
    with opened(terminal) as store:
        done = store.compact(older_than=older_than, to=to, pack=pack)
    if done.segments_removed:
        terminal.say(
            f"{'Packed' if pack else 'Rewrote'} {plural(done.segments_removed, 'segment')} as {done.segments_written:,}"
            + (f" in {to}" if to else "")
            + (f": {bytes_text(done.bytes_written)}, which saved {bytes_text(done.bytes_freed)}." if pack else ".")
        )
        if pack and done.bytes_freed < done.bytes_written / 4:
            terminal.say("Images, and pages that the server compressed, are kept as they came and don't shrink.")
    else:
        terminal.say(f"There was nothing to {'pack' if pack else 'move' if to else 'merge'}.")


def _removed(done: "MaintenanceReport") -> str:
    counts = f"{plural(done.runs_removed, 'run')}, {plural(done.captures_removed, 'capture')}"
    return f"{counts} and {bytes_text(done.bytes_freed)}"
