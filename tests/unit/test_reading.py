import gzip
import zlib

import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepnet.model import Kind, Response
from keepnet.page.document import Document
from keepnet.page.http.decoding import Decoded, zstd
from keepnet.page.linking import listings
from keepnet.page.linking.links import MAX_LINKS, Reach, links_of, unpack_links
from keepnet.page.linking.positions import Wanted, positions_in
from keepnet.page.reading import ParseOptions, read_entry_point
from keepnet.urls.normal import resolve

CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress, "zstd": zstd.compress}


def in_pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@given(st.binary(max_size=300), st.integers(1, 3000), st.sampled_from(list(CODINGS)), st.integers(1, 99))
def test_decoding_does_not_depend_on_the_pieces(unit, repeats, coding, size):
    assert b"".join(Decoded(in_pieces(CODINGS[coding](unit * repeats), size), coding)) == unit * repeats


@given(st.binary(min_size=50, max_size=300), st.sampled_from(list(CODINGS)), st.integers(0, 999), st.integers(1, 255))
def test_damage_never_raises_and_the_limit_holds(body, coding, position, flip):
    packed = bytearray(CODINGS[coding](body * 50))
    packed[position % len(packed)] ^= flip
    assert len(Decoded([bytes(packed)], coding).up_to(1000)[0]) <= 1000


@pytest.mark.parametrize("coding", CODINGS)
def test_a_bomb_is_unpacked_in_small_steps(coding):
    assert len(next(filter(None, Decoded([CODINGS[coding](bytes(30_000_000))], coding)))) < 2_000_000


MARKUP = st.lists(
    st.sampled_from(
        [
            *(
                "<a href=",
                "<img srcset=",
                "<base href=",
                "<style>",
                "</style>",
                "<svg>",
                "<table>",
                "<meta http-equiv=refresh content=",
            ),
            *(
                "<link>",
                "</link>",
                "<rss>",
                "<urlset>",
                "<loc>",
                "<![CDATA[",
                "]]>",
                "<!--",
                "url(",
                "@import ",
                ")",
                "](",
                "[",
                "# ",
            ),
            *(
                "'",
                '"',
                ">",
                " ",
                ",",
                "\n",
                "\\",
                "\0",
                "&#0;",
                "ż",
                "x",
                "/",
                "//",
                "#",
                "?",
                ":",
                "0;",
                "http://",
                "%",
            ),
        ]
    ),
    max_size=25,
).map(lambda parts: "".join(parts).encode())


@given(MARKUP, st.sampled_from([Kind.HTML, Kind.XHTML, Kind.CSS, Kind.XML]))
def test_any_markup_gives_links_that_can_be_stored_and_placed(body, kind):
    links = links_of(Document("http://h/d/p?q", body, kind, "utf-8"), Reach.EVERYTHING)
    assert unpack_links(links.pack()) == links
    spots = list(
        positions_in(Document("http://h/d/p?q", body, kind, "utf-8", positions=True), Wanted(frozenset(links.urls())))
    )
    assert set(links.urls()) <= {link.partition("#")[0] for link, _ in spots}
    assert all(min(written.start) >= 1 for _, written in spots)


@given(st.lists(st.text("ab/.?:h", min_size=1, max_size=6), max_size=5), st.sampled_from(["p", "p?x=/y", "q", ""]))
def test_remembered_joins_are_right_for_every_page_of_a_folder(references, name):
    base = "http://h/d/" + name
    body = "".join(f'<a href="{one}"></a>' for one in [*references, "http:", "http:?z"]).encode()
    expected = {resolve(base, one) for one in [*references, "http:", "http:?z"]} - {None}
    assert set(links_of(Document(base, body, Kind.HTML), Reach.FOLLOWED).urls()) == expected


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("text/html", "<div>" * 200_000),
        ("text/html", "<a href=x><b>" * 50_000),
        ("text/html", "".join(f"<a href={n}>" for n in range(MAX_LINKS + 9))),
        (
            "text/html",
            '<img srcset="' + ", " * 200_000 + '"><meta http-equiv=refresh content="0;x' + " " * 200_000 + 'y">',
        ),
        ("application/xhtml+xml", "<a " * 200_000),
        ("text/xml", "<rss>" + "<link " * 100_000 + "<![CDATA[" * 100_000),
        ("text/xml", "<?" * 200_000),
        ("text/css", "url(" * 200_000 + '"/*' * 200_000),
    ],
    ids=range(8),
)
def test_pathological_pages_are_read(media_type, body):
    response = Response("http://h/", 0, 200, headers={"content-type": media_type}, body=body.encode(), size=len(body))
    assert len(read_entry_point(response, ParseOptions(Reach.EVERYTHING)).links.urls()) <= MAX_LINKS


@pytest.mark.parametrize(
    ("body", "label", "encoding"),
    [
        (b"\xef\xbb\xbf<meta charset=koi8-r>", "iso-8859-2", "UTF-8"),
        (b"<meta charset=koi8-r>", "latin2", "ISO-8859-2"),
        (b"<meta charset=sjis>", "nonsense", "Shift_JIS"),
        (b"<meta charset=utf-16>", None, "UTF-8"),
        (b"x", "iso-8859-1", "windows-1252"),
        ("<p>zażółć".encode(), None, "UTF-8"),
        ("<p>Это обычная страница на русском языке без объявления".encode("cp1251"), None, "windows-1251"),
    ],
)
def test_encodings_in_a_browsers_order(body, label, encoding):
    assert Document("http://h/", body, Kind.HTML, label).encoding == encoding


def test_ftp_listings():
    listing = b"""total 3\r
drwxr-xr-x 2 me us 4096 Mar  1 09:30 a folder\r
lrwxrwxrwx 1 me us    3 Mar  1  2020 latest -> v2\r
drwxr-xr-x 2 me us 4096 Mar  1 09:30 ..\r
03-01-26  09:30AM       <DIR>          old\r
03-01-26  09:30AM                 12 a#b.txt\r\n"""
    assert list(listings.names_in(listing)) == ["a%20folder/", "latest", "old/", "a%23b.txt"]
