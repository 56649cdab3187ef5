"""The verdict table. Reason codes are stable: scripts and baselines hold them."""

import re
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote

from keepnet.checking.results import Verdict
from keepnet.crawling.run.explanations import FAULTS, SKIPS
from keepnet.model import Fault, Skip, is_success
from keepnet.page.linking.links import EMPTY_ANCHOR
from keepnet.store.rows.captures import Capture

_NO_EVIDENCE = (
    Fault.MALFORMED,
    Fault.HEADERS_TOO_LARGE,
    Fault.PROXY,
    Fault.RESOLVER,
    Fault.UNREADABLE,
    Fault.RENDER,
    Fault.SENT_TO_LOGIN,
)
_ADDRESS = re.compile(r"""(?:[^\s@:<>(),;"\\\[\]]+|"[^"]+")@(?:\w(?:[\w-]*\w)?(?:\.\w(?:[\w-]*\w)?)*|\[[^\]]+\])""")


class Finding(NamedTuple):
    verdict: Verdict
    reason: str
    message: str
    status: int | None = None
    redirects: tuple[str, ...] = ()
    suggestion: str | None = None
    seen_at: int | None = None


OK = Finding(Verdict.OK, "ok", "It works.")
INVALID = Finding(Verdict.BROKEN, "invalid-url", "It is not a valid URL.")
LOOP = Finding(Verdict.BROKEN, "redirect-loop", "It redirects in a loop.")
MISSING_FILE = Finding(Verdict.BROKEN, "missing-file", "There is no such file.")
UNREADABLE_FILE = Finding(Verdict.BROKEN, "unreadable-file", "The file can't be read, so its links were not checked.")
NO_NOTEBOOK = UNREADABLE_FILE._replace(
    message="It can't be read as a notebook of format 4, so its links were not checked. Save it again in Jupyter."
)
PARTLY_READ = Finding(
    Verdict.WARNING, "partly-read", "The page was only partly read, so links on it may have been missed."
)
SOFT_404 = Finding(Verdict.WARNING, "soft-404", "It answers just as a made-up address on that host does.")
MIXED = Finding(
    Verdict.WARNING, "mixed-content", "An https: page loads it over http:, which browsers block or upgrade."
)
OUTSIDE_SITE = Finding(
    Verdict.WARNING, "outside-site", "It leads out of the site's folder, and may fail once deployed."
)
UNDEFINED = Finding(Verdict.BROKEN, "undefined-reference", "No definition has its label, so it shows as plain text.")
NEEDS_GENERATOR = Finding(
    Verdict.SKIPPED,
    "needs-generator",
    "Not checked: only the site's generator can resolve it. Check the built site, with --sources.",
)
MOVED = Finding(Verdict.WARNING, "moved-permanently", "It has moved permanently.")


def of_capture(capture: Capture, *, internal: bool, accepted: tuple[int, ...]) -> Finding:
    """Judges the last answer of a chain."""
    status = capture.status
    doubt = Verdict.BROKEN if internal else Verdict.UNVERIFIED
    if status in accepted:
        return OK._replace(status=status)
    if capture.error == Fault.PRIVATE:
        return Finding(Verdict.SKIPPED, Fault.PRIVATE.value, _sentence(FAULTS[Fault.PRIVATE].sentence()))
    if capture.error is not None:
        is_doubtful = capture.error in (Fault.TIMEOUT, Fault.LOST)
        verdict = Verdict.UNVERIFIED if capture.error in _NO_EVIDENCE else doubt if is_doubtful else Verdict.BROKEN
        return Finding(verdict, str(capture.error), _sentence(FAULTS[capture.error].text + "."), status)
    assert status is not None
    if capture.is_challenge:
        return Finding(Verdict.UNVERIFIED, "bot-wall", "The site turns robots away, so it can't be checked.", status)
    if is_success(status) or status in (300, 304):
        return OK._replace(status=status)
    phrase = f" {HTTPStatus(status).phrase}" if status in HTTPStatus._value2member_map_ else ""
    verdict = (
        Verdict.UNVERIFIED if status == 429 else doubt if status in (401, 403, 408) or status >= 500 else Verdict.BROKEN
    )
    return Finding(verdict, f"http-{status}", f"The server answered {status}{phrase}.", status)


def of_skip(reason: str, detail: str | None = None) -> Finding:
    verdict = Verdict.UNVERIFIED if reason in (Skip.THROTTLED, Skip.ROBOTS_UNAVAILABLE) else Verdict.SKIPPED
    return Finding(verdict, str(reason), "Not checked: " + SKIPS[reason].sentence(detail))


def of_mailto(url: str) -> Finding:
    recipients = unquote(url.removeprefix("mailto:").partition("?")[0])
    addresses = [re.sub(r"^[^<]*<(.*)>$", r"\1", part.strip()) for part in re.split("[,;]", recipients) if part.strip()]
    if all(len(address) < 320 and _ADDRESS.fullmatch(address) for address in addresses):
        return OK
    return Finding(Verdict.BROKEN, "invalid-mailto", "It is not a valid e-mail address.")


def of_empty(written: str) -> Finding:
    """In HTML, a link with no address may be meant to load its page again."""
    return Finding(Verdict.WARNING if written == EMPTY_ANCHOR else Verdict.BROKEN, "empty-link", "It has no address.")


def of_missing_fragment(*, internal: bool) -> Finding:
    if internal:
        return Finding(Verdict.BROKEN, "missing-fragment", "The page has no such anchor.")
    return Finding(Verdict.WARNING, "missing-fragment", "The page has no such anchor, unless a script makes it.")


def has_anchor(anchors: frozenset[str], fragment: str) -> bool:
    if fragment in anchors:
        return True
    # Text directives and the routes of one-page apps name no element.
    name = unquote(fragment).partition(":~:")[0]
    return name.lower() in ("", "top") or name[0] in "!/" or name in anchors or f"user-content-{name}" in anchors


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
