"""A page's text as search weighs it."""

from typing import NamedTuple

from keepnet.model import PAGE_KINDS
from keepnet.page.content.main import choose
from keepnet.page.content.reader import Reader
from keepnet.page.document import Document, Part


class Zones(NamedTuple):
    title: str
    main: str
    rest: str  # without menus, whose words name other pages


def zones_of(document: Document, part: Part) -> Zones:
    title = document.title or ""
    if document.kind not in PAGE_KINDS or (part.selector and document.text(part)):
        return Zones(title, Reader(document, part).main_text or "", "")
    page, kept = choose(document.new_tree(part))
    main = [block.text for block, is_kept in zip(page.blocks, kept, strict=True) if is_kept]
    others = (block for block, is_kept in zip(page.blocks, kept, strict=True) if not is_kept)
    rest = [block.text for block in others if not _is_menu(block.text, block.linked)]
    return Zones(title, "\n".join(main), "\n".join(rest))


def _is_menu(text: str, linked: int) -> bool:
    return linked >= 0.85 * len(text)
