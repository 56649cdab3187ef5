"""What HTML's elements are to a reader."""

from collections.abc import Iterator

from turbohtml import Element, Node

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
INLINE_TAGS = frozenset(
    """a abbr acronym b bdi bdo big br button cite code data del dfn em font i img input ins kbd
    label link mark math meta nobr picture q rp rt ruby s samp small source span strike strong sub
    sup time tt u var wbr""".split()  # noqa: SIM905
)
BLOCK_TAGS = frozenset(HEADINGS) | frozenset(
    """address article aside blockquote caption center dd details dialog div dl dt fieldset
    figcaption figure footer form header hgroup hr legend li main menu nav ol p pre section summary
    table tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
NOT_TEXT = "script, style, template, svg, iframe, select, datalist, textarea, canvas, video, audio, noembed, noframes"
NAVIGATION = """nav, [role=navigation], [role=search], [role=contentinfo], [role=banner], footer, body > header,
    #footer, .footer, .navheader, .navfooter, .breadcrumbs, .breadcrumb, .related, .sphinxsidebar, .pagination"""
_LAYOUT_SIGNS = "table, h1, h2, h3, form, nav, article, main"


def elements_after(node: Node) -> Iterator[Element]:
    return (one for one in node.next_siblings if isinstance(one, Element))


def is_data_table(table: Element) -> bool:
    """Says whether a table has rows and columns of values, and is not there to lay the page out."""
    if table.attr("role") in ("presentation", "none") or table.select_one("td + td, th + td, td + th, th + th") is None:
        return table.select_one("th") is not None and table.select_one(_LAYOUT_SIGNS) is None
    if table.select_one(":scope > thead, :scope > caption, :scope > * > tr > th + th"):
        return table.select_one("h1, article, main") is None
    return table.select_one(_LAYOUT_SIGNS) is None and table.select_one("tr + tr") is not None
