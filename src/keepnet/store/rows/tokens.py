"""Tokens for the HTTP API. Only their digests are kept."""

from datetime import datetime
from typing import NamedTuple

from keepnet import clock
from keepnet.store.db.database import Database, overwriting

_COLUMNS = "digest, can_change, made_at"


class Token(NamedTuple):
    name: str
    can_change: bool
    made_at: datetime


def save_token(db: Database, name: str, digest: str, *, can_change: bool) -> None:
    db.put("token", f"name, {_COLUMNS}", [(name, digest, can_change, clock.now())], overwriting("name", _COLUMNS))


def all_tokens(db: Database) -> list[Token]:
    return _select(db, "TRUE", [])


def token_with_digest(db: Database, digest: str) -> Token | None:
    return next(iter(_select(db, "digest = ?", [digest])), None)


def delete_token(db: Database, name: str) -> bool:
    return db.execute("DELETE FROM token WHERE name = ?", [name]) > 0


def _select(db: Database, condition: str, values: list[str]) -> list[Token]:
    rows = db.rows(f"SELECT name, can_change, made_at FROM token WHERE {condition} ORDER BY name", values)
    return [Token(name, bool(can_change), clock.to_datetime(at)) for name, can_change, at in rows]
