"""What a page says of itself: its description, author, date, language and canonical URL."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property

import turbohtml

from keepnet.page.data.attributes import Thing
from keepnet.page.data.things import Things
from keepnet.page.document import Document
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.numbers import AmbiguousError
from keepnet.page.extract.text import folded_text
from keepnet.urls.normal import resolve

_AUTHOR_NAMES = ("author", "article:author", "dc.creator", "dcterms.creator", "citation_author", "parsely-author")
_DATE_NAMES = (
    *("article:published_time", "og:published_time", "date", "dc.date", "dc.date.issued", "dcterms.date"),
    *("dcterms.issued", "citation_publication_date", "citation_date", "pubdate", "publishdate", "parsely-pub-date"),
)
_BYLINES = "[rel~=author], [itemprop~=author], .author-name, .byline .author, .author, .byline"
_DATES = (
    "[itemprop~=datePublished], time[pubdate], .published, .entry-date, .post-date",
    "article time, .byline time, main header time, h1 ~ time, h1 ~ * time",
)
_ELSEWHERE = "nav, aside, body > footer, [class*=related i], [class*=sidebar i], #comments, .comments, .comment"
_BY = re.compile(r"^(?:(?:written|posted|words) )?(?:by|von|par|por|door|author:)\s+", re.I)
_AFTER_NAME = re.compile(r"\s*(?:[|·•—–]|\s-\s|\s(?:on|am|le)\s|,?\s(?:[A-Z][a-z]{2,8}\.? )?\d).*")
_LANGUAGE = re.compile(r"([a-zA-Z]{2,3})((?:[-_][a-zA-Z0-9]{2,8})*)")
_CANONICAL_LINK = re.compile(r'<([^<>]*)>[^,<]*;\s*rel="?canonical\b', re.I)
_LONGEST_NAME = 100


class Metadata:
    """Each is None unless the page declares it. Nothing is guessed from the text."""

    def __init__(self, document: Document, headers: Mapping[str, str] | None = None) -> None:
        self._document, self._headers = document, headers or {}

    @property
    def data(self) -> list[Thing]:
        return list(json.loads(json.dumps(self.things.all)))  # with plain types, and the caller's own

    @cached_property
    def things(self) -> Things:
        return Things(self._tree, self._document.base)

    @property
    def description(self) -> str | None:
        named = self.named("description", "og:description", "twitter:description")
        return next(named, None) or self.things.text(self.works, "description")

    @property
    def author(self) -> str | None:
        things = self.things
        declared = (map(things.name_of, things.values(work, "author")) for work in self.works)
        for names in (*declared, *map(self.named, _AUTHOR_NAMES), self._bylines()):
            people = (_BY.sub("", name) for name in names if name and not name.startswith(("http:", "https:", "/")))
            if found := ", ".join(dict.fromkeys(people)):
                return found
        return None

    @property
    def published(self) -> date | None:
        for text in self._dates():
            with suppress(AmbiguousError):
                if day := read_date(text):
                    return day
        return None

    @property
    def language(self) -> str | None:
        root = self._tree.root
        declared = (root and (root.attr("lang") or root.attr("xml:lang")), *self.named("content-language", "og:locale"))
        for name in (*declared, self._headers.get("content-language")):
            if found := _LANGUAGE.fullmatch((name or "").strip()):
                rest = (part.upper() if len(part) == 2 else part.title() for part in re.split("[-_]", found[2])[1:])
                return "-".join([found[1].lower(), *rest])
        return None

    @property
    def canonical(self) -> str | None:
        link = self._tree.select_one("link[rel~=canonical i][href]")
        if link and (reference := (link.attr("href") or "").strip()):
            return resolve(self._document.base, reference)
        found = _CANONICAL_LINK.search(self._headers.get("link", ""))
        return found and resolve(self._document.url, found[1])

    @cached_property
    def works(self) -> list[Thing]:
        """Gives what the page is: its article, or else its recipe or the like, and then the page as such."""
        things, works = self.things, []
        for kind in ("Article", "Recipe", "HowTo", "Question", "Page"):
            found = [thing for thing, path, _ in things.of_kind(kind) if path in ((), ("mainEntity",))]
            own = [one for one in found if self.is_titled(things.text(one, "headline") or things.text(one, "name"))]
            elements = [things.element_of(one) for one in found]
            is_alone = len(found) == 1 and not (elements[0] and elements[0].closest(_ELSEWHERE))
            works += own or found * is_alone
        return works

    def is_titled(self, name: str | None) -> bool:
        """Says whether a name is, more or less, the page's title or its heading."""
        words = set(re.findall(r"\w+", (name or "").casefold()))
        return any(3 * len(words & title) > 2 * len(words) or (title and title <= words) for title in self._titles)

    def named(self, *names: str) -> Iterator[str]:
        """Yields the contents of the <meta> elements with these names, in their order."""
        return (content for name in names for content in self._metas.get(name, ()))

    @property
    def _tree(self) -> turbohtml.Document:
        return self._document.tree

    @cached_property
    def _titles(self) -> list[set[str]]:
        titles = (self._document.title or "", *self.named("og:title"), *map(folded_text, self._tree.select("h1")[:2]))
        return [set(re.findall(r"\w+", title.casefold())) for title in titles]

    @cached_property
    def _metas(self) -> dict[str, list[str]]:
        metas: dict[str, list[str]] = {}
        for meta in self._tree.iter_elements("meta"):
            if content := " ".join((meta.attr("content") or "").split()):
                for name in {meta.attr(key) for key in ("name", "property", "http-equiv")}:
                    metas.setdefault((name or "").strip().lower(), []).append(content)
        return metas

    def _is_listing(self) -> bool:
        return len(self._tree.select("article")) > 2 and self._tree.select_one("article h1") is None

    def _bylines(self) -> Iterator[str]:
        for element in () if self._is_listing() else self._tree.select(_BYLINES)[:20]:
            if element.closest(_ELSEWHERE) is None and element.select_one(_BYLINES) is None:
                name = _AFTER_NAME.sub("", _BY.sub("", folded_text(element)))
                if 1 < len(name) <= _LONGEST_NAME and name.count(" ") < 8:
                    yield name
                    return

    def _dates(self) -> Iterator[str]:
        yield from filter(None, (self.things.text(work, "datePublished") for work in self.works))
        yield from self.named(*_DATE_NAMES)
        for selector in () if self._is_listing() else _DATES:
            for element in self._tree.select(selector)[:5]:
                is_update = element.matches("[itemprop=dateModified], :is(.updated, [class*=modified]):not(.published)")
                if not is_update and element.closest(_ELSEWHERE) is None:
                    yield element.attr("datetime") or element.attr("content") or folded_text(element)[:_LONGEST_NAME]
