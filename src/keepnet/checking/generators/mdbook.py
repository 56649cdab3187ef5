"""mdBook."""

import tomllib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

from keepnet.checking.generators.base import Generator, Target, first_file, joined, unserved
from keepnet.errors import UsageError
from keepnet.page.markdown.dialects import Dialect, Flavor
from keepnet.page.markdown.marks import read_markdown
from keepnet.settings.files import read_text

CONFIGS = ("book.toml",)
DEFAULT = Dialect(Flavor.MDBOOK, links_bare_urls=False)

_BUILT_IN = ("", "index.html", "print.html", "404.html", "toc.html")


@dataclass(frozen=True, kw_only=True)
class MdBook(Generator):
    redirects: frozenset[str] = frozenset()

    copies_html: ClassVar[bool] = True

    def resolve(self, file: Path, path: str, *, is_raw: bool) -> Target:
        """A link to `x.md` becomes one to `x.html`, which is there if the summary lists that chapter."""
        (source,) = self.content
        target = joined(source if path.startswith("/") else file.parent, path)
        if self.is_outline(file):
            return target
        if not target.is_relative_to(source):  # as in a book that is published beside others
            is_source = target.suffix != ".html" and first_file(target)
            return unserved(target, "It is outside the book's sources, so mdBook leaves it out.") if is_source else None
        built = (
            target / "index.html"
            if target.is_dir()
            else target.with_suffix(".html")
            if target.suffix == ".md"
            else target
        )
        if first_file(built):
            return built
        own = built.relative_to(source).as_posix()
        if built.suffix != ".html":
            return None if path.startswith("/") or first_file(Path(f"{built}.md")) else target
        chapter = first_file(*[built.with_name("README.md")] * (built.stem == "index"), built.with_suffix(".md"))
        if chapter is None:
            return None if own in (*_BUILT_IN, *self.redirects) or path.startswith("/") else built.with_suffix(".md")
        if built.stem == "README":
            return unserved(
                chapter, "mdBook makes index.html of it, and leaves the link as README.html. Link to index.md."
            )
        is_listed = chapter in (_chapters_of(self) or (chapter,))
        return chapter if is_listed else unserved(chapter, "SUMMARY.md does not list it, so mdBook leaves it out.")

    def is_outline(self, file: Path) -> bool:
        return file == self.content[0] / "SUMMARY.md"


def read_config(path: Path) -> MdBook:
    try:
        config = tomllib.loads(read_text(path))
        source = joined(path.parent, config.get("book", {}).get("src", "src"))
        redirects = frozenset(old.lstrip("/") for old in config.get("output", {}).get("html", {}).get("redirect", {}))
    except (tomllib.TOMLDecodeError, AttributeError, TypeError) as error:
        raise UsageError(f"Can't read {path}: {error}. Mend it, or check with --flavor github.") from error
    templates = (path.parent / "theme",)
    return MdBook(root=path.parent, content=(source,), templates=templates, dialect=DEFAULT, redirects=redirects)


@lru_cache(maxsize=8)
def _chapters_of(book: MdBook) -> frozenset[Path]:
    summary = first_file(book.content[0] / "SUMMARY.md")
    marks = read_markdown(read_text(summary), DEFAULT).marks if summary else []
    return frozenset(joined(book.content[0], unquote(mark.value)) for mark in marks)
