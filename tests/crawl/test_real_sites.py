"""Debian's documentation packages, behind nginx."""

from pathlib import Path
from urllib.parse import unquote

import pytest
from support.programs import browser_page, docs, nginx, wget
from support.running import assert_store_is_sound, cli, crawl

import keepnet

pytestmark = pytest.mark.slow


def test_the_postgresql_manual_as_wget_sees_it(tmp_path):
    with nginx(docs("postgresql-doc-15")) as site:
        wget("-r", "-l", "inf", "--follow-tags=a", f"--warc-file={tmp_path}/wget", site.url)
        theirs = sorted(set(site.take_paths()))
        rows = crawl(site, "--name", "ours", "--follow-tags", "a")
        assert site.take_paths() == sorted(rows) == theirs
        assert len(theirs) > 1100
        again = crawl(site, "--name", "ours", "--follow-tags", "a")
        assert {status for _, status, _ in site.take_log()} == {"304"}
        assert keepnet.crawl(site.url, store="none").traps == []
    assert {row["outcome"] for row in again.values()} == {"unchanged"}
    assert_store_is_sound()
    cli("import", "wget.warc.gz", "--name", "theirs")
    same = "SELECT count(*) AS n FROM `ours.title` a JOIN `theirs.title` b USING (_url) WHERE a._text = b._text"
    assert cli("sql", same).rows() == [{"n": len(theirs)}]


def test_no_trap_rule_cuts_the_sqlite_manual():
    with nginx(docs("sqlite3-doc")) as site:
        run = keepnet.crawl(site.url, page_requisites=True)
    assert (run.traps, run.pages > 700) == ([], True)


def test_a_mirror_of_the_python_manual():
    source = docs("python3.11-doc")
    with nginx(source) as site:
        run = keepnet.crawl(site.url, mirror="copy", name="python")
    assert run.traps == []
    copy = next(Path("copy").iterdir())
    files = [path for path in copy.rglob("*") if path.is_file()]
    assert len(files) > 500
    for path in files:
        name = path.relative_to(copy).as_posix().partition("?")[0].partition("~")[0]
        original = source / (name if name != "index" else "index.html")
        assert path.read_bytes() == original.read_bytes(), path
        assert path.stat().st_mtime == int(original.stat().st_mtime)
    cli("export", "python", "--format", "files", "--convert-links", "-o", "offline")
    failed = []
    with browser_page() as page:
        page.on("requestfailed", lambda request: failed.append(unquote(request.url)))
        page.goto((next(Path("offline").iterdir()) / "library" / "index.html").resolve().as_uri())
        page.click("a[href='functions.html'] >> visible=true")
        page.wait_for_url("**/functions.html")
        assert (
            page.evaluate("getComputedStyle(document.querySelector('div.sphinxsidebar')).backgroundColor")
            != "rgba(0, 0, 0, 0)"
        )
    assert [url for url in failed if url.endswith(".css")] == []
