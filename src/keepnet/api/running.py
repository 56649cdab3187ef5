"""One crawl with all that goes with it: its output, its saved rules and its mirror."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import NamedTuple, cast

from keepnet.alerts.sending import Delivery
from keepnet.api import alerting, remote
from keepnet.crawling.commit import Observer
from keepnet.crawling.run.explanations import quarantine_notice
from keepnet.crawling.run.local import ActiveRun, holding_run
from keepnet.crawling.run.metrics import serving_metrics
from keepnet.crawling.run.notices import notices_of
from keepnet.crawling.run.output import Output, check_output
from keepnet.crawling.run.plan import prepare
from keepnet.crawling.run.progress import Control, StoppedError
from keepnet.crawling.run.request import RunRequest
from keepnet.crawling.run.schedule import NotDueError
from keepnet.errors import DamageError, KeepnetError, StoreError, UsageError
from keepnet.model import PAGE_KINDS, QuarantineCause
from keepnet.scraping.emptiness import emptied_in_run
from keepnet.scraping.health import Health
from keepnet.scraping.on_arrival import OnArrival
from keepnet.scraping.replay import count_items
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.files import Pathish
from keepnet.store.places import may_have_workers
from keepnet.store.reading.pages import stored
from keepnet.store.reading.selection import pages_of_run
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows.crawls import crawl_with_id, find_crawl, note_trouble
from keepnet.store.rows.rules import rules_for_crawl
from keepnet.store.rows.runs import SavedRun, last_run, note_interruption, run_with_id
from keepnet.store.storage import Storage
from keepnet.transfer.mirror import Mirrored, check_mirror, write_mirror

log = logging.getLogger("keepnet")


class Crawled(NamedTuple):
    run: Run
    settings: CrawlSettings
    is_resumed: bool
    health: list[Health]
    mirrored: Mirrored | None
    quarantined_by: QuarantineCause | None
    notices: list[str]  # of what was probably missed
    is_one_html_page: bool
    deliveries: Sequence[Delivery] = ()  # of alerts


class Crawl:
    def __init__(self, request: RunRequest, place: Pathish | None, output: Pathish | None) -> None:
        """Refuses bad input before a store is made. Must be closed."""
        if not request.starts.urls and request.name is None:
            raise UsageError("There is nothing to crawl. Give a start URL, or the name of a saved crawl.")
        if output is not None:
            check_output(output)
        plan = request.stated_plan()
        prepared = prepare(plan) if plan is not None and not may_have_workers(place) else None
        self.storage = Storage(place, create=plan is not None)
        self._request, self._output = request, output
        self._is_for_workers = self.storage.broker is not None and not request.local
        try:
            self._plan = plan or request.saved_plan(self.storage.db)
            self._settings = cast("CrawlSettings", self._plan.policy.settings)
            self._check()
            self._prepared = None if self._is_for_workers else prepared or prepare(self._plan)
        except BaseException:
            self.storage.close()
            raise

    @property
    def is_kept(self) -> bool:
        return not self.storage.is_temporary

    def close(self) -> None:
        self.storage.close()

    def run(self, control: Control, observer: Observer | None = None) -> Crawled:
        observers = [observer] if observer else []
        try:
            with ExitStack() as stack:
                crawled = (self._run_on_workers if self._is_for_workers else self._run_here)(stack, control, observers)
        except KeepnetError as error:
            if not isinstance(error, StoreError | NotDueError) and not self._request.detach:
                self._note_stoppage(error)
                self._send_alerts(control)
            raise
        return crawled if self._request.detach else crawled._replace(deliveries=self._send_alerts(control))

    def _note_stoppage(self, error: KeepnetError) -> None:
        """Notes what kept a run from ending, such as a login that failed, so that alerts can tell of it."""
        crawl = find_crawl(db := self.storage.db, self._plan.name)
        if crawl and not crawl.trouble and (run := last_run(db, crawl.id)) and run.finished_at is None:
            note_trouble(db, crawl.id, str(error))

    def _send_alerts(self, control: Control) -> list[Delivery]:
        control.stage = "Sending alerts"
        with suppress(StoppedError):
            control.raise_if_stopped()
            return alerting.dispatch_after_run(self.storage, control.raise_if_stopped)
        return []

    def _check(self) -> None:
        request = self._request
        request.check_name(self.storage.db, self._plan)
        if request.detach and not self._is_for_workers:
            raise UsageError("--detach leaves a run to workers, and needs a store with a broker. See `keepnet init`.")
        if request.detach and (self._output is not None or self._settings.mirror):
            raise UsageError(
                "-o and --mirror are written by the command that follows a run, and this one is left to the workers. "
                "Leave them out, and use `keepnet export` afterwards."
            )
        if self._settings.min_items and not rules_for_crawl(self.storage.db, self._plan.name):
            raise UsageError(
                f"--min-items counts the items of saved rules, and none covers {self._plan.name}. "
                "Save one with `keepnet scrape --save`, or use --min-pages."
            )
        if self._settings.mirror:
            check_mirror(self._settings.mirror)

    def _run_here(self, stack: ExitStack, control: Control, observers: list[Observer]) -> Crawled:
        storage = self.storage
        active = stack.enter_context(holding_run(storage, self._plan, control))
        active.observers = observers
        output = self._open_output(stack, active.run.id, control, observers)
        rules = None
        if saved := rules_for_crawl(storage.db, self._plan.name):
            rules = stack.enter_context(closing(OnArrival(storage.place, active.run.id, saved)))
            observers.append(rules.notice)
        mirrored, health = None, []
        try:
            mirrored = self._crawl(active, control, output)
            control.stage = "Running saved rules"
            while rules and not rules.finish(0.1):
                control.raise_if_stopped()
            health = rules.health if rules else []
        except StoppedError as stop:
            note_interruption(storage.db, active.run.id, stop.reason)
        stack.close()  # or the run would be described as running
        return self._result(active.run.id, active.is_resumed, health, mirrored)

    def _crawl(self, active: ActiveRun, control: Control, output: Output | None) -> Mirrored | None:
        if output and active.is_resumed:
            output.rewrite()
        assert self._prepared is not None
        active.crawl(self._prepared, views=self._settings.with_ if output else ())
        control.raise_if_stopped()
        if output and (active.discovery.has_revised or output.is_unwritten or output.awaits_template):
            output.rewrite()
        # Before the run is marked finished, so that a kill from here on is mended by the same command.
        conclusion = active.conclude(partial(count_items, self.storage))
        mirrored = None if conclusion.is_withheld else self._write_mirror(active.run.id, control)
        active.end(conclusion)
        if output:
            output.finish()
        return mirrored

    def _run_on_workers(self, stack: ExitStack, control: Control, observers: list[Observer]) -> Crawled:
        storage, mirrored = self.storage, None
        if self._request.due_at is None:  # a schedule needs no broker: workers find its run when they are back
            remote.check_broker(storage)
        newest = remote.newest_before(storage, self._plan.name)
        run, is_resumed = remote.hand_over(storage, self._plan, control)
        if run.queue and self._request.due_at is None:
            remote.wake(storage, run.queue)
        if not self._request.detach:
            stack.enter_context(serving_metrics(self._settings.metrics_port, control))
            output = self._open_output(stack, run.id, control, observers)
            with suppress(StoppedError):
                remote.follow_run(storage, run, control, observers, newest)
                control.raise_if_stopped()
                if output:
                    output.rewrite()
                    output.finish()
                if not run_with_id(storage.db, run.id).is_withheld:
                    mirrored = self._write_mirror(run.id, control)
        return self._result(run.id, is_resumed, [], mirrored)

    def _result(self, run_id: int, is_resumed: bool, health: list[Health], mirrored: Mirrored | None) -> Crawled:
        run = run_with_id(self.storage.db, run_id)
        described = describe_run(self.storage, crawl_with_id(self.storage.db, run.crawl_id), run)
        if run.finished_at is not None and run.quarantine:
            log.warning("%s", quarantine_notice(described.crawl, run))
        cause = run.quarantined_by if run.finished_at is not None else None
        notices = [*notices_of(self.storage, run), *self._emptied(run, health)] if run.finished_at is not None else []
        only = pages_of_run(self.storage, run_id) if described.pages == 1 else ()
        is_one_html_page = any(stored(page).body.kind in PAGE_KINDS for page in only)
        return Crawled(described, self._settings, is_resumed, health, mirrored, cause, notices, is_one_html_page)

    def _emptied(self, run: SavedRun, health: list[Health]) -> list[str]:
        db = self.storage.db
        full = {one.rule.name for one in health if one.items and min(one.filled.values()) > 0.1}
        rules = [saved for saved in rules_for_crawl(db, self._plan.name) if saved.rule.name not in full]
        with suppress(UsageError, DamageError):  # which running the rule reports
            return list(emptied_in_run(self.storage, crawl_with_id(db, run.crawl_id), run, rules * (run.number > 1)))
        return []

    def _open_output(self, stack: ExitStack, run_id: int, control: Control, observers: list[Observer]) -> Output | None:
        if self._output is None:
            return None
        output = stack.enter_context(closing(Output(self.storage, run_id, self._output, self._settings, control)))
        observers.append(output.add)
        return output

    def _write_mirror(self, run_id: int, control: Control) -> Mirrored | None:
        if not (settings := self._settings).mirror:
            return None
        control.stage = "Writing files"
        return write_mirror(
            partial(pages_of_run, self.storage, run_id),
            settings.mirror,
            convert_links=settings.convert_links,
            trust_server_names=settings.trust_server_names,
            dropped=settings.drop_param,
            tick=control.raise_if_stopped,
        )
