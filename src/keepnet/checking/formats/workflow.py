"""Reports for CI systems: JUnit XML, SARIF 2.1 and GitHub's annotations."""

import json
from collections import Counter
from urllib.parse import quote
from xml.etree import ElementTree

from keepnet.checking.formats.words import explanation, name, needing_attention, totals, where
from keepnet.checking.results import CheckResult, Link, Position, Verdict
from keepnet.version import VERSION
from keepnet.wording import one_line

# A dead footer link must not use up a system's whole allowance of annotations.
_MOST_PLACES = 20


def as_junit(report: CheckResult) -> str:
    suite = ElementTree.Element("testsuite", name="keepnet check")
    ElementTree.SubElement(suite, "testcase", classname="links", name=totals(report))
    counts: Counter[str] = Counter()
    for link in report.links:
        case = ElementTree.SubElement(suite, "testcase", classname=f"links.{link.verdict}", name=name(link.url))
        tag = (
            "failure"
            if link.fails
            else "skipped"
            if link.verdict in (Verdict.SKIPPED, Verdict.UNVERIFIED)
            else "system-out"
        )
        detail = ElementTree.SubElement(case, tag, {} if tag == "system-out" else {"message": explanation(link)})
        detail.text = "\n".join([f"{link.reason}: {explanation(link)}", *map(where, link.places[:100])])
        counts[tag] += 1
    suite.attrib |= {
        "tests": str(len(suite)),
        "failures": str(counts["failure"]),
        "errors": "0",
        "skipped": str(counts["skipped"]),
    }
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def as_sarif(report: CheckResult) -> str:
    links = needing_attention(report)
    rules = [
        {"id": reason, "shortDescription": {"text": text}}
        for reason, text in {one.reason: one.message for one in links}.items()
    ]
    results = [
        {
            "ruleId": link.reason,
            "level": _level(link, "note"),
            # SARIF reads brackets as links and braces as placeholders.
            "message": {
                "text": _line(link).translate({ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"})
            },
            "locations": [_location(position)],
        }
        for link in links
        for position in link.places[:_MOST_PLACES] or [Position(link.url, 1, 1, "")]
    ]
    run = {"tool": {"driver": {"name": "Keepnet", "version": VERSION, "rules": rules}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run | {"columnKind": "unicodeCodePoints"}]}, indent=1) + "\n"


def as_github(report: CheckResult) -> str:
    lines = []
    for link in needing_attention(report):
        opening = f"::{_level(link, 'notice')} title={link.reason}"
        files = [position for position in link.places if position.page.startswith("file:")]
        for position in files[:_MOST_PLACES]:
            file = _data(name(position.page)).replace(":", "%3A").replace(",", "%2C")
            lines.append(f"{opening},file={file},line={position.line},col={position.column}::{_data(_line(link))}")
        if not files:
            more = f" and {len(link.places) - 3:,} more" * (len(link.places) > 3)
            found = f" Found at {', '.join(map(where, link.places[:3]))}{more}" * bool(link.places)
            lines.append(f"{opening}::{_data(_line(link) + found)}")
    lines += [f"::notice::{_data(one_line(note))}" for note in report.notes]
    return "".join(line + "\n" for line in [*lines, totals(report)])


def _level(link: Link, least: str) -> str:
    return "error" if link.fails else least if link.verdict is Verdict.UNVERIFIED else "warning"


def _line(link: Link) -> str:
    return f"{name(link.url)}: {explanation(link)}"


def _location(position: Position) -> dict[str, object]:
    uri = quote(name(position.page)) if position.page.startswith("file:") else position.page
    region = {"startLine": position.line, "startColumn": position.column}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("##[", "## [")
