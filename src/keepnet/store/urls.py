"""Each URL's text is kept once, and found by a hash: a long one would overflow an index entry."""

from hashlib import blake2b

from keepnet.store.database import Database


def digest_of(text: str) -> bytes:
    return blake2b(text.encode("utf-8", "replace"), digest_size=16).digest()


def find_url(db: Database, url: str) -> int | None:
    found: int | None = db.value("SELECT id FROM url WHERE digest = ?", [digest_of(url)])
    return found


def add_url(db: Database, url: str) -> int:
    """For a URL that is known to be new."""
    return db.insert("INSERT INTO url (digest, text) VALUES (?, ?)", [digest_of(url), url])


def url_id_of(db: Database, url: str) -> int:
    return find_url(db, url) or add_url(db, url)
