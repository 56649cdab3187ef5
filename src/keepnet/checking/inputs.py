"""What to check: sites, folders and files."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from keepnet.errors import UsageError, did_you_mean
from keepnet.model import Kind
from keepnet.settings.compat import refuse_header_as_url
from keepnet.settings.files import Pathish
from keepnet.settings.starts import Starts
from keepnet.settings.url_lists import read_list
from keepnet.urls.local import path_in

KINDS = {
    **dict.fromkeys((".html", ".htm"), Kind.HTML),
    **dict.fromkeys((".md", ".markdown", ".mdown", ".mkd", ".mdx", ".ipynb"), Kind.MARKDOWN),
    **dict.fromkeys((".xml", ".rss", ".atom"), Kind.XML),
    ".xhtml": Kind.XHTML,
    ".css": Kind.CSS,
    ".webmanifest": Kind.TEXT,
}
_HOST = re.compile(r"(localhost|\[.*\]|[\w-]+(\.[\w-]+)+)(:\d+)?|[\w-]+:\d+")


class Inputs:
    def __init__(self, given: Iterable[Pathish], input_file: Pathish | None = None) -> None:
        self.starts = Starts()
        self.paths: list[Path] = []
        for entry in given:
            self._add(os.fspath(entry))
        for number, line in read_list(input_file, _names_files) if input_file is not None else ():
            try:
                self._add(line)
            except UsageError as error:
                raise UsageError(f"{input_file}, line {number}: {error}") from error
        if not self.starts.urls and not self.paths:
            raise UsageError(
                "There is nothing to check. Give a URL, a folder or files: keepnet check https://example.com"
            )

    def _add(self, text: str) -> None:
        refuse_header_as_url(text)
        path = path_in(text) if text.startswith("file://") else text
        if text and os.path.exists(path):  # noqa: PTH110 - never raises, whatever the text
            found = [path]
        elif "://" in path or _is_bare_host(text):
            self.starts.add(text)
            return
        elif not (found := sorted(glob.glob(path, recursive=True))):  # noqa: PTH207 - takes absolute patterns
            siblings = [str(other) for other in Path(path).parent.glob("*")] if len(path) < 255 else []
            hint = did_you_mean(path, siblings) or " For a site, start with https://"
            raise UsageError(f"There is no file or folder {text}.{hint}")
        self.paths += [Path(os.path.abspath(one)) for one in found]  # noqa: PTH100 - keeps symbolic links as named


def kind_of_file(path: Pathish) -> Kind | None:
    name = os.fspath(path).rpartition(os.sep)[2]
    return Kind.TEXT if name == "manifest.json" else KINDS.get(name[name.rfind(".") :].lower())


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        if kind_of_file(path) is None:
            raise UsageError(
                f"{path.name} is not HTML, Markdown, a notebook, CSS or a feed. "
                "If it is a list of URLs, give it with --input-file."
            )
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path, followlinks=True):
        here = Path(folder).resolve()
        # A link that leads up would never end, and one that stays inside leads to what is read anyway.
        linked = {name: Path(folder, name).resolve() for name in subfolders if Path(folder, name).is_symlink()}
        looping = {
            name for name, end in linked.items() if here.is_relative_to(end) or end.is_relative_to(path.resolve())
        }
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith(".") and name not in (*looping, "node_modules")
        )
        found += [Path(folder, name) for name in sorted(names) if kind_of_file(name)]
    if not found:
        raise UsageError(f"{path} holds no HTML or Markdown file, so nothing was checked. Was the site built there?")
    return found


def _is_bare_host(text: str) -> bool:
    first = text.partition("/")[0]
    is_file_name = Path(first).suffix.lower() in (*KINDS, ".txt", ".rst") or os.path.exists(first)  # noqa: PTH110
    return _HOST.fullmatch(first) is not None and not is_file_name


def _names_files(text: str) -> bool:
    return bool(text) and (os.path.exists(text) or "*" in text)  # noqa: PTH110
