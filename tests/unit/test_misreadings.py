"""What stands beside a number or a date can change its meaning. A value is right, or null with a warning."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepnet.model import Kind
from keepnet.page.document import Document
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.items import compiled
from keepnet.page.extract.numbers import read_number
from keepnet.settings.rules.definition import read_rule

RIGHT = {
    "19€99": 19.99,
    "35€ 99": 35.99,
    "$119. 95": 119.95,
    "$14 99": 14.99,
    "14 99 €": 14.99,
    "$19⁹⁹": 19.99,
    "1.299€99": 1299.99,
    "12 zł 50 gr": 12.5,
    "5 dollars 99 cents": 5.99,
    "99¢": 0.99,
    "75 cents": 0.75,
    "35€ 49€": 35,
    "$14 $20": 14,
    "$20 30% off": 20,
    "£1.99p": 1.99,
    "$19.99¹": 19.99,
    "$10/2 pcs": 10,
    "Rp 31.500": 31500,
    "880,000 ₫": 880000,
    "3,990 Ft": 3990,
    "1.299,- Kč": 1299,
    "Rs.75": 75,
    "USD5": 5,
    "$5m": 5e6,
    "5 Million": 5e6,
    "1,5 Mio. €": 1.5e6,
    "₹2.5 lakh": 250000,
    "12 тыс.": 12000,
    "5 M€": 5e6,
    "3만 5천원": 35000,
    "1.5亿": 1.5e8,
    "5m": 5,
    "5 m/s": 5,
    "50 gr": 50,
    "1080p": 1080,
    "x3": 3,
    "1st": 1,
    "10 - $20": 10,
    "10 to 20 €": 10,
    "(12)": 12,
    "4.5/5": 4.5,
    "8/10": 8,
    "5 10 items": 5,
    "-USD 5": -5,
}
DOUBTFUL = [
    *("2 pairs from $349", "20% off $50", "2 $10", "Was $30 Now $20", "Save $5: $20", "14 99", "35 € 12 pieces"),
    *("42P01", "int8", "0x1F", "3x4", "A4", "1h30", "10:30", "12/03/2026", "2026-03-01", "16:9"),
    *("1 1/2", "1½", "3/4", "10³", "2^10", "10¹²", "3 × 10⁸", "5 ft 10 in", "5'10\"", "2 lb 3 oz", "1 h 30 min"),
    *("($5.00)", "(1,234.56)", "5.00-", "99p", "512B", "5 M views", "3 mil", "2 dozen", "$1-2 million"),
]


def extracted(html, selector, locale=None, type="number"):
    rule = read_rule("r", {"locale": locale, "fields": {"value": {"css": selector, "type": type}}})
    result = compiled(rule).extract(Document("http://h/", html.encode(), Kind.HTML, "utf-8"))
    return result.items[0][0], len(result.warnings)


@pytest.mark.parametrize(("text", "number"), RIGHT.items())
def test_a_number_is_read_with_what_stands_beside_it(text, number):
    assert read_number(text) == number


@pytest.mark.parametrize("text", DOUBTFUL)
def test_a_doubtful_number_is_null_with_a_warning(text):
    assert extracted(f"<p>{text}</p>", "p", "en") == (None, 1)


def test_a_billion_is_not_the_same_everywhere():
    assert [read_number("2 Billion", locale) for locale in ("en", "de")] == [2e9, None]


@pytest.mark.parametrize(
    ("html", "number"),
    [
        ("$14<small>99</small>", 14.99),
        ("<span>$</span><span>14</span><span>99</span>", 14.99),
        ("<span>1.299</span> <sup>05</sup> €", 1299.05),
        ("14<sup>99</sup>", 14.99),
        ("$14.<sup>99</sup>", 14.99),
        ("<div>$14</div><div>99</div>", 14.99),
        ("<del>$30</del> $20", 20),
        ("<del>$30</del>", 30),
        ("<b>Price</b>100", 100),
        ("4<br>250 reviews", 4),
        ("<b>1</b><b>2</b><b>3</b>", 123),
        ("<span>14</span><span>99</span>", None),
        ("10<sup>3</sup>", None),
    ],
)
def test_numbers_in_markup(html, number):
    assert extracted(f"<main>{html}</main>", "main") == (number, number is None)


def test_text_keeps_cents_apart_so_that_sql_reads_it_as_a_rule_does():
    texts = [extracted(f"<p>$14<{tag}>99</{tag}>", "p", type="text")[0] for tag in ("small", "sup")]
    assert texts == ["$14 99", "$14⁹⁹"]
    assert [read_number(text) for text in texts] == [14.99, 14.99]


@pytest.mark.parametrize(
    ("selector", "number"),
    [("meta@content", 12.5), ("meta", 12.5), ("p@data-price", None), ("p@data-cents", 1250), ("p@title", 12500)],
)
def test_an_attribute_for_machines_has_no_locale(selector, number):
    html = '<meta itemprop=price content="12.500"><p data-price="12.500" data-cents="1250" title="12.500">'
    assert extracted(html, selector, "de") == (number, number is None)


@pytest.mark.parametrize(
    "text",
    [
        *("3-5 March 2026", "3 to 5 March 2026", "28 February - 2 March 2026", "10:30 March 2026"),
        *("No. 12 March 2026", "Vol. 3 May 2026", "01/03/2569", "1404/12/10", "2026.3-1", "10.2.2026.1", "v2026.3.1"),
    ],
)
def test_a_doubtful_date_is_null(text):
    assert read_date(text, "en-GB") is None


@pytest.mark.parametrize(
    "text", ["10:30 - 1 March 2026", "Sunday, 1 March 2026", "1.3.2026 - 5.3.2026", "1-3-2026-10:30"]
)
def test_a_date_among_other_numbers(text):
    assert read_date(text, "en-GB") == date(2026, 3, 1)


@given(st.lists(st.sampled_from([*"0129.,' -/:()$€¢kBx²⁹½万만e\n", "99", "000", "zł", "million"]), max_size=12))
def test_no_text_makes_the_reader_fail(pieces):
    assert isinstance(read_number("".join(pieces), "de"), int | float | None)
