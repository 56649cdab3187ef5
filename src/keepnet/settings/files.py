"""Files as people save them, and files replaced in one step."""

import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from keepnet.errors import UsageError, disk_error
from keepnet.settings.values import one_of

Pathish = str | os.PathLike[str]

_EXTENSIONS = {"ndjson": ("jsonl",), "txt": ("text", "table"), "md": ("markdown",), "xml": ("junit",), "htm": ("html",)}


def read_text(path: Pathish) -> str:
    """Reads a file with any byte-order mark and line ending; `-` is standard input."""
    from bs4.dammit import UnicodeDammit

    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"Can't read {os.fspath(path)}: {error.strerror}. Check the path.") from error
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise UsageError(f"{os.fspath(path)} is not a text file. Save it as UTF-8 text.")
    return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a")


def format_of(path: Pathish | None, format: str | None, formats: tuple[str, ...], default: str) -> str:
    """Gives the one that was named, else the one that the file's extension means."""
    if format is not None:
        try:
            return one_of(*formats)(format)
        except UsageError as error:
            raise UsageError(f"--format: {error}") from error
    extension = Path(re.sub(r"(?i)(\.warc)\.gz$", r"\1", os.fspath(path or ""))).suffix.lower()[1:]
    if not extension:
        return default
    for name in (extension, *_EXTENSIONS.get(extension, ())):
        if name in formats:
            return name
    raise UsageError(f"Can't tell the format from the name {path}. Add --format with one of: {', '.join(formats)}.")


@contextmanager
def replacing(path: Pathish) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block ends well."""
    target = Path(path)
    try:
        if target.is_dir():
            raise UsageError(f"{target} is a folder. Name a file to write.")
        if target.exists() and not target.is_file():  # a device or a pipe
            yield target
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".keepnet-{uuid.uuid4().hex[:12]}.part")
        try:
            draft.touch()
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        error.filename = None  # the draft's name would only confuse
        raise disk_error(error, path) from error


@contextmanager
def writing(path: Pathish | None) -> Iterator[BinaryIO]:
    """Yields a file that is replaced in one step; None and `-` are standard output."""
    if path is None or path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with replacing(path) as draft, draft.open("wb") as file:
        yield file
