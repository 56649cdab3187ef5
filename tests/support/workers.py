"""Workers as an operator starts them, and many hosts for them to crawl."""

import os
import signal
import subprocess
import sys
import tempfile
from bisect import bisect_left
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

from support.programs import nginx
from support.running import PATIENCE, cli, wait_until


class Worker:
    """In a process group of its own, so that a signal can reach all of it, as the death of its machine would."""

    def __init__(self, *flags, command=("-m", "keepnet", "worker", "--processes", "1"), echo=True, **variables):
        self._echo = echo
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            [sys.executable, *command, *map(str, flags)],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=os.environ | variables,
            start_new_session=True,
        )

    @property
    def said(self):
        return Path(self._log.name).read_text()

    def is_named(self, name):
        return name.endswith(f":{self.child.pid}")

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.child.pid, number)

    def terminate(self):
        self.child.terminate()
        return self.child.wait(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.child.wait()
        print(self.said * self._echo, end="")
        self._log.close()


def status():
    return cli("status", "--format", "json").json()


def wait_for_workers(*workers):
    def are_ready():
        assert all(worker.child.poll() is None for worker in workers), [worker.said for worker in workers]
        names = [one["name"] for one in status()["workers"]]
        return all(any(map(worker.is_named, names)) for worker in workers)

    wait_until(are_ready, pause=0.1)


class Hosts:
    def __init__(self, urls, log):
        self.urls, self._log = urls, log

    def read_log(self):
        """(time, host, path) of each request since the log was last taken."""
        lines = [line.split(" ") for line in self._log.read_text().split("\n")[:-1]]
        return [(float(at), host, path) for at, host, path in lines]

    def take_log(self):
        log = self.read_log()
        self._log.write_text("")
        return log

    def count(self):
        return self._log.read_text().count("\n")


def busiest_second(log):
    """The most requests that one host had within a second."""
    times = defaultdict(list)
    for at, host, _ in sorted(log):
        times[host].append(at)
    return max(bisect_left(own, at + 1) - index for own in times.values() for index, at in enumerate(own))


@contextmanager
def linked_hosts(count, pages):
    """Each has a tree of pages with two items on each. One of its pages is linked from another host alone."""
    with tempfile.TemporaryDirectory() as name:
        root, addresses = Path(name), [f"127.0.1.{number + 1}" for number in range(count)]
        extra = f"root {root}/$server_addr; access_log {root}/log timed;"
        with nginx(root, addresses=addresses, extra=extra) as server:
            origins = [f"http://{address}:{server.port}" for address in addresses]
            for index, address in enumerate(addresses):
                (root / address).mkdir()
                for page in range(pages):
                    targets = [f"/{child}.html" for child in (2 * page + 1, 2 * page + 2) if child < pages - 1]
                    targets += [f"{origins[index - 1]}/{pages - 1}.html", "/missing.html"] * (page == 2)
                    items = "".join(f"<li><b>{address} {page}{side}</b><i>{page}.50</i>" for side in "ab")
                    anchors = "".join(f'<a href="{target}">link</a>' for target in targets)
                    (root / address / f"{page}.html").write_text(f"<title>{page}</title><ul>{items}</ul>{anchors}")
            yield Hosts([origin + "/0.html" for origin in origins], root / "log")
