"""Messages over a socket, in MessagePack."""

import asyncio
import pickle
import traceback
from collections.abc import Callable
from typing import Any, cast

import msgspec

from keepnet.errors import KeepnetError

_HEADER = 4


def frame(data: bytes) -> bytes:
    return len(data).to_bytes(_HEADER) + data


def read_frame(read: Callable[[int], bytes]) -> bytes:
    return read(int.from_bytes(read(_HEADER)))


class Channel(asyncio.Protocol):
    def __init__(self, incoming: Any, on_message: Callable[[Any], None], on_closed: Callable[[], None]) -> None:
        """`incoming` is the type of the messages that the other end sends."""
        # Not strict, since SQLite gives its booleans as numbers.
        self._decode = msgspec.msgpack.Decoder(
            incoming, strict=False, dec_hook=lambda _, data: pickle.loads(data)
        ).decode
        self._encode = msgspec.msgpack.Encoder(enc_hook=_pickled).encode
        self._on_message, self._on_closed = on_message, on_closed
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)

    def send(self, message: object) -> None:
        if not self.transport.is_closing():
            self.transport.write(frame(self._encode(message)))

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _HEADER and len(buffer) >= (end := _HEADER + int.from_bytes(buffer[:_HEADER])):
            message = self._decode(buffer[_HEADER:end])
            del buffer[:end]
            self._on_message(message)

    def connection_lost(self, error: Exception | None) -> None:
        self._on_closed()


def _pickled(error: Exception) -> bytes:
    if not isinstance(error, KeepnetError | OSError):  # a fault of ours, whose traceback is wanted
        error = RuntimeError("A fetcher failed:\n" + "".join(traceback.format_exception(error)))
    return pickle.dumps(error)
