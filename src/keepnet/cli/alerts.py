"""The `alerts` command, and how alerts look in a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from keepnet import clock
from keepnet.cli.answers import opened
from keepnet.cli.options import command, text_or_json
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import one_line, plural

if TYPE_CHECKING:
    from keepnet.alerts.messages import Message
    from keepnet.alerts.sending import Delivery
    from keepnet.api.alerting import AlertStatus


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
            raise UsageError(_NONE)
        if replay:
            messages = store.replay_alerts(name)
            terminal.print_json(list(messages)) if format == "json" else _show_messages(terminal, messages)
        elif test or send:
            deliveries = store.test_alerts(name) if test else store.send_alerts()
            terminal.print_json(deliveries) if format == "json" else show_deliveries(terminal, deliveries)
            if not deliveries:
                terminal.say("Nothing waits to be sent.")
            return 2 * any(one.error for one in deliveries)
        else:
            found = store.alerts(name)
            terminal.print_json(found) if format == "json" else _show_alerts(terminal, found)
    return 0


_NONE = "The store has no alert. Write an [alert.NAME] table, and save it with: keepnet apply FILE"


def show_deliveries(terminal: Terminal, deliveries: Sequence["Delivery"]) -> None:
    for one in deliveries:
        if one.error:
            terminal.error(f"{one.alert} was not sent to {one.address}: {one.error}.")
        else:
            terminal.say(f"Sent to {one.address}: {one.message.title}", "green")


def show_waiting(terminal: Terminal, statuses: Iterable["AlertStatus"]) -> None:
    for name, one in ((status.name, one) for status in statuses for one in status.waiting):
        line = f"{name}: {plural(one.messages, 'message')} not yet sent to {one.address}"
        if one.error and one.next_try:
            line += f": {one.error} ({plural(one.attempts, 'attempt')})"
        terminal.print(f"{one_line(line)}. Try now with: keepnet alerts --send", "red")


def _show_alerts(terminal: Terminal, statuses: list["AlertStatus"]) -> None:
    for one in statuses:
        terminal.print(f"{one.name}: {one.watches}", "bold")
        terminal.print(f"  on {', '.join(one.on)}" + f", when {one_line(one.when or '')}" * bool(one.when))
        terminal.print(f"  to {', '.join(one.notify)}")
        last = f", the last at {clock.readable(one.last_sent)} UTC" if one.last_sent else ""
        terminal.print(f"  {plural(one.sent, 'message')} sent{last}")
        show_waiting(terminal, [one])
    if not statuses:
        terminal.say(_NONE)


def _show_messages(terminal: Terminal, messages: Iterable["Message"]) -> None:
    count = 0
    for message in messages:
        count += 1
        terminal.print(message.title, "bold")
        for line in filter(None, message.text.splitlines()):
            terminal.print(f"  {line}")
    terminal.say(f"{plural(count, 'message')} would have been sent.", "bold")
