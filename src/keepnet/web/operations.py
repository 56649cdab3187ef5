"""/healthz and /metrics: for machines, so they need no login and answer under any host name."""

import hmac
from collections.abc import Iterator
from itertools import accumulate

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from keepnet.api.resources import activity, rules
from keepnet.api.stores import Store
from keepnet.api.types import Stage
from keepnet.errors import KeepnetError
from keepnet.model import Outcome
from keepnet.web.access import Handler
from keepnet.web.setup import this_server
from keepnet.web.supervisor import the_supervisor


def unguarded(respond: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponseBase:
        if request.path not in ("/healthz", "/metrics"):
            return respond(request)
        if request.path == "/metrics" and not _may_see_metrics(request):
            text = "Set KEEPNET_METRICS_TOKEN for the server, and send it as: Authorization: Bearer TOKEN\n"
            return HttpResponse(text, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
        try:
            with Store(this_server().store) as store:
                if request.path == "/metrics":
                    registry = CollectorRegistry()
                    registry.register(_Collector(store))
                    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)
        except KeepnetError:
            return HttpResponse("the store can't be read\n", "text/plain", 503)
        is_ticking = the_supervisor().is_ticking
        return HttpResponse(
            "ok\n" if is_ticking else "schedules are not running\n", "text/plain", 200 if is_ticking else 503
        )

    return handle


def _may_see_metrics(request: HttpRequest) -> bool:
    if token := settings.KEEPNET_METRICS_TOKEN:
        return hmac.compare_digest(request.headers.get("Authorization", "").encode(), f"Bearer {token}".encode())
    host = request.headers.get("Host", "localhost").rpartition(":")[0] or request.headers.get("Host", "localhost")
    return not this_server().is_exposed and host in ("localhost", "[::1]", this_server().host)


def _stage_metrics(stages: list[Stage]) -> Iterator[Metric]:
    for name, field, meaning in (
        ("keepnet_backlog", "backlog", "URLs to fetch, or pages to scrape"),
        ("keepnet_backlog_hosts", "hosts", "Hosts with queued URLs"),
        ("keepnet_worker_processes", "processes", "Processes of live workers"),
    ):
        gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
        for stage in stages:
            if (value := getattr(stage, field)) is not None:
                gauge.add_metric([stage.queue], value)
        yield gauge


class _Collector:
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        counts, queued, last_successes = activity.totals(store := self._store)
        pages = CounterMetricFamily("keepnet_pages", "URLs visited, by outcome", labels=["outcome"])
        for outcome in Outcome:
            pages.add_metric([outcome], counts[f"outcome {outcome}"])
        yield pages
        yield CounterMetricFamily("keepnet_body_bytes", "Bytes of bodies, decompressed", counts["bytes"])
        below = accumulate(counts[f"latency {bound}"] for bound in (*activity.LATENCY_BOUNDS, "more"))
        buckets = list(zip([*map(str, activity.LATENCY_BOUNDS), "+Inf"], below, strict=True))
        yield HistogramMetricFamily(
            "keepnet_request_seconds", "Time to a whole answer", buckets, counts["latency ms"] / 1000
        )
        yield GaugeMetricFamily("keepnet_frontier_urls", "URLs that unfinished runs have queued", queued)
        backlog = sum(rules.backlog(store, saved) for saved in rules.list_rules(store).values())
        yield GaugeMetricFamily(
            "keepnet_scrape_backlog_pages", "Pages that saved rules have yet to go through", backlog
        )
        if cluster := activity.cluster(store):
            yield from _stage_metrics(cluster.stages)
        # By ID, since a crawl's default name spells out its host.
        success = GaugeMetricFamily(
            "keepnet_last_success_timestamp_seconds", "When a run last ended well", labels=["crawl_id"]
        )
        for crawl_id, at in last_successes.items():
            success.add_metric([str(crawl_id)], at / 1000)
        yield success
