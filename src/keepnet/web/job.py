"""One run, replay or sending of alerts, in a process of its own: `python -m keepnet.web.job ACTION ID`."""

import signal
import sys

from keepnet.api import jobs
from keepnet.api.types import Control
from keepnet.errors import KeepnetError
from keepnet.model import StopReason

_RULE_ACTIONS = ("replay", "retry-failures")


def main(action: str, target: int) -> None:
    if action == "alerts":  # a kill loses nothing here or in a replay, so SIGTERM needs no handler
        jobs.send_alerts(None)
    elif action in _RULE_ACTIONS:
        jobs.run_rule(None, target, retry_failed=action == "retry-failures")
    else:
        control = Control()
        signal.signal(signal.SIGTERM, lambda *_: control.stop(StopReason.SIGTERM))
        jobs.run_crawl(None, target, jobs.Action(action), control)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]))
    except KeepnetError as error:
        sys.exit(f"Error: {error}")
