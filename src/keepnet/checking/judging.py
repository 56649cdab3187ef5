"""Gives each distinct link one verdict."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

from keepnet.checking import verdicts
from keepnet.checking.local import LocalSite
from keepnet.checking.results import Link, Verdict
from keepnet.checking.sources import Source
from keepnet.checking.suggestions import nearest
from keepnet.checking.verdicts import Finding
from keepnet.checking.web import WebAnswers
from keepnet.crawling.run.progress import Control
from keepnet.errors import StartError
from keepnet.model import Use
from keepnet.page.linking.links import unpack_links
from keepnet.settings.check import CheckSettings

_WORKING = (Verdict.OK, Verdict.WARNING)
_LEFT_OUT = ("exclude", "include")


class Targets:
    """The distinct links of a set of pages, as those pages resolve them."""

    def __init__(self, sources: Iterable[Source], control: Control, is_secure: Callable[[Source], bool]) -> None:
        self.pages: set[str] = set()
        self.urls: dict[str, None] = {}
        self.invalid: dict[str, None] = {}
        self.insecure: set[str] = set()
        self.fragments: set[str] = set()
        for source in sources:
            control.raise_if_stopped()
            links = unpack_links(source.links)
            self.pages.add(source.page)
            self.invalid.update(dict.fromkeys(links.invalid))
            self.fragments.update(links.fragments)
            for group in links.groups:
                self.urls.update(dict.fromkeys(group.urls))
                if (group.use is Use.REQUISITE or group.tag in ("frame", "iframe")) and is_secure(source):
                    self.insecure.update(url for url in group.urls if url.startswith("http:"))


class Judge:
    def __init__(self, local: LocalSite, web: WebAnswers, settings: CheckSettings, control: Control) -> None:
        self._local, self._web, self._settings, self._control = local, web, settings, control
        self.findings: dict[str, Finding] = {}  # by the URL that the report gives
        self.links: dict[str, Link] = {}
        self.working_fragments: list[str] = []
        self._keeps_fragments = False

    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings.values())

    def judge(self, targets: Targets, *, are_local: bool, keeps_fragments: bool) -> dict[str, Link]:
        """Gives the entries that are to be listed, by each link as its pages resolve it."""
        listed: dict[str, Link] = {}
        self._keeps_fragments = keeps_fragments
        for written in targets.invalid:
            listed[written] = self._note(written, verdicts.INVALID, internal=True)
        for url in targets.urls:
            self._control.raise_if_stopped()
            name = self._name(url, are_local)
            if are_local and self._local.is_folder_in_markdown(url, name):
                self.findings.setdefault(name, verdicts.OK)
                continue
            if (finding := self._finding(name, are_local)) is None:
                continue
            if are_local and finding.reason in ("ok", "offline"):
                finding = self._local.deployment_warning(url, name) or finding
            if url in targets.insecure and finding.verdict is not Verdict.BROKEN and finding.reason not in _LEFT_OUT:
                mixed = verdicts.MIXED
                finding = finding._replace(verdict=mixed.verdict, reason=mixed.reason, message=mixed.message)
            if finding.verdict is Verdict.OK and name in self.links and self.links[name].verdict is not Verdict.OK:
                continue  # it works as this link spells it, and not as another does
            self.findings[name] = finding
            if finding.verdict is not Verdict.OK or self._settings.all:
                listed[url] = self._note(name, finding, internal=self._is_internal(name, are_local))
        if not self._settings.no_fragments:
            listed.update(self._missing_fragments(targets, are_local))
        return listed

    def judge_start(self, url: str) -> None:
        finding = self._web.judge(url)
        if finding is not None and finding.verdict is Verdict.SKIPPED:
            raise StartError(f"The start URL {url} was left out. {finding.message}")
        if finding is not None and url not in self.findings:
            if finding.reason == verdicts.MOVED.reason:  # the note on the move says so
                finding = verdicts.OK._replace(status=finding.status, redirects=finding.redirects)
            self.findings[url] = finding
            if finding.verdict is not Verdict.OK or self._settings.all:
                self._note(url, finding, internal=True)

    def note_unreadable(self, url: str) -> None:
        self._note(url, verdicts.UNREADABLE_FILE, internal=True)

    def _name(self, url: str, is_local: bool) -> str:
        return (self._local.file_url(url) or url) if is_local else url

    def _finding(self, name: str, is_local: bool) -> Finding | None:
        if is_local and name.startswith("file:"):  # only a local page can lead to a local file
            return self._local.judge(name)
        return self.findings.get(name) or self._web.judge(name)

    def _is_internal(self, name: str, is_local: bool) -> bool:
        return (is_local and name.startswith("file:")) or name.startswith("mailto:") or self._web.is_own(name)

    def _note(self, name: str, finding: Finding, *, internal: bool) -> Link:
        self.findings[name] = finding
        if name not in self.links or self.links[name].reason != finding.reason:
            self.links[name] = Link(
                url=name,
                verdict=finding.verdict,
                reason=finding.reason,
                message=finding.message,
                status=finding.status,
                redirects=list(finding.redirects),
                places=self.links[name].places if name in self.links else [],
                internal=internal,
                suggestion=finding.suggestion,
            )
        return self.links[name]

    def _missing_fragments(self, targets: Targets, are_local: bool) -> Iterator[tuple[str, Link]]:
        by_page: dict[str, list[str]] = defaultdict(list)
        for link in targets.fragments:
            by_page[link.partition("#")[0]].append(link)
        for url, links in by_page.items():
            self._control.raise_if_stopped()
            name = self._name(url, are_local)
            is_file = are_local and name.startswith("file:")
            page = self._finding(name, are_local)
            if page is None or page.verdict not in _WORKING or page.reason == verdicts.SOFT_404.reason:
                continue
            if (anchors := self._local.anchors(name) if is_file else self._web.anchors(name)) is None:
                continue
            for link in sorted(links):
                fragment = link[len(url) + 1 :]
                if verdicts.has_anchor(anchors, fragment) or self._is_excused(name, fragment, anchors, is_file):
                    if self._keeps_fragments:
                        self.working_fragments.append(f"{name}#{fragment}")
                    continue
                internal = is_file or self._web.is_own((page.redirects or (name,))[-1])
                close = nearest(unquote(fragment), sorted(anchors)) if internal else None
                finding = verdicts.of_missing_fragment(internal=internal)._replace(
                    status=page.status, redirects=page.redirects, suggestion=close and f"{name}#{close}"
                )
                yield link, self._note(f"{name}#{fragment}", finding, internal=internal)

    def _is_excused(self, name: str, fragment: str, anchors: frozenset[str], is_file: bool) -> bool:
        if is_file and self._local.is_markdown(name):  # GitHub ignores the case of headings, and numbers lines
            is_line = re.fullmatch(r"L\d+(C\d+)?(-L\d+(C\d+)?)?|readme(-top)?", fragment)
            if is_line or unquote(fragment).lower().removeprefix("user-content-") in anchors:
                return True
        return self._web.is_excluded(f"{name}#{fragment}")
