"""Every error that a user can cause or mend. The message names the cause and the fix."""

import errno
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class KeepnetError(Exception):
    """The root of Keepnet's errors."""


class UsageError(KeepnetError, ValueError):
    """A setting, rule, query or input file is wrong."""

    setting: str | None = None  # the one at fault, where a form could point to it


class ConflictError(UsageError):
    """Someone else has changed what was to be saved."""


class OverloadError(UsageError):
    """A server has too much of that kind of work under way."""


class NotFoundError(KeepnetError, LookupError):
    """The store has no such crawl, run, rule or page."""


class StoreError(KeepnetError):
    """The store or the disk can't be used."""


class BusyError(StoreError):
    """Another process holds the crawl."""


class CorruptDatabaseError(StoreError):
    """A database file can't be read."""


class DamageError(StoreError):
    """A record is not where, or not what, the database says."""


class UnwritableError(StoreError):
    """The store's disk is full or read-only, which need not keep it from being read."""


class FullDiskError(UnwritableError):
    """No more can be written until some space is freed."""


class FormatError(StoreError):
    """The store is of another release."""


class UnreachableError(StoreError):
    """PostgreSQL, S3 or the broker does not answer, which may pass."""


class StartError(KeepnetError):
    """No start URL gave a page, or the login failed."""


@contextmanager
def blaming(setting: str) -> Iterator[None]:
    """Names the setting in each UsageError that the block raises."""
    try:
        yield
    except UsageError as error:
        error.setting = error.setting or setting
        raise


def wrong_setting(setting: str, message: str) -> UsageError:
    error = UsageError(message)
    error.setting = setting
    return error


OUT_OF_FILES = (errno.EMFILE, errno.ENFILE)


def disk_error(error: OSError, place: object) -> StoreError:
    if error.errno in OUT_OF_FILES:
        return StoreError("Too many files are open. What was saved is safe: raise `ulimit -n`, or lower --concurrency.")
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return full_disk(place)
    kind = UnwritableError if error.errno in (errno.EROFS, errno.EACCES) else StoreError
    return kind(f"Can't use {error.filename or place}: {error.strerror or error}. Check the path and its rights.")


def full_disk(place: object) -> StoreError:
    return FullDiskError(
        f"The disk that holds {place} is full. What was saved is safe: free some space and run it again."
    )


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Gives a sentence, with a space before it, that names the nearest known word; or nothing."""
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def need_cluster_extra(module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise UsageError(f"{purpose} needs {module}. Install it with: pip install 'keepnet[cluster]'")
