"""A report as one HTML file that loads nothing."""

import hashlib
from base64 import b64encode
from html import escape
from importlib.resources import files
from string import Template

from keepnet.checking.formats.words import explanation, name, totals
from keepnet.checking.results import CheckResult, Link, Verdict
from keepnet.urls.normal import WEB_SCHEMES
from keepnet.wording import one_line, plural

_PLACES_SHOWN = 100


def as_html(report: CheckResult) -> str:
    assets = files("keepnet.checking.formats")
    script = assets.joinpath("report.js").read_text("utf-8")
    present = [verdict for verdict in Verdict if any(link.verdict is verdict for link in report.links)]
    notes = [*report.notes, *(f"Mended since the baseline: {url}" for url in report.mended)]
    return Template(assets.joinpath("report.html").read_text("utf-8")).substitute(
        outcome="passed" if report.ok else "failed",
        totals=totals(report),
        notes="".join(f"<p>{escape(one_line(note))}</p>" for note in notes),
        switches="".join(
            f'<label><input type="checkbox" value="{verdict}"{" checked" * (verdict is not Verdict.SKIPPED)}> '
            f'<span class="tag {verdict}">{verdict}</span> {report.summary[verdict]:,}</label>'
            for verdict in present
        ),
        entries="\n".join(map(_entry, report.links)),
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _entry(link: Link) -> str:
    places = "".join(
        f"<li>{_anchor(position.page)}:{position.line}:{position.column} <q>{escape(one_line(position.text))}</q>"
        f" <code>{escape(one_line(position.written, 200)) * (position.written != link.url)}</code></li>"
        for position in link.places[:_PLACES_SHOWN]
    )
    more = f"<li>and {len(link.places) - _PLACES_SHOWN:,} more</li>" * (len(link.places) > _PLACES_SHOWN)
    is_open = " open" * (len(link.places) <= 3)
    details = (
        f"<details{is_open}><summary>{plural(len(link.places), 'place')}</summary><ul>{places}{more}</ul></details>"
    )
    return (
        f'<article data-verdict="{link.verdict}"><h2><span class="tag {link.verdict}">{link.verdict}</span> '
        f"{_anchor(link.url)}</h2><p><code>{link.reason}</code> {escape(explanation(link))}"
        f"{' Known from the baseline.' * link.known}</p>{details * bool(link.places)}</article>"
    )


def _anchor(url: str) -> str:
    text = escape(name(url))
    return f'<a href="{text}" rel="noreferrer">{text}</a>' if url.startswith(WEB_SCHEMES) else text
