"""Chooses a page's main content: by the model, by rules for what belongs together, and by the site's template."""

import re
from collections.abc import Collection
from itertools import accumulate

from turbohtml import Document, Element

from keepnet.page.content.blocks import Blocks
from keepnet.page.content.markup import HEADINGS, NAVIGATION, is_data_table
from keepnet.page.content.model import chances
from keepnet.page.content.template import in_template
from keepnet.page.content.tidying import tidy

_CORE_SHARE = 0.9
_MANUAL_MAKERS = re.compile(
    r"sphinx|docutils|mkdocs|docusaurus|docbook|asciidoc|vitepress|starlight|mdbook|javadoc", re.I
)
_LANDMARKS = ("article", "[role=main]", "main", "body")


def blocks_of(tree: Document) -> tuple[Blocks, str]:
    """Tidies a tree, and gives its blocks with its title and description."""
    title, meta = tree.select_one("title"), tree.select_one("meta[name=description i]")
    summary = " ".join(f"{title.text if title else ''} {meta.attr('content', '') if meta else ''}".split())[:1000]
    tidy(tree)
    return Blocks(tree.select_one("body") or tree.root or Element("body")), summary


def choose(tree: Document, template: Collection[str] = ()) -> tuple[Blocks, list[bool]]:
    """Gives a page's blocks, and for each whether it is main content. If there are any, some are."""
    page, summary = blocks_of(tree)
    if not page.blocks:
        return page, []
    choice = _Choice(page)
    if (manual := _manual_in(tree)) is not None:
        choice.take_all_of(manual)
    if not any(choice.kept):
        choice.take_likely(chances(page, summary).tolist())
    if template:
        choice.drop(in_template(page, template))
    return page, choice.kept


def _manual_in(tree: Document) -> Element | None:
    """Finds the text of a page that a documentation generator made. Those mark it, and all of it counts."""
    makers = " ".join(meta.attr("content") or "" for meta in tree.select("meta[name=generator i]"))
    if not _MANUAL_MAKERS.search(makers) and tree.select_one("div.sphinxsidebar, div.rst-content") is None:
        return None
    return next((found[0] for landmark in _LANDMARKS if len(found := tree.select(landmark)) == 1), None)


class _Choice:
    def __init__(self, page: Blocks) -> None:
        self._page, self.kept = page, [False] * len(page.blocks)
        self._tags = [box.tag for box in page.boxes]
        self._sizes = [len(block.text) for block in page.blocks]

    def take_all_of(self, element: Element) -> None:
        numbers = {box: number for number, box in enumerate(self._page.boxes)}
        for one in (element, *element.select(NAVIGATION)):
            if one in numbers:
                self._set(numbers[one], is_kept=one == element)

    def take_likely(self, likelihoods: list[float]) -> None:
        # A page with nothing likely, such as a list of links, keeps what is least unlikely.
        least = min(0.5, max(likelihoods) / 2)
        self.kept = [likelihood >= least for likelihood in likelihoods]
        core = self._core()
        self._keep_structures(core)
        self._keep_headings(core)

    def drop(self, is_template: list[bool]) -> None:
        """Drops the site's template, unless that would leave nothing but headings."""
        before, headings = self.kept, self._headings()
        self.kept = [is_kept and not is_dropped for is_kept, is_dropped in zip(before, is_template, strict=True)]
        if not any(is_kept and index not in headings for index, is_kept in enumerate(self.kept)):
            self.kept = before
            return
        for index, section_end in self._sections(headings):  # "Examples" is on most pages of a manual
            self.kept[index] = self.kept[index] or (before[index] and any(self.kept[index + 1 : section_end]))

    def _set(self, box: int, *, is_kept: bool) -> None:
        span = self._page.span(box)
        self.kept[span] = [is_kept] * (span.stop - span.start)

    def _core(self) -> slice:
        """Gives the blocks of the smallest box that holds nearly all that is kept."""
        page = self._page
        before = [0, *accumulate(size * is_kept for size, is_kept in zip(self._sizes, self.kept, strict=True))]
        least = _CORE_SHARE * before[-1]
        holders = [box for box, end in enumerate(page.ends) if before[end] - before[page.starts[box]] >= least]
        return page.span(next((box for box in reversed(holders) if page.ends[box] - page.starts[box] > 1), 0))

    def _keep_structures(self, core: slice) -> None:
        """Keeps the core's code and tables, and keeps a table whole or not at all."""
        page = self._page
        for box, tag in enumerate(self._tags):
            if tag == "pre" or (tag == "table" and is_data_table(page.boxes[box])):
                span = page.span(box)
                size = sum(self._sizes[span])
                is_in_core = core.start <= span.start and span.stop <= core.stop
                is_links = 2 * sum(block.linked for block in page.blocks[span]) > size
                is_liked = 2 * sum(map(int.__mul__, self._sizes[span], self.kept[span])) >= size
                if is_liked or (is_in_core and not is_links and page.boxes[box].closest(NAVIGATION) is None):
                    self._set(box, is_kept=True)

    def _keep_headings(self, core: slice) -> None:
        """Keeps a heading whose text is kept, and the page's title."""
        headings = self._headings()
        for index, _ in self._sections(headings):
            if core.start <= index < core.stop - 1 and self.kept[index + 1]:
                self.kept[index] = True
        titles = [index for index, level in headings.items() if level == 1 and index < core.stop]
        if titles and not any(self.kept[index] for index in titles):
            block = self._page.blocks[titles[-1]]
            is_logo = block.linked and titles[-1] < core.start
            self.kept[titles[-1]] = not is_logo and self._page.boxes[block.box].closest(NAVIGATION) is None

    def _headings(self) -> dict[int, int]:
        """Gives the level of each block that is a heading."""
        page = self._page
        boxes = ((box, int(tag[1])) for box, tag in enumerate(self._tags) if tag in HEADINGS)
        return {page.starts[box]: level for box, level in boxes if page.starts[box] < page.ends[box]}

    def _sections(self, headings: dict[int, int]) -> list[tuple[int, int]]:
        """Gives each heading's block and the end of its section, the last first."""
        ends, sections = [len(self.kept)] * 7, []
        for index, level in reversed(headings.items()):
            sections.append((index, ends[level]))
            ends[level:] = [index] * (7 - level)
        return sections
