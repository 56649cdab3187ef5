from datetime import date

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from keepnet.crawling.download.robots_txt import RobotsTxt
from keepnet.crawling.download.throttle import Throttle
from keepnet.crawling.scope.site import Site
from keepnet.model import Response
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.numbers import AmbiguousError, read_number
from keepnet.settings import values
from keepnet.settings.crawl import CrawlSettings
from keepnet.urls.filters import is_logout
from keepnet.urls.normal import host_of, normalize, read_url

LOCALES = st.sampled_from(["en", "de", "fr", "pl", "ru", "ja", "de_CH", "en_IN", "pt_BR", "es"])


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[
            ("1 299,00 zł", 1299),
            ("１，９８０円", 1980),
            ("$1,299.50", 1299.5),
            ("1.299,50 €", 1299.5),
            ("CHF 1’299.50", 1299.5),
        ],
        *[
            ("-$5", -5),
            ("−3,5", -3.5),
            ("AB-12", 12),
            ("10-20", 10),
            (".5", 0.5),
            ("0.299", 0.299),
            ("1,234,567", 1234567),
        ],
        *[("12,34,567", 1234567), ("1.2k stars", 1200), ("5 km", 5), ("5km", 5), ("25 m²", 25), ("1万2,800円", 12800)],
        *[
            ("2千万円", 2e7),
            ("1億2千万円", 1.2e8),
            ("-R$ 5,00", -5),
            ("1.5 million", 1.5e6),
            ("1.2B", 1.2e9),
            ("1.5万", 15000),
        ],
        *[("3 for 10", 3), ("1e3", 1000), ("1.2.3", None), ("none", None)],
    ],
)
def test_numbers(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize(("read", "text"), [(read_number, "1.299"), (read_number, "$1,299"), (read_date, "01/02/2026")])
def test_what_is_ambiguous_is_not_guessed(read, text):
    with pytest.raises(AmbiguousError):
        read(text)
    assert read(text, "en") != read(text, "de")


@pytest.mark.parametrize(
    "text",
    [
        "2026年3月1日",
        "２０２６/３/１",
        "令和8年3月1日",
        "2026-03-01T09:30Z",
        "1.3.2026",
        "March 1st, 2026",
        "1 marca 2026",
        "1. März 2026",
        "March 1, 2026 (updated 2026-04-05)",
        "v1.2.10 of 1 March 2026, 10.30.15",
    ],
)
def test_dates(text):
    assert read_date(text) == date(2026, 3, 1)


@given(st.decimals(-(10**9), 10**9, places=3), LOCALES)
def test_a_number_written_for_a_locale_is_read_back(number, locale):
    assert read_number(format_decimal(number, locale=locale), locale) == float(number)


@given(st.dates(date(1990, 1, 1), date(2060, 1, 1)), LOCALES, st.sampled_from(["short", "medium", "long"]))
def test_a_date_written_for_a_locale_is_read_back(day, locale, length):
    assert read_date(format_date(day, length, locale), locale) == day


@given(st.text("0123456789٣.,' -eEk万/年月日a", max_size=25))
def test_any_text_gives_a_value_or_none(text):
    assert isinstance(read_number(text, "de"), int | float | None)
    try:
        assert isinstance(read_date(text, "de"), date | None)
    except AmbiguousError as error:
        pytest.fail(f"{error} is ambiguous even with a locale")


def test_units():
    assert [values.duration(text) for text in ("30s", "1.5h", "7D", "250ms", 2)] == [30, 5400, 604800, 0.25, 2]
    assert [values.size(text) for text in ("128KB", "10 mb", 5)] == [131072, 10485760, 5]
    assert [values.rate(text) for text in ("5/s", "60/m", "1/10s", "OFF", 2)] == [5, 1, 0.1, 0, 2]
    assert values.moment("2026-03-01T10:30:00+01:00") == values.moment("2026-03-01 09:30")


def test_urls_as_people_type_them():
    assert read_url("example.com") == "https://example.com/"
    assert read_url(" Żółw.example:8443/a/../b?x#y ") == "https://xn--w-uga1v8h.example:8443/b?x"
    assert read_url("HTTP://me:pw@example.com:80") == "http://example.com/"
    assert host_of("http://www.example.com/") == host_of("https://example.com/") != host_of("https://example.com:8443/")


@given(st.text("ab/.%2eEF?#:@ \\ż[]~7", max_size=20))
def test_the_normal_form_is_stable(tail):
    url = normalize("http://h.test/" + tail)
    assert normalize(url) == url


def test_the_default_rate_spares_loopback_only():
    site = Site(CrawlSettings(), [])
    assert [site.rate_for(url) for url in ("https://example.com/", "http://localhost:8000/", "http://[::1]/")] == [
        4,
        0,
        0,
    ]


def test_logout_links():
    assert all(
        is_logout("http://h/" + path)
        for path in ("logout", "user/sign_out", "?action=logout", "LogOff.aspx", "doLogout", "logout-all-devices")
    )
    assert not any(
        is_logout("http://h/" + path)
        for path in ("blog/outlook", "catalog-outlet", "docs/sign-off", "how-to-log-out-of-ssh")
    )


def answer(at, status=200, elapsed_ms=50):
    return Response("", int(at * 1000), status, elapsed_ms=elapsed_ms)


def test_the_pace_slows_on_throttling_and_recovers():
    pace = Throttle(0.25, 60)
    intervals = [
        pace.note(answer(at, status), at + 0.1) and pace.interval for at, status in ((1, 429), (1, 429), (2, 503))
    ]
    assert 0.25 < intervals[0] == intervals[1] < intervals[2]
    for at in range(3, 40):
        pace.note(answer(at), at)
    assert pace.interval == 0.25


def test_the_pace_slows_on_rising_latency_but_not_for_one_slow_page():
    pace = Throttle(0, 60)
    for elapsed in (50, 50, 9000):
        pace.note(answer(0, elapsed_ms=elapsed), 0)
    assert pace.interval == 0
    for _ in range(5):
        pace.note(answer(0, elapsed_ms=2000), 0)
    assert (pace.interval > 1, pace.cause) == (True, "slow answers")


@pytest.mark.parametrize("mark", [b"", b"\xef", b"\xef\xbb", b"\xef\xbb\xbf"])
def test_robots_with_part_of_a_mark_and_other_encodings(mark):
    rules = RobotsTxt(mark + b"USER-AGENT: *\r\ndisallow: /caf\xe9\rDisallow: /\xc5\xbc\nCrawl-delay: inf", "keepnet")
    assert [rules.allows("http://h" + path) for path in ("/caf%E9", "/%C5%BC", "/cafe")] == [False, False, True]
    assert rules.crawl_delay == 0
