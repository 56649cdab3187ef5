"""Pages with a menu, a footer and paragraphs that differ."""

import random

from keepnet.model import Kind
from keepnet.page.document import Document

_WORDS = """river net tide boat rope knot harbour mend cast haul salt weed float lead mesh dawn keel oar shoal bait line
hook reed mud bank weir trap eel crab gull wind rain fog quay hull mast sail deck twine needle""".split()  # noqa: SIM905


def paragraph(seed, sentences=4):
    pick = random.Random(seed).choice
    made = (
        f"The {pick(_WORDS)} and the {pick(_WORDS)} lie by a {pick(_WORDS)}, near the {pick(_WORDS)}."
        for _ in range(sentences)
    )
    return " ".join(made)


def framed(title, content, menu=("/",), head="", footer="Copyright Harbour Press"):
    entries = "".join(f'<li><a href="{path}">Menu {path}</a></li>' for path in menu)
    return (
        f"<!doctype html><html lang=en><title>{title}</title>{head}<body><header><nav><ul>{entries}</ul></nav></header>"
        f"<main><article><h1>{title}</h1>{content}</article></main><footer><p>{footer}</p></footer>"
    )


def document(html, url="https://shop.example/rods/one"):
    return Document(url, html.encode(), Kind.HTML, "utf-8")
