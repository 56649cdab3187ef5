"""Reads one local file for its links and anchors. Helper processes do this."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

from keepnet.checking import verdicts
from keepnet.checking.files.addresses import GENERATED, address_of, read_address
from keepnet.checking.generators.base import Generator, Unserved
from keepnet.checking.verdicts import Finding
from keepnet.model import PAGE_KINDS, Kind, Use
from keepnet.page.document import Document
from keepnet.page.linking import positions
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import NOT_LINKS, SPACE, Group, Links, Reach, links_of
from keepnet.page.linking.positions import LinkPosition, Wanted, WrittenLink, WrittenLinks
from keepnet.page.markdown.dialects import GITHUB, Dialect
from keepnet.page.markdown.marks import LinkSyntax
from keepnet.page.templating import has_expression, has_statement
from keepnet.urls.local import path_in, url_of
from keepnet.urls.normal import has_scheme, normalize

_LONGEST = 1000  # of a path that is looked up
_MAY_BE_TEMPLATE = re.compile(rb"\{[{%]")


class LocalBody(NamedTuple):
    url: str  # what its links are resolved against
    path: str
    kind: Kind
    encoding: str | None
    generator: Generator | None = None  # that has it among its pages
    is_template: bool = False  # by its folder
    is_built: bool = False  # so that nothing in it is left for a generator to fill in

    @property
    def dialect(self) -> Dialect:
        own = self.generator.dialect if self.generator else GITHUB
        return own._replace(is_mdx=True) if self.path.lower().endswith(".mdx") else own

    def document(self, body: bytes | None = None) -> Document:
        body = Path(self.path).read_bytes() if body is None else body
        # A file has no header to name its encoding, and its server will most likely say UTF-8.
        is_plain = self.encoding is None and body.isascii() and b"charset" not in body[:2048].lower()
        return Document(self.url, body, self.kind, "UTF-8" if is_plain else self.encoding, positions=True)


class JudgedLink(NamedTuple):
    """A link that is judged by how it is written, with no look at its target."""

    name: str
    finding: Finding

    @property
    def key(self) -> str:
        """Tells it from a link to the same target that is judged in the usual way."""
        return f"{self.name} ({self.finding.reason})"


class Anchors(NamedTuple):
    names: str  # one on each line, which takes a fraction of a set's memory
    are_all: bool = True  # or else a generator adds some
    refresh: str | None = None


class Scanned(NamedTuple):
    links: bytes  # packed
    anchors: Anchors | None
    judged: tuple[JudgedLink, ...] = ()
    placed: Sequence[LinkPosition] = ()


def scan(body: LocalBody) -> Scanned | None:
    """Finds a file's links and anchors, or gives None if it can't be read."""
    try:
        document = body.document()
        links = links_of(document, Reach.EVERYTHING)
        written = _written_if_source(body, document)
    except (OSError, msgspec.DecodeError):
        return None
    names, links.anchors = links.anchors, None
    if written is None:
        if body.path.endswith("404.html") and document.base != document.url:
            # It is shown at any address and so needs a <base>, which sends its headings' own links elsewhere too.
            own = {f"{document.base}#{name}" for name in names or ()}
            links.fragments = [link for link in links.fragments if link not in own]
        # A dead link in a footer would otherwise have every page parsed twice.
        absent = positions.wanted_in(links, {*filter(_seems_absent, links.urls())})
        placed = positions.as_rows(positions.positions_in(document, absent)) if absent.links else ()
        anchors = None if names is None else Anchors("\n".join(names), True, links.refresh)
        return Scanned(links.pack(), anchors, (), placed)
    resolved = list(_resolved(body, document, written))
    are_all = not (written.has_inclusions or body.dialect.has_unknown_anchors)
    has_anchors = body.kind in (*PAGE_KINDS, Kind.MARKDOWN)
    anchors = Anchors("\n".join(names or written.anchors), are_all, links.refresh) if has_anchors else None
    judged = tuple({link: None for link, _ in resolved if isinstance(link, JudgedLink)})
    return Scanned(_grouped(resolved).pack(), anchors, judged)


def links_in(body: LocalBody, wanted: Wanted) -> Iterator[tuple[str, WrittenLink]]:
    """Yields the wanted links, each after the name that `scan` gave it."""
    document = body.document()
    if (written := _written_if_source(body, document)) is None:
        yield from positions.positions_in(document, wanted)
        return
    keyed = ((link if isinstance(link, str) else link.key, one) for link, one in _resolved(body, document, written))
    yield from (pair for pair in keyed if wanted.has(pair[0]))


def written_in(body: LocalBody, content: bytes) -> WrittenLinks:
    """Reads the links that a file would have with this content."""
    document = body.document(content)
    return _written_if_source(body, document) or WrittenLinks(list(positions.written_in(document)), [])


@lru_cache(maxsize=50_000)
def _seems_absent(url: str) -> bool:
    """Guesses whether a link will be reported. A wrong guess only costs time."""
    address = read_address(url)
    return bool(address and not address.is_from_root and not os.path.exists(path_in(address.path)))  # noqa: PTH110


def _written_if_source(body: LocalBody, document: Document) -> WrittenLinks | None:
    """Reads a file whose links depend on how they are written. For a finished page it gives None."""
    if body.path.lower().endswith(".ipynb"):
        return positions.written_in_notebook(document.source, body.dialect)
    if body.kind is Kind.MARKDOWN:
        return positions.written_in_markdown(document.source, body.dialect)
    has_braces = not body.is_built and body.kind is not Kind.CSS and _MAY_BE_TEMPLATE.search(document.body)
    if not (has_braces or body.generator or body.is_template):
        return None
    if body.kind in PAGE_KINDS and (body.is_template or (has_braces and _reads_as_template(document))):
        return WrittenLinks(
            list(positions.written_in_template(document.source)), [], has_inclusions=True, is_template=True
        )
    return WrittenLinks(list(positions.written_in(document)), [], is_template=body.is_template)


def _reads_as_template(document: Document) -> bool:
    """Tells a template from a page about templates, which has such things only as code."""
    if document.source.startswith(("---\n", "---\r\n")):
        return True
    if not has_statement(document.source):
        return False
    tree = document.new_tree()
    tree.remove("pre, code, samp, kbd, tt, script, textarea, template")
    return has_statement(tree.text)


def _resolved(
    body: LocalBody, document: Document, written: WrittenLinks
) -> Iterator[tuple[str | JudgedLink, WrittenLink]]:
    resolve, generator, file = Resolver(document.base, document.encoding), body.generator, Path(body.path)

    def link_of(found: WrittenLink) -> str | JudgedLink | None:
        value = found.value.strip(SPACE)
        unknown, (reference, mark, fragment) = JudgedLink(value, verdicts.NEEDS_GENERATOR), value.partition("#")
        if found.form is LinkSyntax.EMPTY:
            is_draft = generator and generator.is_outline(file)
            return None if is_draft else JudgedLink(value, verdicts.of_empty(value))
        if found.form is LinkSyntax.UNDEFINED:
            may_be_defined = written.has_inclusions or body.dialect.has_unknown_references
            return unknown if may_be_defined else JudgedLink(value, verdicts.UNDEFINED)
        if value in ("", "#") or value.lower().startswith(NOT_LINKS):
            return None
        is_local = not (has_scheme(reference) or reference.startswith("//"))
        is_ours = not written.is_template and (generator or found.form is not LinkSyntax.COMPONENT)
        if (has_expression(value) and not body.is_built) or (is_local and not is_ours):
            return unknown
        if not (is_local and generator and (path := unquote(reference.partition("?")[0], errors="surrogateescape"))):
            return positions.link_for(value, resolve)
        is_raw = found.form in (LinkSyntax.HTML, LinkSyntax.COMPONENT)
        target = generator.resolve(file, path, is_raw=is_raw) if "\0" not in path and len(path) < _LONGEST else None
        if isinstance(target, Unserved):
            return JudgedLink(url_of(target.path), target.finding)
        return unknown if target is None else address_of(target, GENERATED) + (mark + fragment) * bool(fragment)

    return ((link, found) for found in written.links if (link := link_of(found)))


def _grouped(resolved: list[tuple[str | JudgedLink, WrittenLink]]) -> Links:
    links, by_use = Links(), dict[Use, dict[str, None]]()
    for link, found in resolved:
        if not isinstance(link, str):
            continue
        url, _, fragment = link.partition("#")
        if normalize(url) is None:
            links.invalid.append(link)
            continue
        if not found.value.lstrip(SPACE).startswith("#"):
            by_use.setdefault(found.use, {})[url] = None
        links.fragments += [link] * bool(fragment)
    links.groups = [Group("a", use, False, [*urls]) for use, urls in by_use.items()]
    return links
