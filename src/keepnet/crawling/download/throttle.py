"""How fast one host may be asked, given how it has been answering. No I/O: times are passed in."""

import re
from dataclasses import dataclass

from keepnet import clock
from keepnet.model import PASSING_FAULTS, Cut, Response
from keepnet.page.http.headers import has_links
from keepnet.store.clocks import eased

THROTTLING = (429, 503)
_LEAST_SLOWDOWN, _MOST_SLOWDOWN = 0.25, 8.0
# Below this, a rise in latency is noise and no sign of strain.
_STRAINED_LATENCY = 0.5
_SENT_AWAY_LIMIT = 5
_FAILURES_LIMIT = 20


@dataclass(slots=True)
class Throttle:
    rate_interval: float
    max_retry_after: float  # the longest Retry-After that is waited for
    crawl_delay: float = 0
    held_until: float = 0
    slowdown: float = 0
    _slowed_at: float = 0
    _usual_latency: float | None = None
    _recent_latency: float = 0
    _sent_away: int = 0
    _failures: int = 0

    @property
    def interval(self) -> float:
        return max(self.rate_interval, self.crawl_delay, self.slowdown, self._strain)

    @property
    def cause(self) -> str:
        causes = {
            self._strain: "slow answers",
            self.slowdown: "back-off",
            self.crawl_delay: "Crawl-delay",
            self.rate_interval: "--rate",
        }
        return causes[self.interval]

    @property
    def is_closed(self) -> bool:
        """Says whether the host has told us again and again to come back much later."""
        return self._sent_away >= _SENT_AWAY_LIMIT

    @property
    def is_failing(self) -> bool:
        """Retries on a host that has stopped answering would only multiply the wait."""
        return self._failures >= _FAILURES_LIMIT

    def note(self, response: Response, now: float) -> bool:
        """Learns from an answer, and says whether the request is worth another try."""
        if response.status is None:
            self._failures += 1
            return response.fault in PASSING_FAULTS and not self.is_failing
        self._failures = 0
        if response.status not in THROTTLING or "cf-mitigated" in response.headers:
            self._sent_away = 0
            self.slowdown = eased(self.slowdown)
            if response.body_file is None:
                self._note_latency(response.elapsed_ms / 1000)
            # Half a page is still read, and a wrong Content-Length is common; half a file is of no use.
            is_half_a_file = (
                response.cut is Cut.DISCONNECT and response.status == 200 and not has_links(response.headers)
            )
            return is_half_a_file or response.status in (408, 500, 502, 504)
        # Requests that were already in flight tell nothing new.
        if response.fetched_at / 1000 >= self._slowed_at:
            self.slowdown = min(max(1.5 * self.interval, _LEAST_SLOWDOWN), _MOST_SLOWDOWN)
            self._slowed_at = now
        wait = retry_after(response.headers, now)
        if wait > self.max_retry_after:
            self._sent_away += 1
            return False
        self.held_until = max(self.held_until, now + wait)
        return True

    @property
    def _strain(self) -> float:
        is_strained = self._recent_latency > max(_STRAINED_LATENCY, 3 * (self._usual_latency or 0))
        return min(self._recent_latency, _MOST_SLOWDOWN) if is_strained else 0

    def _note_latency(self, seconds: float) -> None:
        usual = seconds if self._usual_latency is None else self._usual_latency
        self._usual_latency = usual + (seconds - usual) * (0.3 if seconds < usual else 0.01)
        # Capped, so that one slow page is not taken for a slow server.
        self._recent_latency += (min(seconds, max(2.0, 4 * self._recent_latency)) - self._recent_latency) * 0.2


def retry_after(headers: dict[str, str], now: float) -> float:
    value = headers.get("retry-after", "").partition("\n")[0].strip()
    if seconds := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)\s*s?", value):
        return float(seconds[1])
    if (until := clock.from_http_date(value)) is None:
        return 0
    # By the server's own clock, where it shows one.
    return max(0, until - (clock.from_http_date(headers.get("date")) or now * 1000)) / 1000


def back_off(attempt: int) -> float:
    return min(0.5 * 2.0**attempt, 30.0)
