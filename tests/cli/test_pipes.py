"""Commands and the library among other programs."""

import asyncio
import gc
import os
import subprocess
import sys
import tempfile

import pytest
from support.running import PATIENCE, crawl, process

import keepnet


@pytest.mark.parametrize(
    "command",
    [
        ("scrape", "--field", "p=p"),
        ("sql", "SELECT text FROM pages"),
        ("export", "s", "--format", "warc"),
        ("status",),
        ("status", "--color", "always"),
    ],
    ids=lambda command: command[0],
)
def test_a_closed_pipe_ends_a_command_as_it_does_other_programs(site, command):
    site["/"] = "<p>" + os.urandom(100_000).hex()
    crawl(site, "--name", "s")
    reader, writer = os.pipe()
    os.close(reader)
    with process(*command, stdout=writer) as child:
        os.close(writer)
        assert (child.wait(PATIENCE), "Error" in child.stderr.read()) == (141, False)


def test_streamed_pages_outlast_a_temporary_store(site, monkeypatch, tmp_path):
    async def streamed():
        return [page async for page in keepnet.stream(site.url, store="none")]

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    site["/"] = "<p>home"
    pages = asyncio.run(streamed())
    assert pages[0].text == "home"
    del pages
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_sql_works_in_a_notebook_without_widgets(site):
    """DuckDB knows a notebook by an interactive IPython that has a kernel."""
    site["/"] = "home"
    crawl(site)
    code = """if True:
        import sys, types
        shell = types.SimpleNamespace(config={"IPKernelApp": {}})
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell, display=None)
        sys.modules["ipywidgets"] = None
        import keepnet
        print(list(keepnet.open().sql("SELECT count(*) AS n FROM pages")))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[{'n': 1}]\n"
