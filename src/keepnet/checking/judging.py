"""Gives each distinct link one verdict."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from keepnet.checking import verdicts
from keepnet.checking.files.addresses import GENERATED, meaning_of
from keepnet.checking.files.reading import Anchors, JudgedLink
from keepnet.checking.local import LocalSite
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.referrers import Referrer
from keepnet.checking.results import Link, Verdict
from keepnet.checking.suggestions import nearest
from keepnet.checking.verdicts import Finding
from keepnet.checking.web import WebAnswers
from keepnet.crawling.run.progress import Control
from keepnet.errors import StartError
from keepnet.model import Skip, Use
from keepnet.page.linking.links import EMPTY_ANCHOR, unpack_links

_WORKING = (Verdict.OK, Verdict.WARNING)
_LEFT_OUT = ("exclude", "include")
_MOST_REFRESHES = 5
_ON_GITHUB = re.compile(r"L\d+(C\d+)?(-L\d+(C\d+)?)?|readme(-top)?")
_BY_EXTENSIONS = re.compile(r"__\w.*|(user-content-)?fn(ref)?[:-].+|footnote-.+")  # tabs, lines of code and notes


class Targets:
    """The distinct links of a set of pages, as those pages resolve them."""

    def __init__(self, referrers: Iterable[Referrer], control: Control, is_secure: Callable[[Referrer], bool]) -> None:
        self.pages: set[str] = set()
        self.urls: dict[str, None] = {}
        self.invalid: dict[str, None] = {}
        self.judged: dict[JudgedLink, None] = {}
        self.insecure: set[str] = set()
        self.fragments: set[str] = set()
        for referrer in referrers:
            control.raise_if_stopped()
            links = unpack_links(referrer.links)
            self.pages.add(referrer.page)
            self.invalid.update(dict.fromkeys(links.invalid))
            self.judged.update(dict.fromkeys(referrer.judged))
            self.fragments.update(links.fragments)
            for group in links.groups:
                self.urls.update(dict.fromkeys(group.urls))
                if (group.use is Use.REQUISITE or group.tag in ("frame", "iframe")) and is_secure(referrer):
                    self.insecure.update(url for url in group.urls if url.startswith("http:"))


class Target(NamedTuple):
    url: str  # as its page resolves it
    name: str  # as the report gives it
    is_file: bool
    is_remapped: bool


class Judge:
    def __init__(self, local: LocalSite, web: WebAnswers, policy: CheckPolicy, control: Control) -> None:
        self._local, self._web, self._policy, self._control = local, web, policy, control
        self.findings: dict[str, Finding] = {}  # by the URL that the report gives, or a judged link's key
        self.links: dict[str, Link] = {}
        self.working_fragments: list[str] = []
        self.remapped: set[str] = set()
        self._keeps_fragments = False

    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings.values())

    def judge(self, targets: Targets, *, are_local: bool, keeps_fragments: bool) -> dict[str, Link]:
        """Gives the entries that are to be listed, by each link as its pages resolve it."""
        listed: dict[str, Link] = {}
        self._keeps_fragments = keeps_fragments
        for written in targets.invalid:
            fault = verdicts.of_empty(written) if written == EMPTY_ANCHOR else verdicts.INVALID
            listed[written] = self._note(written, self._unless_excluded(written, fault), internal=True)
        for one in targets.judged:
            listed[one.key] = self._note(one.name, self._unless_excluded(*one), internal=True, key=one.key)
        for url in targets.urls:
            self._control.raise_if_stopped()
            _, name, is_file, is_remapped = target = self._target(url, are_local)
            if is_file and self._local.is_folder_on_github(url, name):
                self.findings.setdefault(name, verdicts.OK)
                continue
            if (finding := self._finding(target)) is None:
                continue
            if is_remapped:
                self.remapped.add(name)
            elif are_local and finding.reason in ("ok", "offline"):
                finding = self._local.deployment_warning(url, name) or finding
            if url in targets.insecure and finding.verdict is not Verdict.BROKEN and finding.reason not in _LEFT_OUT:
                mixed = verdicts.MIXED
                finding = finding._replace(verdict=mixed.verdict, reason=mixed.reason, message=mixed.message)
            if finding.verdict is Verdict.OK and name in self.links and self.links[name].verdict is not Verdict.OK:
                continue  # it works as this link spells it, and not as another does
            self.findings[name] = finding
            if finding.verdict is not Verdict.OK or self._policy.settings.all:
                is_internal = is_file or name.startswith("mailto:") or self._web.is_own(name)
                listed[url] = self._note(name, finding, internal=is_internal)
        if not self._policy.settings.no_fragments:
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
            if finding.verdict is not Verdict.OK or self._policy.settings.all:
                self._note(url, finding, internal=True)

    def note_unreadable(self, url: str) -> None:
        self._note(url, verdicts.NO_NOTEBOOK if url.endswith(".ipynb") else verdicts.UNREADABLE_FILE, internal=True)

    def _target(self, url: str, is_local: bool) -> Target:
        name = self._local.name_of(url) if is_local else url
        if (remapped := self._policy.remaps(name)) != name:
            is_file = remapped.startswith("file:")
            return Target(url, remapped.partition("?")[0] if is_file else remapped, is_file, True)
        return Target(url, name, is_local and name.startswith("file:"), False)  # only a local page leads to a file

    def _finding(self, target: Target) -> Finding | None:
        if target.is_file:
            return self._local.judge(target.name)
        return self.findings.get(target.name) or self._web.judge(target.name)

    def _unless_excluded(self, name: str, finding: Finding) -> Finding:
        return verdicts.of_skip(Skip.EXCLUDE) if self._web.is_excluded(name) else finding

    def _note(self, name: str, finding: Finding, *, internal: bool, key: str | None = None) -> Link:
        self.findings[key := key or name] = finding
        if key not in self.links or self.links[key].reason != finding.reason:
            self.links[key] = Link(
                url=name,
                verdict=finding.verdict,
                reason=finding.reason,
                message=finding.message,
                status=finding.status,
                redirects=list(finding.redirects),
                places=self.links[key].places if key in self.links else [],
                internal=internal,
                suggestion=finding.suggestion,
            )
        return self.links[key]

    def _missing_fragments(self, targets: Targets, are_local: bool) -> Iterator[tuple[str, Link]]:
        by_page: dict[str, list[str]] = defaultdict(list)
        for link in targets.fragments:
            by_page[link.partition("#")[0]].append(link)
        for url, links in by_page.items():
            self._control.raise_if_stopped()
            if (found := self._anchors_at(target := self._target(url, are_local))) is None:
                continue
            page, anchors = found
            names, name = frozenset(anchors.names.split("\n")), target.name
            for link in sorted(links):
                fragment = link[len(url) + 1 :]
                if verdicts.has_anchor(names, fragment) or self._is_excused(target, fragment, names):
                    if self._keeps_fragments:
                        self.working_fragments.append(f"{name}#{fragment}")
                    continue
                internal = target.is_file or self._web.is_own((page.redirects or (name,))[-1])
                close = nearest(unquote(fragment), sorted(names)) if internal else None
                finding = verdicts.of_missing_fragment(internal=internal)._replace(
                    status=page.status, redirects=page.redirects, suggestion=close and f"{name}#{close}"
                )
                finding = finding if anchors.are_all else verdicts.NEEDS_GENERATOR
                yield link, self._note(f"{name}#{fragment}", finding, internal=internal)

    def _anchors_at(self, target: Target, refreshes: int = _MOST_REFRESHES) -> tuple[Finding, Anchors] | None:
        """Gives a working page's finding and anchors, with those of the page that it refreshes to."""
        page = self._finding(target)
        if page is None or page.verdict not in _WORKING or page.reason == verdicts.SOFT_404.reason:
            return None
        own = self._local.anchors(target.url, target.name) if target.is_file else self._web.anchors(target.name)
        if own is None or own.refresh is None:
            return own and (page, own)
        onward = self._target(own.refresh, target.is_file)
        if onward.name == target.name:
            return page, own
        if not refreshes or (found := self._anchors_at(onward, refreshes - 1)) is None:
            return None
        page = page._replace(redirects=(*page.redirects, onward.name, *found[0].redirects))
        return page, found[1]._replace(names=f"{own.names}\n{found[1].names}")

    def _is_excused(self, target: Target, fragment: str, anchors: frozenset[str]) -> bool:
        if target.is_file and self._local.is_markdown(target.name):
            # GitHub ignores the case of headings, and numbers lines.
            is_heading = unquote(fragment).lower().removeprefix("user-content-") in anchors
            is_githubs = (is_heading or _ON_GITHUB.fullmatch(fragment)) and meaning_of(target.url) != GENERATED
            if is_githubs or _BY_EXTENSIONS.fullmatch(fragment):
                return True
        return self._web.is_excluded(f"{target.name}#{fragment}")
