"""One crawl with all that goes with it: its output, its saved rules and its mirror."""

from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple, cast

from keepnet.crawling.control import Control, StoppedError
from keepnet.crawling.lifecycle import ActiveRun, holding_run
from keepnet.crawling.orders import Order
from keepnet.crawling.output import Output, check_output
from keepnet.crawling.recorder import Observer
from keepnet.errors import UsageError
from keepnet.history.mirror import Mirrored, check_mirror, write_mirror
from keepnet.scraping.choosing import rules_for_crawl
from keepnet.scraping.health import Health
from keepnet.scraping.on_arrival import OnArrival
from keepnet.settings.crawl import CrawlSettings
from keepnet.settings.files import Pathish
from keepnet.store.folder import Folder
from keepnet.store.runs import Run, note_interruption
from keepnet.store.selection import pages_of_run


class Crawled(NamedTuple):
    run: Run
    settings: CrawlSettings
    is_resumed: bool
    health: list[Health]
    mirrored: Mirrored | None


class Crawl:
    def __init__(self, order: Order, place: Pathish | None, output: Pathish | None) -> None:
        """Refuses bad input before a store is made. Must be closed."""
        if not order.starts.urls and order.name is None:
            raise UsageError("There is nothing to crawl. Give a start URL, or the name of a saved crawl.")
        if output is not None:
            check_output(output)
        plan = order.stated_plan()
        self.folder = Folder(place, create=plan is not None)
        try:
            self._plan = plan or order.saved_plan(self.folder.db)
            order.check_name(self.folder.db, self._plan)
            self._settings = cast("CrawlSettings", self._plan.policy.settings)
            if self._settings.mirror:
                check_mirror(self._settings.mirror)
        except BaseException:
            self.folder.close()
            raise
        self._output = output

    def close(self) -> None:
        self.folder.close()

    def run(self, control: Control, observer: Observer | None = None) -> Crawled:
        with ExitStack() as stack:
            active = stack.enter_context(holding_run(self.folder, self._plan, control))
            active.observers += filter(None, [observer])
            output = None
            if self._output is not None:
                output = stack.enter_context(
                    closing(Output(self.folder, active.run.id, self._output, self._settings, control))
                )
                active.observers.append(output.add)
            rules = None
            if saved := rules_for_crawl(self.folder.db, self._plan.name):
                rules = stack.enter_context(closing(OnArrival(self.folder.path, active.run.id, saved)))
                active.observers.append(rules.notice)
            mirrored, health = None, []
            try:
                mirrored = self._crawl(active, control, output)
                control.stage = "Running saved rules"
                while rules and not rules.finish(0.1):
                    control.raise_if_stopped()
                health = rules.health if rules else []
            except StoppedError as stop:
                note_interruption(self.folder.db, active.run.id, str(stop))
        return Crawled(active.describe(), self._settings, active.is_resumed, health, mirrored)

    def _crawl(self, active: ActiveRun, control: Control, output: Output | None) -> Mirrored | None:
        settings = self._settings
        if output and active.is_resumed:
            output.rewrite()
        active.crawl()
        control.raise_if_stopped()
        if output and (active.discovery.has_revised or output.is_unwritten):
            output.rewrite()
        # Before the run is marked finished, so that a kill from here on is mended by the same command.
        mirrored = None
        if settings.mirror:
            control.stage = "Writing files"
            mirrored = write_mirror(
                partial(pages_of_run, self.folder, active.run.id),
                settings.mirror,
                convert_links=settings.convert_links,
                trust_server_names=settings.trust_server_names,
                dropped=settings.drop_param,
                tick=control.raise_if_stopped,
            )
        active.end()
        if output:
            output.finish()
        return mirrored
