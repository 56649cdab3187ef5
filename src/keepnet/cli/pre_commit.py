"""The pre-commit hook. It checks every file that Git tracks, since moving one file breaks the links in others."""

import os
import subprocess
import sys
from pathlib import Path

from keepnet.checking.inputs import kind_of_file
from keepnet.cli import run
from keepnet.model import PAGE_KINDS, Kind


def main(flags: list[str]) -> int:
    listed = subprocess.run(["git", "ls-files", "-z"], check=True, stdout=subprocess.PIPE).stdout
    paths = (Path(os.fsdecode(name)) for name in listed.split(b"\0"))
    pages = [f"./{path}" for path in paths if kind_of_file(path) in (*PAGE_KINDS, Kind.MARKDOWN) and path.is_file()]
    return run(["check", "--offline", "--quiet", *flags, "--", *pages]) if pages else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
