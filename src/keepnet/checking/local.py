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
from keepnet.crawling.run.progress import Control
from keepnet.errors import UsageError
from keepnet.model import Kind, Skip
from keepnet.procpool.pool import Pool
from keepnet.urls.local import path_in, url_of
from keepnet.urls.normal import host_of, normalize, origin_of, path_of

_ORIGIN = ".files.invalid"
_DISK = "/~disk~"  # under this, an address spells out a file's whole path
_INDEXES = ("index.html", "index.htm", "index.xhtml")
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
        folders = sorted((path for path in paths if path.is_dir()), key=lambda path: len(path.parts))
        # The folders that are known to be whole sites.
        self._sites = (
            [Path(self._settings.root_dir)]
            if self._settings.root_dir
            else [one for one in folders if (one / "index.html").exists()]
        )
        for path in paths:
            for file in files_in(path):
                if not (self._settings.exclude and policy.site.why_filtered(url_of(file)) is Skip.EXCLUDE):
                    self._bodies[str(file)] = self._body(file, self._root_of(file, folders))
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
        """Gives the `file:` URL or the web address that a local page's link means; None for other links."""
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

    def is_folder_in_markdown(self, url: str, name: str) -> bool:
        """Says whether a Markdown link names a folder, which GitHub shows even with no index."""
        return url.startswith("https://m") and host_of(url).endswith(_ORIGIN) and Path(path_in(name)).is_dir()

    def deployment_warning(self, url: str, name: str) -> Finding | None:
        """Gives a warning for a link that works here, or was not asked for, and is likely to fail once deployed."""
        if url.startswith("file:"):
            return verdicts.OUTSIDE_SITE
        if name.startswith("file:"):
            root = (
                self._roots[int(host_of(url)[1:].removesuffix(_ORIGIN))]
                if url.startswith("https://r") and _DISK in url
                else None
            )
            is_outside = root in self._sites and not (name + "/").startswith(url_of(root or Path()).rstrip("/") + "/")
            return verdicts.OUTSIDE_SITE if is_outside else None
        if self._base and host_of(name) == host_of(self._base) and (path := path_of(name)) != "/":
            is_there = self._locate(url_of(self._roots[0]).rstrip("/") + path) is not None
            return verdicts.OUTSIDE_SITE._replace(suggestion=self._base + path[1:]) if is_there else None
        return None

    def _root_of(self, file: Path, folders: list[Path]) -> Path:
        """Gives the outermost folder given. Markdown that is not part of a site has its repository's, as on GitHub."""
        if self._settings.root_dir:
            return self._sites[0]
        folder = next((one for one in folders if str(file).startswith(f"{one}{os.sep}")), file.parent)
        if KINDS[file.suffix.lower()] is Kind.MARKDOWN and folder not in self._sites and not self._base:
            return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
        return folder

    def _body(self, file: Path, root: Path) -> LocalBody:
        if root not in self._roots:
            self._roots.append(root)
        is_markdown = KINDS[file.suffix.lower()] is Kind.MARKDOWN
        if self._base and root == self._roots[0] and file.is_relative_to(root) and not is_markdown:
            url = self._base + quote(os.fsencode(file.relative_to(root).as_posix()))
        else:
            host = f"{'m' if is_markdown else 'r'}{self._roots.index(root)}{_ORIGIN}"
            url = f"https://{host}{_DISK}{file.as_uri().removeprefix('file://')}"
        return LocalBody(normalize(url) or url, str(file), KINDS[file.suffix.lower()], self._settings.encoding)

    def _locate(self, url: str) -> str | None:
        """Finds the file for a URL, as a static server would."""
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
        return None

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
    """Lists a folder's names, and whether each is a folder. A dangling symbolic link is neither."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry.is_dir() for entry in entries if entry.is_dir() or entry.is_file()}
    except (OSError, ValueError):
        return {}
