"""Reports for people: one entry for each link, however many pages hold it."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from keepnet.checking.formats.words import explanation, name, needing_attention, quoted, title, totals
from keepnet.checking.results import CheckResult, Link, Verdict
from keepnet.checking.verdicts import NEEDS_GENERATOR
from keepnet.wording import one_line, plural

_PLACES_SHOWN = 5
# GitHub refuses a job summary or a comment that is much longer.
_MARKDOWN_ROWS = 200
_STYLES = {
    Verdict.BROKEN: "bold red",
    Verdict.WARNING: "bold yellow",
    Verdict.UNVERIFIED: "bold blue",
    Verdict.OK: "green",
}
_HEADINGS = {Verdict.BROKEN: "Broken", Verdict.WARNING: "Warnings", Verdict.UNVERIFIED: "Unverified", Verdict.OK: "Ok"}


def as_text(report: CheckResult) -> str:
    return "".join(line + "\n" for line, _ in styled_lines(report))


def styled_lines(report: CheckResult) -> Iterator[tuple[str, str]]:
    """Yields a report's lines, each with the name of its style in a terminal."""
    listed = needing_attention(report) + [link for link in report.links if link.verdict is Verdict.OK]
    for verdict, group in groupby(listed, lambda link: link.verdict):
        links = sorted(group, key=lambda link: -len(link.places))
        yield f"{_HEADINGS[verdict]} ({len(links):,})", _STYLES[verdict]
        for link in links:
            if verdict is Verdict.OK:
                yield _defused(f"  {name(link.url)}"), ""
                continue
            yield _defused(f"  {title(link)}  [{link.reason}]"), "bold"
            yield _defused(f"    {explanation(link)}"), ""
            for position in link.places[:_PLACES_SHOWN]:
                yield _defused(f"    {quoted(link, position)}"), "dim"
            if more := _more_places(link):
                yield f"    {more}", "dim"
        yield "", ""
    for line in _closing(report):
        yield _defused(line), ""
    yield totals(report), "bold green" if report.ok else "bold red"


def as_markdown(report: CheckResult) -> str:
    lines = ["# Link check", "", totals(report), ""]
    for verdict, group in groupby(needing_attention(report), lambda link: link.verdict):
        links = list(group)
        lines += [f"## {_HEADINGS[verdict]} ({len(links):,})", "", "| Link | Why | Where |", "|---|---|---|"]
        for link in links[:_MARKDOWN_ROWS]:
            places = [_escaped(quoted(link, position)) for position in link.places[:_PLACES_SHOWN]]
            cells = (
                _escaped(title(link)),
                _escaped(explanation(link)),
                "<br>".join(filter(None, [*places, _more_places(link)])),
            )
            lines.append(f"| {' | '.join(cells)} |")
        lines += ["", f"And {len(links) - _MARKDOWN_ROWS:,} more.", ""] if len(links) > _MARKDOWN_ROWS else [""]
    lines += [f"- {_escaped(line)}" for line in _closing(report)]
    return "\n".join(lines).rstrip() + "\n"


def _closing(report: CheckResult) -> Iterator[str]:
    for fix in report.fixes:
        yield f"{name(fix.page)}:{fix.line}:{fix.column}  {one_line(fix.old)} -> {one_line(fix.new)}"
    for url in report.mended:
        yield f"Mended since the baseline: {one_line(url)}"
    yield from map(one_line, report.notes)
    if skipped := Counter(link.reason for link in report.links if link.verdict is Verdict.SKIPPED):
        yield "Skipped: " + ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common())
    if NEEDS_GENERATOR.reason in skipped:
        yield "Only the site's generator can resolve some links. Build the site, and check that with --sources."


def _more_places(link: Link) -> str:
    if (more := len(link.places) - _PLACES_SHOWN) <= 0:
        return ""
    return (
        f"and {plural(more, 'more place')}; {plural(len({position.page for position in link.places}), 'page')} in all"
    )


def _defused(line: str) -> str:
    """Breaks up CI runners' commands, since a text report often lands in a log where they would be obeyed."""
    return re.sub(r"^(\s*:):", r"\1 :", line).replace("##[", "## [").replace("##vso[", "## vso[")


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~@#!$]|:(?=//)", lambda mark: f"&#{ord(mark[0])};", text.strip())
