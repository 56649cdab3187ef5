"""What in another item is surely the same thing as a pick."""

from turbohtml import Element

from keepnet.page.extract.matches import text_of
from keepnet.page.extract.old_values import outdating
from keepnet.page.learning.names import lasting_classes, lineage
from keepnet.page.learning.scopes import Scope
from keepnet.page.learning.values import has_currency
from keepnet.page.picking.picks import Pick


def counterpart_in(scope: Scope, own: Scope, pick: Pick) -> Pick | None:
    if not (scope.is_item and scope.element and own.element and own.element in lineage(pick.element)[:-1]):
        return None
    other = _in_same_place(scope.element, own.element, pick)
    if other is None and not pick.attribute and _alike_in(own.element, pick) == [pick.element]:
        other = alike[0] if len(alike := _alike_in(scope.element, pick)) == 1 else None
    if other is None or bool(outdating(other)) != bool(outdating(pick.element)):
        return None
    return found if (found := Pick(scope.page, other, pick.attribute)).text else None


def _in_same_place(other: Element, item: Element, pick: Pick) -> Element | None:
    for step in lineage(pick.element, item):
        ours, theirs = (
            [one for one in parent.children if isinstance(one, Element)] for parent in (step.parent or step, other)
        )
        if [one.tag for one in ours] != [one.tag for one in theirs]:
            return None
        if lasting_classes(other := theirs[ours.index(step)]) != lasting_classes(step):
            return None
    return other


def _alike_in(item: Element, pick: Pick) -> list[Element]:
    """Gives the elements that are named as a pick is, and have its words, or a price if it has one."""
    named = (one for one in item.select("*") if one.tag == pick.element.tag)
    is_alike = has_currency if has_currency(pick.text) else pick.text.__eq__
    return [one for one in named if lasting_classes(one) == lasting_classes(pick.element) and is_alike(text_of(one))]
