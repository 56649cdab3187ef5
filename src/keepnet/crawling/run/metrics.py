"""Prometheus metrics for one run. No URL or host is ever a label."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from keepnet.crawling.run.progress import Control
from keepnet.errors import UsageError
from keepnet.model import Outcome

if TYPE_CHECKING:
    from prometheus_client import Metric


class _Collector:
    def __init__(self, control: Control) -> None:
        self._control = control

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        control = self._control
        pages = CounterMetricFamily("keepnet_pages", "URLs visited, by outcome", labels=["outcome"])
        for outcome in Outcome:
            pages.add_metric([outcome], control.outcomes[outcome])
        yield pages
        yield CounterMetricFamily("keepnet_errors", "URLs that failed or gave an error status", control.errors)
        yield CounterMetricFamily("keepnet_body_bytes", "Bytes of bodies, decompressed", control.size)
        yield GaugeMetricFamily("keepnet_frontier_urls", "URLs that are queued or in flight", control.queued)
        yield GaugeMetricFamily("keepnet_requests_in_flight", "Requests in flight", control.in_flight)


@contextmanager
def serving_metrics(port: int | None, control: Control) -> Iterator[None]:
    if port is None:
        yield
        return
    from prometheus_client import CollectorRegistry, start_http_server

    registry = CollectorRegistry()
    registry.register(_Collector(control))
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise UsageError(f"--metrics-port: can't listen on {port}: {error.strerror}. Choose another port.") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
