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
]


@contextmanager
def sample_site():
    """Served as a proxy, so that its URLs hold no port and are the same whenever it is."""
    with SampleServer() as server, patch.dict(os.environ, SHOP=server.url):

        class Proxy(server.RequestHandlerClass):
            def do_GET(self):  # noqa: N802
                self.path = self.path.removeprefix(ORIGIN)
                super().do_GET()

        server.RequestHandlerClass = Proxy
        yield server


def fill_store():
    """Three days of a shop, two versions of a rule, a check, an import, and a run that was interrupted."""
    with sample_site() as site:
        for site.day, more in enumerate(("", "", 'price = { css = "span.price", type = "number" }')):
            Path("shop.toml").write_text(SETTINGS + more)
            cli("apply", "shop.toml")
            cli("crawl", "--name", "shop")
        report = cli(*CHECK, "--store", "keepnet-store", status=1).json()
        cli("export", "shop", "--run", 1, "-o", "old.warc.gz")
        cli("import", "old.warc.gz", "--name", "imported")
        with process("crawl", f"{ORIGIN}/blog/", "-np", "--name", "blog", "--proxy", "env:SHOP", "--rate", "1/s"):
            wait_until(lambda: cli("sql", "FROM pages WHERE crawl = 'blog'").rows())
            cli("stop", "blog")
    return report


if __name__ == "__main__":
    home = FIXTURES / f"format-{FORMAT}"
    home.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        report = fill_store()
        answers = [[question, cli(*question).json()] for question in QUESTIONS]
        (home / "answers.json").write_text(json.dumps({"answers": answers, "report": report}) + "\n")
        shutil.copytree("keepnet-store", home / "store", ignore=shutil.ignore_patterns("clocks.db*", "locks", "spool"))
