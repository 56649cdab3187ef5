"""Writes stored pages as files. Bodies are streamed, so their size does not matter."""

import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from keepnet import clock
from keepnet.errors import StoreError, UsageError, disk_error
from keepnet.model import PAGE_KINDS, Kind, Outcome, is_success
from keepnet.page.linking.relinking import relinked
from keepnet.settings.files import Pathish, replacing
from keepnet.store.archive.reader import RecordReader
from keepnet.store.reading.pages import Page, pieces_of, stored
from keepnet.transfer.layout import Parts, System, lay_out, natural_parts
from keepnet.urls.filters import without_params
from keepnet.urls.normal import NETWORK_SCHEMES, path_of

_MOST_REDIRECTS = 30


class Mirrored(Struct):
    files: int = 0
    incomplete: int = 0  # left out, because the store has only part of the body


def check_mirror(target: Pathish) -> None:
    try:
        Path(target).mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise UsageError(f"{target} is a file. Name a folder for the site's files.") from None
    except OSError as error:
        raise disk_error(error, target) from error


def write_mirror(
    pages: Callable[[], Iterator[Page]],
    target: Pathish,
    *,
    convert_links: bool = False,
    trust_server_names: bool = False,
    dropped: Sequence[str] = (),
    tick: Callable[[], None] = lambda: None,
) -> Mirrored:
    """Takes two passes: every name must be known before one is given out."""
    check_mirror(target)
    root, report = Path(target).resolve(), Mirrored()
    suffixes, ends = _survey(pages(), convert_links, report, tick)
    # Like wget, name a file after the URL that was asked for, unless that is the same address respelt.
    copies = {
        url: end
        for url, end in ends.items()
        if not trust_server_names and path_of(url).rstrip("/") != path_of(end).removesuffix("index.html").rstrip("/")
    }
    wanted = suffixes | {url: suffixes[end] for url, end in copies.items()}
    layout = lay_out(wanted.items(), System(), lambda parts: os.path.isdir(root.joinpath(*parts)))  # noqa: PTH112
    names: dict[str, list[str]] = {}
    for url, end in copies.items():
        names.setdefault(end, []).append(url)

    def link_to(folder: str, url: str) -> str:
        for known in dict.fromkeys((url, without_params(url, dropped))):
            if parts := layout.get(known) or layout.get(ends.get(known, "")) or _left_by_earlier(root, known):
                return quote(posixpath.relpath("/" + "/".join(parts), "/" + folder))
        return url

    for page in pages():
        for url in (key, *names.get(key, ())) if (key := stored(page).key) in suffixes else ():
            parts = layout[url]
            convert = partial(link_to, "/".join(parts[:-1])) if suffixes[key] else None
            _write(page, _make_room(root, parts), convert, tick)
            report.files += 1
    return report


def _survey(
    pages: Iterator[Page], convert_links: bool, report: Mirrored, tick: Callable[[], None]
) -> tuple[dict[str, str], dict[str, str]]:
    """Gives the URLs that get a file, each with the suffix that a converted one needs; and where redirects end."""
    suffixes, redirects, indexes = {}, {}, {}
    for page in pages:
        tick()
        key, raw, kind = stored(page).key, stored(page).raw, stored(page).body.kind
        if page.redirect:
            redirects[key] = page.redirect
        elif raw and is_success(page.status) and kind is not Kind.LISTING:
            if page.truncated and "warc-truncated" in RecordReader(raw).fields:
                report.incomplete += 1
            else:
                # From disk, a browser knows a page or a style sheet by its name alone.
                suffix = ".html" if kind in PAGE_KINDS else ".css" if kind is Kind.CSS else ""
                suffixes[key] = suffix * (convert_links and not page.truncated)
                if key.endswith(("/", "/index.html")):
                    indexes[key] = stored(page).content_id
    for url, content_id in indexes.items():  # two names for one page, which would both be index.html
        if url.endswith("/") and indexes.get(url + "index.html") == content_id:
            del suffixes[url]
            redirects[url] = url + "index.html"
    ends = {}
    for url, end in redirects.items():
        for _ in range(_MOST_REDIRECTS):
            end = redirects.get(end, end)
        if end in suffixes:
            ends[url] = end
    return suffixes, ends


def _left_by_earlier(root: Path, url: str) -> Parts | None:
    """Finds the file of a page that this run did not get, but an earlier mirror did."""
    if not url.startswith(NETWORK_SCHEMES):
        return None
    *folders, name = natural_parts(url, System())
    candidates = ((*folders, name + suffix) for suffix in (".html", ".css", ""))
    return next((parts for parts in candidates if os.path.isfile(root.joinpath(*parts))), None)  # noqa: PTH113


def _make_room(root: Path, parts: Parts) -> Path:
    path = root
    try:
        for part in parts[:-1]:
            path /= part
            if path.is_symlink() and not path.resolve().is_relative_to(root):
                raise StoreError(
                    f"{path} is a link that leads out of {root}. Remove it, or mirror into another folder."
                )
            if not path.is_dir():
                if path.exists():  # a file of an earlier mirror, whose name a folder now needs
                    path.rename(
                        next(
                            aside
                            for number in range(1, 1000)
                            if not (aside := path.with_name(f"{part}.{number}")).exists()
                        )
                    )
                path.mkdir()
        path /= parts[-1]
        if path.is_symlink():
            path.unlink()
    except OSError as error:
        raise disk_error(error, root) from error
    return path


def _write(page: Page, path: Path, convert: Callable[[str], str] | None, tick: Callable[[], None]) -> None:
    changed = (clock.from_http_date(stored(page).last_modified) or clock.from_datetime(page.fetched_at)) // 1000
    is_kept = convert is None and page.outcome != Outcome.FETCHED and path.exists()
    if is_kept and (path.stat().st_size, int(path.stat().st_mtime)) == (page.size, changed):
        return
    with replacing(path) as draft:
        with draft.open("wb") as file:
            for piece in (
                pieces_of(page, whole=True) if convert is None else [relinked(stored(page).body.document(), convert)]
            ):
                tick()
                file.write(piece)
        os.utime(draft, (changed, max(0, changed)))
