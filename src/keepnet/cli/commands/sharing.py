"""The commands of a shared store."""

import sys

import click

from keepnet.cli.options import command, crawl_flag
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import plural, without_password


@command(
    "init",
    "keepnet init --store postgresql://keepnet@db/keepnet --archive s3://pages/keepnet --broker redis://queue",
    "keepnet init --archive s3://pages/laptop      # a folder store whose pages go to S3",
)
@click.option("--archive", metavar="PLACE", help="Where new pages go: s3://BUCKET/PREFIX, or a folder.")
@click.option("--broker", metavar="URL", help="Redis, for workers; or env:NAME, or none.")
def init(terminal: Terminal, archive: str | None, broker: str | None) -> None:
    """Set up a store on PostgreSQL, S3 or both.

    It can be run again, to change the archive or the broker, or to upgrade the store.
    """
    from keepnet.api.resources import stores
    from keepnet.api.setting_up import set_up
    from keepnet.settings.secrets import WITHHELD

    with set_up(terminal.store, archive, broker) as store:
        made = stores.info(store)
        terminal.say(f"The store {made.name} is ready.", "bold green")
        terminal.say(f"  Archive: {made.archive or 'in its folder'}")
        saved = made.broker or "none, so commands do the work themselves"
        terminal.say(f"  Broker: {without_password(saved) if '://' in saved else saved}")
        if WITHHELD in saved:
            terminal.say("  Its password is not saved. Set KEEPNET_BROKER to its whole URL on each machine.", "yellow")
        if made.folder is None:
            terminal.say("Next, with KEEPNET_STORE set to the store's URL", "bold")
            for line in ["worker"] * bool(made.broker) + ["crawl https://example.com"]:
                terminal.say(f"  keepnet {line}", "cyan")


@command("worker", "keepnet worker", "keepnet worker --queues scrape --processes 8")
@click.option(
    "--queues", default="fetch,scrape", metavar="LIST", help="Of fetch, scrape and render. Default fetch,scrape."
)
@click.option("--processes", type=click.IntRange(1, 256), metavar="N", help="Default: one for each core.")
def worker(terminal: Terminal, queues: str, processes: int | None) -> int:
    """Do a shared store's crawls, scrapes and schedules.

    SIGTERM or Ctrl-C saves its work and hands it back.
    """
    from keepnet.api.types import QUEUES
    from keepnet.errors import need_cluster_extra
    from keepnet.procpool.pool import cores
    from keepnet.settings import values

    try:
        chosen = tuple(dict.fromkeys(values.each(values.one_of(*QUEUES), commas=True)(queues)))
    except UsageError as error:
        raise UsageError(f"--queues: {error}") from error
    need_cluster_extra("celery", "A worker")
    from keepnet.cluster.running import run_worker

    count = processes or cores()

    def on_ready() -> None:
        terminal.say(f"Ready for {', '.join(chosen)}, with {count} process{'es' * (count > 1)}.", "bold green")
        sys.stderr.flush()

    return 128 + run_worker(terminal.store, chosen, count, terminal, on_ready)


@command(
    "copy",
    "keepnet copy ./keepnet-store postgresql://keepnet@db/keepnet",
    "keepnet copy ./keepnet-store ./other --crawl shop",
)
@click.argument("source")
@click.argument("destination", required=False)
@crawl_flag
def copy(terminal: Terminal, source: str, destination: str | None, crawl: str | None) -> None:
    """Copy a store's crawls, history and rules into another.

    DESTINATION defaults to --store. What it has already is left alone, so a copy that was stopped can be run again.
    """
    from keepnet.api.resources import stores
    from keepnet.api.stores import Store

    with Store(source) as origin, Store(destination or terminal.store, create=True) as target:
        done = stores.copy(origin, target, crawl, lambda name: terminal.say(f"Copying {name}"))
        counts = f"{plural(len(done.crawls), 'crawl')}, {plural(done.captures, 'capture')}"
        terminal.say(
            f"Copied {counts} and {plural(len(done.rules), 'rule')} to {stores.info(target).name}.", "bold green"
        )
    if done.alerts:
        terminal.say(f"These alerts were copied too, and count from the next run: {', '.join(done.alerts)}.")
    if done.already_there:
        terminal.say(f"Already there: {', '.join(done.already_there)}.")
    for name in done.rules_kept:
        terminal.say(f"The rule {name} was not copied, since that store has another of that name.", "yellow")
