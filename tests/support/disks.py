"""A real, small file system. It is mounted in a namespace of its own, so a test that needs one runs again in there."""

import functools
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from support.running import ROOT

_INSIDE = "KEEPNET_TEST_OWN_MOUNTS"
_UNSHARE = ["unshare", "--map-root-user", "--mount"]


def with_own_mounts(test):
    @functools.wraps(test)
    def run(*arguments, **options):
        if _INSIDE in os.environ:
            return test(*arguments, **options)
        if sys.platform != "linux" or subprocess.run([*_UNSHARE, "mount", "-t", "tmpfs", "probe", "."]).returncode:
            pytest.skip("this machine allows no mount namespace")
        name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        command = [*_UNSHARE, sys.executable, "-m", "pytest", "-q", f"--basetemp={Path.cwd()}/inner", name]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | {_INSIDE: "1"}, capture_output=True, text=True)
        assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout
        return None

    return pytest.mark.slow(run)


class Disk:
    def __init__(self, megabytes):
        self.path = Path("disk").resolve()
        self.path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "small", self.path], check=True)

    def fill(self):
        """Leaves no byte free."""
        with (self.path / "filler").open("ab", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(4096))
        assert self.free == 0

    def make_read_only(self):
        subprocess.run(["mount", "-o", "remount,bind,ro", self.path], check=True)

    @property
    def free(self):
        facts = os.statvfs(self.path)
        return facts.f_bavail * facts.f_frsize
