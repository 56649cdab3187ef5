"""`why URL`: how a URL was found, and what happened to it or which setting kept it out."""

import logging
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from keepnet.crawling.run.absences import hidden_by_trouble
from keepnet.crawling.run.explanations import BOT_WALL, FAULTS, NOTES, SKIPS, quarantine_notice
from keepnet.crawling.run.request import saved_policy
from keepnet.model import MORE_LINKS, Skip, Standing, State, Use, Via
from keepnet.store import Database
from keepnet.store.rows.captures import Capture, capture_in_run, get_capture
from keepnet.store.rows.crawls import CRAWL, SavedCrawl, crawls_matching
from keepnet.store.rows.runs import SavedRun, last_run
from keepnet.store.rows.urls import body_at, find_url, keys_at
from keepnet.store.rows.visits import Visit, Visits
from keepnet.store.storage import Storage
from keepnet.urls.filters import without_params
from keepnet.urls.keys import method_of, request_line, url_of
from keepnet.urls.patterns import Patterns
from keepnet.wording import plural

log = logging.getLogger("keepnet")

_MOST_POSTS = 50
_REPEAT = "It repeats an earlier page of its series, and is left out of the output."
_UNLISTED = "It was read for its links, and left out of the output by --accept or --reject."
_SETTINGS = {Skip.TAGS: ("follow_tags", "ignore_tags"), Skip.HOST_LIMIT: ("max_pages_per_host",)}
_ARRIVALS = {Via.REDIRECT: "redirect", Via.ENTRY: "sitemap entry", Via.SITEMAP: "sitemap", Via.GUESS: "guess"}


class Step(Struct, frozen=True):
    url: str
    via: str  # start, link, redirect, sitemap, sitemap entry, guess, next or xhr
    request_body: str | None = None


class Explanation(Struct, frozen=True):
    """`state` is visited, skipped, queued or unseen. `reason` is a skip's or a failure's code."""

    crawl: str
    run: int
    url: str
    state: str
    reason: str | None
    message: str
    depth: int | None = None
    path: list[Step] = []
    method: str = "GET"
    request_body: str | None = None


def explain(storage: Storage, url: str, pattern: str | None) -> list[Explanation]:
    """Explains a URL, and the POSTs to it, from the last run of each crawl that knows it; if none does, from each."""
    found = [
        _completed(storage.db, _explain(storage, crawl, run, key), run)
        for crawl in crawls_matching(storage.db, pattern, kind=None)
        if (run := last_run(storage.db, crawl.id))
        for key in _keys_in(storage.db, run, url)
    ]
    return [one for one in found if one.state != "unseen"] or found


def _keys_in(db: Database, run: SavedRun, url: str) -> list[str]:
    keys = keys_at(db, url)
    known = [keys[url_id] for url_id in sorted(Visits(db, run.id).get_all(keys) if run.starts else keys)]
    if len(known) > _MOST_POSTS:
        left_out = plural(len(known) - _MOST_POSTS, "POST")
        log.warning("%s to that URL are left out. Name one with --json or --form.", left_out)
        known = known[: _MOST_POSTS - 1] + known[-1:]
    return known or [url]


def _completed(db: Database, explanation: Explanation, run: SavedRun) -> Explanation:
    """Adds what holds whatever became of the URL: its request, and its run's quarantine."""
    notice = f" {quarantine_notice(explanation.crawl, run)}" if run.quarantine else ""
    url, body = url_of(explanation.url), body_at(db, explanation.url)
    return replace(
        explanation, url=url, method=method_of(body), request_body=body, message=explanation.message + notice
    )


def _explain(storage: Storage, crawl: SavedCrawl, run: SavedRun, url: str) -> Explanation:
    visits = Visits(storage.db, run.id)
    visit = visits.find(url)
    opening = ""
    if visit is None and (bare := without_params(url, run.settings.get("drop_param", ()))) != url:
        opening, visit = f"--drop-param makes it {bare}. ", visits.find(bare)
    if visit is None:
        if capture := capture_in_run(storage.db, crawl.id, run.id, url):
            how = (
                "It was imported."
                if not run.starts
                else "It was asked for along the way, and is not one of the crawl's pages."
            )
            return Explanation(crawl.name, run.number, url, "visited", capture.error, f"{_outcome(capture)} {how}")
        return Explanation(crawl.name, run.number, url, "unseen", *_unseen(storage.db, crawl, run, url))
    capture, reason = get_capture(storage.db, visit.capture_id), visit.reason
    if visit.state == State.SKIPPED:
        state, message = "skipped", f"Skipped: {_skip(visit.reason or '', visit.detail, run.settings, visit.url)}"
        if visit.reason == Skip.DEPTH and crawl.kind == CRAWL and (hidden := _behind_trouble(storage.db, run, url)):
            message += f" {hidden}"
    elif capture is None:
        state, message = "queued", "It is queued, and the run has not come to it yet."
    else:
        state, reason, message = "visited", capture.error, _outcome(capture)
        if capture.standing == Standing.ASIDE and visit.via != Via.GUESS:
            message += f" {_REPEAT if visit.via == Via.NEXT else _UNLISTED}"
        message += " It was imported." * (not run.starts)
    if visit.note:
        message += f" {NOTES[visit.note].sentence(visit.detail and visit.detail.splitlines()[-1])}"
    return Explanation(crawl.name, run.number, url, state, reason, opening + message, visit.depth, _path(visits, visit))


def _outcome(capture: Capture) -> str:
    if capture.error:
        return f"Failed: {FAULTS[capture.error].sentence(capture.detail)}"
    if capture.redirect:
        return f"Redirected (HTTP {capture.status}) to {capture.redirect}"
    cut = {
        "length": " Its body passed --max-size.",
        MORE_LINKS: " It passed the limit on links, and the rest were not read.",
        "time": " Its body did not end in time.",
        "disconnect": " Its body broke off.",
    }
    wall = f" {BOT_WALL}" * capture.is_challenge
    return f"{str(capture.outcome).capitalize()}: HTTP {capture.status}.{cut.get(capture.detail or '', '')}{wall}"


def _skip(reason: str, detail: str | None, settings: dict[str, Any], url: str) -> str:
    if reason == Skip.EXCLUDE:
        detail = Patterns(settings.get("exclude", ())).match(url)
    elif reason == Skip.LIMIT:
        detail = f"--{detail}"
    elif detail is None:
        given = [settings.get(name) for name in _SETTINGS.get(Skip(reason), (reason.replace("-", "_"),))]
        values = [one for value in given for one in (value if isinstance(value, list) else [value])]
        detail = ", ".join(str(one) for one in values if one is not None and one is not True) or None
    return SKIPS[reason].sentence(detail)


def _unseen(db: Database, crawl: SavedCrawl, run: SavedRun, url: str) -> tuple[str | None, str]:
    message = "No page that this run read links to it."
    if run.settings.get("follow_only"):
        message = "Nothing that --follow found leads to it, and --follow-only leaves other links out."
    if crawl.kind == CRAWL and run.starts:
        if hidden := _behind_trouble(db, run, url):
            return None, f"This run did not come to it. {hidden}"
        if isinstance(verdict := saved_policy(db, run).judge(url, Use.PAGE, 0, "a"), Skip):
            return verdict.value, f"{message} It would be skipped anyway: {_skip(verdict, None, run.settings, url)}"
    return (
        None,
        f"{message} Images, styles and scripts need -p; links that scripts make need --render; try --sitemaps too.",
    )


def _behind_trouble(db: Database, run: SavedRun, url: str) -> str | None:
    url_id = find_url(db, without_params(url, run.settings.get("drop_param", ())))
    troubled = (
        next((visit for hidden, visit in hidden_by_trouble(db, run) if hidden == url_id), None) if url_id else None
    )
    if troubled is None or troubled.url_id == url_id:
        return None
    capture = get_capture(db, troubled.capture_id)
    trouble = _outcome(capture) if capture else f"Skipped: {SKIPS[troubled.reason or ''].sentence(troubled.detail)}"
    name = request_line(troubled.url, troubled.body)
    return f"It lies behind {name}, which gave trouble, so its last answer still stands. {trouble}"


def _path(visits: Visits, last: Visit) -> list[Step]:
    steps: dict[int, Step] = {}
    visit: Visit | None = last
    while visit is not None and visit.url_id not in steps:
        via = "redirect" if visit.via == Via.START and visit.parent_id else _ARRIVALS.get(Via(visit.via), visit.via)
        steps[visit.url_id] = Step(url_of(visit.url), via, visit.body)
        visit = visits.get(visit.parent_id) if visit.parent_id else None
    return list(reversed(steps.values()))
