"""robots.txt, by RFC 9309."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepnet.crawling.download.robots_txt import RobotsTxt


def allows(text, path, agent="examplebot"):
    return RobotsTxt(text.encode(), agent).allows("http://h" + path)


@pytest.mark.parametrize(
    ("rules", "path", "verdict"),
    [
        ("Disallow: /admin\nAllow: /*?p=", "/admin?p=1", False),
        ("Disallow: /*?\nAllow: /api", "/api?x=1", True),
        ("Disallow: /a\nAllow: /a", "/a", True),
        ("Disallow: /*.php$", "/a.php?b", True),
        ("Disallow: /*.php$", "/a.php/b.php", False),
        ("Disallow: /$", "", False),
        ("Disallow: /a$b", "/a$b", False),
        ("Disallow: /a%2A", "/ab", True),
        ("Disallow: /a%2A", "/a*", False),
        ("Disallow: /a%2fb", "/a/b", True),
        ("Disallow: /%7Ea", "/~a", False),
        ("Disallow: /ż?q='", "/%c5%bc?q=%27", False),
        ("Disallow:", "/", True),
        ("Disallow: / # all", "/robots.txt", True),
        ("disalow /a", "/a", False),
    ],
)
def test_the_longest_match_wins(rules, path, verdict):
    assert allows("User-agent: *\n" + rules, path) == verdict


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("User-agent: Example\nDisallow: /", True),
        ("User-agent: ExampleBot-News\nDisallow: /", True),
        ("User-agent: ExampleBot/2.1\nDisallow: /", False),
        ("User-agent: ExampleBot\nUnknown: x\n\nSitemap: /s\nUser-agent: other\nDisallow: /", False),
        ("User-agent: ExampleBot\nDisallow:\nUser-agent: *\nDisallow: /", True),
        ("User-agent: ExampleBot\nAllow: /b\nUser-agent: other\nAllow: /\nUser-agent: examplebot\nDisallow: /a", False),
        ("Disallow: /\nUser-agent: *\nDisallow: /b", True),
    ],
)
def test_groups(text, verdict):
    assert allows(text, "/a") == verdict


def test_a_delay_is_for_the_names_above_it():
    text = b"User-agent: a\nCrawl-delay: 5\nUser-agent: b\nDisallow: /x\nUser-agent: *\nCrawl-delay: 2\nSitemap: http://h/s"
    assert [RobotsTxt(text, agent).crawl_delay for agent in "abc"] == [5, 0, 2]
    assert RobotsTxt(text, "a").sitemaps == ["http://h/s"]


@given(st.text("ab/*", max_size=8), st.booleans(), st.text("ab/", max_size=8))
def test_wildcards_match_as_a_regular_expression_would(pattern, is_anchored, path):
    expected = re.match("/" + pattern.replace("*", ".*") + "$" * is_anchored, "/" + path)
    assert allows(f"User-agent: *\nDisallow: /{pattern}{'$' * is_anchored}", "/" + path) == (expected is None)
