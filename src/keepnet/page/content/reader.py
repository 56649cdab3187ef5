"""A body's text and Markdown, whole or as its main content."""

import copy
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress

from turbohtml import Element, Node

from keepnet.model import PAGE_KINDS
from keepnet.page.content.markdown import as_markdown, markdown_of
from keepnet.page.content.tidying import tidy
from keepnet.page.document import WHOLE, Document, Part


class Reader:
    """A body that is not a page is all main content. One with no text gives None."""

    def __init__(self, document: Document, part: Part = WHOLE, template: Collection[str] = ()) -> None:
        self._document, self._part, self._template = document, part, template
        self._is_page = document.kind in PAGE_KINDS

    @property
    def text(self) -> str | None:
        return self._document.text(self._part)

    @property
    def markdown(self) -> str | None:
        if not self._is_page:
            return self.text
        return "\n\n".join(markdown_of(node, self._document.base) for node in self._document.nodes(self._part)).strip()

    @property
    def main_text(self) -> str | None:
        return text_of(self.main) if self._is_page else self.text

    @cached_property
    def main_markdown(self) -> str | None:
        base = self._document.base  # first, so that `main` copies that parse and needs no other
        return as_markdown(copy.copy(self.main), base) if self._is_page else self.text

    @cached_property
    def main(self) -> Node:
        return main_trees([self._document], self._part, self._template)[0]


def text_of(main: Node) -> str:
    return main.to_text().strip()


def main_trees(versions: Sequence[Document], part: Part, template: Collection[str]) -> list[Node]:
    """Gives a tidy tree of each page's main content, which is what the part's selector finds, if that has text.

    A text that is main content in one version is so in all, or a change to a menu could tip it in or out.
    """
    from keepnet.page.content.main import choose  # it loads NumPy, which a plain crawl has no use for

    selected = [document.nodes(part) for document in versions if part.selector]
    if any(node.text.strip() for nodes in selected for node in nodes):
        roots = [Element("div", {}, [Element("div", {}, [copy.copy(node)]) for node in nodes]) for nodes in selected]
        for root in roots:
            tidy(root)
        return [*roots]
    choices = [choose(document.new_tree(part), template) for document in versions]
    if len(choices) > 1:
        texts = [{block.text for block in compress(page.blocks, kept)} for page, kept in choices]
        for (page, kept), own in zip(choices, texts, strict=True):
            missing = set.union(*texts) - own
            kept[:] = [is_kept or block.text in missing for block, is_kept in zip(page.blocks, kept, strict=True)]
    for page, kept in choices:
        page.keep_only(kept)
    return [page.boxes[0] for page, _ in choices]
