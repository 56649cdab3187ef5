"""The extra fields that `--with` names."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from keepnet.model import Use
from keepnet.page.content.reader import Reader
from keepnet.page.data.metadata import Metadata
from keepnet.page.document import Document, Part
from keepnet.page.linking.links import Reach, links_of

MAIN_VIEWS = frozenset({"main_text", "main_markdown"})
TEXT_VIEWS = frozenset({"text", "markdown", *MAIN_VIEWS})
HEADER_VIEWS = frozenset({"headers", "language", "canonical"})


def views_of(
    document: Document,
    names: Iterable[str],
    part: Part,
    headers: Mapping[str, str] | None = None,
    template: Collection[str] = (),
) -> list[Any]:
    reader, metadata = Reader(document, part, template), Metadata(document, headers)

    def view(name: str) -> Any:
        if name == "links":
            return followed_links(document)
        return dict(headers or {}) if name == "headers" else getattr(reader if name in TEXT_VIEWS else metadata, name)

    return [view(name) for name in names]


def followed_links(document: Document) -> list[str]:
    groups = links_of(document, Reach.FOLLOWED).groups
    return list(dict.fromkeys(url for group in groups if group.use is not Use.MENTION for url in group.urls))
