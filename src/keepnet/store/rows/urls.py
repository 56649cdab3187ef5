"""Each URL's text is kept once, and found by a hash: a long one would overflow an index entry."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b

from keepnet.store.db.database import Database


def digest_of(text: str) -> bytes:
    return blake2b(text.encode("utf-8", "replace"), digest_size=16).digest()


def find_url(db: Database, url: str) -> int | None:
    found: int | None = db.value("SELECT id FROM url WHERE digest = ?", [digest_of(url)])
    return found


def find_urls(db: Database, urls: Iterable[str]) -> dict[str, int]:
    """The IDs of those that the store knows."""
    by_digest = {digest_of(url): url for url in urls}
    return _by_text(by_digest, dict(db.rows_for("SELECT digest, id FROM url WHERE digest IN", by_digest)))


def add_urls(db: Database, urls: Iterable[str]) -> dict[str, int]:
    """Their IDs, whether they are new or not. Within a transaction."""
    by_digest = {digest_of(url): url for url in urls}
    return _by_text(by_digest, db.add_by_digest("url", "digest, text", list(by_digest.items())))


def _by_text(by_digest: Mapping[bytes, str], ids: Mapping[bytes, int]) -> dict[str, int]:
    return {by_digest[digest]: url_id for digest, url_id in ids.items()}
