"""Reports for programs and spreadsheets."""

import csv
import io
import json

import msgspec

from keepnet import clock
from keepnet.checking.formats.words import explanation, name
from keepnet.checking.results import CheckResult
from keepnet.wording import no_formula, one_line

_COLUMNS = ("url", "verdict", "reason", "status", "page", "line", "column", "text", "message", "known", "written")


def as_json(report: CheckResult) -> str:
    document = msgspec.to_builtins(report)
    for link, plain in zip(report.links, document["links"], strict=True):
        plain["broken_since"], plain["last_ok"] = (at and clock.iso(at) for at in (link.broken_since, link.last_ok))
        # A place keeps its released fields, since programs compare and unpack it.
        plain["written"] = [*dict.fromkeys(filter(None, (place.pop("written", "") for place in plain["places"])))]
    return json.dumps(document, ensure_ascii=False, indent=1) + "\n"


def as_csv(report: CheckResult) -> str:
    """Writes a report with one row for each position of a link."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_COLUMNS)
    for link in report.links:
        places: list[tuple[object, ...]] = [
            (name(one.page), one.line, one.column, one_line(one.text), one_line(one.written)) for one in link.places
        ]
        for *position, written in places or [("", "", "", "", "")]:
            row = [
                name(link.url),
                link.verdict,
                link.reason,
                link.status,
                *position,
                explanation(link),
                str(link.known).lower(),
                written,
            ]
            writer.writerow([no_formula(cell) if isinstance(cell, str) else cell for cell in row])
    return output.getvalue()
