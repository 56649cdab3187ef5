"""A site's template: the blocks of text that recur across its pages."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import accumulate

from keepnet.page.content.blocks import Blocks
from keepnet.page.content.markup import is_data_table
from keepnet.page.extract.currencies import CURRENCY

_FEWEST_PAGES = 3
_SHORTEST = 30  # characters. "In stock" is on most pages of a shop, and is news on each
_PRICE = re.compile(rf"{CURRENCY} ?\d|\d ?{CURRENCY}")

Template = frozenset[str]


def template_of(pages: Iterable[tuple[str, Blocks]]) -> Template:
    """Gives the texts that stand on at least half of some pages, which come with their titles.

    Pages with one title and one first heading count once, since they are one page under several URLs.
    """
    distinct = {}
    for title, page in pages:
        texts = frozenset(block.text for block in page.blocks)
        heading = next((block.text for block in page.blocks if page.boxes[block.box].tag in ("h1", "h2")), "")
        distinct[(title, heading) if title or heading else texts] = texts
    counts = Counter(text for texts in distinct.values() for text in texts)
    return frozenset(text for text, count in counts.items() if count >= max(_FEWEST_PAGES, len(distinct) / 2))


def in_template(page: Blocks, template: Collection[str]) -> list[bool]:
    """Says which blocks are template: those of a box that recurs whole, and is more than a label or a price.

    Code stays, and so does any part of a table or a list of terms that has something of its own.
    """
    recurs = [
        block.text in template and page.boxes[block.box].tag != "pre" and not _is_price(block.text)
        for block in page.blocks
    ]
    own = [0, *accumulate(not one for one in recurs)]
    sizes = [0, *accumulate(len(block.text) + _SHORTEST * bool(block.linked) for block in page.blocks)]
    found = [one and len(block.text) >= 2 * _SHORTEST for one, block in zip(recurs, page.blocks, strict=True)]
    settled = 0
    for box, start, end in zip(page.boxes, page.starts, page.ends, strict=True):
        if start < settled:
            continue
        is_whole = own[start] == own[end]
        if is_whole or box.tag == "dl" or (box.tag == "table" and is_data_table(box)):
            found[start:end], settled = [is_whole and sizes[end] - sizes[start] >= _SHORTEST] * (end - start), end
    return found


def _is_price(text: str) -> bool:
    return len(text) < _SHORTEST and _PRICE.search(text) is not None
