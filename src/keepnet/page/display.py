"""A stored page, made safe to look at: it runs nothing and loads nothing.

This is the second line of defence, behind the frame's sandbox and its Content-Security-Policy, which do not stop a
browser from following a link or warming up a connection. No element that can be seen is removed, so that a selector
worked out on this copy holds for the page.
"""

import html
from collections.abc import Callable

import turbohtml

from keepnet.model import PAGE_KINDS
from keepnet.page.document import Document
from keepnet.urls.normal import resolve

_LOADING = frozenset(
    {"href", "xlink:href", "src", "srcset", "srcdoc", "data", "poster", "background", "action", "formaction", "ping"}
)
_MOST_SHEETS = 10


def for_display(document: Document, stored_sheet: Callable[[str], str | None]) -> str:
    """Gives a page's safe HTML, with the style sheets that the store has put inline."""
    if document.kind not in PAGE_KINDS:
        return f"<!doctype html><pre style='white-space: pre-wrap'>{html.escape(document.source)}</pre>"
    base, tree = document.base, turbohtml.parse(document.tree.html, allow_declarative_shadow_roots=False)
    for link in tree.select("link[rel~=stylesheet i][href]")[:_MOST_SHEETS]:
        url = resolve(base, link.attr("href") or "")
        if sheet := url and stored_sheet(url):
            link.replace_with(turbohtml.Element("style", None, [turbohtml.Text(sheet.replace("<", "\\3c "))]))
    tree.remove("script, link, meta, base, template, noscript, animate, set")
    for element in tree.iter_elements():
        for name in [name for name in element.attrs if name in _LOADING or name.startswith("on")]:
            if not (element.tag == "img" and name == "src" and (element.attr(name) or "").startswith("data:image/")):
                del element.attrs[name]
                element.attrs["data-had-" + name.rpartition(":")[2]] = ""
    return tree.html.replace(
        "<head>", "<head><style>:where([data-had-href]){color:#00e;text-decoration:underline}</style>", 1
    )
