"""Reports for CI systems: JUnit XML, SARIF 2.1 and GitHub's annotations."""

import json
from collections import Counter
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from keepnet.checking.formats.words import explanation, name, needing_attention, quoted, title, totals, where
from keepnet.checking.results import CheckResult, Link, Position, Verdict
from keepnet.version import VERSION
from keepnet.wording import one_line, plural

_MOST_PLACES = 20  # for a link, in SARIF
_ANNOTATIONS = 10  # of each level, which GitHub shows for one step
# SARIF reads brackets as links and braces as placeholders.
_SARIF_ESCAPES = {ord("["): "\\[", ord("]"): "\\]", ord("{"): "{{", ord("}"): "}}"}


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
        detail.text = "\n".join(
            [f"{link.reason}: {explanation(link)}", *(quoted(link, one) for one in link.places[:100])]
        )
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
            "message": {"text": _line(link, position).translate(_SARIF_ESCAPES)},
            "locations": [_location(position)],
        }
        for link in links
        for position in link.places[:_MOST_PLACES] or [Position(link.url, 1, 1, "")]
    ]
    run = {"tool": {"driver": {"name": "Keepnet", "version": VERSION, "rules": rules}}, "results": results}
    return json.dumps({"version": "2.1.0", "runs": [run | {"columnKind": "unicodeCodePoints"}]}, indent=1) + "\n"


def as_github(report: CheckResult) -> str:
    """Gives each link one annotation, and its further places only the room that is left."""
    links = sorted(needing_attention(report), key=lambda link: not link.fails)
    room = Counter(dict.fromkeys(("error", "warning", "notice"), _ANNOTATIONS))
    room.subtract(_level(link, "notice") for link in links)
    own = [[_annotation(link, next(iter(link.places), None), len(link.places) - 1)] for link in links]
    for turn in range(1, _ANNOTATIONS):
        for link, lines in zip(links, own, strict=True):
            if room[level := _level(link, "notice")] > 0 and link.places[turn:] and _is_file(link.places[turn]):
                room[level] -= 1
                lines.append(_annotation(link, link.places[turn], 0))
    lines = [line for some in own for line in some]
    hidden = -min(0, room["error"]) - min(0, room["warning"])
    notes = [f"GitHub shows ten annotations of a kind. The log has {hidden:,} more."] * bool(hidden) + report.notes
    return "".join(
        line + "\n" for line in [*lines, *(f"::notice::{_data(one_line(one))}" for one in notes), totals(report)]
    )


def _annotation(link: Link, position: Position | None, others: int) -> str:
    opening = f"::{_level(link, 'notice')} title={link.reason}"
    if position and _is_file(position):
        file = _data(name(position.page)).replace(":", "%3A").replace(",", "%2C")
        opening += f",file={file},line={position.line},col={position.column}"
    more = f" It is in {plural(others, 'more place')}." * (others > 0)
    return f"{opening}::{_data(_line(link, position) + more)}"


def _level(link: Link, least: str) -> str:
    return "error" if link.fails else least if link.verdict is Verdict.UNVERIFIED else "warning"


def _line(link: Link, position: Position | None) -> str:
    if position is None or _is_file(position):
        return f"{one_line(position.written) if position and position.written else title(link)}: {explanation(link)}"
    return f"{title(link)}: {explanation(link)} Found at {where(position)}."


def _location(position: Position) -> dict[str, object]:
    # GitHub refuses the whole file for one URI that is not a path in the checkout, so a served page's is made one.
    served = unquote(position.page.partition("://")[2] or position.page).lstrip("/")
    uri = quote(name(position.page) if _is_file(position) else served + "index.html" * served.endswith("/"))
    region = {"startLine": position.line, "startColumn": position.column}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _is_file(position: Position) -> bool:
    return position.page.startswith("file:")


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("##[", "## [")
