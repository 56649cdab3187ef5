"""What a version of a rule has made of each page."""

from typing import NamedTuple

from keepnet.errors import UnwritableError
from keepnet.store.db.database import Database, overwriting
from keepnet.store.db.sqlite import Sqlite

_KEY = "rule_id, content_id, url_id"
Key = tuple[int, int]  # content and URL: relative links make items depend on both


class Extraction(NamedTuple):
    result: bytes | None
    error: str | None


class Extractions:
    """A saved rule's work is kept in the store, if that can be written. Other work lasts as long as this object."""

    _BATCH = 200
    _BATCH_BYTES = 8 * 1024**2

    def __init__(self, db: Database, rule_id: int | None) -> None:
        self._store, self._rule_id = None if rule_id is None else db, rule_id or 0
        self._scratch = _scratch() if rule_id is None else None
        self._unsaved: dict[Key, Extraction] = {}
        self._unsaved_bytes = 0

    def get(self, key: Key) -> Extraction | None:
        if key in self._unsaved:
            return self._unsaved[key]
        sql = "SELECT result, error FROM extraction WHERE rule_id = ? AND content_id = ? AND url_id = ?"
        rows = (db.row(sql, (self._rule_id, *key)) for db in (self._scratch, self._store) if db)
        return next((Extraction(*row) for row in rows if row), None)

    def put(self, key: Key, extraction: Extraction) -> None:
        self._unsaved[key] = extraction
        self._unsaved_bytes += len(extraction.result or b"")
        if len(self._unsaved) >= self._BATCH or self._unsaved_bytes > self._BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        rows = [(self._rule_id, *key, *self._unsaved[key]) for key in sorted(self._unsaved)]
        values = ("extraction", f"{_KEY}, result, error", rows, overwriting(_KEY, "result, error"))
        if self._store and not self._scratch:
            try:
                self._store.put(*values)
            except UnwritableError:
                self._scratch = _scratch()
        if self._scratch:
            self._scratch.put(*values)
        self._unsaved, self._unsaved_bytes = {}, 0

    def close(self) -> None:
        if not self._scratch:
            self.flush()
        if self._scratch:
            self._scratch.close()


def _scratch() -> Database:
    db = Sqlite(None)
    db.execute(f"CREATE TABLE extraction ({_KEY}, result, error, UNIQUE ({_KEY}))")
    return db
