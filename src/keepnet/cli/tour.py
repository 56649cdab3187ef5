"""`keepnet demo`: real commands, run one after another on the sample site."""

import shlex
import sys
import tempfile
import time
from pathlib import Path

from keepnet.cli import run
from keepnet.cli.terminal import Terminal
from keepnet.demo.server import SampleServer
from keepnet.demo.site import PRODUCTS, REDESIGNED, price_of
from keepnet.errors import KeepnetError

_ALERT = """\
[alert.price-drop]
rule = "products"
when = "new.price < 0.9 * old.price"
notify = ["env:SLACK_URL"]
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
        alert = Path(scratch, "alert.toml")
        alert.write_text(_ALERT)

        def step(*arguments: str, expected: int = 0, place: str | None = store) -> None:
            words = (
                f'"{word}"' if "'" in word else shlex.quote(word.replace(str(alert), alert.name)) for word in arguments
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
            shop = site.url + "shop/"
            for site.day in range(REDESIGNED.start - 3, REDESIGNED.start):
                step("crawl", shop, "--no-parent", "--name", "shop", "--quiet")
            heading("Ask the store, with no request to the site")
            step("sql", "SELECT `span.name`, `span.price` FROM `shop.div#listtable ul li` LIMIT 3", "--format", "table")
            heading("Learn a rule from one row, and get its answer for every day")
            examples = ("--example", f"name={PRODUCTS[0]}", "--example", f"price={price_of(0, site.day):.2f}")
            step("learn", shop, *examples, "--crawl", "shop", "--name", "products", "--save")
            step("sql", _SERIES, "--history", "--format", "table")
            heading("See which price drops an alert would have caught")
            terminal.print(_ALERT)
            step("alerts", str(alert), "--replay")
            heading("The next day, the shop is redesigned")
            site.day = REDESIGNED.start
            step("crawl", "--name", "shop")
        heading("Mend the rule from what it gave yesterday")
        step("mend", "products", "--save")
        heading("See what changed since yesterday")
        step("diff", "shop", "--field", "price")
    terminal.print("\nNow try your own: keepnet crawl https://example.com", "bold")
