import asyncio
import subprocess
import sys
import threading
from contextlib import aclosing
from pathlib import Path

import pytest
from support.running import PATIENCE, ROOT, write_files
from support.site import after, hang, in_turn, links, numbered_pages

import keepnet
from keepnet.api.options import CheckOptions, CrawlOptions
from keepnet.settings.check import CheckSettings
from keepnet.settings.crawl import CrawlSettings


def test_the_public_names_are_kept():
    names = "Items KeepnetError Link NotFoundError Page Report Request Rows Run StartError Store StoreError UsageError"
    assert keepnet.__all__ == [*names.split(), "__version__", "acrawl", "check", "crawl", "open", "stream"]
    assert all(getattr(keepnet, name) for name in keepnet.__all__)


def test_every_setting_is_a_typed_argument():
    assert set(CrawlSettings.__struct_fields__) <= CrawlOptions.__optional_keys__
    assert set(CheckSettings.__struct_fields__) <= CheckOptions.__optional_keys__


def test_crawl_and_read(site):
    site.update({"/": "<title>Home</title><h1>A</h1><h1>B</h1>" + links("/a"), "/a": links("/b")})
    run = keepnet.crawl(site.url, depth=1, store=Path("data"), name="s", header={"X-A": "1"})
    assert (run.state, run.visited, run.outcomes, run.skipped) == ("finished", 2, {"fetched": 2}, {"depth": 1})
    with keepnet.open("data") as store:
        page = next(store.pages("s"))
        assert store.status() == [run]
    assert (page.title, page.css("h1"), page.css("a@href"), page.xpath("//h1[2]")) == (
        "Home",
        ["A", "B"],
        ["/a"],
        ["B"],
    )
    assert (page.links, page.headers["content-type"]) == ([site.url + "a"], "text/html; charset=utf-8")
    with pytest.raises(keepnet.StoreError, match="closed"):
        store.status()
    with pytest.raises(keepnet.UsageError, match="Did you mean max_pages"):
        keepnet.crawl(site.url, max_page=1)


def test_inside_a_running_loop(site):
    site["/"] = "home"

    async def notebook():
        return keepnet.crawl(site.url).number, (await keepnet.acrawl(site.url)).number, keepnet.check(site.url).ok

    assert asyncio.run(notebook()) == (1, 2, True)


def test_pages_stream_before_the_run_ends(site):
    gate = threading.Event()
    site.update({"/": links("/late"), "/late": after(gate, "late")})

    async def read():
        return [gate.set() or page.text async for page in keepnet.stream(site.url, store="none")]

    assert asyncio.run(read()) == ["link", "late"]


def test_leaving_a_stream_or_cancelling_saves_the_run(site):
    site.update({"/": links("/slow"), "/slow": hang})

    async def leave():
        async with aclosing(keepnet.stream(site.url, timeout="1h")) as pages:
            await anext(pages)
        asked = threading.Event()
        site["/slow"] = lambda request: asked.set() or hang(request)
        task = asyncio.create_task(keepnet.acrawl(site.url, timeout="1h"))
        await asyncio.to_thread(asked.wait, PATIENCE)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(leave())
    site["/slow"] = in_turn("done")
    run = keepnet.crawl(site.url)
    assert (run.number, run.pages, site.requested.count("/")) == (1, 2, 1)


def test_a_script_with_no_main_guard(site):
    count = len(numbered_pages(site, 200))
    script = f"import keepnet\nprint(keepnet.crawl({site.url!r}, processes=2).pages)\n"
    write_files({"tool/script.py": script, "random.py": "raise SystemExit('shadowed')"})
    assert subprocess.run([sys.executable, "tool/script.py"], capture_output=True, text=True).stdout == f"{count}\n"


@pytest.mark.slow
def test_the_wheel_holds_all_that_the_package_needs(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    subprocess.run([sys.executable, "-m", "zipfile", "-e", next(tmp_path.glob("*.whl")), "."], check=True)
    write_files({"a.md": "[a](a.md)"})
    script = "import keepnet; print(keepnet.__file__, keepnet.check('a.md').render('html'))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.startswith(str(tmp_path)) and "Link check passed" in printed
    assert Path("keepnet/py.typed").exists()
