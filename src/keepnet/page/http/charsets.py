"""Character encodings, by the labels and the order that browsers use."""

import codecs
import re
from functools import lru_cache

import turbohtml
import turbohtml.detect

from keepnet.model import Kind

_MARKS = ((codecs.BOM_UTF8, "UTF-8"), (codecs.BOM_UTF16_LE, "UTF-16LE"), (codecs.BOM_UTF16_BE, "UTF-16BE"))
_DECLARATION = re.compile(rb"""\s*(?:<\?xml[^>]*encoding\s*=\s*|@charset\s+)["']([\w:.-]+)""")


@lru_cache(maxsize=256)
def encoding_named(label: str | None) -> str | None:
    """Gives the standard name for a label, or None for one that browsers don't know."""
    if not label:
        return None
    for spelling in (label, label.replace("_", "-"), _python_name(label)):
        try:
            return turbohtml.parse(b"", encoding=spelling).encoding
        except (LookupError, ValueError):
            continue
    return None


def declared_encoding(body: bytes, kind: Kind, label: str | None) -> str | None:
    """Finds the encoding in the byte-order mark, the header's label, or an XML or CSS declaration."""
    for mark, marked in _MARKS:
        if body.startswith(mark):
            return marked
    if name := encoding_named(label):
        return name
    declaration = None if kind is Kind.HTML else _DECLARATION.match(body[:200])
    name = encoding_named(declaration[1].decode()) if declaration else None
    # A declaration that could be read as ASCII is not in UTF-16.
    return "UTF-8" if name and name.startswith("UTF-16") else name


def guess_encoding(body: bytes) -> str:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(body)  # a cut may fall within a character
    except UnicodeDecodeError:
        return encoding_named(turbohtml.detect.detect(body[:100_000]).encoding) or "windows-1252"
    return "UTF-8"


def decode(body: bytes, encoding: str) -> str:
    codec = encoding if encoding.startswith("UTF-") else "whatwg-" + encoding.lower()
    return body.decode(codec, "replace").removeprefix("\ufeff")


def _python_name(label: str) -> str:
    try:
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return label
    return {"cp932": "shift_jis", "cp949": "euc-kr"}.get(name, name)
