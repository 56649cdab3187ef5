"""A PDF has text wherever a page has, and a bad one fails alone."""

from pathlib import Path

import pytest
from support import pdfs
from support.pdfs import pdf, served
from support.running import cli, crawl, error_of
from support.site import links

import keepnet

TEXT = "Relief valve\nTorque: 12 Nm, café"


def serve(site, files):
    site.update({"/": links(*files), **files})
    return crawl(site, "--name", "s", "--with", "text")


@pytest.mark.parametrize("type", ["application/pdf", "application/octet-stream", "text/html"])
def test_its_text_is_everywhere(site, type):
    assert serve(site, {"/a.pdf": served(pdf(*TEXT.split("\n"), title="Valves"), type)})["/a.pdf"]["text"] == TEXT
    url = f"{site.origin}/a.pdf"
    assert cli("export", "s", "--with", "main_markdown").rows()[1]["main_markdown"] == TEXT
    assert cli("sql", "SELECT url FROM pages WHERE text LIKE '%Torque%'").rows() == [{"url": url}]
    assert cli("show", url, "--as", "text").out == TEXT + "\n"
    assert [(row["url"], row["title"]) for row in cli("search", '"valve torque" cafe').rows()] == [(url, "Valves")]
    cli("export", "s", "--format", "markdown", "-o", "out")
    assert next(Path("out").rglob("a.pdf.md")).read_text().endswith(f"{TEXT}\n")
    with keepnet.open() as store:
        assert store.show(url).text == TEXT


def test_a_diff_shows_its_words_and_not_its_bytes(site):
    serve(
        site, {"/a.pdf": served(pdf("12 Nm")), "/b.pdf": served(pdf("Same", title="One")), "/c.pdf": served(pdf("x"))}
    )
    serve(
        site, {"/a.pdf": served(pdf("14 Nm")), "/b.pdf": served(pdf("Same", title="Two")), "/c.pdf": served(b"%PDF-")}
    )
    result = cli("diff", "s", "--format", "json")
    changes = {page["url"][-5:]: page["diff"] for page in result.json()["pages"]}
    assert changes == {"a.pdf": ["-12 Nm", "+14 Nm"], "c.pdf": []}
    assert "c.pdf was compared by its bytes: the PDF is damaged" in result.err


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (pdf("Lost")[:200], "damaged"),
        (b"<html>Sign in", "damaged"),
        (pdfs.encrypted(), "encrypted"),
        (pdf(), "holds no text"),
        pytest.param(pdfs.endless(), "seconds or 2 GB", marks=pytest.mark.slow),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_one_fails_alone_with_its_reason(site, body, reason):
    rows = serve(site, {"/bad.pdf": served(body), "/good.pdf": served(pdf("Fine"))})
    assert (rows["/bad.pdf"]["text"], rows["/good.pdf"]["text"]) == (None, "Fine")
    assert "bad.pdf has no text: the PDF" in rows.summary
    assert reason in rows.summary
    for _ in range(2):
        result = cli("search", "fine")
        assert len(result.rows()) == 1
        assert "Did not search 1 page whose text can't be read" in result.err


def test_one_too_large_to_keep_says_so_and_another_file_is_no_pdf(site):
    site.update({"/": links("/a.pdf", "/b"), "/a.pdf": served(pdf("x" * 3000))})
    site["/b"] = served(b"\0\1", "application/octet-stream")
    rows = crawl(site, "--name", "s", "--max-size", "2KB", "--with", "text")
    assert rows.summary.count("has no text") == 1
    assert "larger --max-size" in error_of("show", f"{site.origin}/a.pdf", "--as", "text")
