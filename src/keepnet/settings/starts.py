"""Start URLs, and the name that a crawl takes from them."""

import logging
import re
from collections.abc import Iterable
from urllib.parse import unquote

from keepnet.errors import UsageError
from keepnet.settings.compat import refuse_header_as_url
from keepnet.settings.files import Pathish
from keepnet.settings.url_lists import read_list
from keepnet.urls.keys import route_in, without_fragment
from keepnet.urls.normal import authority_of, path_of, read_url, with_scheme
from keepnet.wording import one_line

log = logging.getLogger("keepnet")

_SECOND_URL = re.compile(r"(?i)\S\s+(?:https?|ftps?)://")
_BETWEEN_URLS = re.compile(r"(?i)[,;]?\s+(?=(?:https?|ftps?)://|www\.|(?:[\w-]+\.)+[a-z]{2,}(?::\d+)?/)")


class Starts:
    """URLs in normal form. A password within one is kept apart, for its host alone, and is never saved."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._urls: dict[str, None] = {}  # with their hash routes
        self.accounts: dict[str, str] = {}
        for text in given:
            self.add(text)

    @property
    def urls(self) -> list[str]:
        return list(dict.fromkeys(map(without_fragment, self._urls)))

    def urls_for(self, render: str) -> list[str]:
        """Gives the URLs for a crawl. Only a browser can tell hash routes apart."""
        if render != "never":
            return list(self._urls)
        if routed := next((url for url in self._urls if "#" in url), None):
            log.warning("%s has a hash route, which only a browser can open. Add --render auto.", routed)
        return self.urls

    def add(self, text: str) -> None:
        refuse_header_as_url(text)
        if _SECOND_URL.search(text.partition("?")[0]):  # a query may quote a URL
            raise UsageError(f"{one_line(text, 200)} is more than one URL. Give each on its own.")
        url = read_url(text)
        self._urls[url + route_in(text)] = None
        if "@" in text and (account := re.match(r"\w+://([^/?#]+)@", with_scheme(text))):
            self.accounts[authority_of(url)] = unquote(account[1])

    def add_file(self, path: Pathish) -> None:
        number = 0
        for number, line in read_list(path):
            try:
                self.add(line)
            except UsageError as error:
                raise UsageError(f"{path}, line {number}: {error}") from error
        if not number:
            raise UsageError(f"{path} lists no URL. Write one on each line.")


def urls_on(line: str) -> list[str]:
    """Splits a line before each further URL. Any other space may be part of one."""
    return [part for part in _BETWEEN_URLS.split(line.strip()) if part]


def default_name(url: str) -> str:
    return re.sub(r"[\W_]+", "-", authority_of(url) + unquote(path_of(url))).strip("-").lower()[:100] or "crawl"
