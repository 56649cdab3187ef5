"""A built site or a set of Markdown files, checked with no server.

Each file gets a made-up web address, so that its links resolve as they would in a browser: `/x` is told from `x`,
and `//host/x` leaves the site.
"""

import os
from collections import defaultdict
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import quote, unquote

from keepnet.checking import verdicts
from keepnet.checking.inputs import KINDS, files_in
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.sources import LocalBody, Scanned, Source, scan
from keepnet.checking.suggestions import nearest
from keepnet.checking.verdicts import Finding
from keepnet.crawling.control import Control
from keepnet.errors import UsageError
from keepnet.helpers.pool import Pool
from keepnet.records import Kind, Skip
from keepnet.urls.local import path_in, url_of
from keepnet.urls.normal import host_of, normalize, origin_of, path_of

_ORIGIN = ".files.invalid"
_DISK = "/~disk~"  # under this, an address spells out a file's whole path
_INDEXES = ("index.html", "index.htm", "index.xhtml", "README.md", "index.md")
INLINE_FILES = 40


class LocalSite:
    def __init__(self, paths: list[Path], policy: CheckPolicy) -> None:
        self._settings, self._policy = policy.settings, policy
        base = self._settings.base_url
        self._base = base and base.partition("?")[0].rstrip("/") + "/"
        self._roots: list[Path] = []
        self._bodies: dict[str, LocalBody] = {}
        self._anchors: dict[str, str | None] = {}
        self.sources: list[Source] = []
        self.unreadable: list[str] = []
        self._listing = lru_cache(maxsize=2000)(_listing)
        for path in paths:
            root = Path(self._settings.root_dir) if self._settings.root_dir else _root_of(path)
            if root not in self._roots:
                self._roots.append(root)
            for file in files_in(path):
                if not (self._settings.exclude and policy.site.why_filtered(url_of(file)) is Skip.EXCLUDE):
                    self._bodies.setdefault(str(file), self._body(file, root))
        if paths and not self._bodies:
            raise UsageError("--exclude matches every file, so nothing was checked. It is searched in the whole path.")

    def read(self, helpers: int, control: Control) -> None:
        control.stage, control.queued = "Reading files", len(self._bodies)
        with Pool(scan, helpers) as pool:
            for body, scanned in pool.map(((body, body) for body in self._bodies.values()), INLINE_FILES):
                control.raise_if_stopped()
                control.done, control.queued = control.done + 1, control.queued - 1
                if isinstance(scanned, Scanned):
                    self._anchors[body.path] = scanned.anchors
                    self.sources.append(Source(url_of(Path(body.path)), body, scanned.links))
                else:
                    self.unreadable.append(url_of(Path(body.path)))
        control.done = 0

    def file_url(self, url: str) -> str | None:
        """The `file:` URL that a local page's link means, or the web address that it means; None for other links."""
        if url.startswith("file:"):
            return url.partition("?")[0]
        host, path = host_of(url), path_of(url)
        if (
            host.endswith(_ORIGIN)
            and (number := host.removesuffix(_ORIGIN)[1:]).isdigit()
            and int(number) < len(self._roots)
        ):
            if path.startswith(_DISK + "/"):
                return "file://" + path.removeprefix(_DISK)
            if self._base is None:
                return url_of(self._roots[int(number)]).rstrip("/") + path
            url = origin_of(self._base) + url.removeprefix(origin_of(url))
            return self.file_url(url) or url
        if self._base and host == host_of(self._base) and (path + "/").startswith(prefix := path_of(self._base)):
            return f"{url_of(self._roots[0]).rstrip('/')}/{path[len(prefix) :]}"
        return None

    def judge(self, url: str) -> Finding:
        if skip := self._policy.site.why_filtered(url):
            return verdicts.of_skip(skip)
        if self._locate(url) is not None:
            return verdicts.OK
        return verdicts.MISSING_FILE._replace(suggestion=self._nearest_file(Path(path_in(url))))

    def anchors(self, url: str) -> frozenset[str] | None:
        path = self._locate(url)
        kind = KINDS.get(Path(path).suffix.lower()) if path else None
        if path is None or kind is None:
            return None
        if path not in self._anchors:
            scanned = scan(LocalBody("https://files.invalid/", path, kind, self._settings.encoding))
            self._anchors[path] = scanned.anchors if scanned else None
        anchors = self._anchors[path]
        return None if anchors is None else frozenset(anchors.split("\n"))

    def is_markdown(self, url: str) -> bool:
        return KINDS.get(Path(self._locate(url) or "").suffix.lower()) is Kind.MARKDOWN

    def _body(self, file: Path, root: Path) -> LocalBody:
        if self._base and root == self._roots[0] and file.is_relative_to(root):
            url = self._base + quote(os.fsencode(file.relative_to(root).as_posix()))
        else:
            url = f"https://r{self._roots.index(root)}{_ORIGIN}{_DISK}{file.as_uri().removeprefix('file://')}"
        return LocalBody(normalize(url) or url, str(file), KINDS[file.suffix.lower()], self._settings.encoding)

    def _locate(self, url: str) -> str | None:
        """As a static server would. A folder with no index will do too where Markdown is read, as on GitHub."""
        if "%2F" in url or "\0" in unquote(url):
            return None
        path = path_in(url)
        bare = os.path.normpath(path)
        candidates = [] if url.endswith("/") else [bare, bare + ".html"]
        for candidate in (*candidates, *(f"{bare}{os.sep}{index}" for index in _INDEXES)):
            folder, name = os.path.split(candidate)
            # By the listing, so that letter case counts here as it will on the server.
            if self._listing(folder).get(name) is False:
                return candidate
        return bare if os.path.isdir(bare) and self._has_markdown else None  # noqa: PTH112

    @cached_property
    def _has_markdown(self) -> bool:
        return any(body.kind is Kind.MARKDOWN for body in self._bodies.values())

    def _nearest_file(self, path: Path) -> str | None:
        if name := nearest(path.name, list(self._listing(str(path.parent)))):
            return url_of(path.with_name(name)) if name != path.name else None
        namesakes = self._by_name.get(path.name, [])
        return url_of(Path(namesakes[0])) if len(namesakes) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self._bodies:
            files[path.rpartition(os.sep)[2]].append(path)
        return files


def _listing(folder: str) -> dict[str, bool]:
    """Names, and whether each is a folder. A dangling symbolic link is neither."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries if entry.is_dir() or entry.is_file()}
    except (OSError, ValueError):
        return {}


def _root_of(path: Path) -> Path:
    """A folder is its own root. Markdown in a repository has the repository's, as on GitHub."""
    is_site = (path / "index.html").exists() if path.is_dir() else KINDS.get(path.suffix.lower()) is not Kind.MARKDOWN
    if path.is_dir() and (is_site or any(path.glob("**/*.htm*"))):
        return path
    folder = path if path.is_dir() else path.parent
    repository = (
        None if is_site else next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)
    )
    return repository or folder
