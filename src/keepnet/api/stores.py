"""`keepnet.open`: all that can be asked of a store, and done to it."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from keepnet.alerts.messages import Message
from keepnet.alerts.sending import Delivery
from keepnet.api import alerting, upkeep
from keepnet.api.applying import Application, Applied
from keepnet.api.options import Form, Json, Several
from keepnet.crawling.run.explanations import quarantine_notice
from keepnet.errors import NotFoundError, UsageError
from keepnet.history import changes, versions, why
from keepnet.output.producers import Producer
from keepnet.output.rows import Rows
from keepnet.page.document import Part
from keepnet.page.extract.selectors import Selector
from keepnet.scraping.choosing import UNNAMED, choose_rule
from keepnet.scraping.items import Items
from keepnet.scraping.saving import save_with_warnings
from keepnet.settings import values
from keepnet.settings.config import Config
from keepnet.settings.crawl import CrawlSettings, extra_fields
from keepnet.settings.files import Pathish, format_of
from keepnet.settings.schema import as_flag, build, read_values
from keepnet.settings.secrets import body_to_save
from keepnet.store import Database
from keepnet.store.maintenance import verification
from keepnet.store.maintenance.locking import MaintenanceReport
from keepnet.store.reading.coverage import view_shortfall
from keepnet.store.reading.pages import Page, read_as
from keepnet.store.reading.selection import Selection, WhichPages, newest_page, select_pages, selection_of
from keepnet.store.reading.summaries import Run, describe_run
from keepnet.store.rows import crawls, runs
from keepnet.store.rows.urls import keys_at
from keepnet.store.storage import Storage
from keepnet.transfer import exporting
from keepnet.transfer.warcs import importing, unpacking
from keepnet.urls.keys import key_for, route_in
from keepnet.urls.normal import normalize, with_scheme

if TYPE_CHECKING:
    from keepnet.learning.learn import Proposed
    from keepnet.learning.mend import Mended
    from keepnet.search.indexing import Progress

log = logging.getLogger("keepnet")


class Store:
    """Where a method takes `crawl`, that is a name or a wildcard such as `shop-*`, and None is every crawl."""

    def __init__(self, place: Pathish | None = None, *, create: bool = False) -> None:
        self._storage = Storage(place, create=create)

    def pages(
        self,
        crawl: str | None = None,
        *,
        content_selector: str | None = None,
        drop: Several = (),
        **which: Unpack[WhichPages],
    ) -> Iterator[Page]:
        part = _part(content_selector, drop)
        return (read_as(page, part) for page in select_pages(self._storage, crawl, self._selection(crawl, which)))

    def show(
        self,
        url: str,
        *,
        crawl: str | None = None,
        at: object = None,
        json: Json = None,
        form: Form = None,
        content_selector: str | None = None,
        drop: Several = (),
    ) -> Page:
        page = newest_page(self._storage, self._key(url, json, form), crawl, selection_of(at=at).at)
        return read_as(page, _part(content_selector, drop))

    def search(
        self,
        query: str,
        *,
        crawl: str | None = None,
        limit: int = 20,
        processes: int | None = None,
        **which: Unpack[WhichPages],
    ) -> Rows:
        """Gives the pages that have some words, the best first. A limit of 0 is none."""
        return search_with_progress(self, query, None, crawl=crawl, limit=limit, processes=processes, **which)

    def status(self, crawl: str | None = None) -> list[Run]:
        """Gives every run, the newest last within each crawl."""
        db = self._storage.db
        chosen = crawls.all_crawls(db, None) if crawl is None else crawls.crawls_matching(db, crawl, None)
        return [describe_run(self._storage, one, run) for one in chosen for run in reversed(runs.runs_of(db, one.id))]

    def why(self, url: str, *, crawl: str | None = None, json: Json = None, form: Form = None) -> list[why.Explanation]:
        return why.explain(self._storage, self._key(url, json, form), crawl)

    def scrape(
        self,
        rule: Pathish | None = None,
        *,
        name: str | None = None,
        crawl: str | None = None,
        match: str | None = None,
        each: str | Mapping[str, object] | None = None,
        fields: Mapping[str, object] | None = None,
        auto: str | None = None,
        key: str | Sequence[str] | None = None,
        locale: str | None = None,
        save: bool = False,
        retry_failed: bool = False,
        processes: int | None = None,
        **which: Unpack[WhichPages],
    ) -> Items:
        """Runs a rule over stored pages.

        `rule` is a file or a saved rule; or give `fields` or `auto`. `name` picks one of a file's, or names a new one.
        """
        parts = {"crawl": crawl, "match": match, "each": each, "fields": fields, "key": key, "locale": locale}
        chosen = choose_rule(self._storage.db, rule, name, parts | {"auto": auto})
        if save and rule is None and name is None and chosen.name == UNNAMED:
            raise UsageError("A rule needs a name to be saved. Give it one with --rule NAME.")
        items = Items(
            self._storage, chosen, self._selection(chosen.crawl, which), processes=processes, retry_failed=retry_failed
        )
        if save:
            save_with_warnings(self._storage, chosen)
        return items

    def learn(
        self,
        source: Pathish | Iterable[Mapping[str, object]],
        examples: Mapping[str, object] | Iterable[Mapping[str, object]] | None = None,
        *,
        name: str | None = None,
        crawl: str | None = None,
        at: object = None,
        save: bool = False,
        processes: int | None = None,
    ) -> "Proposed":
        """Makes a rule from example values.

        `source` is a page's URL, with `examples` from it or none; or rows that each have a `_url`; or a CSV of those.
        """
        from keepnet.learning.learn import Proposed, learn
        from keepnet.settings.rules.examples import examples_from

        if save and name is None:
            raise UsageError("A rule needs a name to be saved. Give it one with --name NAME.")
        selection = self._selection(crawl, {"at": at})
        rule, warnings = learn(
            self._storage,
            name or UNNAMED,
            examples_from(source, examples),
            lambda url: self.show(url, crawl=crawl, at=at),
            crawl,
            selection,
        )
        if save:
            save_with_warnings(self._storage, rule)
        return Proposed(rule, Items(self._storage, rule, selection, processes=processes), warnings)

    def mend(
        self, rule: Pathish, *, name: str | None = None, save: bool = False, processes: int | None = None
    ) -> "Mended":
        """Gives a rule fallbacks for the runs in which it broke. `save` keeps it, if all that broke was mended."""
        from keepnet.learning.mend import Mended, mend

        broken = choose_rule(self._storage.db, rule, name, {})
        mended, repairs = mend(self._storage, broken)
        doubts = [f"{one.field} was not mended. {one.evidence.doubt}" for one in repairs if one.evidence.doubt]
        if save and doubts:
            raise UsageError("\n".join([f"{mended.name} was not saved.", *doubts]))
        if save:
            save_with_warnings(self._storage, mended)
        return Mended(mended, Items(self._storage, mended, Selection(), processes=processes), doubts, repairs)

    def sql(
        self,
        query: str,
        params: Sequence[object] | Mapping[str, object] | None = None,
        *,
        content_selector: str | None = None,
        drop: Several = (),
        processes: int | None = None,
        **which: Unpack[WhichPages],
    ) -> Rows:
        from keepnet.query.answers import Answer
        from keepnet.query.parameters import with_parameters

        query = query if params is None else with_parameters(query, params)
        return Rows(
            Answer(self._storage, query, self._selection(None, which), processes, part=_part(content_selector, drop))
        )

    def history(
        self, url: str, *, crawl: str | None = None, json: Json = None, form: Form = None
    ) -> list[versions.Version]:
        return versions.versions_of(self._storage, self._key(url, json, form), crawl)

    def diff(
        self,
        crawl: str,
        *,
        from_run: object = None,
        to_run: object = None,
        rule: Pathish | None = None,
        content_selector: str | None = None,
        drop: Several = (),
        main: bool = False,
        field: Several = (),
    ) -> changes.Diff:
        """Compares two runs: by default the last two, with the items of each saved rule that covers the crawl.

        Either run may be a time instead. With `field`, only those fields of the items are compared, and no pages.
        """
        chosen = None if rule is None else choose_rule(self._storage.db, rule, None, {})
        saved = crawls.crawl_named(self._storage.db, crawl)
        warn_of_quarantines(self._storage.db, crawl)
        comparison = changes.Comparison(_part(content_selector, drop), ["main_text"] * main)
        fields = values.each(values.text)(field)
        return changes.diff_runs(self._storage, saved, (from_run, to_run), chosen, comparison, fields)

    def export(
        self,
        crawl: str,
        output: Pathish | None = None,
        *,
        format: str | None = None,
        with_: str | Sequence[str] = (),
        content_selector: str | None = None,
        drop: Several = (),
        changed_since: object = None,
        convert_links: bool = False,
        trust_server_names: bool = False,
        **which: Unpack[WhichPages],
    ) -> int:
        """Gives the number of pages or files written."""
        format, selection = format_of(output, format, exporting.FORMATS, "jsonl"), self._selection(crawl, which)
        export = exporting.Export(self._storage, crawl, selection, changed_since, _part(content_selector, drop))
        if (convert_links or trust_server_names) and format != "files":
            raise UsageError("--convert-links and --trust-server-names are for --format files.")
        if with_ and format in ("files", "warc", "wacz", "markdown"):
            raise UsageError(
                f"--with adds fields to rows, and --format {format} has none. Leave it out, or write jsonl."
            )
        if format in ("warc", "wacz"):
            return export.write_archive(output, format)
        if format == "markdown":
            return export.write_markdown(output)
        if format != "files":
            return export.rows(list(dict.fromkeys(extra_fields(with_)))).write(output, format)
        return export.write_files(output, convert_links=convert_links, trust_server_names=trust_server_names)

    def import_warc(self, files: Pathish | Iterable[Pathish], *, name: str) -> importing.Imported:
        """Takes in WARC, ARC and WACZ files, or folders of them."""
        sources = unpacking.find_sources([files] if isinstance(files, str | os.PathLike) else files)
        return importing.import_archives(self._storage, sources, name)

    def apply(self, file: Pathish, *, dry_run: bool = False) -> list[Applied]:
        return apply_checked(self, Application(Config(file)), dry_run=dry_run)

    def alerts(self, name: str | None = None) -> list[alerting.AlertStatus]:
        """Gives each saved alert, with what it has sent and what waits."""
        return alerting.statuses(self._storage, name)

    def replay_alerts(self, name: Pathish | None = None) -> Iterator[Message]:
        """Yields what would have been sent over the stored history, and sends nothing.

        `name` is a saved alert, or a file with some that are not saved yet.
        """
        return alerting.replay(self._storage, name)

    def test_alerts(self, name: Pathish | None = None) -> list[Delivery]:
        """Sends a sample to each address."""
        return alerting.send_samples(self._storage, name)

    def send_alerts(self) -> list[Delivery]:
        """Decides and sends all that waits, as the end of a crawl does."""
        return alerting.dispatch(self._storage)

    def verify(self) -> verification.Verification:
        return verification.verify(self._storage)

    def stop(self, crawl: str) -> bool:
        """Waits for the run to save its work. False if it was not running."""
        return upkeep.stop(self._storage, crawl)

    def accept(self, crawl: str) -> Run:
        """Believes a crawl's newest finished run, and gives it."""
        return upkeep.accept(self._storage, crawl)

    def delete(self, name: str) -> MaintenanceReport:
        """Deletes a crawl with all its runs and pages; or, if no crawl has the name, a saved rule or alert."""
        return upkeep.delete(self._storage, name)

    def prune(self, older_than: object, *, crawl: str | None = None, dry_run: bool = False) -> MaintenanceReport:
        return upkeep.prune(self._storage, older_than, crawl, dry_run=dry_run)

    def compact(self, *, older_than: object = None, to: Pathish | None = None, pack: bool = False) -> MaintenanceReport:
        return upkeep.compact(self._storage, older_than, to, pack=pack)

    def close(self) -> None:
        self._storage.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _selection(self, crawl: str | None, which: WhichPages) -> Selection:
        if (selection := selection_of(**which)) == Selection():
            warn_of_quarantines(self._storage.db, crawl)
        return selection

    def _key(self, text: str, json: Json, form: Form) -> str:
        """Gives a page's key. A URL that is typed without its scheme is http if only that is known."""
        if (url := normalize(with_scheme(text))) is None:
            raise NotFoundError(f"{text!r} is not a URL. Write one such as https://example.com/docs/")
        body = build(CrawlSettings, read_values(CrawlSettings, {"json": json, "form": form}, as_flag)).body
        urls = [url] + ["http" + url.removeprefix("https")] * ("://" not in text)
        keys = [key_for(one + route, body and body_to_save(body)) for route in (route_in(text), "") for one in urls]
        return next((key for key in keys if keys_at(self._storage.db, key)), keys[-len(urls)])


def open(place: Pathish | None = None, *, create: bool = False) -> Store:
    """Opens the store in a folder or at a postgresql:// URL: by default KEEPNET_STORE's, or ./keepnet-store."""
    return Store(place, create=create)


def apply_checked(store: Store, application: Application, *, dry_run: bool) -> list[Applied]:
    """Saves a file that was checked before the store was opened or made."""
    return application.apply(store._storage, dry_run=dry_run)


def bounded_query(store: Store, query: str, which: Mapping[str, Any], megabytes: int) -> Producer:
    """Runs a query in this process alone, with a limit on DuckDB's memory."""
    from keepnet.query.answers import Answer

    return Answer(store._storage, query, selection_in(store, None, cast("WhichPages", which)), 1, memory=megabytes)


def search_with_progress(
    store: Store,
    query: str,
    progress: "Progress | None",
    *,
    crawl: str | None,
    limit: int,
    processes: int | None,
    **which: Unpack[WhichPages],
) -> Rows:
    from keepnet.search.indexing import Progress
    from keepnet.search.results import Search

    search = Search(store._storage, str(query), crawl, store._selection(crawl, which), processes)
    return search.rows(values.whole(0)(limit), progress or Progress())


def selection_in(store: Store, crawl: str | None, which: WhichPages) -> Selection:
    """Reads the choice of pages, and warns of what it lacks, for a caller who has seen no run's summary."""
    selection, db = store._selection(crawl, which), store._storage.db
    if selection.is_view and (line := view_shortfall(db, crawls.crawls_covered(db, crawl), selection.at)):
        log.warning("%s", line)
    return selection


def warn_of_quarantines(db: Database, pattern: str | None) -> None:
    """Says so where the newest view is older than the newest run."""
    for crawl in crawls.crawls_covered(db, pattern):
        if (run := runs.last_run(db, crawl.id)) and run.is_withheld:
            log.warning("%s", quarantine_notice(crawl.name, run))


def storage_of(store: Store) -> Storage:
    return store._storage


def _part(selector: str | None, drop: Several) -> Part:
    part = Part(selector, values.each(values.text)(drop or ()))
    for flag, css in (("--content-selector", selector), *(("--drop", one) for one in part.drop)):
        try:
            _ = css is None or Selector(css)
        except UsageError as error:
            raise UsageError(f"{flag}: {error}") from error
    return part
