"""Lists of start URLs. Each is stored once, however many crawls and runs have it, and is read only on demand."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from keepnet.page.http.decoding import zstd
from keepnet.store.db.database import Database, Values

_HEAD = 10


class StartList(Struct, frozen=True):
    """A stored list, without its URLs."""

    id: int
    size: int
    fingerprint: bytes  # the same for the same URLs in any order
    head: list[str]  # the first few, to show

    def __bool__(self) -> bool:
        return self.size > 0


class PackedStarts:
    """Start URLs in their stored form. Make it before a transaction, since a long list takes a while."""

    def __init__(self, urls: Sequence[str]) -> None:
        text = "\n".join(urls).encode()
        self.digest, self.packed = hashlib.sha256(text).digest(), zstd.compress(text, 1)
        self.fingerprint = hashlib.sha256("\n".join(sorted(urls)).encode()).digest()
        self.size, self.head = len(urls), list(urls[:_HEAD])


def add_start_list(db: Database, starts: PackedStarts) -> int:
    """Gives the list's ID, whether it is new or not. Call it within the transaction that names the list."""
    row = (starts.digest, starts.size, starts.fingerprint, json.dumps(starts.head), starts.packed)
    found: int | None = db.value("SELECT id FROM start_list WHERE digest = ?", [starts.digest])
    return found or db.add_by_digest("start_list", "digest, size, fingerprint, head, urls", [row])[starts.digest]


def select_with_starts(
    db: Database, table: str, fields: Sequence[str], condition: str, values: Values
) -> list[dict[str, Any]]:
    """Reads crawls or runs as dicts, with the field `starts`. It is one statement, so no delete can come between."""
    own = [name for name in fields if name != "starts"]
    of_list = [f"(SELECT {name} FROM start_list s WHERE s.id = start_list_id)" for name in StartList.__struct_fields__]
    rows = db.rows(f"SELECT {', '.join(of_list + own)} FROM {table} WHERE {condition}", values)
    return [
        dict(zip(own, rest, strict=True), starts=StartList(key, size, fingerprint, json.loads(head)))
        for key, size, fingerprint, head, *rest in rows
    ]


def start_urls(db: Database, starts: StartList) -> list[str]:
    if starts.size <= len(starts.head):
        return starts.head
    return zstd.decompress(db.value("SELECT urls FROM start_list WHERE id = ?", [starts.id])).decode().split("\n")
