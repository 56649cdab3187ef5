"""How alike two pages are built, whatever they say."""

from turbohtml import Element

from keepnet.page.document import Document
from keepnet.page.extract.matches import parsed_json
from keepnet.page.learning.data import nodes_of
from keepnet.page.learning.names import lasting_classes


def outline_of(document: Document) -> frozenset[object]:
    """Gives each kind of element with its parent's tag; or each path of keys in JSON."""
    if not document.has_tree:
        paths = (keys for root in parsed_json(document.source) for keys, _ in nodes_of(root))
        return frozenset(tuple(key for key in keys if isinstance(key, str)) for keys in paths)
    return frozenset(
        (one.parent.tag if isinstance(one.parent, Element) else "", one.tag, lasting_classes(one))
        for one in document.tree.select("*")
    )


def similarity(outline: frozenset[object], other: frozenset[object]) -> float:
    return len(outline & other) / max(1, len(outline | other))
