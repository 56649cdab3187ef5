"""Decides what each finished run sets off. The same steps, from a crawl's first run, are a replay."""

import hashlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from keepnet.alerts.conditions import passing
from keepnet.alerts.messages import TROUBLE, Event, Message, first_of, trouble
from keepnet.alerts.watches.base import Baseline, Findings, Tick, Watch
from keepnet.alerts.watches.items import ItemWatch
from keepnet.alerts.watches.links import LinkWatch
from keepnet.alerts.watches.pages import PageWatch
from keepnet.crawling.run.explanations import why_nothing_started
from keepnet.errors import DamageError, UsageError
from keepnet.model import FAILURES, StopReason
from keepnet.settings.alerts import Alert
from keepnet.settings.rules.definition import Rule
from keepnet.store import Database
from keepnet.store.alerts import decisions
from keepnet.store.alerts.definitions import SavedAlert, saved_alerts
from keepnet.store.reading.summaries import describe_run
from keepnet.store.rows.captures import newest_capture_id
from keepnet.store.rows.crawls import CHECK, CRAWL, SavedCrawl, crawls_covered
from keepnet.store.rows.rules import saved_rules
from keepnet.store.rows.runs import SavedRun, last_run, newest_endings, runs_of
from keepnet.store.rows.visits import Visits
from keepnet.store.storage import Storage

_Ending = tuple[int, int, bool]  # a run's ID, when it ended, and whether it is quarantined


class State(Struct, frozen=True, omit_defaults=True):
    baseline: Baseline | None = None
    decided: _Ending = (0, 0, False)  # a run is decided again if it is retried or accepted
    told: str = ""  # the last reason that was sent for a run that could not go on


def crawls_watched(db: Database, alert: Alert) -> list[SavedCrawl]:
    if alert.check:
        return crawls_covered(db, alert.check, CHECK)
    saved = saved_rules(db).get(alert.rule or "")
    own = saved.rule.crawl if saved else None
    return [crawl for crawl in crawls_covered(db, alert.crawl, CRAWL) if fnmatchcase(crawl.name, own or "*")]


def undecided(storage: Storage) -> Iterator[tuple[SavedAlert, SavedCrawl, str]]:
    """Yields each alert with the crawls that have news for it, and the mark that it will leave. This is quick."""
    db = storage.db
    alerts = saved_alerts(db)
    endings = newest_endings(db) if alerts else {}
    for name, saved in alerts.items():
        marks = decisions.marks_of(db, name)
        for crawl in crawls_watched(db, saved.alert):
            mark = repr((endings.get(crawl.id), _stoppage(db, crawl)))
            # A check's report is saved after its run has ended.
            if mark != marks.get(crawl.id) and not (crawl.kind == CHECK and storage.is_running(crawl.id)):
                yield saved, crawl, mark


def decide(storage: Storage, saved: SavedAlert, crawl: SavedCrawl, mark: str, tick: Tick) -> list[Message]:
    """Writes each run's message to the outbox, with the state that shows that run to be decided."""
    db, decider, messages = storage.db, Decider(storage, saved.alert, crawl, tick), []
    packed = decisions.state_of(db, saved.alert.name, crawl.id)
    runs = _finished_runs(db, crawl)
    state = msgspec.json.decode(packed, type=State) if packed else decider.state_at(saved.since, runs)

    def commit(new: State, message: Message | None, mark: str) -> bool:
        nonlocal packed, state
        states, written = (packed, msgspec.json.encode(new)), [message] if message else []
        encoded = [(one.id, msgspec.json.encode(one)) for one in written]
        if is_saved := decisions.save_decision(db, saved, crawl.id, mark, states, encoded):
            packed, state = states[1], new
            messages.extend(written)
        return is_saved

    for run in runs:
        is_news = run.id >= state.decided[0] and _ending(run) != state.decided
        if is_news and not commit(*decider.step(state, run, runs), ""):
            return messages
    commit(*decider.note_stoppage(state), mark)
    return messages


def replay(storage: Storage, alert: Alert, tick: Tick, rule: Rule | None = None) -> Iterator[Message]:
    """Yields what an alert would have sent. `rule` stands in for the saved one."""
    for crawl in crawls_watched(storage.db, alert):
        decider, state, runs = Decider(storage, alert, crawl, tick, rule), State(), _finished_runs(storage.db, crawl)
        for run in runs:
            state, message = decider.step(state, run, runs)
            yield from filter(None, [message])


class Decider:
    """One alert's steps through one crawl. It writes nothing."""

    def __init__(self, storage: Storage, alert: Alert, crawl: SavedCrawl, tick: Tick, rule: Rule | None = None) -> None:
        self._storage, self._alert, self._crawl, self._tick, self._rule = storage, alert, crawl, tick, rule

    def state_at(self, moment: int, runs: list[SavedRun]) -> State:
        """Gives the state of an alert that was saved at some time."""
        past = [run for run in runs if _ending(run)[1] < moment]
        base = next(filter(_is_comparable, reversed(past)), None)
        baseline = self._baseline(base) if base else None
        if base and baseline and self._alert.check:
            baseline = self._watch().start(base, baseline)
        return State(baseline, _ending(past[-1])) if past else State()

    def step(self, state: State, run: SavedRun, runs: list[SavedRun]) -> tuple[State, Message | None]:
        state, troubles = replace(state, decided=_ending(run)), self._failures(run)
        if not _is_comparable(run):
            return state, self._message(run.number, state.decided, troubles)
        before = state.baseline
        if before and all(one.id != before.run_id for one in runs):  # it was pruned
            before = self._baseline(oldest) if (oldest := next(filter(_is_comparable, runs))) is not run else None
        try:
            if before is None or (run.number == 1 and before.run_id == run.id):
                findings = Findings(self._watch().start(run, self._baseline(run)))
            else:
                findings = self._watch().compare(before, run, self._baseline(run))
            message = self._message(run.number, state.decided, troubles + findings.troubles, findings)
        except (UsageError, DamageError) as error:  # the baseline stays, so nothing is lost once that is mended
            troubles.append(trouble(f"The alert could not be decided. {error}"))
            return state, self._message(run.number, state.decided, troubles, is_forced=True)
        return replace(state, baseline=findings.baseline), message

    def note_stoppage(self, state: State) -> tuple[State, Message | None]:
        """Tells of a run that could not begin or go on."""
        reason, run = _stoppage(self._storage.db, self._crawl), last_run(self._storage.db, self._crawl.id)
        has_told_as_failure = bool(run and run.stopped_by == StopReason.START_FAILED and reason.startswith("No start"))
        if not reason or has_told_as_failure or state.told == (told := f"{state.decided} {reason}"):
            return state, None
        number = run.number + (run.finished_at is not None) if run else 1
        return replace(state, told=told), self._message(number, told, [trouble(f"The run could not go on. {reason}")])

    def _watch(self) -> Watch:
        storage, alert = self._storage, self._alert
        if alert.check:
            return LinkWatch(storage.db)
        if not alert.rule:
            return PageWatch(storage, self._crawl, self._tick, needs_text=alert.when is not None)
        if (saved := saved_rules(storage.db).get(alert.rule)) is None:
            raise UsageError(f"The store has no rule {alert.rule}. Save it again, or delete the alert.")
        return ItemWatch(storage, self._crawl, self._rule or saved.rule, self._tick)

    def _baseline(self, run: SavedRun) -> Baseline:
        return Baseline(run.id, newest_capture_id(self._storage.db, run.id))

    def _failures(self, run: SavedRun) -> list[Event]:
        db, name, url = self._storage.db, self._crawl.name, next(iter(run.starts.head), None)
        if run.stopped_by in FAILURES:
            cause = why_nothing_started(db, Visits(db, run.id)) or f"It ended with {run.stopped_by}."
            return [trouble(f"The run failed. {cause}", url)]
        if run.quarantine:
            return [trouble(f"The run is quarantined: {run.quarantine}. Believe it with: keepnet accept {name}", url)]
        counts = describe_run(self._storage, self._crawl, run)
        failed = sum(counts.errors.values())
        failed += sum(count for status, count in counts.statuses.items() if status >= 500 or status in (401, 403, 429))
        if self._crawl.kind == CRAWL and failed and 2 * failed >= counts.visited:
            return [trouble(f"{failed:,} of {counts.visited:,} URLs failed. See: keepnet status {name}", url)]
        return []

    def _message(
        self,
        number: int,
        occasion: object,
        troubles: list[Event],
        findings: Findings | None = None,
        *,
        is_forced: bool = False,
    ) -> Message | None:
        alert, crawl = self._alert, self._crawl.name
        wanted = troubles * (TROUBLE in alert.on or is_forced)
        total, events = first_of(chain(wanted, _chosen(alert, findings) if findings else ()))
        digest = hashlib.sha256(repr((self._storage.id, alert.name, crawl, number, occasion)).encode()).hexdigest()
        return Message(digest[:32], alert.name, crawl, number, total, events) if total else None


def _chosen(alert: Alert, findings: Findings) -> Iterator[Event]:
    events = (one for one in (findings.events if set(alert.on) - {TROUBLE} else ()) if one.change in alert.on)
    for event in passing(alert.when, findings.columns, events) if alert.when and findings.columns else events:
        old, new = (
            side and {name: value for name, value in side.items() if name not in findings.hidden}
            for side in (event.old, event.new)
        )
        yield replace(event, old=old, new=new)


def _finished_runs(db: Database, crawl: SavedCrawl) -> list[SavedRun]:
    return [run for run in reversed(runs_of(db, crawl.id)) if run.finished_at is not None]


def _ending(run: SavedRun) -> _Ending:
    return run.id, run.finished_at or 0, run.quarantine is not None


def _is_comparable(run: SavedRun) -> bool:
    return run.quarantine is None and run.stopped_by not in (StopReason.START_FAILED, StopReason.RESTART)


def _stoppage(db: Database, crawl: SavedCrawl) -> str:
    """Gives why a crawl can't run. Trouble that workers are still trying to get past does not count."""
    return "" if not crawl.trouble or ((run := last_run(db, crawl.id)) and run.queue) else crawl.trouble
