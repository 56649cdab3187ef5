"""Login forms, filled in as a browser would."""

from typing import NamedTuple
from urllib.parse import urlencode

from turbohtml import Element

from keepnet.errors import StartError
from keepnet.page.document import Document
from keepnet.page.extract.text import folded_text
from keepnet.urls.normal import resolve
from keepnet.wording import one_line


class Submission(NamedTuple):
    url: str
    body: bytes


def asks_password(document: Document) -> bool:
    return document.tree.select_one("input[type=password i]") is not None


def has_form_for(document: Document, fields: dict[str, str]) -> bool:
    return any(fields.keys() <= _names(form) for form in document.tree.select("form"))


def complaint_in(document: Document) -> str | None:
    found = document.tree.select_one("[role=alert], .errorlist, .errornote, .error, .alert")
    return one_line(folded_text(found), 200) if found else None


def fill_in(document: Document, fields: dict[str, str]) -> Submission:
    """Fills in the form that has these fields, and carries its hidden ones (a CSRF token, say) along."""
    forms = document.tree.select("form")
    if not forms:
        raise StartError(
            f"{document.url} has no form. If a script makes it, log in with a browser and use --load-cookies."
        )
    form = max(forms, key=lambda form: (len(fields.keys() & _names(form)), bool(form.select("[type=password i]"))))
    if missing := fields.keys() - _names(form):
        raise StartError(
            f"The form at {document.url} has no field {', '.join(sorted(missing))}. "
            f"Give --login-field one of: {one_line(', '.join(sorted(_names(form))), 300)}."
        )
    pairs = [(name, value) for name, value in form.form_data() if name not in fields] + list(fields.items())
    button = form.select_one("button:not([type]), [type=submit i]")
    if button and (name := button.attr("name")) and name not in fields:
        pairs.append((name, button.attr("value") or ""))
    action = form.attr("action")
    url = (resolve(document.base, action) if action else None) or document.url
    try:
        return Submission(url, urlencode(pairs, encoding=document.encoding, errors="xmlcharrefreplace").encode())
    except LookupError:
        return Submission(url, urlencode(pairs).encode())


def _names(form: Element) -> set[str]:
    return {field.attr("name") or "" for field in form.select("[name]")}
