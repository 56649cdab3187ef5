"""What in a store needs a person: each of these would otherwise give a wrong answer, or none, in silence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from keepnet.api.resources import activity, rules
from keepnet.api.resources.crawls import Overview
from keepnet.api.stores import Store
from keepnet.scraping.emptiness import WHOLE_RULE, Break
from keepnet.store.rows.rules import SavedRule
from keepnet.wording import plural


class Concern(NamedTuple):
    kind: str  # empty, replay, quarantine, links, alert, failure or workers
    subject: str | int  # a rule's or an alert's name, a crawl's ID, or a queue
    title: str
    detail: str = ""
    run: int | None = None

    def __str__(self) -> str:
        return f"{self.title}. {self.detail}".strip()


def concerns(store: Store, overviews: Sequence[Overview]) -> list[Concern]:
    return [
        *(one for saved in rules.list_rules(store).values() for one in of_rule(store, saved)),
        *(one for overview in overviews for one in of_crawl(overview)),
        *_of_alerts(store),
        *_of_workers(store),
    ]


def of_rule(store: Store, saved: SavedRule) -> Iterator[Concern]:
    name = saved.rule.name
    for one in rules.breaks(store, saved):
        yield Concern("empty", name, f"The rule {name} went empty in run {one.run} of {one.crawl}", _loss(one))
    if trouble := rules.trouble(store, saved):
        yield Concern("replay", name, f"The rule {name} could not be run", trouble)


def _loss(one: Break) -> str:
    loss = "It finds no items" if one.fields == [WHOLE_RULE] else f"It finds no {', '.join(one.fields)}"
    return f"{loss} where it did before. The site may have been redesigned."


def of_crawl(overview: Overview) -> Iterator[Concern]:
    crawl, run, report = overview.crawl, overview.finished, overview.report
    if overview.state == "failed":
        has_begun = overview.run and (
            overview.run.finished_at is None or (overview.progress and overview.progress.done > 1)
        )
        title = f"The {crawl.kind} {crawl.name} could not {'go on' if has_begun and not crawl.trouble else 'start'}"
        yield Concern("failure", crawl.id, title, overview.failure or "")
    elif run and run.quarantine:
        kept = " Answers still come from the runs before it." * run.is_withheld
        yield Concern(
            "quarantine",
            crawl.id,
            f"Run {run.number} of {crawl.name} is quarantined",
            f"{run.quarantine[0].upper()}{run.quarantine[1:]}.{kept}",
            run.number,
        )
    if report and overview.broken_links:
        run_text = f" in run {report.run}" * bool(report.run)
        yield Concern("links", crawl.id, f"{crawl.name} found {plural(overview.broken_links, 'broken link')}{run_text}")


def _of_alerts(store: Store) -> Iterator[Concern]:
    for status in store.alerts():
        for one in (one for one in status.waiting if one.error):
            title = f"The alert {status.name} could not send {plural(one.messages, 'message')}"
            yield Concern("alert", status.name, title, f"To {one.address}: {one.error}. It is being tried again.")


def _of_workers(store: Store) -> Iterator[Concern]:
    for stage in cluster.stages if (cluster := activity.cluster(store)) else ():
        if stage.backlog and not stage.processes:
            title = f"{plural(stage.backlog, 'page')} to {stage.queue}, and no worker to do it"
            yield Concern("workers", stage.queue, title, f"Start one with: keepnet worker --queues {stage.queue}")
