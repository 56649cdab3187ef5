import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support.programs import browser_page
from support.running import cli, error_of, write_files
from support.site import links

import keepnet

HOSTILE = "=1+1 \x1b[31m <script>alert(1)</script> | [x](y) ##[error]x \u202e"


@pytest.fixture
def report():
    text = HOSTILE.replace("<", "&lt;")
    write_files({f"site/{n}.html": f'<a href="gone.html">{text}</a>' for n in range(30)})
    write_files({"site/a,b.html": '<a href="http://[x/%0A\n::error::\x1b<img src=x>">x</a><a href="tel:1">t</a>'})
    return keepnet.check("site")


@pytest.mark.parametrize("format", ["text", "json", "csv", "junit", "sarif", "github", "markdown", "html"])
def test_no_format_carries_a_terminal_escape(report, format):
    written = cli("check", "site", "--format", format, status=1).out
    assert "\x1b" not in written and "gone.html" in written
    assert format == "github" or not any(line.lstrip().startswith("::") for line in written.splitlines())


def test_text_has_one_entry_for_a_link_on_many_pages(report):
    text = report.render()
    assert (text.count("site/gone.html"), "and 25 more places; 30 pages in all" in text, "##[" in text) == (
        1,
        True,
        False,
    )


def test_csv_has_a_row_for_each_place_and_no_formula(report):
    rows = [row for row in csv.DictReader(io.StringIO(report.render("csv"))) if row["url"] == "site/gone.html"]
    assert len(rows) == 30 and all(row["text"].startswith("'=1+1") for row in rows)


def test_junit_and_sarif(report):
    suite = ElementTree.fromstring(report.render("junit"))[0]
    assert (suite.get("failures"), suite.get("skipped"), len(suite.findall("*/failure"))) == ("2", "1", 2)
    (run,) = json.loads(report.render("sarif"))["runs"]
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {"missing-file", "invalid-url"}
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "site/0.html"}


def test_github_annotations(report):
    *commands, _ = report.render("github").splitlines()
    assert all(line.startswith("::error title=") for line in commands)
    assert "file=site/a%2Cb.html,line=1,col=1::http://[x/%250A ::error::" in commands[-1]
    assert len(commands) == 10 and "It is in 29 more places." in commands[0]


def test_sarif_names_a_served_page_by_a_relative_path(site):
    site["/"] = links("/gone")
    (result,) = json.loads(keepnet.check(site.url).render("sarif"))["runs"][0]["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (uri, f"Found at {site.url}:1:1" in result["message"]["text"]) == (
        f"127.0.0.1%3A{site.port}/index.html",
        True,
    )


def test_markdown_stays_text(report):
    html = MarkdownIt().enable("table").render(report.render("markdown"))
    assert not any(tag in html for tag in ("<script", "<a ", "<img")) and html.count("<td>") == 6


def test_the_extension_picks_the_format(report):
    cli("check", "site", "-o", "out/report.XML", status=1)
    assert ElementTree.parse("out/report.XML").getroot().tag == "testsuites"
    assert "--format" in error_of("check", "site", "-o", "report.pdf")


@pytest.mark.slow
def test_the_html_report_filters_in_a_browser(report):
    Path("report.html").write_text(report.render("html"))
    with browser_page() as page:
        page.goto(Path("report.html").resolve().as_uri())
        assert (
            page.locator("article:visible").count(),
            page.locator("script").count(),
            page.locator("img").count(),
        ) == (2, 1, 0)
        page.check("[value=skipped]")
        assert page.locator("article:visible").count() == 3
        page.fill("[type=search]", "GONE")
        assert page.locator("article:visible").count() == 1
