"""`keepnet demo`: real commands, run one after another on the sample site."""

import shlex
import sys
import tempfile
import time
from pathlib import Path

from keepnet.cli import run
from keepnet.cli.terminal import Terminal
from keepnet.demo.server import SampleServer
from keepnet.errors import KeepnetError

_RULE = """\
[rule.products]
crawl = "shop"
each = "div#listtable ul li"
key = "name"

[rule.products.fields]
name = "span.name"
price = { css = "span.price", type = "number" }
"""
_SERIES = "SELECT name, list(price ORDER BY _run) AS prices FROM products GROUP BY name ORDER BY name LIMIT 5"


def serve(terminal: Terminal, port: int, day: int | None) -> None:
    with SampleServer(port, int(time.time() // 86400) if day is None else day) as site:
        terminal.print(site.url)
        sys.stdout.flush()
        terminal.say(f"Serving the sample site. In another terminal, try: keepnet crawl {site.url}")
        while True:
            time.sleep(3600)


def take_tour(terminal: Terminal, port: int) -> None:
    with tempfile.TemporaryDirectory(prefix="keepnet-demo-") as scratch:
        store = terminal.store if terminal.store not in (None, "none") else str(Path(scratch, "store"))
        rule = Path(scratch, "products.toml")
        rule.write_text(_RULE)

        def step(*arguments: str, expected: int = 0, place: str | None = store) -> None:
            words = (
                f'"{word}"' if "'" in word else shlex.quote(word.replace(str(rule), rule.name)) for word in arguments
            )
            terminal.print("$ keepnet " + " ".join(words), "cyan")
            sys.stdout.flush()
            if (
                run(["--store", place or "none", "--color", terminal.color, *["-q"] * terminal.quiet, *arguments])
                != expected
            ):
                raise KeepnetError("The tour stopped at that step.")

        def heading(text: str) -> None:
            terminal.print(f"\n── {text}", "bold")

        with SampleServer(port, 0) as site:
            heading("Crawl a site")
            step("crawl", site.url, "--name", "site")
            heading("Find its broken links")
            step("check", site.url + "blog/", "--offline", expected=1, place=None)
            heading("Crawl the shop on three of its days")
            for site.day in range(3):
                step("crawl", site.url + "shop/", "--no-parent", "--name", "shop", "--quiet")
        heading("The server is off now. Ask the store")
        step("sql", "SELECT `span.name`, `span.price` FROM `shop.div#listtable ul li` LIMIT 3", "--format", "table")
        heading("Write a rule today, and get its answer for every day")
        terminal.print(_RULE)
        step("apply", str(rule))
        step("sql", _SERIES, "--history", "--format", "table")
        heading("See what changed since yesterday")
        step("diff", "shop", "--only", "items")
    terminal.print("\nNow try your own: keepnet crawl https://example.com", "bold")
