"""Reads a PDF's text. PDFium is not thread-safe and a PDF can keep it busy for ever, so this runs in a helper."""

import re
import sys
from typing import NamedTuple

MEDIA_TYPES = frozenset(
    f"application/{name}"
    for name in ("pdf", "x-pdf", "acrobat", "octet-stream", "download", "force-download", "x-download")
) | {"binary/octet-stream", None}
_MOST_MEMORY, _MOST_CHARACTERS = 2 * 1024**3, 50_000_000
# PDFium marks a hyphen at the end of a line with one of these.
_NOT_TEXT = re.compile("[\x02\ufffe](?:\r?\n)?|[\x00-\x08\x0b-\x1f\ud800-\udfff]")


class Pdf(NamedTuple):
    text: str = ""
    title: str | None = None
    problem: str | None = None  # why there is no text


def is_pdf(start: bytes) -> bool:
    return start[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def read_pdf(body: bytes) -> Pdf:
    """Limits the memory of the process that calls it."""
    import pypdfium2

    if sys.platform == "linux":
        import resource

        most = min(limit for limit in (_MOST_MEMORY, *resource.getrlimit(resource.RLIMIT_DATA)) if limit > 0)
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    pages, size = [], 0
    try:
        with pypdfium2.PdfDocument(body) as pdf:
            title = " ".join(_NOT_TEXT.sub("", pdf.get_metadata_value("Title")).split())
            for page in pdf:
                pages.append(_NOT_TEXT.sub("", page.get_textpage().get_text_range()).strip())
                page.close()
                if (size := size + len(pages[-1])) > _MOST_CHARACTERS:
                    return Pdf(problem=f"the PDF has more than {_MOST_CHARACTERS:,} characters")
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return Pdf(problem="the PDF is encrypted, and needs a password" if is_locked else "the PDF is damaged")
    text = "\n\n".join(filter(None, pages))
    return Pdf(text, title or None, None if text else "the PDF holds no text, and may be a scan")
