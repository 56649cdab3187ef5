"""How alerts look in a terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from keepnet import clock
from keepnet.cli.terminal import Terminal
from keepnet.wording import one_line, plural

if TYPE_CHECKING:
    from keepnet.alerts.messages import Message
    from keepnet.alerts.sending import Delivery
    from keepnet.api.alerting import AlertStatus

NO_ALERTS = "The store has no alert. Write an [alert.NAME] table, and save it with: keepnet apply FILE"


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


def show_alerts(terminal: Terminal, statuses: list["AlertStatus"]) -> None:
    for one in statuses:
        terminal.print(f"{one.name}: {one.watches}", "bold")
        terminal.print(f"  on {', '.join(one.on)}" + f", when {one_line(one.when or '')}" * bool(one.when))
        terminal.print(f"  to {', '.join(one.notify)}")
        last = f", the last at {clock.readable(one.last_sent)} UTC" if one.last_sent else ""
        terminal.print(f"  {plural(one.sent, 'message')} sent{last}")
        show_waiting(terminal, [one])
    if not statuses:
        terminal.say(NO_ALERTS)


def show_messages(terminal: Terminal, messages: Iterable["Message"]) -> None:
    count = 0
    for message in messages:
        count += 1
        terminal.print(message.title, "bold")
        for line in filter(None, message.text.splitlines()):
            terminal.print(f"  {line}")
    terminal.say(f"{plural(count, 'message')} would have been sent.", "bold")
