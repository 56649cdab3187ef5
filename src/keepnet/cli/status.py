"""What `status` shows: crawls, runs, and the workers of a shared store."""

import json

from msgspec.structs import asdict

from keepnet import clock
from keepnet.api.resources import activity
from keepnet.api.resources.crawls import archive_bytes, described_runs, list_crawls, settings_type, start_urls
from keepnet.api.resources.rules import list_rules
from keepnet.api.stores import Store
from keepnet.api.types import Cluster, Run
from keepnet.cli.alerts import show_waiting
from keepnet.cli.summary import details_of, ending_of
from keepnet.cli.terminal import Terminal
from keepnet.settings.schema import key_of, options_of
from keepnet.settings.spelling import with_unit
from keepnet.wording import bytes_text, one_line

_RUN_HEADING = ("Run", "State", "Started (UTC)", "Visited", "Queued", "Errors", "Archive")


def show_status(terminal: Terminal, store: Store, name: str | None, *, as_json: bool) -> None:
    crawls, is_brief = list_crawls(store, name), name is None and not as_json
    runs = {one.id: described_runs(store, one, 1) if is_brief else described_runs(store, one) for one in crawls}
    rules, cluster = list_rules(store), activity.cluster(store)
    if as_json:
        keys = ("settings", "schedule", "timezone")
        listed = [
            {"name": one.name, "kind": one.kind, "urls": start_urls(store, one)}
            | {key: getattr(one, key) for key in keys}
            | {"archive_bytes": archive_bytes(store, one), "runs": runs[one.id]}
            for one in crawls
        ]
        versions = [{"name": key, "version": one.version} for key, one in rules.items()]
        terminal.print_json(
            {"crawls": listed, "rules": versions, "alerts": store.alerts()} | (asdict(cluster) if cluster else {})
        )
    elif name is None:
        rows = [
            (one.name, *_run_row(runs[one.id][0], archive_bytes(store, one)))
            if runs[one.id]
            else (one.name, "", "not run yet", *[""] * 5)
            for one in crawls
        ]
        terminal.print_table(("Crawl", *_RUN_HEADING), rows)
        if rules:
            terminal.print("\nRules: " + ", ".join(f"{key} (version {one.version})" for key, one in rules.items()))
        if alerts := store.alerts():
            terminal.print("Alerts: " + ", ".join(one.name for one in alerts))
        if cluster:
            _show_cluster(terminal, cluster)
    for crawl in crawls if name is not None and not as_json else ():
        terminal.print(f"{crawl.name}: {' '.join(crawl.starts.head[:3])}{' …' * (crawl.starts.size > 3)}", "bold")
        options = options_of(settings_type(crawl.kind))
        spelt = {key: with_unit(options[key], value) or value for key, value in crawl.settings.items()}
        for key, value in (spelt | ({"schedule": crawl.schedule} if crawl.schedule else {})).items():
            terminal.print(f"  {key_of(key)} = {json.dumps(value, ensure_ascii=False)}")
        terminal.print_table(_RUN_HEADING, (_run_row(run, run.archive_bytes) for run in runs[crawl.id]))
        for run in runs[crawl.id][-1:]:
            terminal.print(f"Run {run.number}", "bold")
            if run.quarantined:
                terminal.print(f"  Quarantined: {run.quarantined}. Believe it with: keepnet accept {crawl.name}", "red")
            for line, style in details_of(run):
                terminal.print(line, style)
        if crawl.trouble:
            terminal.print(f"Trouble: {one_line(crawl.trouble, 500)}", "red")
    if not as_json:
        show_waiting(terminal, store.alerts())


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


def _run_row(run: Run, size: int) -> tuple[object, ...]:
    errors = sum(run.errors.values()) + sum(count for status, count in run.statuses.items() if status >= 400)
    return run.number, ending_of(run), clock.readable(run.started_at), run.visited, run.queued, errors, bytes_text(size)
