"""What the fuzzer calls: each parser of our own, given any bytes. A target fails by raising."""

import base64
import gzip
import io
import json
import tempfile
import tomllib
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import brotli
import duckdb
import msgspec
from jmespath.exceptions import JMESPathError

from keepnet.api.lists.parts import read_cursor
from keepnet.checking.files.reading import LocalBody
from keepnet.checking.fixing.edits import Editor
from keepnet.checking.generators import docusaurus, mdbook, mkdocs
from keepnet.checking.tracing.addresses import addresses_in
from keepnet.crawling.download.robots_txt import RobotsTxt
from keepnet.crawling.following.paging import Paging
from keepnet.errors import DamageError, UsageError
from keepnet.model import Kind, Response
from keepnet.page.content.zones import zones_of
from keepnet.page.data.json_ld import lenient_json
from keepnet.page.display import Addresses, css_for_display, html_for_display
from keepnet.page.document import WHOLE, Document
from keepnet.page.extract.dates import read_date
from keepnet.page.extract.items import compiled
from keepnet.page.extract.matches import WholePage
from keepnet.page.extract.numbers import AmbiguousError, read_number
from keepnet.page.extract.selectors import Selector
from keepnet.page.extract.xpath import compile_xpath
from keepnet.page.http.decoding import Decoded
from keepnet.page.http.headers import location_of, next_links, parse_head, refresh_link
from keepnet.page.learning.rules import Example, infer
from keepnet.page.linking import manifests, sitemaps
from keepnet.page.linking.links import Reach, links_of, unpack_links
from keepnet.page.linking.positions import (
    Wanted,
    positions_in,
    written_in_markdown,
    written_in_notebook,
    written_in_template,
)
from keepnet.page.linking.relinking import relinked
from keepnet.page.linking.scripts import imports_in
from keepnet.page.markdown.dialects import GITHUB
from keepnet.page.missed import flags_for_json
from keepnet.page.reading import ParseOptions, read_entry_point
from keepnet.page.sections import parts_of, sections_of
from keepnet.page.views import views_of
from keepnet.query.parameters import with_parameters
from keepnet.query.rewrite import rewrite
from keepnet.search.query import read_query
from keepnet.search.snippets import snippet_of
from keepnet.settings.bodies import read_json
from keepnet.settings.crawl import EXTRA_FIELDS
from keepnet.settings.following import Following, read_next
from keepnet.settings.rules.definition import AUTO_FIELDS, as_toml, read_rule
from keepnet.settings.rules.examples import Column, examples_in_csv
from keepnet.settings.url_lists import read_list
from keepnet.store.archive.reader import Location, RecordReader
from keepnet.store.archive.warc import record_of
from keepnet.transfer.warcs.cdxj import surt
from keepnet.transfer.warcs.exchanges import Exchange, Exchanges
from keepnet.transfer.warcs.unpacking import Source
from keepnet.urls.normal import normalize
from keepnet.urls.traps import TrapDetector

URL = "https://example.com/2026/01/a.html?b=c"
_REPLAYED = Addresses("/1/".__add__, "/1/".__add__)
LOCALES = (None, "en", "de", "pl", "ja", "hi", "ar")


def decoding(data):
    choice, body = data[:1] or b"\0", data[1:]
    coding = ("gzip", "deflate", "br", "zstd", "gzip, gzip", "br, deflate")[choice[0] % 6]
    size = 1 + choice[0] // 6
    pieces = [body[start : start + size] for start in range(0, len(body), size)]
    for given in ([body], pieces):
        assert len(Decoded(given, coding).up_to(100_000)[0]) <= 100_000
    for name, packed in (
        ("gzip", gzip.compress(body)),
        ("deflate", zlib.compress(body)),
        ("br", brotli.compress(body, quality=1)),
    ):
        assert b"".join(Decoded([packed[start : start + size] for start in range(0, len(packed), size)], name)) == body


def _links(data, kind):
    document = Document(URL, data, kind, positions=True)
    found = links_of(document, Reach.EVERYTHING)
    assert unpack_links(found.pack()) == found
    trail = TrapDetector(URL, found.urls, found.gist, 2026, lambda key, budget: False)
    for url in found.urls():
        if url.startswith(("http:", "https:")):
            assert normalize(url) == url
            trail.trap_in(url)
    assert all(min(written.start) >= 1 for _, written in positions_in(document, Wanted(frozenset(found.urls()))))
    return document


def html(data):
    document = _links(data, Kind.HTML)
    links_of(document, Reach.REQUISITES)
    shown = Document(
        URL, html_for_display(document, _REPLAYED, is_rendered=False).encode("utf-8", "replace"), Kind.HTML, "utf-8"
    )
    assert shown.tree.select("script, base, meta[http-equiv], [srcdoc], [ping], [action]") == []
    assert [one for one in shown.tree.xpath("//@href") if not one.lower().startswith(("/1/", "#", "data:"))] == []
    relinked(document, lambda url: url)


def script(data):
    assert all(name and "\n" not in name for name in imports_in(data.decode("utf-8", "replace"), {"lib/": "/l/"}))


def css(data):
    relinked(document := _links(data, Kind.CSS), lambda url: url)
    css_for_display(document, _REPLAYED)


def markdown(data):
    source = data.decode("utf-8", "replace")
    for dialect in (GITHUB, mkdocs.DEFAULT, mdbook.DEFAULT, docusaurus.DEFAULT):
        assert all(min(*link.start, *link.address) >= 1 for link in written_in_markdown(source, dialect).links)
    assert all(min(link.start) >= 1 for link in written_in_template(source))


def notebook(data):
    with suppress(msgspec.DecodeError):
        assert all(min(link.start) >= 1 for link in written_in_notebook(data.decode("utf-8", "replace"), GITHUB).links)


def site_sources(data):
    """Whatever a file holds, its links are all that a rewrite changes."""
    for name in ("a.md", "a.rst", "a.html", "a.toml", "a.js"):
        body = LocalBody("about:blank", name, Kind.MARKDOWN if name == "a.md" else Kind.TEXT, "UTF-8")
        editor = Editor(data, "UTF-8", partial(addresses_in, body), is_markup=False)
        old = [link for link in editor.links if link.value == "http://old.example/a"]
        new = editor.replaced(dict.fromkeys(old, "http://new.example/b"))[0]
        assert len(addresses_in(body, new)) == len(editor.links)
    assert all(0 <= offset <= len(data) for _, offset in manifests.images_in(data.decode("latin-1")))


def sitemap(data):
    _links(data, Kind.XML)
    source = sitemaps.unpack([data], None)[0]
    assert all(0 <= entry.offset <= len(source) for entry in sitemaps.entries_in(source, as_sitemap=True))


def response(data):
    """All the way from an answer to its record, and back."""
    head, _, body = data.partition(b"\r\n\r\n")
    head = b"HTTP/1.1 200 OK\r\n" + b"".join(line + b"\r\n" for line in head.split(b"\n") if line.strip()) + b"\r\n"
    answer = Response(URL, 1, 200, head, parse_head(head)[1], body, size=len(body))
    location_of(answer)
    assert all(next_links(URL, answer.headers))
    refresh_link(URL, answer.headers)
    member = record_of(answer, None)
    read_entry_point(answer, ParseOptions(Reach.REQUISITES, 100_000), member.payload_digest)
    assert _payload_of(member.data) == body


def robots(data):
    rules = RobotsTxt(data, "keepnet")
    assert rules.allows(URL) in (True, False)
    assert rules.crawl_delay >= 0


def warc(data):
    """As another tool's file, and as a segment of ours."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.warc").write_bytes(data)
        for found in Exchanges(Path(folder)).read([Source(Path(folder, "a.warc"))]):
            if isinstance(found, Exchange):
                assert sum(map(len, found.response.pieces())) == found.response.size
                assert surt(found.response.url).isascii() and " " not in surt(found.response.url)
    for member in (data, gzip.compress(data, 1)):
        with suppress(DamageError):
            _payload_of(member)


def _payload_of(member):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(member)
        return io.BytesIO(b"".join(RecordReader(Location(file.name, 0, len(member))).payload())).read()


def sql(data):
    with suppress(UsageError):
        assert isinstance(rewrite(data.decode("utf-8", "replace"), ["pages"], ["s"]).sql, str)


def sections(data):
    text = data.decode("utf-8", "replace")
    assert "".join(parts_of(text, 20)) == text
    assert all(0 <= one.start < one.end <= len(text) for one in sections_of(text))


def cursor(data):
    with suppress(UsageError):
        assert read_cursor(base64.urlsafe_b64encode(data).decode(), "any").skip >= 0


def numbers(data):
    with suppress(AmbiguousError):
        number = read_number(data[1:].decode("utf-8", "replace"), LOCALES[sum(data[:1]) % 7], whole=sum(data[:1]) > 127)
        assert number is None or abs(number) < float("inf")


def dates(data):
    with suppress(AmbiguousError):
        day = read_date(data[1:].decode("utf-8", "replace"), LOCALES[sum(data[:1]) % 7])
        assert day is None or day.year >= 1


def examples(data):
    with suppress(UsageError):
        examples_in_csv(data.decode("utf-8", "replace"), "examples.csv")


def learning(data):
    """Whatever a page says, the rule that is learnt from it can be written, read and run."""
    value, _, html = data.decode("utf-8", "replace").partition("|")
    if value := " ".join(value.split()):
        page = WholePage(Document("http://a.example/", html.encode(), Kind.HTML, "utf-8"))
        rule, _ = infer("it", [Column("value")], [Example(page, {"value": (value,)})], [])
        if rule.fields:
            compiled(read_rule("it", tomllib.loads(as_toml(rule))["rule"]["it"])).extract(page.document)


def url_list(data):
    with tempfile.NamedTemporaryFile(suffix=(".txt", ".csv")[len(data) % 2], buffering=0) as file, suppress(UsageError):
        file.write(data)
        assert all(number > 0 and isinstance(entry, str) for number, entry in read_list(file.name))


def selectors(data):
    text, tree = data.decode("utf-8", "replace"), Document(URL, _PAGE + b"<dl><dt>a<dd>b</dl>", Kind.HTML).tree
    with suppress(UsageError):
        assert isinstance(Selector(text).values(tree), list)
    with suppress(UsageError):
        compile_xpath(text)


def parameters(data):
    """Any text comes back as it went in."""
    query, _, value = data.decode("utf-8", "replace").partition("|")
    with suppress(UsageError):
        with_parameters(query, [value])
    assert duckdb.sql(rewrite(with_parameters("SELECT ? -- ?", [value]), []).sql).fetchall() == [(value,)]


def paging(data):
    name, _, body = data.decode("utf-8", "replace").partition("|")
    page = WholePage(Document(URL, body.encode(), Kind.TEXT, "utf-8"))
    flags_for_json(page.document, body)
    with suppress(UsageError):
        asked = (URL + "?a=1", read_json(body) if body.startswith(("{", "[")) else body)
        (series := Paging(Following(next=read_next(name)))).check(asked)
        with suppress(JMESPathError):
            series.after(asked, page)


_RECORD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
_WARC = (
    b"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: <http://a.example/>\r\nWARC-Date: 2026-01-01T00:00:00Z\r\n"
    b"WARC-Refers-To-Date: 0001-01-01T00:00:00+01:00\r\nWARC-Truncated: time\r\n"
    b"Content-Type: application/http\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n" % (len(_RECORD), _RECORD)
)
_PAGE = (
    b'<base href="/b/"><meta http-equiv=refresh content="1; url=\'x\'"><meta charset=shift_jis>'
    b'<a href="a%41?\x82\xa0#b"><img srcset="a 1x, b 2x"><style>a{b:url(c)}</style><p style="b:url(\'d\')">'
    b"<link rel=next href=//[::1]:80/2026/02/>"
)


# Where each target's search begins.
def json_ld(data):
    text = data.decode("utf-8", "replace")
    values = lenient_json(text)
    with suppress(ValueError, RecursionError):
        assert values == [json.loads(text, strict=False, parse_constant=lambda _: None)]


def content(data):
    """Main content, Markdown, structured data and each kind of `auto`, whose results must be fit to store."""
    document = Document(URL, data, Kind.HTML, "utf-8")
    views = dict(zip(EXTRA_FIELDS, views_of(document, EXTRA_FIELDS, WHOLE), strict=True))
    assert views["main_text"] or not any(map(str.isalnum, zones_of(document, WHOLE).main))
    msgspec.json.encode(views)
    for auto in AUTO_FIELDS:
        rule = read_rule("r", {"auto": auto, "fields": {"a": "schema:Product.offers.price"}})
        msgspec.msgpack.encode(compiled(rule).extract(document))


def search(data):
    typed, _, text = data.decode("utf-8", "replace").partition("|")
    with suppress(UsageError):
        query = read_query(typed)
        assert all(query.phrases)
        assert len(snippet_of([" ".join(text.split())], query.phrases)) < 300


SEEDS = {
    json_ld: [b'/*<![CDATA[*/{"a": ["b\\\'", 1,],}; // c\n<!-- --> &quot;'],
    content: [
        b"<html lang=de><h1>A<a href=#a>\xc2\xb6</a></h1><p class=price><s>2</s>$1<sup>99</sup> <b>x<i>y</i></b>"
        b"<button>Buy</button><table><tr><th colspan=2>a<tr><td rowspan=2>1<td><pre><div>x</div></pre></table>",
        b'<script type=application/ld+json>{"@type":"Product","name":"A","@id":"a","offers":[{"@id":"a"},{"price":1}]}'
        b"</script><p itemscope itemtype=Product itemref=a><b id=a itemprop=name>A</b><meta property=og:url content=/>",
        b"<ul role=tablist><li role=tab>a</ul><div role=tabpanel><math alttext=x></math><time>1 May 2026</time></div>",
    ],
    search: ['a OR "b c" -d 東京|ﬁ a™ b c 東京。'.encode()],
    decoding: [
        b"\0" + gzip.compress(b"ab" * 99),
        b"\1" + zlib.compress(b"abc"),
        b"\2" + brotli.compress(b"abc"),
        b"\3(\xb5/\xfd \3\31\0\0abc",
    ],
    html: [
        _PAGE,
        b'<img data-src=a.png><p data-bg="url(b)"><script type=importmap>{"imports":{"a":"/b"}}</script>'
        b"<svg><a href=c>",
    ],
    script: [
        b"/** a */ import {a} from './b'; export * from `lib/c`; import(/* d */ '/e'); "
        b"new URL('f', import.meta.url) // g"
    ],
    css: [b'@charset "euc-jp"; @import "a\\41 .css"; /* c */ a { b: url( x\\).png ); c: image-set("a" 1x, "b" 2x) }'],
    markdown: [
        b"---\na: b\n---\n# H {#i}\n[a](b#c) ![d](e) <a href=f> http://g.example/(h).\n\n"
        b"| a |\n|-|\n| [i][j] |\n\n[j]: k\n> - [^1]\n\n[^1]: <http://l>",
        b'!!! note "[a](b c.md)"\n    [d]({{< ref "e" >}}) [f][g] []()\n\n'
        b'import X from "y"\n\n<X a={{b: "}"}} to="c">{/* d */}',
    ],
    notebook: [b'{"cells": [{"cell_type": "markdown", "source": ["# A\\n", "\\ud83d\\ude00 [b](c)"]}]}'],
    site_sources: [
        b'---\nurl: http://old.example/a\n---\n[a](http://old.example/a) <a href="http://old.example/a">\n'
        b"`b <http://old.example/a>`_::\n\n  c\n",
        b'{"icons": [{"src": "a.png"}]}',
    ],
    sitemap: [
        b'<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE a [<!-- -->]><urlset><url>'
        b"<loc><![CDATA[http://a/]]>&amp;&#65;</loc></url>",
        b'<feed><link rel="next" href=\'b\'/><enclosure url="c"/></feed>',
        gzip.compress(b"http://a.example/\n"),
    ],
    response: [
        b"Content-Type: text/html; charset=utf-16\r\nSet-Cookie: a=b\r\nLocation: /\xff\r\n"
        b'Link: <a,b>; title="x, \\"y"; rel="prev next", <c>; rel=next\r\nRefresh: 1; url=d\r\n'
        b"Content-Encoding: gzip\r\nX-Robots-Tag: a: none\r\n\r\n" + _PAGE
    ],
    robots: [
        b"\xef\xbb\xbfUser-agent: *\nDisallow: /*a%2f$\nAllow: /\nCrawl-delay: 1.5\nSitemap: /s\n"
        b"Request-rate: 1/2s 0100-0200\nVisit-time: 0100-0200"
    ],
    warc: [
        _WARC,
        gzip.compress(_WARC) * 2,
        b"filedesc://a 0 20260101000000 text/plain 2\n1\n\nhttp://a.example/ 0 20260101000000 text/html 2\nhi\n",
        _WARC.replace(b"WARC-Truncated: time", b"WARC-Segment-Number: 1\r\nWARC-Record-ID: a")
        + _WARC.replace(b"response", b"continuation\r\nWARC-Segment-Origin-ID: a\r\nWARC-Segment-Number: 2")
        + _WARC.replace(b"response", b"request")
        + _WARC.replace(b"response", b"metadata").replace(
            _RECORD[:48], b'Keepnet-Capture: {"at":1,"standing":"gone"}   \r\n'
        ),
    ],
    sql: [
        b"WITH a AS (SELECT * FROM `s.li` l) SELECT l.`b@c`, number(`d`) FROM a JOIN pages p ON _url = p.url "
        b"WHERE p.url LIKE 'a%' AND run IN (1) ORDER BY `d`"
    ],
    numbers: [
        b"\0" + text.encode()
        for text in ("-$1,299.50k", "1 299,00 zł", "1億2千万円", "1.5e3", "($19⁹⁹ to 2 Mio.)", "١٢٫٣")
    ],
    sections: [b"# A\r\n\nB\n===\n```\n# c\n```\n> ## D `e`\n"],
    cursor: [b"\x97\x01\x02\xa1a\x93\x01\x00\x03\x91\x01\x09\x93\xc0\xc0\x05"],
    parameters: [b"SELECT ?, $1, '?', `a?` /* $b */|it's \xc2\xab0\xc2\xbb"],
    paging: [b'a.0.b=json:next|{"a": [{"b": 1}], "next": "c", "has_more": true}', b"page=+1|page=01&q=a"],
    examples: [b'Title\nname;_URL;p:number[]\n"a;\nb";http://a.example/;1\n'],
    learning: [
        b"Rod|<ul><li><a href=/r>Rod</a> $1<li><a href=/n>Net</a> $2</ul>",
        b"1|<table><tr><td>N:<td>1 m</table>",
    ],
    url_list: [b'Title\nname;url\n"a;\nb";http://a.example/\n', b"# a\na.example/x,y # b\nb.example\tc"],
    selectors: [b"dl > dc:x ::text, a[b=','] *::attr(c)", b"//dt[local-name(.)='a:b']/following-sibling::dd[1]/@a:*"],
    dates: [b"\0" + text.encode() for text in ("2026年3月1日", "令和元年5月1日", "1st of March, 2026", "01/02/03")],
}
TARGETS = {target.__name__: target for target in SEEDS}
