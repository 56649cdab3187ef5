"""The settings of `crawl`."""

from typing import Annotated

from msgspec.structs import force_setattr

from keepnet.errors import wrong_setting
from keepnet.settings import bodies, compat
from keepnet.settings import values as read
from keepnet.settings.common import Settings, Texts
from keepnet.settings.following import read_follow, read_next
from keepnet.settings.schema import Option, several, switch

EXTRA_FIELDS = (
    *("text", "markdown", "links", "main_text", "main_markdown", "description", "author", "published", "language"),
    *("canonical", "headers", "data"),
)
extra_fields = read.each(read.one_of(*EXTRA_FIELDS), commas=True)
_domains = read.each(compat.domain, commas=True)
_tags = read.each(lambda tag: read.text(tag).lower(), commas=True)


class CrawlSettings(Settings, frozen=True, kw_only=True):
    scroll: Annotated[bool, switch("Scroll each page until nothing new appears.")] = False
    click: Annotated[str | None, Option(read.text, "CSS", "Click this until nothing new appears.")] = None
    max_actions: Annotated[int, Option(read.whole(1), "N", "The most scrolls and clicks on a page. Default 100.")] = 100
    keep_xhr: Annotated[bool, switch("What a page's scripts fetch becomes pages too.")] = False

    follow: Annotated[
        Texts, several(read.each(read_follow), "SELECTOR", "What it finds is a link too. Or python:MODULE:FUNCTION.")
    ] = ()
    follow_only: Annotated[bool, switch("Follow no other link in a page.")] = False
    json: Annotated[str | None, Option(bodies.read_json, "BODY", "POST this, or @FILE, to the start URLs.")] = None
    form: Annotated[Texts, several(bodies.read_form, "K=V", "POST this field to the start URLs.")] = ()
    next: Annotated[
        Texts, several(read_next, "NAME=SELECTOR", "Ask a start URL again with NAME set to this; NAME=+N counts.")
    ] = ()
    while_: Annotated[
        str | None, Option(read.text, "SELECTOR", "End --next when this finds nothing, an empty list or false.")
    ] = None

    max_age: Annotated[float, Option(read.duration, "T", "Don't refetch what was captured more recently.")] = 0.0
    min_pages: Annotated[int, Option(read.whole(0), "N", "Quarantine a run with fewer pages; exit with 3.")] = 0
    min_items: Annotated[int, Option(read.whole(0), "N", "The same, if saved rules find fewer items.")] = 0
    max_loss: Annotated[
        float, Option(read.share, "SHARE", "Quarantine a run that would lose more of the pages. Default 50%.")
    ] = 0.5
    with_: Annotated[
        Texts, several(extra_fields, "LIST", "More output fields, such as text, main_markdown, links.")
    ] = ()
    content_selector: Annotated[str | None, Option(read.text, "CSS", "The part of a page that text comes from.")] = None
    drop: Annotated[Texts, several(read.each(read.text), "CSS", "Leave this out of a page's text.")] = ()

    accept: Annotated[Texts, several(compat.file_patterns, "LIST", "Keep only these suffixes or wildcards.", "-A")] = ()
    reject: Annotated[Texts, several(compat.file_patterns, "LIST", "Leave out these suffixes or wildcards.", "-R")] = ()
    domains: Annotated[Texts, several(_domains, "LIST", "Also these domains, with their subdomains.", "-D")] = ()
    exclude_domains: Annotated[Texts, several(_domains, "LIST", "Not these domains, nor their subdomains.")] = ()
    span_hosts: Annotated[bool, switch("Follow links to any host.", "-H")] = False
    relative: Annotated[bool, switch("Follow relative links only.", "-L")] = False
    page_requisites: Annotated[bool, switch("Also fetch images, styles and scripts.", "-p")] = False
    follow_tags: Annotated[Texts, several(_tags, "LIST", "Follow links in these tags only.")] = ()
    ignore_tags: Annotated[Texts, several(_tags, "LIST", "Don't follow links in these tags.")] = ()
    follow_ftp: Annotated[bool, switch("Fetch FTP files, and walk FTP folders.")] = False

    mirror: Annotated[
        str | None, Option(read.path, "DIR", "Write the site as files: adds -p, lifts the size limit.")
    ] = None
    convert_links: Annotated[bool, switch("Make the mirror's links work from disk.", "-k")] = False
    trust_server_names: Annotated[bool, switch("Name a redirected file after the URL where it ended.")] = False

    def __post_init__(self) -> None:
        if self.scroll or self.click or (self.keep_xhr and self.render == "never"):
            force_setattr(self, "render", "always")

    @property
    def body(self) -> str | None:
        return bodies.body_of(self.json, self.form)

    def validate(self) -> None:
        super().validate()
        if self.json and self.form:
            raise wrong_setting("form", "A request has one body. Give --json or --form, not both.")
        if self.while_ and not self.next:
            raise wrong_setting("while_", "--while ends a series. Say how it goes on, such as with --next page=+1.")
        if self.convert_links and not self.mirror:
            raise wrong_setting("convert_links", "--convert-links changes a mirror's files. Add --mirror DIR.")
