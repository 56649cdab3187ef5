"""What a run did not get, for the answers that would otherwise seem whole."""

from keepnet import clock
from keepnet.model import is_trouble
from keepnet.store.db.database import Database
from keepnet.store.rows.crawls import SavedCrawl
from keepnet.store.rows.runs import SavedRun, last_run, runs_with_captures
from keepnet.store.rows.tallies import tally_of
from keepnet.wording import plural

_MOST_NAMED = 3


def shortfall_of(db: Database, crawl: SavedCrawl, run: SavedRun) -> str | None:
    """Says if a run is unfinished, ended early, or has URLs that failed."""
    failed = sum(count for ending, count in tally_of(db, run.id).endings() if is_trouble(ending.status))
    ending = "is unfinished" if run.finished_at is None else run.stopped_by and f"ended early ({run.stopped_by})"
    facts = " and ".join(filter(None, [ending, f"had {plural(failed, 'URL')} fail" * bool(failed)]))
    return f"Run {run.number} of {crawl.name} {facts}." if facts else None


def view_shortfall(db: Database, crawls: list[SavedCrawl], at: int | None) -> str | None:
    """Says if the view at a time is empty, or the newest one has old pages or lacks some."""
    if at is not None:
        has_run = any(run.started_at <= at for crawl in crawls for run in runs_with_captures(db, crawl.id))
        return None if has_run else f"There is no page from {clock.iso(at)} or before."
    newest = ((crawl, last_run(db, crawl.id)) for crawl in crawls)
    lines = [line for crawl, run in newest if run and not run.is_withheld and (line := shortfall_of(db, crawl, run))]
    others = [f"{plural(len(lines) - _MOST_NAMED, 'other crawl')} fell short too."] * (len(lines) > _MOST_NAMED)
    effect = "Some pages may be missing, or be from an earlier run."
    return " ".join([*lines[:_MOST_NAMED], *others, effect]) if lines else None
