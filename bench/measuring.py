"""Runs commands in turn within each round, since a machine's speed drifts, and compares their medians."""

import argparse
import math
import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from support.running import children_of

ROOT = Path(__file__).parents[1]
KEEPNET = Path(sys.executable).with_name("keepnet")
PEERS = ROOT / ".venv-peers" / "bin"
OPENJDK = Path("/usr/share/doc/openjdk-17-jre-headless/api")


class Cost(NamedTuple):
    seconds: float
    cpu: float
    memory: float  # MB: the peak of the resident sizes of all its processes together
    largest: float  # MB: the peak of one process
    own_cpu: float  # of the first process alone
    pages: int = 0


def arguments():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("names", nargs="*", help="what to measure, or on which file; see each script")
    return parser.parse_args()


def rounds():
    return range(arguments().rounds)


def measure(command, folder, statuses=(0,), inspect=lambda pid: None, until=lambda seconds: False):
    """With `until`, the cost is counted up to then, and the command is ended."""
    started = time.monotonic()
    with Path(folder, "out").open("wb") as out, Path(folder, "err").open("wb") as err:
        child = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=out, stderr=err)
    together = largest = 0
    with os.fdopen(os.pidfd_open(child.pid)) as ending:
        while not select.select([ending], [], [], 0.1)[0] and not until(time.monotonic() - started):
            sizes = resident_sizes(child.pid)
            together, largest = max(together, sum(sizes)), max([largest, *sizes])
            with suppress(OSError):
                inspect(child.pid)
        cost = Cost(
            time.monotonic() - started, cpu_seconds(child.pid), together, largest, sum(cpu_times(child.pid)[:2])
        )
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(10)
    child.kill()
    if child.wait() not in statuses:
        sys.exit(f"{command[0]} ended with {child.returncode}:\n{Path(folder, 'err').read_text()[-2000:]}")
    return cost


def cpu_times(pid):
    """A process's user and system seconds, and then those of the children that it has waited for."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return [int(tick) / os.sysconf("SC_CLK_TCK") for tick in ticks]


def cpu_seconds(pid):
    """Of a process and all its children, living or not."""
    with suppress(OSError):
        return sum(cpu_times(pid)) + sum(map(cpu_seconds, children_of(pid)))
    return 0


def resident_sizes(pid):
    sizes = []
    with suppress(OSError):
        sizes.append(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20)
        sizes += [size for child in children_of(pid) for size in resident_sizes(child)]
    return sizes


def median_of(costs):
    return Cost(*map(median, zip(*costs, strict=True)))


def report(title, costs):
    """Medians. A ratio is Keepnet's figure in the table over the other's."""
    heading = f"{'pages':>7} {'seconds':>8} {'pages/s':>8} {'CPU ms':>7} {'first':>6} {'MB':>5} {'one':>5}"
    print(f"\n{title}\n{'':8} {heading}   Keepnet's ratio of")
    ours = median_of(costs["keepnet"])
    for name, own in costs.items():
        cost = median_of(own)
        ratios = [
            (ours.pages / ours.seconds) / (cost.pages / cost.seconds),
            (ours.cpu / ours.pages) / (cost.cpu / cost.pages),
            ours.memory / cost.memory if cost.memory else math.nan,  # it ended before the first look
        ]
        print(
            f"{name:8} {cost.pages:7.0f} {cost.seconds:8.1f} {cost.pages / cost.seconds:8.0f} "
            f"{1000 * cost.cpu / cost.pages:7.2f} {1000 * cost.own_cpu / cost.pages:6.2f} "
            f"{cost.memory:5.0f} {cost.largest:5.0f}   "
            + ("" if name == "keepnet" else "speed {:.2f}, CPU {:.2f}, memory {:.2f}".format(*ratios)),
            flush=True,
        )
