"""What needs attention, and what is going on now."""

from collections import Counter

from django.http import HttpRequest, HttpResponse

from keepnet import clock
from keepnet.api.resources import activity, attention, rules
from keepnet.api.resources.crawls import list_crawls
from keepnet.api.stores import Store
from keepnet.web import charts
from keepnet.web.access import page
from keepnet.web.supervisor import the_supervisor

_SPANS = {"5 min": 300, "1 hour": 3600, "1 day": 86400, "7 days": 7 * 86400}
_STEPS = 60


def show(request: HttpRequest, store: Store) -> HttpResponse:
    span = request.GET.get("span", "")
    span = span if span in _SPANS else "5 min"
    step = _SPANS[span] * 1000 // _STEPS
    start = (clock.now() // step + 1 - _STEPS) * step
    counts = activity.outcomes_over_time(store, start, step)
    by_step: Counter[int] = Counter()
    for slot, _, pages in counts:
        by_step[slot] += pages
    # The last step is still filling, and would always show a fall.
    rates = [(start + (slot + 1) * step, by_step[slot] * 1000 / step) for slot in range(_STEPS - 1)]
    saved_rules = rules.list_rules(store)
    crawls = [the_supervisor().overview(store, crawl) for crawl in list_crawls(store)]
    by_recency = sorted(
        (one for one in crawls if one.state != "new"),
        key=lambda one: (not one.is_active, -(one.run.id if one.run else 0)),
    )
    return page(
        request,
        "dashboard",
        "Dashboard",
        has_crawls=bool(crawls),
        concerns=attention.concerns(store, crawls),
        is_checking=any(the_supervisor().is_busy(("rule", saved.id)) for saved in saved_rules.values()),
        runs=by_recency[: max(6, sum(one.is_active for one in crawls))],
        due=sorted(
            (one for one in crawls if one.next_due), key=lambda one: one.next_due.timestamp() if one.next_due else 0
        )[:5],
        spans=_SPANS,
        span=span,
        speed=charts.lines({"pages/s": rates}) if counts else None,
        outcomes=charts.stacked(counts, start, step, _STEPS),
        slowest=activity.slowest_hosts(store),
        throttled=activity.throttled_hosts(store),
        backlog=[(name, rules.backlog(store, saved)) for name, saved in saved_rules.items()],
    )


def session(request: HttpRequest, store: Store) -> HttpResponse:
    """Answers while the login lasts, so that a form can ask before it lets go of what was typed."""
    return HttpResponse(status=204)
