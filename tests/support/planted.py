"""Source files with faults planted in them, each on a line that says so."""

import keepnet
from keepnet.urls.local import shown


def planted(files, word="FAULT"):
    return {
        (name, number)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if word in line
    }


def lines_with(report, *verdicts):
    links = (link for link in report.links if link.verdict in (verdicts or ("broken", "warning")))
    return {(shown(place.page), place.line) for link in links if link.reason != "offline" for place in link.places}


def assert_found_as_planted(files, *inputs, **options):
    """A line with SKIP has a link that only the generator can resolve."""
    report = keepnet.check(inputs, offline=True, **options)
    for found, wanted in (lines_with(report), planted(files)), (lines_with(report, "skipped"), planted(files, "SKIP")):
        assert found == wanted, f"Not planted: {found - wanted}. Not found: {wanted - found}"
    return report
