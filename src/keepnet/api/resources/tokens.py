"""Tokens for the HTTP API: making, finding and revoking them."""

import hashlib
import secrets

from keepnet.api.stores import Store, storage_of
from keepnet.errors import NotFoundError, did_you_mean
from keepnet.settings.values import crawl_name
from keepnet.store.rows import tokens
from keepnet.store.rows.tokens import Token as Token

_PREFIX = "keepnet_"  # so that a scanner for secrets can know one


def create(store: Store, name: str, *, can_change: bool) -> str:
    """Gives a new token, which can't be had again. It replaces any of that name."""
    text = _PREFIX + secrets.token_urlsafe(32)
    tokens.save_token(storage_of(store).db, crawl_name(name), _digest_of(text), can_change=can_change)
    return text


def list_tokens(store: Store) -> dict[str, Token]:
    return {token.name: token for token in tokens.all_tokens(storage_of(store).db)}


def find(store: Store, text: str) -> Token | None:
    return tokens.token_with_digest(storage_of(store).db, _digest_of(text))


def revoke(store: Store, name: str) -> None:
    if not tokens.delete_token(storage_of(store).db, crawl_name(name)):
        hint = did_you_mean(name, list_tokens(store)) or " `keepnet token` lists them."
        raise NotFoundError(f"The store has no token {name}.{hint}")


def _digest_of(text: str) -> str:
    # A token is 256 random bits, so it needs no salt and no slow hash.
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()
