"""Docusaurus. Its configuration is a program, so only the default layout is known."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from keepnet.checking.generators.base import Generator, Target, files_under, first_file, joined, unserved
from keepnet.page.markdown.dialects import Dialect, Flavor
from keepnet.page.markdown.parser import front_matter_of
from keepnet.settings.files import read_text

CONFIGS = tuple(f"docusaurus.config.{extension}" for extension in ("js", "ts", "mjs", "cjs"))
DEFAULT = Dialect(Flavor.DOCUSAURUS, is_mdx=True)

_PAGES = (".md", ".mdx")
_FOLDERS = ("docs", "blog", "src/pages", "versioned_docs", "i18n")
_DOCS_AT_ROOT = re.compile(r"""docs:\s*\{[^{}]*routeBasePath:\s*['"]/['"]""")
_NUMBER = re.compile(r"^\d+\s*[-_.]+\s*(?=[^-_.\s\d])")


@dataclass(frozen=True, kw_only=True)
class Docusaurus(Generator):
    docs_path: str = "/docs"

    def resolve(self, file: Path, path: str, *, is_raw: bool) -> Target:
        """A link to a file is found from the page, its folder of content or the site. Any other is a route."""
        if path.startswith("@site/"):
            return joined(self.root, path.removeprefix("@site/"))
        folder = self._folder_of(file)
        if path.endswith(_PAGES) and not is_raw:
            own = [file.parent] * (not path.startswith("/")) + [folder, self.root] * (not path.startswith("."))
            candidates = [joined(place, path) for place in own]
            page = first_file(*candidates)
            if page and not _is_published(page, _front_matter_in(page)) and _is_published(file, _front_matter_in(file)):
                return unserved(page, "It is a draft or a partial, so Docusaurus makes no page of it.")
            # A translation falls back on the page in the default language.
            return page or (None if folder.name == "i18n" else candidates[0])
        routes = _routes_of(self)
        if (base := "/" if path.startswith("/") else routes.get(file)) is not None:
            route = posixpath.normpath(posixpath.join(posixpath.dirname(base), path))
            if page := _pages_of(self).get(route):
                return page
        if is_raw and not path.startswith("/"):
            return None
        asset = joined(self.root / "static" if path.startswith("/") else file.parent, path)
        return first_file(asset) or (super().resolve(file, path, is_raw=is_raw) and asset)

    def _folder_of(self, file: Path) -> Path:
        folder = next(one for one in self.content if file.is_relative_to(one))
        return folder / file.relative_to(folder).parts[0] if folder.name == "versioned_docs" else folder


def read_config(path: Path) -> Docusaurus:
    return Docusaurus(
        root=path.parent,
        content=tuple(path.parent / name for name in _FOLDERS),
        templates=(path.parent / "src/css", path.parent / "src/components", path.parent / "static"),
        dialect=DEFAULT,
        docs_path="/" if _DOCS_AT_ROOT.search(read_text(path)) else "/docs",
    )


def _is_published(file: Path, front_matter: dict[str, str]) -> bool:
    return not file.name.startswith("_") and front_matter.get("draft") != "true"


def _front_matter_in(file: Path) -> dict[str, str]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            return front_matter_of(text.read(20_000))
    except OSError:  # reading the page itself reports that
        return {}


@lru_cache(maxsize=8)
def _routes_of(site: Docusaurus) -> dict[Path, str]:
    """Gives each doc's route. That of a folder's index ends in a slash."""
    routes, docs = {}, site.content[0]
    for file in files_under(docs):
        if file.suffix in _PAGES and _is_published(file, facts := _front_matter_in(file)):
            *folders, name = (_NUMBER.sub("", part) for part in file.relative_to(docs).with_suffix("").parts)
            is_index = name.lower() in ("index", "readme", *(one.lower() for one in folders[-1:]))
            own = posixpath.join("/", *folders, facts.get("slug") or ("" if is_index else facts.get("id", name)))
            routes[file] = site.docs_path.rstrip("/") + own
    return routes


@lru_cache(maxsize=8)
def _pages_of(site: Docusaurus) -> dict[str, Path]:
    return {posixpath.normpath(route): file for file, route in _routes_of(site).items()}
