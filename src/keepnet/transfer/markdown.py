"""Keeps a folder of Markdown files in step with a site, and touches no file but those that it wrote."""

import json
import logging
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from keepnet import clock
from keepnet.errors import UsageError, disk_error
from keepnet.model import PAGE_KINDS, Kind, is_success
from keepnet.page.document import Part
from keepnet.settings.files import writing
from keepnet.store.reading.fields import FieldMaker
from keepnet.store.reading.gaps import Gaps
from keepnet.store.reading.pages import Page, stored
from keepnet.transfer.layout import System, lay_out
from keepnet.wording import plural

log = logging.getLogger("keepnet")

MARKDOWN_FIELDS = ("description", "author", "published", "language", "canonical", "main_markdown")
_MANIFEST = ".keepnet-files.jsonl"
_FETCHED_AT = re.compile(rb"^fetched_at: .*\n", re.M)
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


class _Written(msgspec.Struct, frozen=True):
    path: str
    crawl: str
    sha256: str


def write_markdown(
    pages: Callable[[], Iterable[Page]], root: Path, crawls: Collection[str], part: Part, only: Collection[str] | None
) -> int:
    """Gives the number of pages whose files are in step. `only` has the keys of those to write, if not all."""
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is a file. Name a folder for -o.")
    keys = {stored(page).key for page in pages() if _is_prose(page)}
    layout = lay_out(((key, ".md") for key in keys), System(), lambda parts: root.joinpath(*parts).is_dir())
    wanted = {"/".join(parts) for parts in layout.values()}
    count, gaps = 0, Gaps()

    def work() -> Iterable[tuple[tuple[Page, str], Page]]:
        for page in filter(_is_prose, pages()):
            if (parts := layout.pop(key := stored(page).key, None)) and (only is None or key in only):
                gaps.note(page)
                if not stored(page).is_lost:
                    yield (page, "/".join(parts)), page

    try:
        with closing(_Folder(root)) as folder, closing(FieldMaker(MARKDOWN_FIELDS, part)) as maker:
            folder.remove_others(crawls, wanted)
            for (page, path), fields in maker.fields(work()):
                if fields and fields[-1] is not None:  # a page that can't be read now keeps the file that it had
                    count += folder.write(path, page.crawl, _file_for(page, fields))
    except OSError as error:
        raise disk_error(error, root) from error
    for line in gaps.warnings():
        log.warning("%s", line)
    return count


def _is_prose(page: Page) -> bool:
    body = stored(page).body
    is_document = body.may_have_text if body.kind is Kind.OTHER else page.content_type == "text/plain"
    return is_success(page.status) and (body.kind in (*PAGE_KINDS, Kind.MARKDOWN) or is_document)


def _file_for(page: Page, fields: list[Any]) -> bytes:
    *facts, markdown = fields
    front = {"url": page.url, "title": page.title, **dict(zip(MARKDOWN_FIELDS, facts, strict=False))}
    front["fetched_at"] = clock.iso(clock.from_datetime(page.fetched_at))
    # A JSON string is one in YAML too, and can't end the front matter.
    lines = (f"{name}: {json.dumps(str(value), ensure_ascii=False)}\n" for name, value in front.items() if value)
    text = _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", "".join(lines))
    return f"---\n{text}---\n\n{markdown}\n".encode("utf-8", "replace")


class _Folder:
    """Its manifest gets a line before each file is written, so a kill leaves no file that seems another's."""

    def __init__(self, root: Path) -> None:
        root.mkdir(parents=True, exist_ok=True)
        self._root, self._left = root.resolve(), list[str]()
        self._written: dict[str, set[_Written]] = {}
        self._manifest = (self._root / _MANIFEST).open("a+b", buffering=0)
        self._manifest.seek(0)
        for line in self._manifest.read().splitlines():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                entry = msgspec.json.decode(line, type=_Written)
                self._written.setdefault(entry.path, set()).add(entry)

    def write(self, path: str, crawl: str, content: bytes) -> bool:
        """Writes a file, unless it would differ only in its time. Gives False if another's file is in the way."""
        file = self._root / path
        old = file.read_bytes() if file.is_file() else None
        is_blocked = any(folder.is_file() for folder in file.parents)
        if is_blocked or not self._is_inside(file) or (old is not None and not self._is_ours(path, old)):
            self._left.append(path)
            return False
        if old is None or _FETCHED_AT.sub(b"", old, 1) != _FETCHED_AT.sub(b"", content, 1):
            entry = _Written(path, crawl, sha256(content).hexdigest())
            self._manifest.write(b"\n" + msgspec.json.encode(entry))
            with writing(file) as draft:
                draft.write(content)
            self._written[path] = {entry}
        return True

    def remove_others(self, crawls: Collection[str], wanted: Collection[str]) -> None:
        """Removes the files that it wrote for these crawls and that no page has now, and the folders left empty."""
        for path, entries in list(self._written.items()):
            if path in wanted or any(entry.crawl not in crawls for entry in entries):
                continue
            if self._is_inside(file := self._root / path) and file.is_file():
                if self._is_ours(path, file.read_bytes()):
                    file.unlink()
                    with suppress(OSError):
                        for folder in file.relative_to(self._root).parents[:-1]:
                            (self._root / folder).rmdir()
                else:
                    self._left.append(path)
            del self._written[path]

    def close(self) -> None:
        self._manifest.close()
        with writing(self._root / _MANIFEST) as file:
            entries = (entry for path in sorted(self._written) for entry in self._written[path])
            file.writelines(msgspec.json.encode(entry) + b"\n" for entry in entries)
        if self._left:
            log.warning(
                "Left %s alone that Keepnet did not write or that changed since, such as %s. "
                "Move it away to get the page's.",
                plural(len(self._left), "file"),
                self._root / self._left[0],
            )

    def _is_ours(self, path: str, content: bytes) -> bool:
        return sha256(content).hexdigest() in (entry.sha256 for entry in self._written.get(path, ()))

    def _is_inside(self, file: Path) -> bool:
        return file.resolve() == file and file.is_relative_to(self._root) and ".." not in file.parts
