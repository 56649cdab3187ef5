"""The tool `read`: a stored page as Markdown, by section and in parts."""

from bisect import bisect_right
from itertools import accumulate

from keepnet import clock
from keepnet.api.resources import pages
from keepnet.api.stores import Store
from keepnet.api.types import Page
from keepnet.errors import NotFoundError, UsageError
from keepnet.mcp.replies import ROOM, again, cut, reply
from keepnet.page.sections import Section, parts_of, sections_of
from keepnet.wording import plural

_MOST_REDIRECTS = 10
_OUTLINE_ROOM = 6000  # bytes


def read(
    store: Store,
    url: str,
    at: str | None,
    crawl: str | None,
    section: str | None,
    part: int,
    warnings: list[str],
    *,
    whole: bool,
) -> str:
    page = _past_redirects(store, url, at, crawl, warnings)
    warnings += pages.caveats(store, page, at)
    if section is None and url.partition("#")[2] and "#" not in page.url:
        warnings.append("This is the whole page, whatever follows # in the URL. For less, name a heading as section.")
    text = (page.markdown if whole else page.main_markdown) or ""
    if not text.strip():
        other = "" if whole or not pages.has_text(page) else " Try whole=true; a page that scripts fill has none."
        warnings.append(pages.why_no_body(page) or f"It has no text. Its type is {page.content_type}.{other}")
    if section is not None:
        chosen = _section_named(section, sections_of(text), warnings)
        text = text[chosen.start : chosen.end]
    parts = list(parts_of(text, ROOM)) or [""]
    if part > len(parts):
        raise UsageError(f"part: it has only {plural(len(parts), 'part')}.")
    facts = [f"URL: {cut(page.url, 1000)}", f"Title: {cut(page.title or '', 300)}"]
    facts += [_outline(text, parts)] if part == 1 < len(parts) else []
    source = f"in run {page.run} of the crawl {page.crawl}, fetched at {clock.iso(page.fetched_at)}"
    lead = f"Part {part} of {len(parts)}. HTTP {page.status}, {source}."
    rest = (
        again("read", part=part + 1, at=at or clock.iso(clock.now())) + " Or name a heading as section."
        if part < len(parts)
        else ""
    )
    return reply(lead, "\n".join(filter(None, facts)) + "\n\n---\n\n" + parts[part - 1], warnings, rest)


def _past_redirects(store: Store, url: str, at: str | None, crawl: str | None, warnings: list[str]) -> Page:
    page = store.show(url, crawl=crawl, at=at)
    for _ in range(_MOST_REDIRECTS):
        if not page.redirect:
            break
        warnings.append(f"{page.url} redirects to {page.redirect}")
        try:
            page = store.show(page.redirect, crawl=crawl, at=at)
        except NotFoundError:
            warnings.append("The store does not have that.")
            break
    return page


def _section_named(name: str, sections: list[Section], warnings: list[str]) -> Section:
    """Finds a section by its number in the outline, its heading, or some words of that."""
    wanted = " ".join(name.casefold().split())
    numbered = list(enumerate(sections, 1))
    found = [pair for pair in numbered if wanted == f"#{pair[0]}"]
    found = found or [pair for pair in numbered if wanted.lstrip("# ") == pair[1].heading.casefold()]
    found = found or [pair for pair in numbered if wanted.lstrip("# ") in pair[1].heading.casefold()]
    listing = "; ".join(f"#{number} {one.heading}" for number, one in (found[1:] if found else numbered))
    if not found:
        raise NotFoundError(f"section: no heading has those words. The page has: {cut(listing, 3000) or 'none'}")
    if listing:
        warnings.append(f"Other headings match too, and can be asked for by their number: {listing}")
    return found[0][1]


def _outline(text: str, parts: list[str]) -> str:
    """Lists the headings with their parts, down to the deepest level that fits."""
    ends, sections = list(accumulate(map(len, parts))), sections_of(text)
    lines = [
        (one.level, f"{'  ' * (one.level - 1)}{cut(one.heading, 120)} (part {bisect_right(ends, one.start) + 1})")
        for one in sections
    ]
    outlines = ["\n".join(line for level, line in lines if level <= most) for most in range(6, 0, -1)]
    filled = [one for one in outlines if one.count("\n")]
    fitting = next((one for one in filled if len(one.encode()) <= _OUTLINE_ROOM), filled[-1] if filled else "")
    return fitting and f"Sections:\n{cut(fitting, _OUTLINE_ROOM)}"
