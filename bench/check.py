"""Keepnet and lychee check the same folders offline, with fragments: what they find, and how fast."""

import json
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from measuring import KEEPNET, OPENJDK, PEERS, measure, report, rounds
from support.programs import docs


def commands(root):
    lychee = [PEERS / "lychee", "--offline", "--include-fragments", "--no-progress", "--root-dir", root]
    return {"keepnet": [KEEPNET, "check", "--offline", root], "lychee": [*lychee, f"{root}/**/*.html"]}


def compare(package):
    found = {}
    for name, command in commands(docs(package)).items():
        with TemporaryDirectory() as folder:
            measure([*command, "--format", "json"], folder, (0, 1, 2))
            result = json.loads(Path(folder, "out").read_text())
        if name == "keepnet":
            urls = [link["url"] for link in result["links"] if link["verdict"] == "broken"]
        else:
            urls = [link["url"] for links in result["error_map"].values() for link in links]
        # lychee lists a missing file again for each anchor that is linked in it.
        files = {url: unquote(url.partition("#")[0]) for url in urls}
        found[name] = {
            unquote(url) if Path(file.removeprefix("file://")).exists() else file for url, file in files.items()
        }
    print(f"{package}: " + ", ".join(f"{name} {len(urls)}" for name, urls in found.items()))
    for name, other in (("keepnet", "lychee"), ("lychee", "keepnet")):
        for url in sorted(found[name] - found[other]):
            print(f"  only {name}: {url}")


compare("sqlite3-doc")
compare("git-doc")
costs, pages = defaultdict(list), len(list(OPENJDK.rglob("*.html")))
for _ in rounds():
    for name, command in commands(OPENJDK).items():
        with TemporaryDirectory() as folder:
            costs[name].append(measure(command, folder, (0, 1, 2))._replace(pages=pages))
report("OpenJDK 17 API", costs)
