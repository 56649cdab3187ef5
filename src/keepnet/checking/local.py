"""A built site or a set of source files, checked with no server."""

import os
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from keepnet.checking import verdicts
from keepnet.checking.files.addresses import GENERATED, ON_GITHUB, SERVED, address_of, meaning_of, read_address
from keepnet.checking.files.reading import Anchors, LocalBody, Scanned, scan
from keepnet.checking.files.serving import Disk
from keepnet.checking.generators.finding import Generators
from keepnet.checking.inputs import files_in, kind_of_file
from keepnet.checking.policy import CheckPolicy
from keepnet.checking.referrers import Referrer
from keepnet.checking.verdicts import Finding
from keepnet.crawling.run.progress import Control
from keepnet.errors import UsageError
from keepnet.model import Kind, Skip
from keepnet.procpool.pool import Pool
from keepnet.urls.local import path_in, url_of
from keepnet.urls.normal import host_of, normalize, origin_of, path_of

INLINE_FILES = 40


class LocalSite:
    def __init__(self, paths: list[Path], policy: CheckPolicy) -> None:
        self._settings, self._policy = policy.settings, policy
        base = self._settings.base_url
        self._base = base and base.partition("?")[0].rstrip("/") + "/"
        self._generators = Generators(self._settings.flavor)
        self._roots: list[Path] = []
        self.bodies: dict[str, LocalBody] = {}
        self._anchors: dict[tuple[str, bool], Anchors | None] = {}  # by path, and whether a generator makes them
        self.referrers: list[Referrer] = []
        self.unreadable: list[str] = []
        self._folders = sorted((path for path in paths if path.is_dir()), key=lambda path: len(path.parts))
        # The folders that are known to be whole sites.
        self._sites = (
            [Path(self._settings.root_dir)]
            if self._settings.root_dir
            else [one for one in self._folders if (one / "index.html").exists()]
        )
        for path in paths:
            for file in files_in(path):
                if not (self._settings.exclude and policy.site.why_filtered(url_of(file)) is Skip.EXCLUDE):
                    self.bodies[str(file)] = self._body(file)
        if paths and not self.bodies:
            raise UsageError("--exclude matches every file, so nothing was checked. It is searched in the whole path.")
        self._disk = Disk(self.bodies)

    def read(self, helpers: int, control: Control) -> None:
        control.stage, control.queued = "Reading files", len(self.bodies)
        with Pool(scan, helpers) as pool:
            for body, scanned in pool.map(((body, body) for body in self.bodies.values()), INLINE_FILES):
                control.raise_if_stopped()
                control.done, control.queued = control.done + 1, control.queued - 1
                if isinstance(scanned, Scanned):
                    self._anchors[body.path, body.generator is not None] = scanned.anchors
                    self.referrers.append(
                        Referrer(url_of(Path(body.path)), body, scanned.links, scanned.judged, scanned.placed)
                    )
                else:
                    self.unreadable.append(url_of(Path(body.path)))
        control.done = 0

    def name_of(self, url: str) -> str:
        """Gives the `file:` URL or the web address that a local page's link means."""
        if url.startswith("file:"):
            return url.partition("?")[0]
        if (address := read_address(url)) and address.root < len(self._roots):
            root = self._roots[address.root]
            if not address.is_from_root:
                name = "file://" + address.path
                return self._held_in_site(name, root) if address.meaning == SERVED else name
            if self._base is None:
                return url_of(root).rstrip("/") + address.path
            return self.name_of(origin_of(self._base) + url.removeprefix(origin_of(url)))
        if self._base and host_of(url) == host_of(self._base):
            path, prefix = path_of(url), path_of(self._base)
            if (path + "/").startswith(prefix):
                return f"{url_of(self._roots[0]).rstrip('/')}/{path[len(prefix) :]}"
        return url

    def judge(self, name: str) -> Finding:
        if skip := self._policy.site.why_filtered(name):
            return verdicts.of_skip(skip)
        return verdicts.OK if self._disk.locate(name) is not None else self._disk.why_missing(name)

    def anchors(self, url: str, name: str) -> Anchors | None:
        """A link from a generator's page sees the generator's anchors, and any other sees GitHub's."""
        if (path := self._disk.locate(name)) is None or kind_of_file(path) is None:
            return None
        body = self.bodies.get(path) or self._body(Path(path))
        body = body if meaning_of(url) == GENERATED else body._replace(generator=None)
        if (key := (path, body.generator is not None)) not in self._anchors:
            self._anchors[key] = scanned.anchors if (scanned := scan(body)) else None
        return self._anchors[key]

    def is_markdown(self, name: str) -> bool:
        return kind_of_file(self._disk.locate(name) or "") is Kind.MARKDOWN

    def is_folder_on_github(self, url: str, name: str) -> bool:
        """Says whether a Markdown link names a folder, which GitHub shows even with no index."""
        return meaning_of(url) == ON_GITHUB and os.path.isdir(path_in(name))  # noqa: PTH112 - never raises

    def deployment_warning(self, url: str, name: str) -> Finding | None:
        """Gives a warning for a link that works here, or was not asked for, and is likely to fail once deployed."""
        if url.startswith("file:"):
            return verdicts.OUTSIDE_SITE
        if name.startswith("file:"):
            address = read_address(url)
            is_outside = address and address.meaning == SERVED and self._leaves(name, self._roots[address.root])
            return verdicts.OUTSIDE_SITE if is_outside else None
        if self._base and host_of(name) == host_of(self._base) and (path := path_of(name)) != "/":
            is_there = self._disk.locate(url_of(self._roots[0]).rstrip("/") + path) is not None
            return verdicts.OUTSIDE_SITE._replace(suggestion=self._base + path[1:]) if is_there else None
        return None

    def _leaves(self, name: str, root: Path) -> bool:
        return root in self._sites and not (name + "/").startswith(_folder_url(root))

    def _held_in_site(self, name: str, root: Path) -> str:
        """A browser stops at the top of the site, however many `../` a link has."""
        if not self._leaves(name, root) or self._disk.locate(name):
            return name
        above = os.path.commonprefix([name, _folder_url(root)]).rpartition("/")[0]
        held = _folder_url(root) + name[len(above) + 1 :]
        return held if self._disk.locate(held) else name

    def _body(self, file: Path) -> LocalBody:
        kind = kind_of_file(file) or Kind.OTHER
        folder = next((one for one in self._folders if str(file).startswith(f"{one}{os.sep}")), None)
        root = self._root_of(folder or file.parent, kind)
        if root not in self._roots:
            self._roots.append(root)
        is_built = bool(self._settings.sources) and kind is not Kind.MARKDOWN
        generator = None if is_built else self._generators.of_page(file, folder or root)
        if generator and kind is not Kind.MARKDOWN and not generator.copies_html:
            generator = None
        if generator or kind is Kind.MARKDOWN:
            url = address_of(file, GENERATED if generator else ON_GITHUB, self._roots.index(root))
        elif self._base and root == self._roots[0] and file.is_relative_to(root):
            url = normalize(written := self._base + quote(os.fsencode(file.relative_to(root).as_posix()))) or written
        else:
            url = address_of(file, SERVED, self._roots.index(root))
        is_template = not is_built and self._generators.is_template(file)
        return LocalBody(url, str(file), kind, self._settings.encoding, generator, is_template, is_built)

    def _root_of(self, folder: Path, kind: Kind) -> Path:
        """Gives the outermost folder given. Markdown that is not part of a site has its repository's, as on GitHub."""
        if self._settings.root_dir:
            return self._sites[0]
        if kind is Kind.MARKDOWN and folder not in self._sites and not self._base:
            return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
        return folder


@lru_cache(maxsize=64)
def _folder_url(folder: Path) -> str:
    return url_of(folder).rstrip("/") + "/"
