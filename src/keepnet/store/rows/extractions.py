"""What a version of a rule has made of each page."""

from typing import NamedTuple

from keepnet.store.db.database import Database, overwriting
from keepnet.store.db.sqlite import Sqlite

_KEY = "rule_id, content_id, url_id"
Key = tuple[int, int]  # content and URL: relative links make items depend on both


class Extraction(NamedTuple):
    result: bytes | None
    error: str | None


class Extractions:
    """A saved rule's work is kept in the store. An unsaved rule's is kept only while this object lives."""

    _BATCH = 200

    def __init__(self, db: Database, rule_id: int | None) -> None:
        self._db, self._rule_id = db, rule_id or 0
        self._is_scratch = rule_id is None
        if self._is_scratch:
            self._db = Sqlite(None)
            self._db.execute(
                "CREATE TABLE extraction (rule_id, content_id, url_id, result, error, "
                "UNIQUE (rule_id, content_id, url_id))"
            )
        self._unsaved: dict[Key, Extraction] = {}

    def get(self, key: Key) -> Extraction | None:
        if key in self._unsaved:
            return self._unsaved[key]
        sql = "SELECT result, error FROM extraction WHERE rule_id = ? AND content_id = ? AND url_id = ?"
        row = self._db.row(sql, (self._rule_id, *key))
        return Extraction(*row) if row else None

    def put(self, key: Key, extraction: Extraction) -> None:
        self._unsaved[key] = extraction
        if len(self._unsaved) >= self._BATCH:
            self.flush()

    def flush(self) -> None:
        rows = [(self._rule_id, *key, *self._unsaved[key]) for key in sorted(self._unsaved)]
        self._db.put("extraction", f"{_KEY}, result, error", rows, overwriting(_KEY, "result, error"))
        self._unsaved.clear()

    def close(self) -> None:
        if self._is_scratch:
            self._db.close()
        else:
            self.flush()
