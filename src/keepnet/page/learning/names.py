"""What an element can be called in a selector, and how likely each name is to outlast a redesign."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from turbohtml import Element, Node

from keepnet.page.extract.old_values import IDENTIFIER

_GENERATED = re.compile(
    r"^(?:css|sc|jsx|jss|svelte|emotion|ember|yui|ng)[-_\d]|\d{3}|[a-zA-Z]\d+[a-zA-Z]|^_|__(?=\w*[A-Z\d])[\w-]{5}$"
    r"|^[a-zA-Z]{1,2}\d+$|^(?=(?:[a-z]*[A-Z]){2})[a-zA-Z]{5,7}$|(?i:[b-df-hj-np-tv-xz]{6})"
)
_STATE = re.compile(
    r"(?:.*[-_])?(?:odd|even|alt|first|last|active|current|selected|open|loaded|lazy\w*|row\d)|(?:is|has)-.*", re.I
)
_STYLING = re.compile(
    r"(?:[mp][trblxyse]?|[wh]|col|d|gap|text|bg|font|flex|grid|items|justify|align|border|rounded|leading|pull|float)-.*"
    r"|row|col|flex|grid|block|relative|absolute|clearfix|container|wrapper|inner|left|right|center|bold|small"
)
_TELLING_TAGS = {"h1": 0.7, "title": 2.2, "time": 1.5, "address": 1.5, "main": 1.5, "article": 1.5} | dict.fromkeys(
    ("h2", "h3", "h4", "img", "caption", "blockquote", "pre"), 2.2
)
_NAMING = ("itemprop", "property", "name", "rel", "data-testid", "data-test", "data-test-id", "data-qa", "data-label")
_PRESENTATION = ("size", "color", "bgcolor", "width", "align", "valign", "colspan", "face", "style")
_NUMBERED = re.compile(r"([^\W\d][^\W\d_]{2,}(?:[-_][^\W\d_]+)*[-_]*)\w*\d[\w-]*")
BARE = 3.0  # the cost of a tag that says nothing


class Step(NamedTuple):
    css: str
    xpath: str
    cost: float


def names_of(element: Element, hint: str = "") -> list[Step]:
    """Gives the ways to call an element, the best first. `hint` is the field's name."""
    words = [word for word in re.split(r"[\W_]+", hint.lower()) if len(word) > 2]
    steps = (
        step._replace(cost=step.cost - 0.5 * any(word in step.css.lower() for word in words))
        for step in _steps(element)
    )
    return sorted(steps, key=lambda step: step.cost)[:6]


def bare(element: Element) -> Step:
    if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9:-]*", tag := element.tag):  # a slip in the markup, such as <ahref=…>
        return Step("*", "*", BARE)
    return Step(tag.replace(":", "\\:"), tag, _TELLING_TAGS.get(tag, BARE))


def _steps(element: Element) -> Iterator[Step]:
    yield (tag := bare(element))

    def having(name: str, value: str, cost: float, operator: str = "=") -> Step:
        test = {"=": "@{}={}", "^=": "starts-with(@{}, {})", "*=": "contains(@{}, {})"}[operator]
        quoted = value if IDENTIFIER.fullmatch(value) else '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
        return Step(f"{tag.css}[{name}{operator}{quoted}]", f"{tag.xpath}[{test.format(name, literal(value))}]", cost)

    if IDENTIFIER.fullmatch(own_id := element.attr("id") or ""):
        yield Step(f"#{own_id}", f"*[@id='{own_id}']", 3.5 if _GENERATED.search(own_id) else 1.0)
    classes = [name for name in (element.attr("class") or "").split() if IDENTIFIER.fullmatch(name)]
    for name in classes[:12]:
        cost = 4.0 if _GENERATED.search(name) or _STATE.fullmatch(name) else 2.8 if _STYLING.fullmatch(name) else 1.1
        test = f"@class='{name}'" if element.attr("class") == name else f"contains(@class, '{name}')"
        yield Step(f"{tag.css}.{name}", f"{tag.xpath}[{test}]", cost)
    if len(classes) > 1 and len(whole := element.attr("class") or "") < 80:
        yield having("class", whole, 3.2)
    for attribute, value in (("id", own_id), *(("class", name) for name in classes[:3])):
        if _GENERATED.search(value) and (stem := _NUMBERED.fullmatch(value) or re.match(r"(\w{4,}?__)", value)):
            yield having(attribute, stem[1], 2.0, "^=" if attribute == "id" else "*=")
    for names, cost in ((_NAMING, 0.9), (_PRESENTATION, 2.9)):
        for name in names:
            if (value := element.attr(name) or "") and len(value) < 60 and value.isprintable():
                yield having(name, value, cost)
    address = re.sub(r"^\w+://[^/]*", "", element.attr("href") or element.attr("src") or "")
    for part in re.findall(r"^[a-z]+:|/[A-Za-z_-]{3,20}(?=/)|[A-Za-z_]{2,20}=", address)[:2]:
        yield having("href" if "href" in element.attrs else "src", part + "/" * part.startswith("/"), 2.0, "*=")


def lasting_classes(element: Element) -> frozenset[str]:
    """Gives the classes that one element of a kind would share with the next."""
    names = (element.attr("class") or "").split()
    return frozenset(name for name in names if not _STATE.fullmatch(name) and not re.search(r"\d{3}|[-_]\d+$", name))


def literal(text: str) -> str:
    """Quotes a text for XPath, which has no escapes."""
    if "'" not in text or '"' not in text:
        return f'"{text}"' if "'" in text else f"'{text}'"
    return "concat('" + "', \"'\", '".join(text.split("'")) + "')"


def lineage(node: Node, top: Node | None = None) -> list[Element]:
    """Gives the elements from below `top` down to a node."""
    line = []
    for one in (node, *node.ancestors):
        if one == top:
            break
        if isinstance(one, Element):
            line.append(one)
    return line[::-1]
