"""Each URL's text is kept once, and found by a hash: a long one would overflow an index entry."""

from collections.abc import Iterable
from hashlib import blake2b

from keepnet.store.db.database import Database

_EMPTY = blake2b(digest_size=16)


def digest_of(text: str) -> bytes:
    digest = _EMPTY.copy()  # quicker than making one
    digest.update(text.encode("utf-8", "replace"))
    return digest.digest()


def find_url(db: Database, url: str) -> int | None:
    found: int | None = db.value("SELECT id FROM url WHERE digest = ?", [digest_of(url)])
    return found


class UrlIds:
    """Finds the IDs of some URLs, and can then add those that the store lacks."""

    def __init__(self, db: Database, urls: Iterable[str]) -> None:
        self._db, self._missing = db, {digest_of(url): url for url in urls}
        rows = db.rows_for("SELECT digest, id FROM url WHERE digest IN", self._missing)
        self.found: dict[str, int] = {self._missing.pop(digest): url_id for digest, url_id in rows}

    def add_missing(self) -> dict[str, int]:
        """Adds the others, within a transaction, and gives their IDs."""
        ids = self._db.add_by_digest("url", "digest, text", list(self._missing.items()))
        return {self._missing[digest]: url_id for digest, url_id in ids.items()}


def add_urls(db: Database, urls: Iterable[str]) -> dict[str, int]:
    """Gives the IDs of URLs, whether they are new or not. Call it within a transaction."""
    ids = UrlIds(db, urls)
    return ids.found | ids.add_missing()
