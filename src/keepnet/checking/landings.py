"""Tells when a redirect does not lead to the page that was linked. Nothing here does I/O."""

import re
from typing import NamedTuple

from keepnet.urls.normal import host_of, path_of

_HOME = re.compile(r"(?i)(/[a-z]{2}([-_][a-z]{2,4})?)?(/(index|home|default|start|welcome|main)(\.\w+)?)?/?")
_OWN_PARAMETER = re.compile(r"[?&](?!utm_|ref=|from=|source=|lang=|hl=)")
_LOGIN = r"log[-_ ]?[io]n|sign[-_ ]?(?:in|on|up)"
_GATE = re.compile(
    rf"(?<![a-z])(?:{_LOGIN}|sso|saml|o?auth2?|authori[sz]e|authenticate|accounts?|consent|subscribe|paywall|captcha)"
    r"(?![a-z])"
)
_LOGIN_PAGE = re.compile(rf"(?i).*/({_LOGIN})(\.\w+|/)?")
_LOGIN_TITLE = re.compile(rf"(?i)\W*({_LOGIN})\b|.*\b({_LOGIN})\W*$")
_ERROR = re.compile(r"(?i)(?<![a-z\d])(404|not[-_ ]?found|page[-_ ]?missing|no longer available)(?![a-z\d])")
_ERROR_PAGE = re.compile(r"(?i).*/(404|not[-_]?found|page[-_]?(missing|not[-_]?found)|error)(\.\w+|/)?")
_LONGEST_LOGIN = 2000  # characters of text. Longer pages have a login form beside their own content


class Landing(NamedTuple):
    """The page at the end of a link's redirects."""

    url: str
    title: str = ""
    text_len: int = 0
    asks_password: bool = False


def wrong_landing(old: str, landing: Landing) -> str | None:
    """Says what a link leads to, if that is not likely to be its own page at a new address."""
    new, was, now = landing.url, path_of(old), path_of(landing.url)
    if _ERROR.search(landing.title) or _ERROR_PAGE.fullmatch(now):
        return "an error page"
    is_form = (landing.asks_password and landing.text_len < _LONGEST_LOGIN) or _LOGIN_TITLE.match(landing.title)
    if (is_form or _gate_words(new) - _gate_words(old)) and not _LOGIN_PAGE.fullmatch(was):
        return "a login"
    if _is_home(old):
        return None
    if _is_home(new):
        return "a home page"
    inner, outer = (re.sub(r"/(index\.\w+)?$", "", path) for path in (was, now))
    return "the section above it" if inner.startswith(outer + "/") and "?" not in new else None


def _gate_words(url: str) -> set[str]:
    return set(_GATE.findall((host_of(url) + path_of(url)).lower()))


def _is_home(url: str) -> bool:
    return _HOME.fullmatch(path_of(url)) is not None and not _OWN_PARAMETER.search(url)
