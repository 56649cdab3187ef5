"""MkDocs, and Zensical, which reads the same pages."""

import os
import posixpath
import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from keepnet.checking.generators.base import Generator, Target, first_file, joined, unserved
from keepnet.errors import UsageError
from keepnet.page.markdown.dialects import Dialect, Flavor
from keepnet.settings.files import read_text
from keepnet.urls.normal import normalize, path_of

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CONFIGS = ("mkdocs.yml", "mkdocs.yaml", "zensical.toml", "zensical.yml")
DEFAULT = Dialect(Flavor.MKDOCS, links_bare_urls=False)

_MAKES_PAGES = re.compile(
    r"gen-files|auto-?(api|nav)|monorepo|multirepo|i18n|same-dir|simple|blog|redirects|jupyter|rss"
)
_DEFINES_REFERENCES = {"autorefs", "mkdocstrings"}
_BUILT_IN = re.compile(r"(sitemap\.xml(\.gz)?|404\.html|search/.*|assets/(images/favicon\.png|javascripts/.*))")
_LISTS_LEFT_OUT = ("exclude_docs", "draft_docs")
_ALWAYS_LEFT_OUT = (".*", "/templates/")
_MOST_INHERITED = 5


@dataclass(frozen=True, kw_only=True)
class MkDocs(Generator):
    has_folder_urls: bool = True
    base_path: str = "/"
    makes_pages: bool = False
    left_out: tuple[str, ...] = _ALWAYS_LEFT_OUT  # patterns, as in .gitignore

    copies_html: ClassVar[bool] = True

    def resolve(self, file: Path, path: str, *, is_raw: bool) -> Target:
        target = self._target(file, path, is_raw=is_raw)
        if isinstance(target, Path) and first_file(target) and self._leaves_out(target) and not self._leaves_out(file):
            return unserved(target, "It is hidden, or named in exclude_docs or draft_docs, so MkDocs leaves it out.")
        return target

    def _leaves_out(self, file: Path) -> bool:
        return _spec_of(self.left_out).match_file(os.path.relpath(file, self.content[0]))

    def _target(self, file: Path, path: str, *, is_raw: bool) -> Target:
        """A link to a file is rewritten. Any other stays, and the browser resolves it against the page's address."""
        (docs,) = self.content
        beside = joined(docs if path.startswith("/") else file.parent, path)
        if not (is_raw or path.startswith("/")) and beside.is_relative_to(docs) and first_file(beside):
            return beside
        url = posixpath.normpath(posixpath.join(self._folder_url_of(file), path))
        if not f"{url}/".startswith(self.base_path):
            return None if not first_file(beside) and beside.suffix != ".md" else self._not_served(beside)
        own = url[len(self.base_path) :]
        if found := self._source_of(joined(docs, own)):
            return found
        if first_file(beside):
            return self._not_served(beside)
        is_generated = self.makes_pages and (beside.suffix in ("", ".html", ".xml") or not beside.parent.is_dir())
        if is_generated or _BUILT_IN.fullmatch(own):
            return None
        return beside if beside.suffix and not is_raw and not path.startswith("/") else self._missing(joined(docs, own))

    def _folder_url_of(self, file: Path) -> str:
        own = file.relative_to(self.content[0])
        has_own_folder = self.has_folder_urls and file.suffix == ".md" and file.stem not in ("index", "README")
        return posixpath.join(self.base_path, (own.with_suffix("") if has_own_folder else own.parent).as_posix())

    def _source_of(self, built: Path) -> Path | None:
        if built.suffix != ".md" and first_file(built):
            return built
        folder = built.parent if built.name == "index.html" else built
        is_page = self.has_folder_urls or built.suffix == ".html"
        page = Path(f"{folder}.md") if self.has_folder_urls else built.with_suffix(".md")
        return first_file(*[page] * is_page, folder / "index.md", folder / "README.md", folder / "index.html")

    def _missing(self, built: Path) -> Target:
        return unserved(built, "The site has no page at that address.") if built.exists() else built

    def _not_served(self, path: Path) -> Target:
        if not first_file(path):
            return path
        if not path.is_relative_to(self.content[0]):
            return unserved(path, f"It is outside {self.content[0].name}/, so MkDocs leaves it out of the site.")
        return unserved(path, "MkDocs rewrites only relative links in Markdown, so this one misses the built file.")


def read_config(path: Path) -> MkDocs:
    config = _loaded(path, _MOST_INHERITED)
    extensions, plugins = _by_name(config.get("markdown_extensions")), _by_name(config.get("plugins"))
    plugins |= {name.rpartition("/")[2]: {} for name in plugins}
    toc, theme = extensions.get("toc", {}), _mapping(config.get("theme"))
    has_attributes = bool({"attr_list", "extra", "pymdownx.extra"} & extensions.keys()) or path.stem == "zensical"
    dialect = DEFAULT._replace(
        links_bare_urls="pymdownx.magiclink" in extensions,
        has_explicit_ids=has_attributes,
        has_unknown_references=bool(
            _DEFINES_REFERENCES & plugins.keys() or extensions.get("pymdownx.snippets", {}).get("auto_append")
        ),
        has_unicode_slugs="slugify" in toc,
        has_tab_anchors="slugify" in extensions.get("pymdownx.tabbed", {}),
        separator=str(toc.get("separator") or "-"),
    )
    site_url = normalize(str(config.get("site_url") or ""))
    return MkDocs(
        root=path.parent,
        content=(joined(path.parent, str(config.get("docs_dir") or "docs")),),
        templates=tuple(joined(path.parent, str(one)) for one in [theme.get("custom_dir")] if one),
        dialect=dialect,
        has_folder_urls=str(config.get("use_directory_urls")).lower() not in ("false", "no"),
        base_path=path_of(site_url).rstrip("/") + "/" if site_url else "/",
        left_out=(*_ALWAYS_LEFT_OUT, *"\n".join(str(config.get(key, "")) for key in _LISTS_LEFT_OUT).splitlines()),
        makes_pages=any(map(_MAKES_PAGES.search, plugins)) or "hooks" in config,
    )


def _loaded(path: Path, depth: int) -> dict[str, Any]:
    import yaml

    try:
        if path.suffix == ".toml":
            return _mapping(tomllib.loads(read_text(path)).get("project"))
        # This loader makes only text, lists and mappings, whatever Python object a tag names.
        config = _mapping(yaml.load(read_text(path), yaml.BaseLoader))
    except (yaml.YAMLError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"Can't read {path}: {error}\nMend it, or check with --flavor github.") from error
    parent = config.get("INHERIT")
    inherited = _loaded(joined(path.parent, parent), depth - 1) if isinstance(parent, str) and depth else {}
    merged = {
        key: _by_name(inherited.get(key)) | _by_name(config.get(key)) for key in ("markdown_extensions", "plugins")
    }
    return inherited | config | merged


@lru_cache(maxsize=8)
def _spec_of(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def _by_name(entries: object) -> dict[str, dict[str, Any]]:
    """Reads extensions or plugins, which are a list of names and mappings, or one mapping."""
    listed = entries if isinstance(entries, list) else [entries]
    pairs = [pair for one in listed for pair in ({one: {}} if isinstance(one, str) else _mapping(one)).items()]
    pairs += [
        (f"pymdownx.{name}", own) for group, all in pairs if group == "pymdownx" for name, own in _mapping(all).items()
    ]
    return {name.removeprefix("markdown.extensions."): _mapping(options) for name, options in pairs}


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
