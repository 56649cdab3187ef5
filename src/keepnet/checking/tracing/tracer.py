"""Moves each place of a fault to the source that it came from, where that is sure."""

import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from keepnet.checking.generators.base import first_file, joined
from keepnet.checking.local import INLINE_FILES
from keepnet.checking.results import Link, Position
from keepnet.checking.tracing.paths import PageSources, PathParts, path_parts, shared_ending
from keepnet.checking.tracing.sources import ReadSource, Source, read_source
from keepnet.crawling.run.progress import Control
from keepnet.model import Kind
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import EMPTY_ANCHOR
from keepnet.page.linking.positions import WrittenLink, link_for
from keepnet.page.markdown.marks import LinkSyntax
from keepnet.procpool.pool import Pool
from keepnet.urls.local import url_of
from keepnet.urls.normal import has_scheme, path_of

_CERTAIN = 1000
_ABSENT = ("missing-file", "http-404")
_ON_THE_WEB = Resolver("https://site.invalid/", None)


class _Address(NamedTuple):
    path: str
    link: WrittenLink

    def has_text(self, text: str) -> bool:
        """Generators change quotes, dashes and emphasis. A word has only the text around it."""
        own, built = _letters(self.link.text), _letters(text)
        return bool(built) and (built in own if self.link.form is LinkSyntax.WORD else own[:100] == built[:100])

    def may_have_text(self, text: str) -> bool:
        return (
            self.link.form is LinkSyntax.WORD
            or not (_letters(self.link.text) and _letters(text))
            or self.has_text(text)
        )


class Tracer:
    def __init__(self, sources: dict[str, Source], sites: list[str], helpers: int, control: Control) -> None:
        """`sites` are the addresses of the built site's top."""
        self._sources, self._sites = sources, sites
        self._addresses: dict[object, dict[str, list[_Address]]] = defaultdict(lambda: defaultdict(list))
        self._show_others, pages = set[str](), list[tuple[PathParts, str]]()
        with Pool(read_source, helpers) as pool:
            for (body, parts, _), read in pool.map(((one, one.body) for one in sources.values()), INLINE_FILES):
                control.raise_if_stopped()
                if not isinstance(read, ReadSource):
                    continue
                if read.shows_others:
                    self._show_others.add(body.path)
                if parts is not None:
                    pages.append((parts, body.path))
                if parts is not None and read.alias:
                    folder = () if read.alias.startswith("/") else parts[:-1]
                    pages.append(((*folder, *path_parts(read.alias)), body.path))
                for link in read.addresses:
                    key = EMPTY_ANCHOR if link.form is LinkSyntax.EMPTY else _key_of(link.value)
                    self._addresses[key][body.path].append(_Address(body.path, link))
        self._pages, self._sources_of = PageSources(pages), cache(self._find_sources)

    def trace(self, link: Link) -> None:
        on_page = Counter(place.page for place in link.places)
        own = {place: self._in_own_source(place, link, on_page[place.page]) for place in link.places}
        # On a page whose whole source lacks it, it is from a template. Then no other page's source is its cause.
        is_of_theme = any(
            not found and len(sources := self._sources_of(place.page)) == 1 and sources[0] not in self._show_others
            for place, found in own.items()
        )
        sure = {one for found in own.values() for one in found}
        elsewhere: dict[object, list[_Address]] = {}
        traced: dict[tuple[str, int, int], Position] = {}
        for place in sorted(own, key=lambda place: not own[place]):
            if not own[place] and (key := (_target_of(place), place.written, place.text)) not in elsewhere:
                elsewhere[key] = self._elsewhere(place, link, sure, in_pages=not is_of_theme)
            for one in [_position_of(address, place) for address in own[place] or elsewhere[key]] or [place]:
                traced.setdefault((one.page, one.line, one.column), one)
        link.places = list(traced.values())

    def _parts_in_site(self, url: str) -> PathParts:
        own = next((url.removeprefix(site) for site in self._sites if url.startswith(site)), path_of(url))
        return path_parts(re.split("[?#]", own)[0])

    def _find_sources(self, page: str) -> list[str]:
        return self._pages.sources_of(self._parts_in_site(page))

    def _in_own_source(self, place: Position, link: Link, times: int) -> list[_Address]:
        """`times` is how often the page has the link. A source that has it more often has some that are no links."""
        matches = (one for source in self._sources_of(place.page) for one in self._matches(place, link, source))
        found = [one for one in matches if one.may_have_text(place.text)]
        found = [one for one in found if one.has_text(place.text)] or found
        if len(found) > times:
            found = [one for one in found if one.link.form is not LinkSyntax.WORD]
        return found if len({one.path for one in found}) == 1 and len(found) <= times else []

    def _elsewhere(self, place: Position, link: Link, sure: set[_Address], *, in_pages: bool) -> list[_Address]:
        """Looks in templates and configuration, and for a summary or an included file, in other pages."""

        def may_be_cause(one: _Address) -> bool:
            body, parts, _ = self._sources[one.path]
            if parts is None and body.kind is not Kind.MARKDOWN:
                return True
            return in_pages and (one.has_text(place.text) or not (place.text or one.link.text))

        found = [*filter(may_be_cause, self._matches(place, link, None))]
        found = found if len(found) == 1 else [one for one in found if one.has_text(place.text)]
        # A page that repeats several others adds no place, whichever of theirs this one is.
        return found if len(found) == 1 or sure.issuperset(found) else []

    def _matches(self, place: Position, link: Link, source: str | None) -> list[_Address]:
        """Gives the addresses that are likeliest to have become the link, in one file or in any."""
        target = _target_of(place)
        fragment, keys = unquote(target.partition("#")[2]), [_key_of(place.written), target]
        if link.internal or not has_scheme(place.written):
            keys += [(path_parts(path_of(target))[-1:], fragment), *[((), fragment)] * bool(source and fragment)]
        if place.written.startswith("#"):  # MyST writes a link that it can't resolve as an anchor
            keys.append(_key_of(place.written[1:]))
        scored = defaultdict(list)
        for by_file in (self._addresses.get(key, {}) for key in dict.fromkeys(keys) if place.written):
            for one in by_file.get(source, ()) if source else (one for own in by_file.values() for one in own):
                scored[self._likeness(one, place, link, target)].append(one)
        return scored[best] if (best := max(scored, default=0)) else []

    def _likeness(self, one: _Address, place: Position, link: Link, target: str) -> int:
        """Scores an address with the link's last part and fragment. 0 is for one that can't have become the link."""
        value, form = one.link.value, one.link.form
        if form is LinkSyntax.EMPTY or isinstance(_key_of(value), str) or f"#{value}" == place.written:
            return _CERTAIN
        path, top = re.split("[?#]", value)[0], self._sources[one.path].top
        is_rewritten = form in (LinkSyntax.LINK, LinkSyntax.IMAGE) and path and not path.startswith("/")
        beside = joined(Path(one.path).parent, unquote(path))
        if is_rewritten and link.reason in _ABSENT and first_file(beside):
            return 1  # its generator has most likely led it to that file
        if value == place.written or link_for(value, Resolver(place.page, None)) == target:
            return _CERTAIN
        if form is LinkSyntax.HTML and not path.endswith(".md") and not path.startswith("/"):
            return 0  # raw HTML stays as it is written
        is_inside = is_rewritten and beside.is_relative_to(top)
        if is_inside and path_parts(beside.relative_to(top).as_posix()) == self._parts_in_site(target):
            return _CERTAIN
        own = path_parts(path)
        return 2 + len(own) if shared_ending(own, path_parts(path_of(target))) == len(own) else 0


def _key_of(value: str) -> object:
    """Gives what an address in a source and the link that is made of it have in common."""
    if value == EMPTY_ANCHOR:
        return value
    if has_scheme(value) or value.startswith("//"):
        return link_for(value, _ON_THE_WEB)
    reference, _, fragment = value.partition("#")
    return path_parts(reference.partition("?")[0])[-1:], unquote(fragment)


def _target_of(place: Position) -> str:
    return link_for(place.written, Resolver(place.page, None))


def _position_of(address: _Address, built: Position) -> Position:
    return Position(url_of(Path(address.path)), *address.link.start, built.text, address.link.value, built.page)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
