"""The anchors that each flavor gives to headings, and those that an author writes out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from keepnet.page.markdown.dialects import Dialect, Flavor

_CODE_SPAN = re.compile(r"(?<!`)(`++).{1,500}?(?<!`)\1(?!`)", re.DOTALL)
_ATTRIBUTE = r"""(?:[#.][^\s{}]++|[\w-]++=(?:"[^"\n]*+"|'[^'\n]*+'|[^\s{}]++))"""
_ATTRIBUTES = rf"\{{:?[ ]*+(?:/\*[ ]*+)?((?:{_ATTRIBUTE}[ ]*+)++)(?:\*/[ ]*+)?\}}"
_ANYWHERE, _AT_END = re.compile(_ATTRIBUTES), re.compile(rf"{_ATTRIBUTES}\s*$")
_ID = re.compile(r"""(?:^| )(?:#|id=["']?)([^\s"']+)""")
_EMOJI = re.compile(r":[a-z][\w+-]*:")


def explicit_ids(source: str) -> list[str]:
    """Finds `{#id}` in all its forms, in a block's source."""
    lists = _ANYWHERE.findall(_CODE_SPAN.sub("", source)) if "{" in source else ()
    return [name.replace("\\", "") for attributes in lists for name in _ID.findall(attributes)]


def heading_anchors(headings: Iterable[str], explicit: list[str], dialect: Dialect) -> list[str]:
    titles = list(_titles(headings, dialect))
    if dialect.flavor is not Flavor.MKDOCS:
        # mdBook makes dashes of hyphens first, unless it is told not to.
        spellings = [titles, [re.sub("---?", "", one) for one in titles]][: 1 + (dialect.flavor is Flavor.MDBOOK)]
        return [slug for some in spellings for slug in _numbered(map(_github_slug, some))]
    # An emoji becomes a picture if that extension is on. With Unicode slugs, letter case is a setting too.
    spellings = [titles, [_EMOJI.sub("", title) for title in titles]]
    spellings = [[one.lower() for one in some] for some in spellings] + spellings * dialect.has_unicode_slugs
    return [slug for some in spellings for slug in _underscored((_mkdocs_slug(one, dialect) for one in some), explicit)]


def _titles(headings: Iterable[str], dialect: Dialect) -> Iterator[str]:
    """Yields the text that a slug is made of, for each heading that gets one."""
    for heading in headings:
        attributes = _AT_END.search(heading) if dialect.has_explicit_ids else None
        if attributes is None or dialect.flavor is Flavor.GITHUB:  # which shows the braces as they are
            yield heading
        if attributes and not _ID.search(attributes[1]):
            yield heading[: attributes.start()]


def _github_slug(heading: str) -> str:
    kept = (letter for letter in heading.strip().lower() if letter in " -_" or unicodedata.category(letter)[0] in "LNM")
    return "".join(kept).replace(" ", "-")


def _mkdocs_slug(heading: str, dialect: Dialect) -> str:
    if dialect.has_unicode_slugs:
        return re.sub(r"[^\w -]", "", unicodedata.normalize("NFC", heading).strip()).replace(" ", dialect.separator)
    plain = re.sub(r"[^\w\s-]", "", unicodedata.normalize("NFKD", heading).encode("ascii", "ignore").decode())
    return re.sub(rf"[\s{re.escape(dialect.separator)}]+", lambda _: dialect.separator, plain.strip())


def _numbered(bases: Iterable[str]) -> list[str]:
    slugs: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for base in bases:
        slug = base
        while slug in slugs:
            repeats[base] += 1
            slug = f"{base}-{repeats[base]}"
        slugs[slug] = None
    return list(slugs)


def _underscored(bases: Iterable[str], explicit: list[str]) -> Iterator[str]:
    """Tells repeats apart as Python-Markdown does: `usage`, `usage_1`, `usage_2`."""
    taken, last = {"", *explicit}, dict[str, str]()
    for base in bases:
        slug = last.get(base, base)
        while slug in taken:
            stem, mark, number = slug.rpartition("_")
            slug = f"{stem}_{int(number) + 1}" if mark and re.fullmatch("[0-9]{1,9}", number) else f"{slug}_1"
        taken.add(slug)
        last[base] = slug
        yield slug
