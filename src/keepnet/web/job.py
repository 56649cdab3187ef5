"""One run, replay, indexing or sending of alerts, in a process of its own: `python -m keepnet.web.job ACTION ID`."""

import signal
import sys

from keepnet.api import jobs
from keepnet.api.types import Control
from keepnet.errors import KeepnetError
from keepnet.model import StopReason


def main(action: str, target: int) -> None:
    if action == "alerts":  # a kill loses nothing in any but a run, so SIGTERM needs no handler
        jobs.send_alerts(None)
    elif action == "index":
        jobs.index_pages(None)
    elif action in ("replay", "retry-failures", "catch-up"):
        jobs.run_rule(None, target, retry_failed=action == "retry-failures", only_missed=action == "catch-up")
    else:
        control = Control()
        signal.signal(signal.SIGTERM, lambda *_: control.stop(StopReason.SIGTERM))
        jobs.run_crawl(None, target, jobs.Action(action), control)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]))
    except KeepnetError as error:
        sys.exit(f"Error: {error}")
