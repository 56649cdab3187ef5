"""Moves each place of a fault to the source that it came from, where that is sure."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from keepnet.checking.local import INLINE_FILES
from keepnet.checking.results import Link, Position
from keepnet.checking.tracing.paths import PageSources, Steps, shared_ending, steps_of
from keepnet.checking.tracing.sources import ReadSource, Source, read_source
from keepnet.crawling.run.progress import Control
from keepnet.model import Kind
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import EMPTY_ANCHOR
from keepnet.page.linking.positions import WrittenLink, link_for
from keepnet.page.markdown.marks import Form
from keepnet.procpool.pool import Pool
from keepnet.urls.local import url_of
from keepnet.urls.normal import has_scheme, path_of

_ON_THE_WEB = Resolver("https://site.invalid/", None)


class _Address(NamedTuple):
    path: str
    link: WrittenLink

    def has_text(self, text: str) -> bool:
        """Generators change quotes, dashes and emphasis. A word has only the text around it."""
        own, built = _letters(self.link.text), _letters(text)
        return bool(built) and (built in own if self.link.form is Form.WORD else own[:100] == built[:100])

    def may_have_text(self, text: str) -> bool:
        return self.link.form is Form.WORD or not (_letters(self.link.text) and _letters(text)) or self.has_text(text)


class Tracer:
    def __init__(self, sources: dict[str, Source], sites: list[str], helpers: int, control: Control) -> None:
        """`sites` are the addresses of the built site's top."""
        self._sources, self._sites = sources, sites
        self._addresses: dict[object, dict[str, list[_Address]]] = defaultdict(lambda: defaultdict(list))
        self._show_others, pages = set[str](), list[tuple[Steps, str]]()
        with Pool(read_source, helpers) as pool:
            for (body, steps), read in pool.map(((one, one.body) for one in sources.values()), INLINE_FILES):
                control.raise_if_stopped()
                if not isinstance(read, ReadSource):
                    continue
                self._show_others |= {body.path} if read.shows_others else set()
                if steps is not None:
                    folder = () if (read.alias or "").startswith("/") else steps[:-1]
                    pages += [
                        (steps, body.path),
                        *([((*folder, *steps_of(read.alias)), body.path)] if read.alias else []),
                    ]
                for link in read.addresses:
                    key = EMPTY_ANCHOR if link.form is Form.EMPTY else _key_of(link.value)
                    self._addresses[key][body.path].append(_Address(body.path, link))
        self._pages, self._sources_of = PageSources(pages), cache(self._find_sources)

    def trace(self, link: Link) -> None:
        own = [self._in_own_source(place, link) for place in link.places]
        # On a page whose whole source lacks it, it is from a template. Then no other page's source is its cause.
        is_of_theme = any(
            not found and len(sources := self._sources_of(place.page)) == 1 and sources[0] not in self._show_others
            for place, found in zip(link.places, own, strict=True)
        )
        sure = {one for found in own for one in found}
        elsewhere: dict[object, list[_Address]] = {}
        traced: dict[tuple[str, int, int], Position] = {}
        for place, found in zip(link.places, own, strict=True):
            if not found:
                if (key := (_target_of(place), place.written, place.text)) not in elsewhere:
                    elsewhere[key] = self._elsewhere(place, link, sure, in_pages=not is_of_theme)
                found = elsewhere[key]
            for one in [_position_of(address, place) for address in found] or [place]:
                traced.setdefault((one.page, one.line, one.column), one)
        link.places = list(traced.values())

    def _find_sources(self, page: str) -> list[str]:
        own = next((page.removeprefix(site) for site in self._sites if page.startswith(site)), path_of(page))
        return self._pages.sources_of(steps_of(own.partition("?")[0]))

    def _in_own_source(self, place: Position, link: Link) -> list[_Address]:
        matches = (one for source in self._sources_of(place.page) for one in self._matches(place, link, source))
        found = [one for one in matches if one.may_have_text(place.text)]
        found = [one for one in found if one.has_text(place.text)] or found
        return found if len({one.path for one in found}) == 1 else []

    def _elsewhere(self, place: Position, link: Link, sure: set[_Address], *, in_pages: bool) -> list[_Address]:
        """Looks in templates and configuration, and for a summary or an included file, in other pages."""

        def may_be_cause(one: _Address) -> bool:
            body, steps = self._sources[one.path]
            if steps is None and body.kind is not Kind.MARKDOWN:
                return True
            return in_pages and (one.has_text(place.text) or not (place.text or one.link.text))

        found = [*filter(may_be_cause, self._matches(place, link, None))]
        found = found if len(found) == 1 else [one for one in found if one.has_text(place.text)]
        # A page that repeats several others adds no place, whichever of theirs this one is.
        return found if len(found) == 1 or sure.issuperset(found) else []

    def _matches(self, place: Position, link: Link, source: str | None) -> list[_Address]:
        """Gives the addresses that could have become the link, and of those the closest."""
        if not place.written:
            return []
        target = _target_of(place)
        steps, fragment = steps_of(path_of(target)), unquote(target.partition("#")[2])
        keys = [_key_of(place.written), target]
        if link.internal or not has_scheme(place.written):
            keys += [(steps[-1:], fragment), *([((), fragment)] if source and fragment else [])]
        if place.written.startswith("#"):  # MyST writes a link that it can't resolve as an anchor
            keys.append(_key_of(place.written[1:]))
        scored = defaultdict(list)
        for by_file in (self._addresses.get(key, {}) for key in dict.fromkeys(keys)):
            for one in by_file.get(source, ()) if source else (one for own in by_file.values() for one in own):
                value = one.link.value
                own = steps_of(re.split("[?#]", value)[0])
                if (
                    place.written in (value, f"#{value}")
                    or isinstance(_key_of(value), str)
                    or one.link.form is Form.EMPTY
                ):
                    scored[len(steps) + 1].append(one)
                elif shared_ending(own, steps) == len(own) and (own or source):
                    scored[len(own)].append(one)
        # Within one page, two spellings of a link are two places. Across files, only the closest is believed.
        return [one for score in scored if source or score == max(scored) for one in scored[score]]


def _key_of(value: str) -> object:
    """Gives what an address in a source and the link that is made of it have in common."""
    if value == EMPTY_ANCHOR:
        return value
    if has_scheme(value) or value.startswith("//"):
        return link_for(value, _ON_THE_WEB)
    reference, _, fragment = value.partition("#")
    return steps_of(reference.partition("?")[0])[-1:], unquote(fragment)


def _target_of(place: Position) -> str:
    return link_for(place.written, Resolver(place.page, None))


def _position_of(address: _Address, built: Position) -> Position:
    return Position(url_of(Path(address.path)), *address.link.start, built.text, address.link.value, built.page)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()
