"""How the store's answers look in a terminal."""

import json
import sys
from collections import Counter
from itertools import groupby

from msgspec.structs import asdict

from keepnet import clock
from keepnet.api.stores import Store, storage_of
from keepnet.cli.summary import details_of, ending_of
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.history.changes import Diff, ItemChange, PageChange
from keepnet.history.provenance import Explanation
from keepnet.history.versions import Version
from keepnet.records import Kind
from keepnet.settings.files import writing
from keepnet.store.archive import Record
from keepnet.store.crawls import all_crawls, crawls_matching
from keepnet.store.database import NO_LIMIT
from keepnet.store.pages import Page, pieces_of, stored
from keepnet.store.rules import saved_rules
from keepnet.store.runs import Run, describe_run, runs_of
from keepnet.store.workers import Cluster, describe_cluster
from keepnet.wording import bytes_text, one_line

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "changed": ("~", "yellow")}
_DIFF_LINES = 40


def show_status(terminal: Terminal, store: Store, name: str | None, *, as_json: bool) -> None:
    storage = storage_of(store)
    crawls = all_crawls(storage.db, None) if name is None else crawls_matching(storage.db, name, None)
    limit = 1 if name is None and not as_json else NO_LIMIT
    runs = {
        one.id: [describe_run(storage, one, run) for run in reversed(runs_of(storage.db, one.id, limit))]
        for one in crawls
    }
    rules, cluster = saved_rules(storage.db), describe_cluster(storage.db) if storage.broker else None
    if as_json:
        keys = ("name", "kind", "urls", "settings", "schedule", "timezone")
        listed = [{key: getattr(one, key) for key in keys} | {"runs": runs[one.id]} for one in crawls]
        versions = [{"name": key, "version": one.version} for key, one in rules.items()]
        terminal.print_json({"crawls": listed, "rules": versions} | (asdict(cluster) if cluster else {}))
    elif name is None:
        rows = [
            (one.name, *(_run_row(runs[one.id][0]) if runs[one.id] else ("", "not run yet", *[""] * 4)))
            for one in crawls
        ]
        terminal.print_table(("Crawl", *_RUN_HEADING), rows)
        if rules:
            terminal.print("\nRules: " + ", ".join(f"{key} (version {one.version})" for key, one in rules.items()))
        if cluster:
            _show_cluster(terminal, cluster)
    for crawl in crawls if name is not None and not as_json else ():
        terminal.print(f"{crawl.name}: {' '.join(crawl.urls[:3])}{' …' * (len(crawl.urls) > 3)}", "bold")
        for key, value in (crawl.settings | ({"schedule": crawl.schedule} if crawl.schedule else {})).items():
            terminal.print(f"  {key.strip('_').replace('_', '-')} = {json.dumps(value, ensure_ascii=False)}")
        terminal.print_table(_RUN_HEADING, map(_run_row, runs[crawl.id]))
        for run in runs[crawl.id][-1:]:
            terminal.print(f"Run {run.number}", "bold")
            for line, style in details_of(run):
                terminal.print(line, style)
        if crawl.trouble:
            terminal.print(f"Trouble: {one_line(crawl.trouble, 500)}", "red")


def _show_cluster(terminal: Terminal, cluster: Cluster) -> None:
    terminal.print()
    stages = [(one.queue, one.backlog, one.hosts, one.processes) for one in cluster.stages]
    terminal.print_table(("Queue", "Backlog", "Hosts", "Processes"), stages)
    terminal.print()
    if cluster.workers:
        rows = [(one.name, ",".join(one.queues), one.processes, one.version) for one in cluster.workers]
        terminal.print_table(("Worker", "Queues", "Processes", "Version"), rows)
    else:
        terminal.print("No worker is running. Start one with: keepnet worker", "yellow")
    if cluster.leases:
        terminal.print()
        leases = [(one.id, one.worker, one.crawl, one.hosts, clock.readable(one.expires_at)) for one in cluster.leases]
        terminal.print_table(("Lease", "Worker", "Crawl", "Hosts", "Good until (UTC)"), leases)


_RUN_HEADING = ("Run", "State", "Started (UTC)", "Visited", "Queued", "Errors")


def _run_row(run: Run) -> tuple[object, ...]:
    errors = sum(run.errors.values()) + sum(count for status, count in run.statuses.items() if status >= 400)
    return run.number, ending_of(run), clock.readable(run.started_at), run.visited, run.queued, errors


def show_explanations(terminal: Terminal, explanations: list[Explanation]) -> None:
    if not explanations:
        terminal.print("No crawl in the store has run yet.")
    for one in explanations:
        terminal.print(f"{one.crawl}, run {one.run}: {one_line(one.url)}", "bold")
        terminal.print(f"  {one_line(one.message)}", "green" if one.state == "visited" and not one.reason else "yellow")
        if one.path:
            terminal.print(f"  Found at depth {one.depth}:")
        for index, step in enumerate(one.path):
            if index < 3 or index >= len(one.path) - 10:
                terminal.print(f"    {step.via:>8}  {one_line(step.url)}")
            elif index == 3:
                terminal.print("           …")


def show_page(terminal: Terminal, page: Page, view: str, output: str | None) -> None:
    place = stored(page)
    is_terminal = output in (None, "-") and sys.stdout.isatty()
    if page.redirect:
        terminal.say(f"It redirects to {page.redirect}", "yellow")
    elif page.truncated and view != "headers":
        terminal.say("The store has only part of this body. `keepnet why` says what cut it.", "yellow")
    if view == "headers":
        head = Record(place.raw).head if place.raw else b""
        text = head.decode("utf-8", "replace").replace("\r\n", "\n").strip() or f"content-type: {page.content_type}"
    elif view == "raw" and not is_terminal:
        with writing(output) as file:
            file.writelines(pieces_of(page))
        return
    elif place.body.kind is Kind.OTHER:
        raise UsageError(f"That is a file of type {page.content_type}, not text. Save it with: --as raw -o FILE")
    elif view == "raw":
        text = place.body._replace(location=place.raw, size=max(place.body.size, 2**26)).document().source
    else:
        text = getattr(page, view) or ""
    if is_terminal:
        terminal.print(text)
    else:
        with writing(output) as file:
            file.write(text.encode("utf-8", "replace") + b"\n")


def show_versions(terminal: Terminal, versions: list[Version]) -> None:
    terminal.print_table(
        ("Crawl", "Runs", "First seen (UTC)", "Change", "Status", "Size", "Title"),
        (
            (
                one.crawl,
                str(one.first_run) + f"-{one.last_run}" * (one.last_run != one.first_run),
                clock.readable(one.first_seen),
                one.change,
                one.status,
                one.size and bytes_text(one.size),
                one.note or one.title,
            )
            for one in versions
        ),
    )


def show_diff(terminal: Terminal, diff: Diff, only: str | None) -> None:
    terminal.print(f"{diff.crawl}: run {diff.from_run} to run {diff.to_run}", "bold")
    if only != "items":
        terminal.print(f"Pages: {_counts(diff.pages)}", "bold")
    for page in diff.pages:
        mark, style = _MARKS[page.change]
        terminal.print(f"{mark} {one_line(page.url)}", style)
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
