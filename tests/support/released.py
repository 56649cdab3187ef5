"""The stores of released formats. `python -m support.released` adds that of the present format, at its release."""

import json
import os
import shutil
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from keepnet.demo.server import SampleServer
from keepnet.store.db.schema import FORMAT
from support.running import ROOT, cli, process, wait_until

FIXTURES = ROOT / "tests" / "fixtures"
RELEASED = sorted(int(home.name.removeprefix("format-")) for home in FIXTURES.glob("format-*"))
ORIGIN = "http://shop.localhost"
CHECK = ("check", f"{ORIGIN}/blog/", "--offline", "--proxy", "env:SHOP", "--format", "json")
SETTINGS = f"""
[crawl.shop]
urls = ["{ORIGIN}/shop/"]
no-parent = true
proxy = "env:SHOP"
schedule = "0 3 1 1 *"
timezone = "Europe/Warsaw"

[rule.products]
crawl = "shop"
each = "div#listtable ul li"
key = "name"

[rule.products.fields]
name = "span.name"
"""
ALERT = """
[alert.cheaper]
rule = "products"
when = "new.price < old.price"
notify = ["env:NO_SUCH_HOOK"]
"""
QUESTIONS = [
    *(
        ("sql", f"SELECT * FROM {table} ORDER BY ALL", "--history", "--format", "json")
        for table in ("captures", "runs", "products", "(SELECT crawl, run, count(*) AS links FROM links GROUP BY ALL)")
    ),
    ("sql", "SELECT crawl, url, md5(text) AS text FROM pages ORDER BY ALL", "--format", "json"),
    ("status", "--format", "json"),
    ("diff", "shop", "--from", "1", "--to", "3", "--format", "json"),
    ("history", f"{ORIGIN}/shop/", "--crawl", "shop", "--format", "json"),
    ("why", f"{ORIGIN}/blog/first-cats", "--format", "json"),
    ("search", "wading boots", "--crawl", "shop", "--format", "json"),
    ("alerts", "cheaper", "--replay", "--format", "json"),
]


@contextmanager
def sample_site():
    """Served as a proxy, so that its URLs hold no port and are the same whenever it is."""
    with SampleServer() as server, patch.dict(os.environ, SHOP=server.url):

        class Proxy(server.RequestHandlerClass):
            def parse_request(self):
                is_sound = super().parse_request()
                self.path = self.path.removeprefix(ORIGIN)
                return is_sound

        server.RequestHandlerClass = Proxy
        yield server


def fill_store():
    """Three days of a shop, two versions of a rule, a check, an import, and a run that was interrupted.

    Since format 2, also a series of POSTs, a quarantined run, an alert, a token, an index and a packed segment.
    """
    with sample_site() as site:
        for site.day, more in enumerate(("", "", 'price = { css = "span.price", type = "number" }')):
            Path("shop.toml").write_text(SETTINGS + more)
            cli("apply", "shop.toml")
            cli("crawl", "--name", "shop")
        report = cli(*CHECK, "--store", "keepnet-store", status=1).json()
        cli("export", "shop", "--run", 1, "-o", "old.warc.gz")
        cli("import", "old.warc.gz", "--name", "imported")
        form = ("--form", "q=", "--next", "page=button[name=page]", "--follow-only", "--proxy", "env:SHOP")
        cli("crawl", f"{ORIGIN}/search", "--name", "posts", *form)
        cli("compact", "--pack")
        cli("crawl", "--name", "posts", "--min-pages", 99, status=3)
        Path("shop.toml").write_text(SETTINGS + more + ALERT)
        cli("apply", "shop.toml")
        cli("token", "reader")
        with process("crawl", f"{ORIGIN}/blog/", "-np", "--name", "blog", "--proxy", "env:SHOP", "--rate", "1/s"):
            wait_until(lambda: cli("sql", "FROM pages WHERE crawl = 'blog'").rows())
            cli("stop", "blog")
    return report


def lasting(fields):
    """The room that records take changes when they are packed or copied, and a message's ID is its store's own."""
    return {name: value for name, value in fields.items() if name not in ("archive_bytes", "id")}


if __name__ == "__main__":
    home = FIXTURES / f"format-{FORMAT}"
    home.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        report = fill_store()
        answers = [[question, json.loads(cli(*question).out, object_hook=lasting)] for question in QUESTIONS]
        (home / "answers.json").write_text(json.dumps({"answers": answers, "report": report}) + "\n")
        passing = shutil.ignore_patterns("clocks.db*", "locks", "spool", "reserve")
        shutil.copytree("keepnet-store", home / "store", ignore=passing)
