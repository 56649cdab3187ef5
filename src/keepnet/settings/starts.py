"""Start URLs, and the name that a crawl takes from them."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from keepnet.errors import UsageError
from keepnet.settings.compat import refuse_header_as_url
from keepnet.settings.files import Pathish
from keepnet.settings.url_lists import read_list
from keepnet.urls.normal import authority_of, path_of, read_url, with_scheme


class Starts:
    """URLs in normal form. A password within one is kept apart, for its host alone, and is never saved."""

    def __init__(self, given: Iterable[str] = ()) -> None:
        self._urls: dict[str, None] = {}
        self.accounts: dict[str, str] = {}
        for text in given:
            self.add(text)

    @property
    def urls(self) -> list[str]:
        return list(self._urls)

    def add(self, text: str) -> None:
        refuse_header_as_url(text)
        url = read_url(text)
        self._urls[url] = None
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


def default_name(url: str) -> str:
    return re.sub(r"[\W_]+", "-", authority_of(url) + unquote(path_of(url))).strip("-").lower()[:100] or "crawl"
