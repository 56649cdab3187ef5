"""Patterns for the URLs that are like some examples."""

import os
import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

_ANY = "[^/?]+"
_ORIGIN = "^https?://[^/]+"


def patterns_like(urls: Sequence[str]) -> list[str]:
    """Gives patterns that each match all the examples, from the narrowest to the broadest."""
    found = dict.fromkeys(_patterns(urls))
    return [one for one in found if all(re.search(one, url) for url in urls)]


def pattern_of(urls: Sequence[str]) -> str:
    """Gives a pattern for just these URLs."""
    return f"^{_escaped(urls[0])}$" if len(urls) == 1 else f"^({'|'.join(map(_escaped, urls))})$"


def only_url_in(pattern: str | None) -> str | None:
    """Gives the one URL that a pattern spells out, so that it can be looked up and need not be sought."""
    url = re.sub(r"\\(.)", r"\1", (pattern or "")[1:-1])
    return url if "://" in url and pattern == pattern_of([url]) else None


def _patterns(urls: Sequence[str]) -> Iterator[str]:
    parts = [urlsplit(url) for url in urls]
    paths = [part.path.strip("/").split("/") for part in parts]
    if len(set(urls)) == 1:
        yield (_escaped(urls[0].partition(parts[0].netloc)[2]) if parts[0].path != "/" else _ORIGIN + "/") + "$"
    if len({part.path for part in parts}) == 1:
        path = _escaped(parts[0].path) if parts[0].path != "/" else _ORIGIN + "/"
        for name in re.findall(r"(?:^|&)([\w-]+)=", parts[0].query)[:3]:
            yield rf"{path}\?(.*&)?{name}="
        yield path + r"(\?|$)"
    if len(set(map(len, paths))) == 1 and paths[0] != [""]:
        *folders, lasts = zip(*paths, strict=True)
        end = "/?" * any(part.path.endswith("/") for part in parts) + (
            r"(\?|$)" if any(p.query for p in parts) else "$"
        )
        fixed = [_escaped(names[0]) if len(set(names)) == 1 and not names[0].isdigit() else _ANY for names in folders]
        for kept in range(len(fixed), -1, -1):
            steps = [*fixed[:kept], *[_ANY] * (len(fixed) - kept)]
            for last in _last_steps(lasts):
                is_told = last[0].isalnum() or set(steps[:1]) - {_ANY}
                yield f"{'' if is_told else _ORIGIN}/{'/'.join([*steps, last])}{end}"
    shared = [name for name in paths[0][:-1] if all(name in path[:-1] for path in paths) and not name.isdigit()]
    yield from (f"/{_escaped(name)}/" for name in reversed(shared))
    if len({part.netloc for part in parts}) == 1:
        yield f"^https?://{_escaped(parts[0].netloc)}/"


def _last_steps(names: Sequence[str]) -> Iterator[str]:
    extensions = {os.path.splitext(name)[1] for name in names}  # noqa: PTH122 - it is no file's path
    extension = _escaped(extensions.pop()) if len(extensions) == 1 else ""
    shapes = {re.sub(r"\d+", r"\\d+", _escaped(name)) for name in names}
    if len(shapes) == 1:
        yield shapes.pop()
    prefix = os.path.commonprefix(list(names))
    for stem in reversed(list(re.finditer(r"(?<=[A-Za-z])[-_]", prefix))[:2]):
        yield _escaped(prefix[: stem.end()]) + _ANY + extension
    if all(re.search(r"[-_]\d+(\.\w+)?$", name) for name in names):
        yield rf"{_ANY}[-_]\d+{extension}"
    yield _ANY + extension
    yield _ANY


def _escaped(text: str) -> str:
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
