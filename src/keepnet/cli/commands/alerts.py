"""The `alerts` command."""

import click

from keepnet.cli.alerts import NO_ALERTS, show_alerts, show_deliveries, show_messages
from keepnet.cli.commands.answers import opened
from keepnet.cli.options import command, text_or_json
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError


@command("alerts", "keepnet alerts", "keepnet alerts price-drop --test", "keepnet alerts keepnet.toml --replay")
@click.argument("name", required=False)
@click.option("--test", is_flag=True, help="Send a sample to each address.")
@click.option("--replay", is_flag=True, help="List what would have been sent over the stored history.")
@click.option("--send", is_flag=True, help="Send all that waits, now.")
@text_or_json
def alerts(terminal: Terminal, name: str | None, test: bool, replay: bool, send: bool, format: str) -> int:
    """Show alerts, with what they sent and what failed.

    With --test or --replay, NAME may be a file whose alerts are not saved yet. Exits with 2 if a sending fails.
    """
    if test + replay + send > 1:
        raise UsageError("Give one of --test, --replay and --send.")
    with opened(terminal) as store:
        if (test or replay or send) and name is None and not store.alerts():
            raise UsageError(NO_ALERTS)
        if replay:
            messages = store.replay_alerts(name)
            terminal.print_json(list(messages)) if format == "json" else show_messages(terminal, messages)
        elif test or send:
            deliveries = store.test_alerts(name) if test else store.send_alerts()
            terminal.print_json(deliveries) if format == "json" else show_deliveries(terminal, deliveries)
            if not deliveries:
                terminal.say("Nothing waits to be sent.")
            return 2 * any(one.error for one in deliveries)
        else:
            found = store.alerts(name)
            terminal.print_json(found) if format == "json" else show_alerts(terminal, found)
    return 0
