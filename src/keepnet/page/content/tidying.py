"""Rewrites a tree so that its text says what a browser would show, and no more."""

import re
from itertools import islice, takewhile

from turbohtml import Element, Node, Text

from keepnet.page.content.code import tidy_code
from keepnet.page.content.markup import HEADINGS, NOT_TEXT, elements_after

_HEADING = ",".join(HEADINGS)
_PERMALINK_SIGN = re.compile(r"[\s¶#§🔗⚓↩↑\u200b\ufe0e\ufe0f\ue000-\uf8ff]*")
_PERMALINK_CLASS = re.compile(r"headerlink|hash-link|anchor-link|header-anchor|permalink")
_TABS, _PANEL = "[role=tablist], .tabbed-labels", "[role=tabpanel], .tabbed-block"
_SIDE_BY_SIDE = "a + a, :is(button, label) + *, * + :is(button, label), [role=tab] + *, span.tab + span"


def tidy(root: Node) -> None:
    root.remove(f"{NOT_TEXT}, span.katex-html")
    tidy_code(root)
    for link in root.select("a[href*='#']"):
        _drop_if_permalink(link)
    for tabs in root.select(_TABS):
        _label_panels(tabs)
    for element in root.select(_SIDE_BY_SIDE):
        if isinstance(element.previous_sibling, Element) and element.closest("code") is None:
            element.insert_before(Text(" "))
    for formula in root.select("math"):
        _as_tex(formula)
    for caption in root.select("table > caption"):  # plain text would leave it out
        caption.tag = "p"
        if table := caption.parent:
            table.insert_before(caption)


def _drop_if_permalink(link: Element) -> None:
    text = link.text
    if _PERMALINK_SIGN.fullmatch(text):
        if link.select_one("img") is None or link.closest(_HEADING):
            link.extract()
    elif (link.attr("href") or "").startswith("#"):
        heading = link.closest(_HEADING)
        is_whole = heading is not None and len(text.strip()) * 2 > len(heading.text.strip())
        if is_whole:
            link.unwrap()
        elif _PERMALINK_CLASS.search(link.attr("class") or "") and link.select_one(_HEADING) is None:
            link.extract()


def _label_panels(tabs: Element) -> None:
    """Puts each tab's label at the top of its panel, and shows the panel."""
    labels = tabs.select("[role=tab]") or tabs.select("label")
    nearby = (one for above in (tabs, *islice(tabs.ancestors, 2)) for one in islice(elements_after(above), 5))
    found = next(filter(None, (one if one.matches(_PANEL) else one.select_one(_PANEL) for one in nearby)), None)
    if found is None:
        return
    rest = takewhile(lambda one: not one.matches(_TABS), elements_after(found))
    panels = [found, *(one for one in rest if one.matches(_PANEL))]
    if len(panels) != len(labels):
        return
    by_id = {panel.attr("id"): panel for panel in panels}
    for label, in_order in zip(labels, panels, strict=True):
        panel = by_id.get(label.attr("aria-controls") or "", in_order)
        if name := " ".join(label.text.split()):
            panel.insert(0, Element("p", children=[Element("strong", children=[Text(name)])]))
        for mark in ("hidden", "aria-hidden", "style"):
            panel.attrs.pop(mark, None)
    tabs.extract()


def _as_tex(formula: Element) -> None:
    source = formula.select_one("annotation[encoding='application/x-tex']")
    if tex := " ".join((source.text if source else formula.attr("alttext") or "").split()):
        formula.text = f"${tex}$"
