"""A fetcher's own process. Its standard input is a socket to the coordinator, and it ends when that closes."""

import asyncio
import gc
import logging
import os
import pickle
import socket

from keepnet.crawling.messages import Failed, Log, Send, ToFetcher
from keepnet.crawling.parser import ChildParser
from keepnet.crawling.processes.channel import Channel, read_frame
from keepnet.crawling.processes.setup import FetcherSetup, run_loop, running_fetcher
from keepnet.procpool.main import collect_garbage_seldom
from keepnet.store.archive.writer import SegmentWriter
from keepnet.store.storage import Storage


class _LogForwarder(logging.Handler):
    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send, self._loop = send, asyncio.get_running_loop()

    def emit(self, record: logging.LogRecord) -> None:
        self._loop.call_soon_threadsafe(self._send, Log(record.levelno, record.getMessage()))


async def serve(connection: socket.socket, setup: FetcherSetup, log_level: int) -> None:
    inbox: asyncio.Queue[ToFetcher | None] = asyncio.Queue()
    channel = Channel(ToFetcher, inbox.put_nowait, lambda: inbox.put_nowait(None))
    await asyncio.get_running_loop().connect_accepted_socket(lambda: channel, connection)
    logging.getLogger("keepnet").addHandler(_LogForwarder(channel.send))
    logging.getLogger("keepnet").setLevel(log_level)
    try:
        with Storage(setup.place) as storage, SegmentWriter(storage, storage.archive) as writer:
            async with running_fetcher(setup, storage, writer, ChildParser(1), channel.send) as (fetcher, _):
                gc.freeze()
                while (message := await inbox.get()) is not None and not channel.transport.is_closing():
                    fetcher.receive(message)
    except Exception as error:
        channel.send(Failed(error))
        while not channel.transport.is_closing():
            await asyncio.sleep(0.05)
    os._exit(0)  # all is closed, and the coordinator is waiting


if __name__ == "__main__":
    collect_garbage_seldom()
    to_coordinator = socket.socket(fileno=os.dup(0))
    run_loop(
        serve(to_coordinator, *pickle.loads(read_frame(lambda size: to_coordinator.recv(size, socket.MSG_WAITALL))))
    )
