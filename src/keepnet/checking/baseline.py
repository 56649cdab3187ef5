"""Known faults, in a file that can be committed and read on another machine."""

import json
import os
from pathlib import Path

from keepnet.checking.report import Link, Verdict
from keepnet.errors import UsageError
from keepnet.settings.files import read_text, writing
from keepnet.urls.local import path_in
from keepnet.urls.normal import origin_of

_FAULTS = (Verdict.BROKEN, Verdict.WARNING)


class Baseline:
    def __init__(self, path: str, start_urls: list[str], *, may_be_missing: bool) -> None:
        self._path = Path(path)
        self._origin = origin_of(start_urls[0]) if start_urls else None
        self._known: dict[str, dict[str, str]] = {}
        if not self._path.exists():
            if not may_be_missing:
                raise UsageError(f"There is no baseline {path}. Make it with --update-baseline.")
            return
        try:
            text = read_text(path)
            faults = json.loads(text)["faults"] if text.strip() else []
            self._known = {
                fault["url"]: {key: str(fault[key]) for key in ("url", "verdict", "reason")} for fault in faults
            }
        except (ValueError, KeyError, TypeError) as error:
            where = f" (line {error.lineno}: {error.msg})" if isinstance(error, json.JSONDecodeError) else ""
            raise UsageError(
                f"{path} is not a baseline{where}. Mend it, or delete it and use --update-baseline."
            ) from error

    def apply(self, links: list[Link], *, update: bool) -> list[str]:
        """Marks the known faults, and gives those that are mended."""
        faults = {self._key(link.url): link for link in links if link.verdict in _FAULTS}
        # What could not be checked today is not known to be mended.
        unsettled = {self._key(link.url) for link in links if link.verdict in (Verdict.UNVERIFIED, Verdict.SKIPPED)}
        unsettled |= {key for key in faults if faults[key].verdict is Verdict.BROKEN}
        kept = {key: fault for key, fault in self._known.items() if {key, key.partition("#")[0]} & unsettled}
        mended = sorted(self._known.keys() - faults.keys() - kept.keys())
        if update:
            self._known = kept | {
                key: {"url": key, "verdict": link.verdict, "reason": link.reason} for key, link in faults.items()
            }
            listed = ",\n".join("  " + json.dumps(self._known[key]) for key in sorted(self._known))
            with writing(self._path) as file:
                file.write(f'{{"faults": [\n{listed}\n]}}\n'.encode())
        for key, link in faults.items():
            # A warning that has become a broken link is a new fault.
            link.known = key in self._known and self._known[key]["verdict"] in (link.verdict, Verdict.BROKEN)
        return mended

    def _key(self, url: str) -> str:
        """Without the checkout's folder or the site's origin, which differ from one run of CI to the next."""
        if url.startswith("file:///"):
            relative = Path(os.path.relpath(path_in(url), self._path.parent)).as_posix()
            return relative + "".join(url.partition("#")[1:])
        return url.removeprefix(self._origin) if self._origin and url.startswith(self._origin + "/") else url
