"""The extra fields that `--with` names."""

from collections.abc import Iterable
from typing import Any

from keepnet.model import Use
from keepnet.page.document import Document
from keepnet.page.linking.links import Reach, links_of


def views_of(document: Document, names: Iterable[str], selector: str | None) -> list[Any]:
    views = {"text": document.text, "markdown": document.markdown}
    return [followed_links(document) if name == "links" else views[name](selector) for name in names]


def followed_links(document: Document) -> list[str]:
    groups = links_of(document, Reach.FOLLOWED).groups
    return list(dict.fromkeys(url for group in groups if group.use is not Use.MENTION for url in group.urls))
