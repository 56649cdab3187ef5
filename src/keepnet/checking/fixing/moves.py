"""Decides whether a link may be replaced by the address that it redirects to. Nothing here does I/O."""

import re
from typing import NamedTuple

from keepnet.checking.web import Chain
from keepnet.model import is_success
from keepnet.store.rows.captures import OWN_FRAGMENT
from keepnet.urls.normal import host_of, path_of

_PERMANENT = (301, 308)
_HOME = re.compile(r"(?i)(/[a-z]{2}([-_][a-z]{2,4})?)?(/(index|home|default|start|welcome|main)(\.\w+)?)?/?")
_GATE = re.compile(
    r"(?i)(?<![a-z])(log[-_]?[io]n|sign[-_]?(in|on|up)|sso|saml|o?auth2?|authori[sz]e|authenticate|accounts?"
    r"|consent|subscribe|paywall|captcha)(?![a-z])"
)
_GATE_TITLE = re.compile(r"(?i)\W*(log ?[io]n|sign[ -]?in)\b|.*\b(log ?in|sign[ -]?in)\W*$")
_ERROR = re.compile(
    r"(?i)(?<![a-z\d])(404|not[-_ ]?found|page[-_ ]?missing|no longer available)(?![a-z\d])|/error(/|$|\.)"
)
_LONGEST_LOGIN = 2000  # characters of text. Longer pages have a login form beside their own content


class Landing(NamedTuple):
    """What the page at a chain's end is like."""

    title: str = ""
    text_len: int = 0
    asks_password: bool = False


def why_not_to_follow(chain: Chain, landing: Landing) -> str | None:
    """Gives the reason to leave a link as it is, if there is one."""
    old, new, (*hops, last) = chain.urls[0], chain.urls[-1], chain.captures
    if any(hop.status not in _PERMANENT for hop in hops):
        return "one of its redirects is temporary"
    if not is_success(last.status) or _is_new(_ERROR, old, new) or _is_new(_ERROR, old, landing.title, path_only=False):
        return "it leads to an error page"
    is_form = (landing.asks_password and landing.text_len < _LONGEST_LOGIN) or _GATE_TITLE.match(landing.title)
    if not _GATE.search(old) and (is_form or _GATE.search(host_of(new) + path_of(new))):
        return "it leads to a login"
    if _is_home(new) and not _is_home(old):
        return "it leads to a home page"
    was, now = (re.sub(r"/(index\.\w+)?$", "", path_of(url)) for url in (old, new))
    if was.startswith(now + "/") and "?" not in new and not _is_home(old):
        return "it leads to the section above it"
    if old.startswith("https:") and not new.startswith("https:"):
        return "it leads from https to http"
    if any(hop.detail == OWN_FRAGMENT for hop in hops):
        return "the redirect names an anchor of its own"
    return None


def _is_home(url: str) -> bool:
    return _HOME.fullmatch(path_of(url)) is not None and not re.search(
        r"[?&](?!utm_|ref=|from=|source=|lang=|hl=)", url
    )


def _is_new(pattern: re.Pattern[str], old: str, new: str, *, path_only: bool = True) -> bool:
    """Says whether the pattern is in the new address, and was not in the old, as that of a page about errors is."""
    return bool(pattern.search(path_of(new) if path_only else new)) and not pattern.search(path_of(old))
