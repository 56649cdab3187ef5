"""Known faults, in a file that can be committed and read on another machine."""

import json
import os
from pathlib import Path

import msgspec

from keepnet.checking.results import Link, Verdict
from keepnet.errors import UsageError
from keepnet.settings.files import read_text, writing
from keepnet.urls.local import path_in
from keepnet.urls.normal import fragment_of, origin_of

_FAULTS = (Verdict.BROKEN, Verdict.WARNING)
_PAGES_KEPT = 3


class _Fault(msgspec.Struct):
    url: str
    verdict: str
    reason: str
    pages: list[str] = []  # some of those that link there


class Baseline:
    def __init__(self, path: str, start_urls: list[str], *, may_be_missing: bool) -> None:
        self._path = Path(path)
        self._origin = origin_of(start_urls[0]) if start_urls else None
        self._known: dict[str, _Fault] = {}
        if not self._path.exists():
            if not may_be_missing:
                raise UsageError(f"There is no baseline {path}. Make it with --update-baseline.")
            return
        try:
            text = read_text(path)
            faults = msgspec.convert(json.loads(text)["faults"], list[_Fault]) if text.strip() else []
        except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
            where = f" (line {error.lineno}: {error.msg})" if isinstance(error, json.JSONDecodeError) else ""
            raise UsageError(
                f"{path} is not a baseline{where}. Mend it, or delete it and use --update-baseline."
            ) from error
        self._known = {fault.url: fault for fault in faults}

    def apply(self, links: list[Link], pages: set[str], *, is_partial: bool, update: bool) -> list[str]:
        """Marks the known faults, and gives those that are mended. `pages` are those that were read."""
        faults = {self._key(link.url): link for link in links if link.verdict in _FAULTS}
        # What could not be checked today, or is on a page that was not read, is not known to be mended.
        unsettled = {self._key(link.url) for link in links if link.verdict not in (Verdict.OK, Verdict.WARNING)}
        read = set(map(self._key, pages))

        def is_unread(page: str) -> bool:
            is_on_the_web = page.startswith("/") or "://" in page
            return page not in read and (is_partial if is_on_the_web else (self._path.parent / page).exists())

        kept = {
            key: fault
            for key, fault in self._known.items()
            if {key, key.partition("#")[0]} & unsettled or any(map(is_unread, fault.pages))
        }
        mended = sorted(self._known.keys() - faults.keys() - kept.keys())
        if update:
            self._known = kept | {key: self._fault(key, link) for key, link in faults.items()}
            listed = ",\n".join("  " + json.dumps(msgspec.to_builtins(self._known[key])) for key in sorted(self._known))
            with writing(self._path) as file:
                file.write(f'{{"faults": [\n{listed}\n]}}\n'.encode())
        for key, link in faults.items():
            # A warning that has become a broken link is a new fault.
            link.known = key in self._known and self._known[key].verdict in (link.verdict, Verdict.BROKEN)
        return mended

    def _fault(self, key: str, link: Link) -> _Fault:
        pages = sorted({position.built or position.page for position in link.places})[:_PAGES_KEPT]
        return _Fault(key, link.verdict.value, link.reason, list(map(self._key, pages)))

    def _key(self, url: str) -> str:
        """Names a link without the checkout's folder or the site's origin, which differ between runs of CI."""
        if url.startswith("file:///"):
            relative = Path(os.path.relpath(path_in(url), self._path.parent)).as_posix()
            return relative + fragment_of(url)
        return url.removeprefix(self._origin) if self._origin and url.startswith(self._origin + "/") else url
