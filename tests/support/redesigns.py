"""Redesigns pages as a site would: classes renamed, wrappers added, tags and order changed, and some values too."""

import random
import re
from zlib import crc32

import lxml.html

_TAGS = {"span": "em", "p": "div", "h1": "h2", "h2": "h3", "h3": "h4", "b": "strong", "section": "div", "strong": "b"}
_WORDS = re.findall(
    r"\w+", "ash bay cove dale elm fen gill holt isle knoll lea moor ness oak pool ridge sand tor vale wold"
)


class Design:
    """One site's new look. What it does to an element depends only on the element's kind, as a template's would."""

    def __init__(self, seed):
        self._seed, chance = seed, random.Random(seed)
        self._is_hashed = chance.random() < 0.5
        self.decoy = chance.choice(("del", "class", "label", "unmarked", None, None))

    def _draw(self, *key):
        return crc32(repr((self._seed, *key)).encode()) % 1000 / 1000

    def _renamed(self, name):
        number = crc32(f"{self._seed} {name}".encode())
        return f"css-{number:x}" if self._is_hashed else "-".join(_WORDS[number // 20**at % 20] for at in range(3))

    def apply(self, tree):
        kinds = {one: (one.tag, one.get("class")) for one in tree.body.iter() if isinstance(one.tag, str)}
        for element, kind in list(kinds.items())[1:]:
            if element.get("class"):
                element.set("class", " ".join(map(self._renamed, element.get("class").split())))
            if element.get("id"):
                element.set("id", self._renamed(element.get("id")))
            children = [one for one in element if one in kinds]
            is_block = element.tag in ("div", "section", "article", "li") and not element.xpath(
                "text()[normalize-space()]"
            )
            has_parts = is_block and 2 <= len(children) <= 6 and kinds[children[0]] != kinds[children[1]]
            if has_parts and self._draw("order", kind) < 0.3:
                children[1].addnext(children[0])
            if element.tag in _TAGS and self._draw("tag", kind) < 0.5 and not element.xpath("ancestor::p"):
                element.tag = _TAGS[element.tag]
            if kind[0] in ("div", "span", "h1", "h2", "ul", "table") and self._draw("wrap", kind) < 0.3:
                wrapper = lxml.html.Element("span" if kind[0] == "span" else "div")
                wrapper.set("class", self._renamed(f"around {kind}"))
                wrapper.tail, element.tail = element.tail, None
                element.addprevious(wrapper)
                wrapper.append(element)

    def change_value(self, element, is_price, chance):
        """Changes one place of a value. Its copies stay as they were."""
        if not is_price:
            texts = element.xpath(".//text()[normalize-space()]")
            owner, side = texts[0].getparent(), "text" if texts[0].is_text else "tail"
            setattr(owner, side, f"{chance.choice(_WORDS).title()} {texts[0].lstrip()}")
            return
        old = element.text
        element.text = re.sub(r"\d+", lambda found: str(int(int(found[0]) * 0.8) or 2), old, count=1)
        if self.decoy and element.text != old:
            decoy = lxml.html.Element("del" if self.decoy == "del" else "span")
            decoy.text = "Was " * (self.decoy == "label") + old
            decoy.set("class", "price-old" if self.decoy == "class" else self._renamed("decoy"))
            element.addprevious(decoy)


def redesigned(pages, xpaths, seed):
    """Gives the pages before and after, and the right text of each field after. `xpaths` has each field's elements."""
    design, before, after, truth = Design(seed), {}, {}, {}
    for url, html in pages.items():
        chance = random.Random(f"{seed} {url}")
        tree = lxml.html.document_fromstring(html.encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))
        before[url] = _html(tree)
        elements = {name: tree.xpath(xpath) for name, xpath in xpaths.items()}
        design.apply(tree)
        for name, found in elements.items():
            for element in (one for one in found if one.text_content().strip() and chance.random() < 0.2):
                if name != "price" or re.search(r"\d", element.text or ""):
                    design.change_value(element, name == "price", chance)
        truth[url] = {name: [" ".join(one.text_content().split()) for one in found] for name, found in elements.items()}
        after[url] = _html(tree)
    return before, after, truth


def _html(tree):
    return "<!doctype html>" + lxml.html.tostring(tree, encoding="unicode")
