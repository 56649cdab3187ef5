"""The files under `--sources`."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from keepnet.checking.files.reading import LocalBody
from keepnet.checking.generators.base import files_under
from keepnet.checking.generators.finding import Generators
from keepnet.checking.inputs import kind_of_file
from keepnet.checking.tracing.addresses import addresses_in, can_hold_addresses
from keepnet.checking.tracing.paths import PathParts, source_parts
from keepnet.errors import UsageError
from keepnet.model import Kind
from keepnet.page.linking.positions import WrittenLink
from keepnet.page.markdown.parser import front_matter_of
from keepnet.settings.check import CheckSettings

_OUTPUTS = ("site", "_site", "public", "book", "build", "_build", "dist", "html")
_LARGEST = 20 * 1024**2
_INCLUDES = (b"--8<--", b"{{", b"{%", b"{!", b"::: ", b"include::", b".. auto", b"{include}", b"\nimport ")


class Source(NamedTuple):
    body: LocalBody
    parts: PathParts | None  # of a page
    top: Path  # the folder of its pages


class ReadSource(NamedTuple):
    addresses: list[WrittenLink]
    alias: str | None  # the address that its front matter gives it
    shows_others: bool  # its page may have text from other files


def sources_in(folder: Path, built: list[Path], settings: CheckSettings) -> dict[str, Source]:
    generators = Generators(settings.flavor)
    sources = {
        str(file): _source(file, folder, generators, settings.encoding)
        for file in files_under(folder, lambda one: one in built or _is_output(one))
        if kind_of_file(file) is Kind.MARKDOWN or can_hold_addresses(file)
    }
    if not sources or folder in built:
        raise UsageError(f"--sources: {folder} holds no sources. Give the folder that the site is built from.")
    return sources


def read_source(body: LocalBody) -> ReadSource | None:
    try:
        if (path := Path(body.path)).stat().st_size > _LARGEST:
            return None
        addresses = addresses_in(body, content := path.read_bytes())
    except (OSError, msgspec.DecodeError):
        return None
    facts = front_matter_of(content[:20_000].decode("utf-8-sig", "replace"))
    alias = next((facts[key] for key in ("url", "permalink", "slug", "id") if key in facts), None)
    is_list = path.name.lower().startswith(("index.", "_index.", "readme."))
    return ReadSource(addresses, alias, is_list or any(mark in content for mark in _INCLUDES))


def _source(file: Path, folder: Path, generators: Generators, encoding: str | None) -> Source:
    generator, is_markdown = generators.of_page(file, folder), kind_of_file(file) is Kind.MARKDOWN
    top = next(one for one in (*(generator.content if generator else ()), folder) if file.is_relative_to(one))
    is_page = (is_markdown or file.suffix == ".rst") and (generator or not generators.has_any(file))
    body = LocalBody("about:blank", str(file), Kind.MARKDOWN if is_markdown else Kind.TEXT, encoding, generator)
    return Source(body, source_parts(file.relative_to(top).as_posix()) if is_page else None, top)


def _is_output(folder: Path) -> bool:
    return folder.name in _OUTPUTS and any((folder / name).exists() for name in ("index.html", "html", ".doctrees"))
