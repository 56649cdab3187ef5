"""Replay's own pages, and the banner on stored ones. All that comes from a site is escaped here."""

import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from keepnet import clock
from keepnet.replay.addresses import address_of, exact_stamp, stamp_of
from keepnet.replay.choosing import Version
from keepnet.store.reading.timeline import TimelineEntry
from keepnet.wording import clipped

_QUOTED = re.compile("`([^`]*)`")
_FONT = "font:14px/1.5 system-ui,sans-serif"
_PAGE_STYLE = f"""body{{{_FONT};font-size:16px;max-width:46rem;margin:3rem auto;padding:0 1rem;color:#1e293b}}
h1{{font-size:1.5rem}}h2{{font-size:1.15rem;margin:2rem 0 .3rem}}a{{color:#0e7490}}p,li{{overflow-wrap:anywhere}}
code{{background:#f1f5f9;padding:.1em .3em;border-radius:4px;display:inline-block}}
small{{color:#64748b;font-size:.9em}}
ul{{padding-left:1.2em}}form{{display:flex;gap:.5rem;flex-wrap:wrap}}input,button{{font:inherit;padding:.35em .6em}}
[name=url]{{flex:1}}img{{max-width:100%}}"""
_BANNER_STYLE = f"""nav{{{_FONT};display:flex;flex-wrap:wrap;gap:.2em 1em;justify-content:center;padding:.45em 1em;
background:#0f172a;color:#e2e8f0;border-radius:8px;box-shadow:0 0 0 1px #fff6,0 2px 10px #0005}}
a{{color:#67e8f9;text-decoration:none}}a:hover{{text-decoration:underline}}s{{color:#64748b;text-decoration:none}}
em{{color:#fcd34d;font-style:normal}}label{{cursor:pointer}}input,:checked+nav{{display:none}}"""
_BANNER_PLACE = "all:initial;position:fixed;right:12px;bottom:12px;max-width:calc(100vw - 24px);z-index:2147483647"


class CrawlSummary(NamedTuple):
    """A crawl, on the first page."""

    name: str
    keys: Sequence[str]
    run_times: Sequence[tuple[int, int]]  # numbers and ends, the newest first


def banner(key: str, shown: TimelineEntry, versions: Sequence[Version], notes: Iterable[str]) -> str:
    """Gives the banner, in a shadow root, so that the page's styles and its own stay apart."""
    place = next(number for number, one in enumerate(versions) if one.first <= shown <= one.last)

    def step(number: int, label: str, rel: str) -> str:
        if not 0 <= number < len(versions):
            return f"<s>{label}</s>"
        return f'<a rel="{rel}" href="{_version_address(key, versions[number])}">{label}</a>'

    parts = [
        link("/", "Keepnet"),
        step(place - 1, "‹ Older", "prev"),
        f"<span>{time_text(shown.at)}</span>",
        step(place + 1, "Newer ›", "next"),
        link(address_of("*", key), f"Version {place + 1} of {len(versions)}"),
        *(f"<em>{note}</em>" for note in notes),
        '<label for="hide" title="Hide the banner">×</label>',
    ]
    style = _BANNER_PLACE.replace(";", "!important;") + "!important"
    return (
        f'<keepnet-banner style="{style}"><template shadowrootmode="open"><style>{_BANNER_STYLE}</style>'
        f'<input type="checkbox" id="hide"><nav aria-label="Versions">{"".join(parts)}</nav>'
        "</template></keepnet-banner>"
    )


def notice(title: str, text: str, key: str | None = None, versions: Sequence[Version] = ()) -> str:
    """Gives a page that says why there is nothing to show, with the versions that there are."""
    body = f"<p><code>{escape(clipped(key, 500))}</code></p>" if key else ""
    body += "<p>{}</p>".format(_QUOTED.sub(r"<code>\1</code>", escape(text))) if text else ""
    if key and versions:
        body += "<ul>" + "".join(f"<li>{_version_line(key, one)}</li>" for one in reversed(versions)) + "</ul>"
    return _page(title, body + f"<p>{link('/', 'All crawls')}</p>")


def picture(address: str, footer: str) -> str:
    return f'<!doctype html><title>Image</title><img src="{escape(address)}" style="max-width:100%">{footer}'


def home(crawls: Sequence[CrawlSummary], stamp: str) -> str:
    body = (
        '<form action="/"><input name="url" placeholder="URL" aria-label="URL" required>'
        '<input name="at" placeholder="Date (default: newest)" aria-label="Time"><button>Show</button></form>'
    )
    for name, keys, run_times in crawls:
        body += f"<h2>{escape(name)}</h2>"
        if not keys:
            body += "<p>It has no pages.</p>"
            continue
        body += "<ul>" + "".join(f"<li>{link(address_of(stamp, key), key)}</li>" for key in keys) + "</ul>"
        runs = [
            link(address_of(exact_stamp(at), keys[0]), f"run {number}, {time_text(at)}") for number, at in run_times
        ]
        body += f"<p><small>As it was after {' · '.join(runs)}</small></p>" * (len(runs) > 1)
    return _page("Keepnet replay", body)


def link(address: str, text: str) -> str:
    return f'<a href="{escape(address)}">{escape(clipped(text, 200))}</a>'


def time_text(at: int) -> str:
    return f"{clock.readable(clock.to_datetime(at))} UTC"


def _version_address(key: str, version: Version) -> str:
    return escape(address_of(stamp_of(version.since, version.until), key))


def _version_line(key: str, version: Version) -> str:
    first, last = version.first, version.last
    kind = "no longer linked" if first.is_gone else f"HTTP {first.status}" * (first.status != 200)
    facts = ", ".join(filter(None, [kind, f"the same until {time_text(last.at)}" * (last != first)]))
    return f'<a href="{_version_address(key, version)}">{time_text(first.at)}</a> <small>{facts}</small>'


def _page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
        f"<title>{escape(title)}</title><style>{_PAGE_STYLE}</style><h1>{escape(title)}</h1>{body}</html>"
    )
