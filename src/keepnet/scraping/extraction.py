"""Runs a rule over pages on all cores. A body that many runs share is parsed once."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date
from typing import Any

import msgspec

from keepnet import clock
from keepnet.errors import UsageError
from keepnet.page.extract.items import Extracted, compiled
from keepnet.page.extract.steps import BACKTRACKS
from keepnet.procpool.pool import Pool
from keepnet.scraping.health import Health
from keepnet.settings.rules.definition import TRACE_COLUMNS, Rule
from keepnet.store import Database
from keepnet.store.reading.bodies import Source
from keepnet.store.reading.dropped_params import DroppedParams
from keepnet.store.reading.pages import Page, is_readable, source_of, stored
from keepnet.store.rows.extractions import Extraction, Extractions, Key
from keepnet.urls.patterns import Patterns

_INLINE_PAGES = 30
_MOST_RUNAWAYS = 10
_COLUMN_TYPES = {"number": "number", "integer": "integer", "date": "date", "boolean": "boolean"}
_decoder = msgspec.msgpack.Decoder(Extracted)
ExtractionJob = tuple[Rule, Source]


def extract(job: ExtractionJob) -> Extraction:
    """Runs a rule on one body, in a helper."""
    rule, source = job
    try:
        return Extraction(msgspec.msgpack.encode(compiled(rule).extract(source.body.document(), source.part)), None)
    except ValueError as error:  # a fault of the store is not the rule's, and ends the scrape
        return Extraction(None, str(error))


def _weight(job: ExtractionJob) -> int:
    return job[1].body.size


def _as_extraction(answer: object) -> Extraction:
    return answer if isinstance(answer, Extraction) else Extraction(None, str(answer))


def columns_of(rule: Rule) -> list[tuple[str, str]]:
    own = [
        (
            field.name,
            "json" if field.type in ("json", "pairs") else _COLUMN_TYPES.get(field.type, "text") + "[]" * field.many,
        )
        for field in rule.fields
    ]
    trace = zip(TRACE_COLUMNS, ("text", "time", "text", "integer"), strict=True)
    return [*own, *trace, *[("_meta", "json")] * _gives_meta(rule)]


def _gives_meta(rule: Rule) -> bool:
    """Says whether items get their page's `_meta`. A rule may have a field of that name, which then stands."""
    return all(field.name.lower() != "_meta" for field in rule.fields)


class Extractor:
    def __init__(
        self,
        db: Database,
        rule: Rule,
        rule_id: int | None,
        pool: Pool[ExtractionJob, Extraction],
        *,
        inline: int = _INLINE_PAGES,
    ) -> None:
        self._db, self._rule, self._rule_id, self._pool, self._inline = db, rule, rule_id, pool, inline
        self._match = Patterns([rule.match] if rule.match else [])
        self._runaways, self._gives_meta = 0, _gives_meta(rule)
        self._dropped = DroppedParams(db)
        self._finished_late = [
            (index, one.type) for index, one in enumerate(rule.fields) if one.type in ("date", "url")
        ]

    def rows(
        self, pages: Iterable[Page], health: Health, *, retry_failed: bool = False, has_repeats: bool = False
    ) -> Iterator[tuple[Any, ...]]:
        """Yields a rule's rows. Without `has_repeats`, an unsaved rule's work is not remembered."""
        for _, rows in self.rows_by_page(pages, health, retry_failed=retry_failed, has_repeats=has_repeats):
            yield from rows

    def rows_by_page(
        self, pages: Iterable[Page], health: Health, *, retry_failed: bool = False, has_repeats: bool = False
    ) -> Iterator[tuple[Page, Iterator[tuple[Any, ...]]]]:
        if self._rule_id is None and not has_repeats:
            jobs = ((page, (self._rule, source_of(page))) for page in self._matching(pages, health))
            for page, answer in self._pool.map(jobs, self._inline, _weight):
                health.parsed += 1
                yield page, self._rows_of(page, _as_extraction(answer), health)
            return
        with closing(Extractions(self._db, self._rule_id)) as known:
            under_way: set[Key] = set()
            retried: set[Key] = set()

            def work() -> Iterator[tuple[tuple[Page, Key, Extraction | None], ExtractionJob | None]]:
                for page in self._matching(pages, health):
                    where = stored(page)
                    key = (where.content_id or 0, where.url_id)
                    found = None if key in under_way else known.get(key)
                    if found and found.error and retry_failed and key not in retried:
                        found = None
                        retried.add(key)
                    is_new = found is None and key not in under_way
                    if is_new:
                        under_way.add(key)
                    yield (page, key, found), (self._rule, source_of(page)) if is_new else None

            for (page, key, found), answer in self._pool.map(work(), self._inline, _weight):
                if answer is not None:
                    health.parsed += 1
                    found = _as_extraction(answer)
                    known.put(key, found)
                    under_way.discard(key)
                # Answers come in order, so a repeat finds the first one's work done.
                yield page, self._rows_of(page, found or known.get(key), health)

    def _matching(self, pages: Iterable[Page], health: Health) -> Iterator[Page]:
        for page in pages:
            health.pages += is_readable(page)
            if self._match and not self._match.match(page.url):
                continue
            health.add_page(page)
            if is_readable(page):
                health.matched += 1
                yield page

    def _rows_of(self, page: Page, extraction: Extraction | None, health: Health) -> Iterator[tuple[Any, ...]]:
        assert extraction is not None
        if extraction.result is None:
            health.add_failure(page.url, error := extraction.error or "")
            self._runaways += error.endswith(BACKTRACKS)
            if self._runaways >= _MOST_RUNAWAYS:
                raise UsageError(
                    f"{self._rule.name}: {error}, on page after page. Take out the repeat within a repeat."
                )
            return
        extracted = _decoder.decode(extraction.result)
        health.add(page.crawl, page.run, extracted)
        trace = (page.url, clock.to_datetime(stored(page).at), page.crawl, page.run)
        for item in extracted.items:
            for index, kind in self._finished_late:
                item[index] = self._finished(item[index], kind, page)
            yield (*item, *trace, dict(page.meta)) if self._gives_meta else (*item, *trace)

    def _finished(self, value: Any, kind: str, page: Page) -> Any:
        """Does what a kept extraction can't hold: it has no date type, and serves runs with different settings."""
        if isinstance(value, list):
            return [self._finished(one, kind, page) for one in value]
        return value and (date.fromisoformat(value) if kind == "date" else self._dropped.removed_from(value, page))
