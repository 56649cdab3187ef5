"""One check, from its inputs to its report."""

from dataclasses import replace
from pathlib import Path

from keepnet import clock
from keepnet.checking import verdicts
from keepnet.checking.baseline import Baseline
from keepnet.checking.files.reading import LocalBody
from keepnet.checking.fixing.fixer import Fixer
from keepnet.checking.inputs import Inputs
from keepnet.checking.judging import Judge, Targets
from keepnet.checking.local import LocalSite
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.positions import add_positions
from keepnet.checking.referrers import Referrer
from keepnet.checking.report import Report
from keepnet.checking.results import Link, Verdict
from keepnet.checking.saved import reported_links, save_report
from keepnet.checking.tracing.sources import sources_in
from keepnet.checking.tracing.tracer import Tracer
from keepnet.checking.web import WebAnswers
from keepnet.crawling.run.local import ActiveRun, holding_run
from keepnet.crawling.run.plan import Plan, prepare
from keepnet.crawling.run.progress import Control
from keepnet.errors import StartError, UsageError
from keepnet.model import Role, Use, is_trouble
from keepnet.procpool.pool import helpers_for
from keepnet.settings.check import CheckSettings
from keepnet.settings.files import Pathish
from keepnet.settings.starts import default_name
from keepnet.store import NO_LIMIT
from keepnet.store.places import NO_STORE
from keepnet.store.reading.summaries import Run
from keepnet.store.rows.checks import LinkHistory
from keepnet.store.rows.crawls import CHECK, note_files
from keepnet.store.rows.urls import digest_of
from keepnet.store.storage import Storage
from keepnet.urls.local import url_of
from keepnet.wording import plural

# Warnings that a link may well not work, so its answer is not cached and does not count as working.
_NOT_WORKING = ("missing-fragment", "soft-404")


class Checker:
    def __init__(
        self,
        inputs: Inputs,
        settings: CheckSettings,
        control: Control,
        *,
        restart: bool = False,
        name: str | None = None,
        due_at: int | None = None,
    ) -> None:
        """Refuses bad input before anything is read or sent."""
        self._settings, self._control, self._urls = settings, control, inputs.starts.urls
        if (settings.base_url or settings.root_dir) and not inputs.paths:
            raise UsageError("--base-url and --root-dir describe local files. Give a folder to check.")
        if settings.fix and not (inputs.paths or settings.sources):
            raise UsageError("--fix rewrites local files. Give some to check, or the site's sources in --sources.")
        if settings.fix and settings.offline and not self._urls:
            raise UsageError("--fix must ask where each link leads, which --offline forbids. Leave one of them out.")
        self._policy = CheckPolicy(settings, self._urls, has_account=bool(inputs.starts.accounts))
        self._plan = Plan(
            CHECK,
            name or _name_of(inputs),
            self._urls,
            self._policy,
            inputs.starts.accounts,
            restart=restart,
            due_at=due_at,
        )
        self._prepared = prepare(self._plan)
        self._has_files = bool(inputs.paths or settings.sources)
        self._local = LocalSite(inputs.paths, self._policy)
        self._sources = sources_in(Path(settings.sources), inputs.paths, settings) if settings.sources else {}
        self._tops = [url_of(path).rstrip("/") + "/" for path in inputs.paths]
        self._tops += [url.partition("?")[0].rpartition("/")[0] + "/" for url in self._urls]
        self._baseline = (
            Baseline(settings.baseline, self._urls, may_be_missing=settings.update_baseline)
            if settings.baseline
            else None
        )
        self.is_dry_run = settings.dry_run
        self._helpers = helpers_for(settings.processes, most=8)

    def run(self, place: Pathish | None, *, locates_skipped: bool = True) -> Report:
        """Checks the inputs.

        Finding the positions of skipped links can double the work, and most formats don't show them.
        """
        control, local = self._control, self._local
        local.read(self._helpers, control)
        if not local.referrers and not self._urls:
            raise StartError(
                "None of the files could be read, so nothing was checked. Check their rights, "
                "and that a notebook is whole and of format 4."
            )
        on_disk = Targets(local.referrers, control, self._is_secure)
        leaving = (self._policy.remaps(local.name_of(url)) for url in on_disk.urls)
        mentions = [url for url in leaving if self._policy.judge(url, Use.MENTION, 1, "a") is Role.PROBE]
        with Storage(NO_STORE if place is None else place, create=True) as storage:
            web = WebAnswers(storage, self._policy)
            with holding_run(storage, replace(self._plan, mentions=mentions), control) as active:
                note_files(storage.db, active.saved_crawl.id, has_files=self._has_files)
                warned = (
                    saved.link
                    for _, saved in reported_links(storage.db, active.saved_crawl.id, Verdict.WARNING, 0, NO_LIMIT)
                )
                self._policy.doubted = {
                    url.partition("#")[0]
                    for link in warned
                    if link.reason in _NOT_WORKING
                    for url in (link.url, *link.redirects)
                }
                web.visits = active.discovery.visits
                active.crawl(self._prepared, [web.ask_failures_again, web.probe_hosts])
                control.raise_if_stopped()
                control.stage = "Judging links"
                judge = Judge(local, web, self._policy, control)
                on_site = Targets(web.referrers(), control, self._is_secure)
                for targets, referrers in ((on_disk, local.referrers), (on_site, web.referrers())):
                    listed = judge.judge(
                        targets, are_local=targets is on_disk, keeps_fragments=not storage.is_temporary
                    )
                    located = {
                        url: link
                        for url, link in listed.items()
                        if locates_skipped or link.verdict is not Verdict.SKIPPED
                    }
                    add_positions(referrers, located, self._helpers, control)
                active.end(active.conclude())
                for url in self._urls:
                    judge.judge_start(url)
                for url in local.unreadable:
                    judge.note_unreadable(url)
                if not storage.is_temporary:
                    _remember(storage, active, judge)
                self._trace(judge)
                fixer = self._fix(judge, web) if self._settings.fix else None
                report = self._report(judge, on_disk.pages | on_site.pages, active.describe())
                if fixer:
                    report.fixes, report.diff, report.notes = fixer.fixes, fixer.diff, report.notes + fixer.notes()
                if not storage.is_temporary:
                    save_report(storage.db, active.saved_crawl.id, active.describe().number, report)
                return report

    def _trace(self, judge: Judge) -> None:
        faults = [link for link in judge.links.values() if link.verdict not in (Verdict.OK, Verdict.SKIPPED)]
        if self._sources and faults:
            self._control.stage = "Reading sources"
            tracer = Tracer(self._sources, self._tops, self._helpers, self._control)
            for link in faults:
                self._control.raise_if_stopped()
                tracer.trace(link)

    def _fix(self, judge: Judge, web: WebAnswers) -> Fixer:
        bodies = {path: source.body for path, source in self._sources.items()} or self._local.bodies
        fixer = Fixer(web, bodies, are_sources=bool(self._sources), dry_run=self._settings.dry_run)
        # The answer for a remapped link is another server's.
        links = [link for link in judge.links.values() if link.places and link.url not in judge.remapped]
        fixer.fix(links)
        for link in links:
            if not link.places:
                del judge.links[link.url]
                judge.findings[link.url] = verdicts.OK
        return fixer

    def _is_secure(self, referrer: Referrer) -> bool:
        url = (self._settings.base_url or "") if isinstance(referrer.body, LocalBody) else referrer.page
        return url.startswith("https:")

    def _report(self, judge: Judge, pages: set[str], run: Run) -> Report:
        settings, order = self._settings, list(Verdict)
        links = sorted(judge.links.values(), key=lambda link: (order.index(link.verdict), link.url))
        counts = judge.counts()
        if not pages and len(self._urls) == 1:
            raise StartError(
                f"{self._urls[0]} is not a page with links, so nothing was checked. Give the site's address."
            )
        if settings.include and links and counts.total() == counts[Verdict.SKIPPED]:
            raise StartError("--include matches no link that could be checked. It is searched in the whole URL.")
        mended = []
        if self._baseline:
            is_narrowed = run.stopped_by or settings.depth is not None or settings.include or settings.exclude
            has_gaps = any(link.internal and is_trouble(link.status) and link.url.startswith("http") for link in links)
            mended = self._baseline.apply(
                links, pages, is_partial=bool(is_narrowed or has_gaps), update=settings.update_baseline
            )
        for link in links:
            link.places.sort()
            link.fails = _fails(link, settings)
        summary = {"pages": len(pages)} | {
            name: counts[Verdict(name)] for name in ("ok", "warning", "broken", "unverified", "skipped")
        }
        notes = [f"A start URL redirects to {url}, so that site was checked." for url in run.moved_to]
        notes += [f"Cut off {plural(trap.urls, 'link')}: {trap.pattern}, such as {trap.example}" for trap in run.traps]
        if run.stopped_by:
            notes.append(f"--{run.stopped_by} was reached, so part of the site was not checked.")
        return Report(summary=summary, links=links, mended=mended, notes=notes)


def _fails(link: Link, settings: CheckSettings) -> bool:
    is_fault = link.verdict is Verdict.BROKEN or (settings.strict and link.verdict is Verdict.WARNING)
    return is_fault and not link.known and (link.internal or settings.fail_on == "all")


def _remember(storage: Storage, active: ActiveRun, judge: Judge) -> None:
    history, now = LinkHistory(storage.db, active.saved_crawl.id), clock.now()
    working, broken = dict.fromkeys(judge.working_fragments, now), {}
    for url, finding in judge.findings.items():
        if finding.verdict is Verdict.BROKEN:
            broken[url] = finding.seen_at or now
        elif finding.verdict in (Verdict.OK, Verdict.WARNING) and finding.reason not in _NOT_WORKING:
            working[url] = finding.seen_at or now
    history.note_broken(broken)
    history.note_working(working)
    for key, link in judge.links.items():
        link.broken_since, link.last_ok = (None if at is None else clock.to_datetime(at) for at in history.of(key))


def _name_of(inputs: Inputs) -> str:
    """Names a check, so that the same inputs are the same check."""
    everything = sorted([*inputs.starts.urls, *map(url_of, inputs.paths)])
    first = default_name(
        inputs.starts.urls[0] if inputs.starts.urls else f"https://files/{url_of(inputs.paths[0]).rpartition('/')[2]}"
    )
    return f"check-{first[:60]}-{digest_of(' '.join(everything)).hex()[:6]}"
