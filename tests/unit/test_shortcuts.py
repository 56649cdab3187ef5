"""Quick ways that must give what the plain ones do."""

import asyncio
import gzip
import weakref

from hypothesis import given, settings
from hypothesis import strategies as st

from keepnet.cluster.poison_pages import Isolation
from keepnet.crawling.download.slots import Slots
from keepnet.model import Use
from keepnet.page.http.decoding import Decoded
from keepnet.page.linking.joining import Resolver
from keepnet.page.linking.links import Group, Links, unpacked_size
from keepnet.urls.normal import resolve

BASES = [
    "http://a.b/",
    "https://a.b:8/c/d/e.html?f=/g/",
    "http://a.b//c//",
    "file:///a/b/c",
    "file:///C:/a/",
    "ftp://a.b/c/",
]
PARTS = [
    "../",
    "./",
    "/",
    ".",
    "..",
    "a",
    "b.c",
    "?",
    "=",
    "&",
    "@",
    ":",
    "%2e",
    "\\",
    " ",
    "é",
    "'",
    "http://a.b",
    "https://a.b:8/",
    *("http://a.b/", "https://", "-", "0", "0x", "xn--", "A", "_", "c/", "a" * 62),
]


@settings(max_examples=2000)
@given(
    st.sampled_from(BASES), st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=6).map("".join), max_size=4)
)
def test_plain_links_are_joined_as_the_url_parser_would(base, references):
    resolver, expected = Resolver(base, "shift_jis"), {one: resolve(base, one, "shift_jis") for one in references}
    assert list(map(resolver, references)) == [expected[one] for one in references]
    not_relative, relative, others = resolver.plain(references)
    plain = [one for one in references if one not in others]
    assert not_relative == [expected[one] for one in plain if one.startswith(("/", "http"))]
    assert relative == [expected[one] for one in plain if not one.startswith(("/", "http"))]


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from(["a", "b.", ".", "-", "0", "0x", "xn--", "A", "_", ":", "@", "a" * 62]), max_size=8).map(
        "".join
    )
)
def test_a_plain_host_is_read_as_the_url_parser_would(host):
    url, resolver = f"https://{host}/p?q=a:b", Resolver(BASES[0], None)
    assert resolver.plain([url]) in (([resolve(BASES[0], url)], [], []), ([], [], [url]))


@given(
    st.integers(1, 5),
    st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.sampled_from([None, 0, 1, 3])), max_size=20),
)
def test_slots_are_never_overdrawn_nor_lost(count, requests):
    async def pause(steps):
        for _ in range(steps):
            await asyncio.sleep(0)

    async def send(slots, held, is_slow, steps):
        await slots.take(is_slow)
        held.append(None)
        try:
            assert len(held) <= count
            await pause(steps)
        finally:
            held.pop()
            slots.give_back(is_slow, was_answered=True)

    async def run():
        slots, held = Slots(count), []
        tasks = [asyncio.create_task(send(slots, held, is_slow, steps)) for is_slow, steps, _ in requests]
        for task, (_, _, cancel_after) in zip(tasks, requests, strict=True):
            if cancel_after is not None:
                await pause(cancel_after)
                task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        assert not any(isinstance(end, Exception) for end in ends)
        await asyncio.wait_for(asyncio.gather(*(slots.take(False) for _ in range(count))), 60)

    asyncio.run(run())


def test_a_decoder_that_is_left_early_is_freed_at_once():
    decoded = Decoded([gzip.compress(bytes(10**6))], "gzip")
    assert decoded.up_to(10) == (bytes(10), True)
    watcher = weakref.ref(decoded)
    del decoded
    assert watcher() is None


def test_packed_links_tell_their_size():
    links = Links([Group("a", Use.PAGE, False, [f"http://a/{number}" for number in range(5000)])])
    assert len(links.pack()) < 60_000 < unpacked_size(links.pack()) < 80_000


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3)), max_size=12))
def test_a_page_with_a_strike_is_visited_with_no_other(visits):
    isolation, inside, seen = Isolation(), [], []

    async def visit(is_struck, steps):
        async with isolation.alone() if is_struck else isolation.shared():
            inside.append(is_struck)
            for _ in range(steps + 1):
                seen.append(list(inside))
                await asyncio.sleep(0)
            inside.remove(is_struck)

    async def run():
        await asyncio.gather(*(visit(*one) for one in visits))

    asyncio.run(run())
    assert [together for together in seen if True in together and len(together) > 1] == []
