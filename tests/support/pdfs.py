"""Small PDFs, good and bad."""

from support.site import reply


def _stream(content, more=""):
    return f"<< /Length {len(content)} {more} >>\nstream\n{content}\nendstream"


def _file(objects, trailer=""):
    text, offsets = "%PDF-1.4\n%\xe2\xe3\n", []
    for number, one in enumerate(objects, 1):
        offsets.append(len(text))
        text += f"{number} 0 obj\n{one}\nendobj\n"
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    size = len(objects) + 1
    text += f"xref\n0 {size}\n0000000000 65535 f \n{table}trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\n" + (
        f"startxref\n{len(text)}\n%%EOF\n"
    )
    return text.encode("latin-1")


def _one_page(content, resources="", more=()):
    font = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >> >>"
    return [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Contents 4 0 R /Resources << {font} {resources} >> >>",
        _stream(content),
        *more,
    ]


def pdf(*lines, title=""):
    content = "BT /F 12 Tf 14 TL 50 700 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    return _file(_one_page(content, more=[f"<< /Title ({title}) >>"]), "/Info 5 0 R")


def encrypted():
    lock = f"<< /Filter /Standard /V 1 /R 2 /P -44 /O <{'ab' * 32}> /U <{'cd' * 32}> >>"
    return _file(_one_page("", more=[lock]), "/Encrypt 5 0 R /ID [<00> <00>]")


def endless(depth=20):
    """Each form draws the next ten times."""
    form = "/Subtype /Form /BBox [0 0 9 9] /Resources << /XObject << /X {} 0 R >> >>"
    forms = [_stream("/X Do " * 10 if level < depth - 1 else "", form.format(6 + level)) for level in range(depth)]
    return _file(_one_page("/X Do", "/XObject << /X 5 0 R >>", forms))


def served(body, type="application/pdf"):
    return reply(body, type=type)
