"""Writes a tidy tree as Markdown."""

import copy
import re

import turbohtml
from turbohtml import Element, Markdown, Node, Text

from keepnet.page.content.markup import BLOCK_TAGS, HEADINGS, is_data_table
from keepnet.page.content.tables import grid_of, rows_of
from keepnet.page.content.tidying import tidy
from keepnet.urls.normal import fragment_of, resolve

_HEADING = ",".join(HEADINGS)
_TABLE_PARTS = ":scope > :is(thead, tbody, tfoot), :scope > * > tr, :scope > * > tr > :is(td, th)"
_BLOCKS = ",".join(sorted(BLOCK_TAGS))
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "s": "~~", "del": "~~", "strike": "~~"}
_RAW = "keepnet-raw"  # an element whose text is written as it is
_LONGEST_REPEAT = 200  # characters of a cell that is written again in each row that it spans
_ODD_SPACE = re.compile(r"[^\S \t\n]")
_OPTIONS = Markdown(
    converters={
        _RAW: lambda element, _: element.text,
        "math": lambda element, inner: element.text if re.fullmatch(r"\$[^<]*\$", element.text) else inner,
        "sup": lambda element, inner: f"<sup>{inner}</sup>" if inner.strip() and not element.select_one("a") else inner,
    },
)


def markdown_of(node: Node, base: str) -> str:
    """Converts a node to Markdown with absolute links, so that the text stands alone. The node is not changed."""
    own = turbohtml.parse(node.html) if isinstance(node, turbohtml.Document) else Element("div", {}, [copy.copy(node)])
    tidy(own)
    return as_markdown(own, base)


def as_markdown(root: Node, base: str) -> str:
    """Converts a tree that is tidy, and changes it."""
    for own in root.select(_RAW):
        own.unwrap()
    _plain_spaces(root)
    for image in root.select("img"):
        _place_image(image, base)
    for link in root.select("a"):
        _place_link(link, base)
    for code in root.select("tt, samp"):
        code.tag = "code"
    for box in root.select("li input[type=checkbox][disabled]"):
        box.replace_with(_raw("[x]" if "checked" in box.attrs else "[ ]"))
    for title in root.select("summary, .admonition-title"):
        if title.select_one(f"b, strong, {_BLOCKS}") is None:
            title.wrap_children(Element("strong"))
    for emphasis in root.select(",".join(_MARKS)):
        if emphasis.parent is not None:
            _mark(emphasis)
    for table in reversed(root.select("table")):
        _simplify(table)
    return root.to_markdown(_OPTIONS).strip()


def _raw(text: str) -> Element:
    return Element(_RAW, children=[Text(text)])


def _plain_spaces(root: Node) -> None:
    """Replaces the spaces that Markdown could write only as entities."""
    if _ODD_SPACE.search(root.text):
        for node in root.descendants:
            if type(node) is Text and _ODD_SPACE.search(node.data):
                node.data = _ODD_SPACE.sub(" ", node.data)
    for element in root.select("[alt], [title]"):
        for name in {"alt", "title"} & {*element.attrs}:
            element.attrs[name] = " ".join((element.attr(name) or "").split())


def _mark(emphasis: Element) -> None:
    """Puts asterisks around an emphasis, or drops one that they can't write.

    The converter would write all of a page's as HTML once it met such a one, or a curly quote within one.
    """
    texts = [node for node in emphasis.descendants if type(node) is Text and node.data.strip()]
    text, mark = emphasis.text, _MARKS[emphasis.tag]
    before, after = _text_beside(emphasis, "previous_sibling")[-1:], _text_beside(emphasis, "next_sibling")[:1]
    is_plain = emphasis.select_one("a, code, math, sup") is None
    is_clear = all(
        outer != "*" and (not outer.isalnum() or inner.isspace() or (inner.isalnum() and is_plain))
        for outer, inner in ((before, text[:1]), (after, text[-1:]))
    )
    if texts and is_clear and not emphasis.select_one(f"{_BLOCKS}, br, img") and not emphasis.closest("code"):
        emphasis.strip_tags(",".join(tag for tag in _MARKS if _MARKS[tag][0] == mark[0]))
        texts[0].data = texts[0].data.lstrip()
        texts[-1].data = texts[-1].data.rstrip()
        for blank in [node for node in (emphasis[0], emphasis[-1]) if not node.text.strip()]:
            blank.extract()
        emphasis.insert_before(*[Text(" ")] * text[0].isspace(), _raw(mark))
        emphasis.insert_after(_raw(mark), *[Text(" ")] * text[-1].isspace())
    emphasis.tag = "span"


def _text_beside(node: Node, side: str) -> str:
    for above in (node, *node.ancestors):
        if isinstance(above, Element) and above.tag in BLOCK_TAGS:
            break
        if (beside := getattr(above, side)) is not None:
            return "" if isinstance(beside, Element) and beside.tag in BLOCK_TAGS else str(beside.text)
    return ""


def _absolute(reference: str | None, base: str) -> str | None:
    if reference is None or re.match(r"\s*(data|javascript|blob|vbscript):", reference, re.I):
        return None
    url = resolve(base, reference)
    return url + fragment_of(reference) if url else reference


def _place_image(image: Element, base: str) -> None:
    """Gives an image its address, which is in another attribute if it loads late. One with none leaves its words."""
    sources = (image.attr(name) for name in ("data-src", "data-lazy-src", "src"))
    if url := next(filter(None, (_absolute(source or None, base) for source in sources)), None):
        image.attrs["src"] = url
    else:
        image.replace_with(Text(image.attr("alt") or ""))


def _place_link(link: Element, base: str) -> None:
    url = _absolute(link.attr("href"), base)
    if url is None or not (link.text.strip() or link.select_one("img")):
        link.unwrap()
    elif heading := link.select_one(_HEADING):  # Markdown has no link around blocks
        heading.wrap_children(Element("a", {"href": url}))
        link.unwrap()
    elif link.select_one("pre, table"):
        link.unwrap()
    else:
        link.attrs["href"] = url


def _simplify(table: Element) -> None:
    """Makes a table one that pipes can write, unless it is only layout, or holds what a line can't."""
    if not is_data_table(table):
        for part in (*table.select(_TABLE_PARTS), table):
            part.tag = "div"
    elif table.select_one(f"table, div > {_RAW}") or any("\n" in pre.text for pre in table.select("pre")):
        _as_tags(table)
    else:
        for cell in table.select("td, th"):
            _flatten(cell)
        try:
            table.replace_with(_without_spans(table))
        except ValueError:  # its spans are too many to fill in
            _as_tags(table)


def _as_tags(table: Element) -> None:
    """Writes a table as bare HTML with Markdown in its cells, which CommonMark allows."""
    for part in (*table.select(_TABLE_PARTS), table):
        spans = "".join(
            f' {name}="{span}"' for name in ("colspan", "rowspan") if (span := part.attr(name) or "").isdecimal()
        )
        if part.tag in ("table", "tr", "td", "th"):
            part.insert(0, Element("div", children=[_raw(f"<{part.tag}{spans}>")]))
            part.append(Element("div", children=[_raw(f"</{part.tag}>")]))
        part.tag = "div"


def _flatten(cell: Element) -> None:
    """Parts a cell's blocks by line breaks."""
    blocks = list(cell.iter_elements(BLOCK_TAGS))
    for block in blocks:
        is_item = block.tag == "li"
        block.tag = "span"
        block.insert_before(Element("br"), *[Text("• ")] * is_item)
        block.insert_after(Element("br"))
    pending: list[Element] = []
    has_text = False
    for node in list(cell.descendants) if blocks else ():
        if isinstance(node, Element) and node.tag == "br":
            pending.append(node)
        elif (isinstance(node, Text) and node.data.strip()) or (isinstance(node, Element) and node.tag == "img"):
            for extra in pending[has_text:]:
                extra.extract()
            pending, has_text = [], node.text != "• "
    for extra in pending:
        extra.extract()


def _without_spans(table: Element) -> Element:
    """Repeats a cell down the rows that it spans, and leaves the further columns empty."""
    rows, body = rows_of(table), Element("tbody")
    for row, cells in zip(rows, grid_of(rows), strict=True):
        body.append(line := Element("tr"))
        for before, cell in zip([None, *cells], cells, strict=False):
            if cell is None or cell is before or (cell.parent != row and len(cell.text) > _LONGEST_REPEAT):
                line.append(Element("td"))
            else:
                line.append(Element("td", {"align": cell.attr("align") or ""}, map(copy.copy, cell.children)))
    return Element("table", children=[body])
