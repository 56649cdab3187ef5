"""How a store, an archive and a broker are named."""

import os
import re
from pathlib import Path

from keepnet.errors import UsageError
from keepnet.settings import values
from keepnet.settings.files import Pathish

DEFAULT_PLACE = "keepnet-store"
NO_STORE = "none"
# A URL that has lost a slash, or libpq's other way of naming a database.
_MISTYPED = re.compile(r"(?i)^(s3|postgres(ql)?|redis)(:(?!//)|//)|(^|\s)(host|dbname|password)=")


def place_of(given: Pathish | None) -> str:
    return os.fspath(given) if given is not None else os.environ.get("KEEPNET_STORE") or DEFAULT_PLACE


def is_postgres(place: str) -> bool:
    return place.lower().startswith(("postgresql://", "postgres://"))


def may_have_workers(given: Pathish | None) -> bool:
    return is_postgres(place_of(given))


def is_s3(place: str | None) -> bool:
    return place is not None and place.startswith("s3://")


def store_folder(place: str) -> Path:
    if _MISTYPED.search(place):
        raise UsageError("That is no folder's name. Write a store on PostgreSQL as postgresql://USER@HOST/DATABASE.")
    if "://" in place:
        scheme = place.partition("://")[0]
        hint = " S3 holds only the archive: see `keepnet init --archive`." * (scheme.lower() == "s3")
        raise UsageError(f"A store can't be at {scheme}://. Name a folder or a postgresql:// URL.{hint}")
    return Path(place).expanduser().absolute()


def archive_place(given: Pathish) -> str:
    """Gives an absolute path, or `s3://BUCKET/PREFIX`."""
    if "://" not in (text := os.fspath(given)) and not _MISTYPED.search(text):
        return values.path(text)
    if not (parts := re.fullmatch(r"(?i:s3)://([a-zA-Z0-9._-]+)((?:/[\w.=-]+)*)/*", text)):
        raise UsageError(
            "An archive is a folder or s3://BUCKET/PREFIX, with letters, digits and . _ - in its parts. "
            "S3's keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return f"s3://{parts[1]}{parts[2]}"
