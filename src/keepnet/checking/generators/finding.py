"""Finds the generator that a file belongs to, by the configuration in a folder above it."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from keepnet.checking.generators import docusaurus, mdbook, mkdocs
from keepnet.checking.generators.base import Generator
from keepnet.page.markdown.dialects import GITHUB, Flavor

AUTO = "auto"

_FLAVORED: dict[str, tuple[tuple[str, ...], Callable[[Path], Generator]]] = {
    Flavor.MKDOCS: (mkdocs.CONFIGS, mkdocs.read_config),
    Flavor.MDBOOK: (mdbook.CONFIGS, mdbook.read_config),
    Flavor.DOCUSAURUS: (docusaurus.CONFIGS, docusaurus.read_config),
}
_HUGO = re.compile(r"(hugo|config)\.(toml|ya?ml|json)|config")  # or Zola
_OTHERS = re.compile(r"\.?eleventy(\.config)?\.[cm]?js|astro\.config\.\w+|\.vitepress|_quarto\.yml")
# What these hold goes to other addresses, so its local links can't be judged where it lies.
_TEMPLATES = ("layouts", "themes", "templates", "assets", "static", "_vendor", "_layouts", "_includes", "_templates")


class Generators:
    def __init__(self, flavor: str) -> None:
        self._flavor = flavor
        self._above = cache(self._find_above)
        self._assumed = cache(self._assume)

    def of_page(self, file: Path, root: Path) -> Generator | None:
        """`root` is the folder of pages where the flavor is named and no configuration has the file."""
        found = next((one for one in self._above(file.parent) if one.has_page(file)), None)
        if self._flavor == AUTO or (found and found.dialect.flavor == self._flavor != Flavor.GITHUB):
            is_repositorys_own = found and file.parent == found.root and file.stem.isupper()  # README, for one
            return None if is_repositorys_own else found
        return self._assumed(root if file.is_relative_to(root) else file.parent)

    def has_any(self, file: Path) -> bool:
        return bool(self._above(file.parent))

    def is_template(self, file: Path) -> bool:
        return any(file.is_relative_to(folder) for one in self._above(file.parent) for folder in one.templates)

    def _find_above(self, folder: Path) -> tuple[Generator, ...]:
        """Gives them the nearest first, up to the top of a repository."""
        try:
            names = set(os.listdir(folder))  # noqa: PTH208 - only names are wanted
        except OSError:
            names = set()
        own = [] if self._flavor == Flavor.GITHUB else [*filter(None, [_configured_in(folder, names)])]
        return (*own, *(() if ".git" in names or folder == folder.parent else self._above(folder.parent)))

    def _assume(self, root: Path) -> Generator | None:
        if self._flavor == Flavor.MKDOCS:
            return mkdocs.MkDocs(root=root, content=(root,), dialect=mkdocs.DEFAULT)
        if self._flavor == Flavor.MDBOOK:
            return mdbook.MdBook(root=root, content=(root,), dialect=mdbook.DEFAULT)
        if self._flavor == Flavor.DOCUSAURUS:
            return docusaurus.Docusaurus(root=root.parent, content=(root,), dialect=docusaurus.DEFAULT)
        return None


def _configured_in(folder: Path, names: set[str]) -> Generator | None:
    for configs, read in _FLAVORED.values():
        if name := next((one for one in configs if one in names), None):
            return read(folder / name)
    templates = tuple(folder / name for name in _TEMPLATES)
    if "content" in names and any(map(_HUGO.fullmatch, names)):
        return Generator(root=folder, content=(folder / "content",), templates=templates)
    if "_config.yml" in names:
        return Generator(root=folder, content=(folder,), templates=templates)
    is_sphinx = "conf.py" in names and any(name.startswith(("index.", "contents.")) for name in names)
    if is_sphinx or any(map(_OTHERS.fullmatch, names)):
        dialect = GITHUB._replace(has_unknown_anchors=True, has_directives=is_sphinx)
        return Generator(root=folder, content=(folder,), templates=templates, dialect=dialect)
    return None
