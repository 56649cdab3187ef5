"""Rewrites the local files that hold links which have moved for good."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import msgspec

from keepnet.checking import verdicts
from keepnet.checking.files.reading import LocalBody, written_in
from keepnet.checking.fixing.edits import Editor
from keepnet.checking.landings import Landing, wrong_landing
from keepnet.checking.results import Fix, Link, Position
from keepnet.checking.tracing.addresses import addresses_in
from keepnet.checking.web import PERMANENT, Chain, WebAnswers
from keepnet.errors import KeepnetError
from keepnet.model import PAGE_KINDS, Kind, is_success
from keepnet.page.forms import asks_password
from keepnet.page.linking.links import SPACE
from keepnet.page.linking.positions import WrittenLink
from keepnet.settings.files import writing
from keepnet.store.rows.captures import OWN_FRAGMENT
from keepnet.urls.local import path_in, shown
from keepnet.urls.normal import fragment_of, origin_of, resolve
from keepnet.wording import plural

_UNENCODABLE = "it can't be written back in its encoding"
_Change = tuple[Link, Position, str]  # with the new address


class Fixer:
    def __init__(self, web: WebAnswers, bodies: dict[str, LocalBody], *, are_sources: bool, dry_run: bool) -> None:
        """`bodies` are the files that may be changed."""
        self._web, self._bodies, self._dry_run = web, bodies, dry_run
        self._read: Callable[[LocalBody, bytes], list[WrittenLink]] = (
            addresses_in if are_sources else lambda body, content: written_in(body, content).links
        )
        self.fixes: list[Fix] = []
        self.diff = ""
        self._left: dict[str, None] = {}

    def fix(self, links: Iterable[Link]) -> None:
        """Takes the places that it has mended out of the links."""
        by_file: dict[str, list[_Change]] = defaultdict(list)
        moved = [
            link for link in links if link.redirects and link.reason in (verdicts.MOVED.reason, verdicts.MIXED.reason)
        ]
        for link in moved:
            if (chain := self._web.move_of(link.url)) is None:
                continue
            if reason := self._why_not_to_follow(chain):
                self._leave(link, reason)
                continue
            for place in link.places:
                if not (place.page.startswith("file:") and path_in(place.page) in self._bodies):
                    self._leave(link, "the source of a page that has it is not sure")
                elif address := _in_same_form(place.written, link.url, chain.urls[-1]):
                    by_file[path_in(place.page)].append((link, place, address))
                else:
                    self._leave(link, "it is written as a path that a generator resolves")
        mended = {
            (link.url, place) for path in sorted(by_file) for link, place, _ in self._fix_file(path, by_file[path])
        }
        for link in [] if self._dry_run else moved:
            link.places = [place for place in link.places if (link.url, place) not in mended]

    def notes(self) -> list[str]:
        files = plural(len({fix.page for fix in self.fixes}), "file")
        done = f"{'Would rewrite' if self._dry_run else 'Rewrote'} {plural(len(self.fixes), 'link')} in {files}."
        return [*self._left, done if self.fixes else "No link was rewritten."]

    def _fix_file(self, path: str, changes: list[_Change]) -> list[_Change]:
        body, page = self._bodies[path], changes[0][1].page
        try:
            if not os.access(path, os.W_OK):
                raise PermissionError(0, "it is read-only")
            document = body.document(content := Path(path).read_bytes())
            is_markup = body.kind in (*PAGE_KINDS, Kind.XML)
            editor = Editor(content, document.encoding or "UTF-8", partial(self._read, body), is_markup=is_markup)
            at = {(*link.start, link.value.strip(SPACE)): link for link in editor.links}
            found = [
                (at.get((place.line, place.column, place.written)), (link, place, new)) for link, place, new in changes
            ]
            new_content, done = editor.replaced({written: change[2] for written, change in found if written})
            if done and not self._dry_run:
                if Path(path).read_bytes() != content:
                    raise PermissionError(0, "it is being edited")
                with writing(path) as file:
                    file.write(new_content)
        except (OSError, KeepnetError, ValueError, LookupError, msgspec.DecodeError) as error:
            cause = getattr(error, "strerror", None) or (error if isinstance(error, KeepnetError) else _UNENCODABLE)
            self._left[f"Left {shown(page)} as it is: {str(cause).rstrip('.')}."] = None
            return []
        self.diff += editor.diff(new_content, shown(page))
        for written, (link, place, new) in found:
            if written in done:
                self.fixes.append(Fix(page, place.line, place.column, place.written, new + fragment_of(place.written)))
            else:
                self._leave(link, f"it can't be replaced safely at {shown(page)}:{place.line}")
        return [change for written, change in found if written in done]

    def _why_not_to_follow(self, chain: Chain) -> str | None:
        old, landing, (*hops, last) = chain.urls[0], Landing(chain.urls[-1]), chain.captures
        if page := self._web.document_at_end(chain):
            landing = Landing(landing.url, page.title or "", len(page.text() or ""), asks_password(page))
        if any(hop.status not in PERMANENT for hop in hops):
            return "one of its redirects is temporary"
        if wrong := wrong_landing(old, landing) if is_success(last.status) else "an error page":
            return f"it leads to {wrong}"
        if old.startswith("https:") and not landing.url.startswith("https:"):
            return "it leads from https to http"
        return "the redirect names an anchor of its own" if any(hop.detail == OWN_FRAGMENT for hop in hops) else None

    def _leave(self, link: Link, reason: str) -> None:
        self._left[f"Left {link.url} as it is, since {reason}."] = None


def _in_same_form(written: str, old: str, new: str) -> str | None:
    """Gives the new address in the form of the old: whole, or from the site's top."""
    if not written.startswith(("/", "http:", "https:", "HTTP")) or resolve(old, written.partition("#")[0]) != old:
        return None
    is_from_top = written.startswith("/") and not written.startswith("//")
    return new.removeprefix(origin_of(old)) if is_from_top and origin_of(new) == origin_of(old) else new
