"""What every generator has, and the rules for one whose addresses we can't work out."""

import os
import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple

from keepnet.checking import verdicts
from keepnet.checking.verdicts import Finding
from keepnet.page.markdown.dialects import GITHUB, Dialect

# No generator makes files of these kinds under a name that its sources don't have.
_COPIED = re.compile(r"(?i).*\.(?:mdx?|png|jpe?g|gif|svg|webp|avif|pdf|zip|mp[34]|webm)")


class Unserved(NamedTuple):
    """A file that exists, and that the built site lacks under that name."""

    path: Path
    finding: Finding


Target = Path | Unserved | None  # None if only the generator can tell


@dataclass(frozen=True, kw_only=True)
class Generator:
    root: Path
    content: tuple[Path, ...]  # the folders of its pages
    templates: tuple[Path, ...] = ()
    dialect: Dialect = GITHUB
    # What is cached for one check must not be taken for the next.
    _check: uuid.UUID = field(default_factory=uuid.uuid4)

    copies_html: ClassVar[bool] = False  # whether HTML and CSS among the pages go into the site as they are

    def resolve(self, file: Path, path: str, *, is_raw: bool) -> Target:
        """Finds the file that a link means, which need not exist. `is_raw` is for one that stays as it is written."""
        places = [self.root / "static", *self.content] if path.startswith(("/", "@/")) else [file.parent]
        candidates = [joined(place, path.removeprefix("@")) for place in places]
        if found := first_file(*candidates):
            return found
        name = candidates[0].name
        is_missing = _COPIED.fullmatch(name) and (name.endswith(".md") or name not in _names_under(self))
        return candidates[-1 if name.endswith(".md") else 0] if is_missing else None

    def has_page(self, file: Path) -> bool:
        return any(map(file.is_relative_to, self.content))

    def is_outline(self, file: Path) -> bool:
        """Says whether a file lists the site's pages, where an empty link stands for one that is yet to come."""
        return False


def joined(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(f"{folder}/{path}"))


def first_file(*candidates: Path) -> Path | None:
    return next(filter(os.path.isfile, candidates), None)


def unserved(path: Path, cause: str) -> Unserved:
    return Unserved(path, verdicts.MISSING_FILE._replace(message=cause))


def files_under(folder: Path, is_left_out: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Yields a project's own files, in order. `is_left_out` names further folders to pass over."""
    for here, subfolders, names in os.walk(folder):
        paths = (Path(here, name) for name in sorted(subfolders))
        subfolders[:] = [one.name for one in paths if not (is_left_out(one) or _is_hidden_or_vendored(one))]
        yield from (Path(here, name) for name in sorted(names))


def _is_hidden_or_vendored(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name == "node_modules" or (folder / "pyvenv.cfg").exists()


@lru_cache(maxsize=8)
def _names_under(generator: Generator) -> frozenset[str]:
    return frozenset(path.name for path in files_under(generator.root))
