"""Takes a few of many things, the same few each time."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def spread(things: Sequence[T], most: int) -> list[T]:
    """Takes some things at even steps, with the first and the last among them."""
    if len(things) <= most:
        return list(things)
    return [things[index * (len(things) - 1) // max(1, most - 1)] for index in range(most)]
