"""The step of a visit that adds the links that are not in the page's markup. They are stored with the others."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from keepnet.crawling.answer import Answer
from keepnet.crawling.following import series
from keepnet.crawling.following.arrival import Arrival, arrival_of
from keepnet.crawling.following.hooks import Hook, HookThread, traceback_of
from keepnet.crawling.following.paging import Paging, finder_for
from keepnet.crawling.following.position import Position
from keepnet.crawling.following.request import Request, meta_text
from keepnet.crawling.scope.policy import Policy
from keepnet.errors import DamageError, UsageError
from keepnet.model import Note, Role, Skip, Standing, Use, Via, is_success
from keepnet.page.http.headers import next_links, refresh_link
from keepnet.page.linking.links import (
    ADDED_TAGS,
    FOLLOW_TAG,
    HEADER_TAG,
    MAX_LINKS,
    NEXT_TAG,
    NOT_LINKS,
    XHR_TAG,
    Details,
    Group,
    Links,
    says_nofollow,
)
from keepnet.settings import bodies, secrets
from keepnet.store.storage import Storage
from keepnet.urls.keys import key_for, request_line, route_in, url_of
from keepnet.urls.normal import resolve

log = logging.getLogger("keepnet")

_MOST_NEIGHBOURS = 5  # links to its own path, beyond which a JSON answer is a list of things and not a link in a chain
_PUT_OFF = (Skip.ROBOTS_UNAVAILABLE, Skip.THROTTLED)

Found = dict[str, Details]  # by key


class Follower:
    def __init__(self, storage: Storage, run_id: int, policy: Policy, hooks: Sequence[Hook]) -> None:
        self._storage, self._run_id, self._policy, self._hooks = storage, run_id, policy, hooks
        self._following = following = policy.following
        self._finders = {selector: finder_for("follow", selector) for selector in following.selectors}
        self._paging = Paging(following) if following.next else None
        self._thread = HookThread() if hooks else None
        self._keeps_routes = policy.settings.render != "never"
        self._reads_pages = following.reads_pages
        self._warned: set[str] = set()

    def close(self) -> None:
        if self._thread is not None:
            self._thread.close()

    def is_needed(self, answer: Answer) -> bool:
        """Says, at little cost, whether there may be anything to add or to take away."""
        visit, response, links = answer.claim.visit, answer.response, answer.links
        if self._reads_pages or visit.series or (links and links.groups and links.groups[0].tag in ADDED_TAGS):
            return True
        if answer.repeats and visit.via == Via.START and (answer.repeats.media_type or "").endswith("json"):
            return True  # format 1 kept no links from headers
        return response is not None and (
            "refresh" in response.headers or "next" in response.headers.get("link", "").lower()
        )

    async def follow(self, answer: Answer) -> None:
        visit, pending = answer.claim.visit, answer.pending
        if answer.skip in _PUT_OFF and visit.series and not self._policy.checks_links:
            answer.note = Note.SERIES_BROKE
        if pending is None or visit.role != Role.PAGE or visit.reason is not None:
            return
        self._note_break(answer)
        if not is_success(pending.capture.status) or pending.capture.standing == Standing.TROUBLE:
            return
        links = answer.links or Links()
        own = replace(links, groups=[group for group in links.groups if group.tag not in ADDED_TAGS])
        added = [group for group in links.groups if group.tag == XHR_TAG]
        try:
            if arrival := arrival_of(self._storage, answer, pending.capture):
                if answer.repeats and self._reads_pages:  # which may be on S3
                    await asyncio.to_thread(lambda: (arrival.headers, arrival.whole))
                added = await self._groups_for(answer, arrival, own) + added
                if answer.links is None and added:
                    own.nofollow = says_nofollow(arrival.whole.document, arrival.headers, self._policy.reading.agent)
        except DamageError as error:
            self._fail(answer, str(error))
            return
        answer.links = replace(own, groups=added + own.groups) if added or answer.links else None
        pending.take_links(answer.links, self._policy.reading.signature, answer.claim.previous)

    async def _groups_for(self, answer: Answer, arrival: Arrival, own: Links) -> list[Group]:
        visit, paging = answer.claim.visit, self._paging if answer.claim.visit.is_in_series else None
        headers = arrival.headers
        if arrival.is_cut and (paging or (self._finders and "json" in headers.get("content-type", ""))):
            self._fail(answer, "the answer was cut short. If it is large, raise --max-size")
        by_header = dict.fromkeys(() if paging else next_links(url_of(visit.url), headers), Details())
        found = self._by_selectors(answer, arrival) | await self._by_hooks(answer, arrival)
        groups = []
        if paging:
            groups = _grouped(NEXT_TAG, Use.NEXT, self._by_paging(answer, arrival, own, paging))
        else:
            self._mark_chain(answer, arrival, own, by_header, found)
        if refresh := refresh_link(url_of(visit.url), headers):
            by_header.setdefault(refresh, Details())
        return groups + _grouped(FOLLOW_TAG, Use.PAGE, found) + _grouped(HEADER_TAG, Use.PAGE, by_header)

    def _by_selectors(self, answer: Answer, arrival: Arrival) -> Found:
        found: Found = {}
        for selector, finder in self._finders.items():
            try:
                urls = finder.urls(arrival.whole)
                found |= dict.fromkeys(
                    filter(None, (self._key_of(arrival, url) for url in urls[:MAX_LINKS])), Details()
                )
                if len(urls) > MAX_LINKS:
                    raise ValueError(f"it found over {MAX_LINKS:,} URLs")
            except ValueError as error:  # JMESPath's errors too
                self._fail(answer, f"--follow {selector}: {error}")
        return found

    async def _by_hooks(self, answer: Answer, arrival: Arrival) -> Found:
        found: Found = {}
        for hook in self._hooks:
            assert self._thread is not None
            page, requests = arrival.page(self._run_id), list[Request]()
            try:
                await hook.run(page, self._thread, requests)
            except Exception as error:
                self._fail(answer, traceback_of(error))
            for request in requests:
                try:
                    self._check_secrets(answer, arrival, hook, request)
                    if url := self._key_of(arrival, request.url):
                        found.setdefault(key_for(url, request.body), Details(request.body, meta_text(request)))
                except UsageError as error:
                    self._fail(answer, str(error))
        return found

    def _check_secrets(self, answer: Answer, arrival: Arrival, hook: Hook, request: Request) -> None:
        visit = answer.claim.visit
        for name, value in bodies.texts_in(request.body):
            if (variable := secrets.variable_in(value)) in hook.variables:
                secrets.reveal("follow", value)  # raises if it is not set
            elif variable:
                self._warn_once(
                    "variable", f"env:{variable} is not spelled out in the hook's code, so it is sent as text."
                )
            # What a page gave is in the archive anyway.
            elif secrets.is_secret(name, value) and not any(
                value in (text or "") for text in (arrival.whole.document.source, visit.meta, visit.body)
            ):
                raise UsageError(
                    f"The field {name} has a secret, and a hook's requests are stored. Write it as env:NAME."
                )

    def _by_paging(self, answer: Answer, arrival: Arrival, own: Links, paging: Paging) -> Found:
        visit, page = answer.claim.visit, arrival.whole
        position = Position.read(visit.series)
        asked = position.asked or (url_of(visit.url), visit.body)
        try:
            gist = series.gist_of(page, own, paging.names, paging.numbers_near(asked))
            goes_on = paging.goes_on(page)
            following = paging.after(asked, page) if goes_on else None
        except ValueError as error:
            self._fail(answer, f"--next: {error}")
            return {}
        is_repeat = arrival.digest in position.digests
        answer.is_echo = is_repeat or gist == position.gist
        if following is None and (cause := series.why_no_end(page, position)):
            self._break(answer, cause)
        elif position.number == 2 and answer.is_echo:
            answer.note = answer.note or Note.NEXT_IGNORED
        elif position.number == 1 and following is None and goes_on:
            answer.note = answer.note or Note.NO_NEXT
        if following is None or is_repeat:
            return {}
        is_json = series.json_in(page) is not None
        details = series.details_after(visit.url, position, arrival.digest, gist, is_json=is_json)
        return {key_for(*following): replace(details, body=following[1])}

    def _mark_chain(self, answer: Answer, arrival: Arrival, own: Links, by_header: Found, found: Found) -> None:
        """Makes a series of the links that lead on to more of the same."""
        visit, path = answer.claim.visit, url_of(answer.claim.visit.url).partition("?")[0]
        neighbours = [key for key in found if url_of(key).partition("?")[0] == path]
        if len(neighbours) > _MOST_NEIGHBOURS or (neighbours and series.json_in(arrival.whole) is None):
            neighbours = []
        position = Position.read(visit.series)
        if not (by_header or neighbours):
            if visit.series and not found and (cause := series.why_no_end(arrival.whole, position)):
                self._break(answer, cause)
            return
        gist, is_json = series.gist_of(arrival.whole, own), series.json_in(arrival.whole) is not None
        after = series.details_after(visit.url, replace(position, digests=()), "", gist, is_json=is_json)
        for links, keys in (
            (by_header, list(by_header)),
            (found, neighbours + [key for key in by_header if key in found]),
        ):
            links.update({key: replace(links[key], series=after.series, trap=after.trap) for key in keys})

    def _note_break(self, answer: Answer) -> None:
        """Notes an answer that leaves the rest of its series unread."""
        assert answer.pending is not None
        visit, capture = answer.claim.visit, answer.pending.capture
        paging = self._paging if visit.is_in_series else None
        if self._policy.checks_links or not (visit.series or paging):
            return
        ends_with = series.ending_statuses(counts=bool(paging and paging.only_counts), is_chain=paging is None)
        is_first = Position.read(visit.series).number == 1
        if (cause := series.why_broken(capture, ends_with=ends_with)) and not (
            is_first and capture.standing != Standing.TROUBLE
        ):
            self._break(answer, cause)

    def _break(self, answer: Answer, cause: str) -> None:
        assert answer.pending is not None
        if not self._policy.checks_links and answer.note != Note.FOLLOW_FAILED:
            answer.note, answer.detail = Note.SERIES_BROKE, cause
            answer.pending.capture.standing = Standing.TROUBLE

    def _fail(self, answer: Answer, cause: str) -> None:
        visit = answer.claim.visit
        if answer.note != Note.FOLLOW_FAILED:
            answer.note, answer.detail = Note.FOLLOW_FAILED, cause
        self._warn_once(
            "failure", f"Can't work out what {request_line(visit.url, visit.body)} leads to: {cause.splitlines()[-1]}"
        )

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)

    def _key_of(self, arrival: Arrival, reference: str) -> str | None:
        document = arrival.whole.document
        url = resolve(document.base, reference.strip(), document.encoding)
        if url is None or url.startswith(NOT_LINKS):
            return None
        return url + route_in(reference) * self._keeps_routes


def _grouped(tag: str, use: Use, found: Found) -> list[Group]:
    return [
        Group(tag, use, True, list(keys), None if details == Details() else details)
        for details, keys in groupby(found, found.__getitem__)
    ]
