"""Each page's key is kept once, and found by a hash: a long one would overflow an index entry."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from keepnet.store.db.database import Database
from keepnet.urls.keys import url_of

_EMPTY = blake2b(digest_size=16)


def digest_of(text: str) -> bytes:
    digest = _EMPTY.copy()  # quicker than making one
    digest.update(text.encode("utf-8", "replace"))
    return digest.digest()


def find_url(db: Database, url: str) -> int | None:
    found: int | None = db.value("SELECT id FROM url WHERE digest = ?", [digest_of(url)])
    return found


def keys_at(db: Database, key: str) -> dict[int, str]:
    """Finds, by their IDs, a key and those of the POSTs to it. The key itself is first."""
    posts = db.rows("SELECT id, text FROM url WHERE posted_to = ? ORDER BY id", [digest_of(key)])
    return dict([(own, key), *posts] if (own := find_url(db, key)) else posts)


def body_at(db: Database, key: str) -> str | None:
    body: str | None = db.value("SELECT body FROM url WHERE digest = ?", [digest_of(key)])
    return body


def save_bodies(db: Database, bodies: Mapping[str, str]) -> None:
    """Saves the bodies of POSTs, by their keys. Call it within the transaction that adds those."""
    sql = "UPDATE url SET body = ?, posted_to = ? WHERE digest = ? AND body IS NULL"
    for key, body in bodies.items():
        db.execute(sql, [body, digest_of(url_of(key)), digest_of(key)])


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


def key_with_id(db: Database, url_id: int) -> str:
    return str(db.value("SELECT text FROM url WHERE id = ?", [url_id]))
