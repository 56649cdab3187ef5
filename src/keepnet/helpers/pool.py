"""Runs one function over many items in helper processes. An item that kills a helper is tried alone, then fails."""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar, cast

from keepnet.errors import KeepnetError
from keepnet.helpers.main import HelperError, call

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Tag = TypeVar("Tag")

PATIENCE = 60.0
_BATCH = 32
_CLOSED = KeepnetError("The helpers were stopped.")


class _Task(NamedTuple):
    item: object
    deliver: Callable[[object], None]
    patience: float


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def helpers_for(processes: int | None, most: int = 16) -> int:
    """For work that leaves the parent idle: one for each core, or as many as were asked for, where 1 means none."""
    return min(cores(), most) if processes is None else processes * (processes > 1)


class Pool(Generic[Item, Answer]):
    """The function must be one that pickle can name. A batch is whatever has come in since the last."""

    def __init__(self, function: Callable[[Item], Answer], size: int, patience: float = PATIENCE) -> None:
        self._function, self._size, self._patience = function, size, patience
        self._tasks: deque[_Task] = deque()
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._is_closed = False

    def submit(self, item: Item, deliver: Callable[[object], None], extra_patience: float = 0) -> None:
        """`deliver` gets the answer or an exception, on another thread."""
        with self._changed:
            if self._is_closed:
                return deliver(_CLOSED)
            self._tasks.append(_Task(item, deliver, self._patience + extra_patience))
            if len(self._threads) < self._size and len(self._tasks) > 8 * len(self._threads):
                self._threads.append(threading.Thread(target=self._serve, name="keepnet-helper", daemon=True))
                self._threads[-1].start()
            self._changed.notify()
        return None

    def map(
        self, work: Iterable[tuple[Tag, Item | None]], inline: int = 0
    ) -> Iterator[tuple[Tag, Answer | HelperError | None]]:
        """Answers in order, with a bounded number under way. The first `inline` items need no helper."""
        under_way: deque[tuple[Tag, Future[object]]] = deque()
        for count, (tag, item) in enumerate(work):
            future: Future[object] = Future()
            if item is None:
                future.set_result(None)
            elif count < inline or not self._size:
                future.set_result(call(self._function, item))
            else:
                self.submit(item, future.set_result)
            under_way.append((tag, future))
            # The window starts small, so that a reader who wants few answers causes little work.
            while under_way and (
                under_way[0][1].done() or len(under_way) > min(8 + count // 2, 4 * _BATCH * self._size)
            ):
                yield self._take(*under_way.popleft())
        while under_way:
            yield self._take(*under_way.popleft())

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            while self._tasks:
                self._tasks.popleft().deliver(_CLOSED)
            for process in self._processes:
                process.kill()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self, tag: Tag, future: Future[object]) -> tuple[Tag, Answer | HelperError | None]:
        answer = future.result()
        if isinstance(answer, Exception) and not isinstance(answer, HelperError):
            raise answer
        return tag, cast("Answer | HelperError | None", answer)

    def _serve(self) -> None:
        process = None
        while batch := self._next_batch():
            attempts = deque([(batch, False)])
            while attempts:
                tasks, is_last_try = attempts.popleft()
                try:
                    if self._is_closed:
                        raise _CLOSED
                    process = process or self._spawn()
                    answers = self._ask(process, tasks)
                except KeepnetError as error:
                    answers = [error] * len(tasks)
                except (OSError, EOFError, pickle.PickleError):
                    process = self._reap(process)
                    if not is_last_try or self._is_closed:
                        attempts += [([task], True) for task in tasks]
                        continue
                    answers = [HelperError("it crashed the process that read it, or took too long")]
                for task, answer in zip(tasks, answers, strict=True):
                    task.deliver(answer)
        self._reap(process)

    def _next_batch(self) -> list[_Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._is_closed)
            count = 0 if self._is_closed else min(len(self._tasks), _BATCH)
            return [self._tasks.popleft() for _ in range(count)]

    def _ask(self, process: subprocess.Popen[bytes], tasks: list[_Task]) -> list[object]:
        assert process.stdin and process.stdout
        request = (
            max((task.patience for task in tasks), default=PATIENCE),
            self._function,
            [task.item for task in tasks],
        )
        process.stdin.write(pickle.dumps(request, pickle.HIGHEST_PROTOCOL))
        process.stdin.flush()
        return list(pickle.load(process.stdout))

    def _spawn(self, tries: int = 3) -> subprocess.Popen[bytes]:
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "keepnet.helpers"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=child_environment(),
                start_new_session=True,  # keeps Ctrl-C from it
            )
        except OSError as error:
            raise KeepnetError(f"Can't start a helper process: {error.strerror}. Try --processes 1.") from error
        _widen_pipes(process)
        with self._changed:
            self._processes.add(process)
            if self._is_closed:
                process.kill()
        try:  # a helper that can't start must not be taken for a page that kills it
            self._ask(process, [])
        except (OSError, EOFError, pickle.PickleError) as error:
            self._reap(process)
            if tries > 1 and not self._is_closed:
                return self._spawn(tries - 1)
            raise KeepnetError("A helper process ended as soon as it started. Try --processes 1.") from error
        return process

    def _reap(self, process: subprocess.Popen[bytes] | None) -> subprocess.Popen[bytes] | None:
        if process is not None:
            with self._changed:
                self._processes.discard(process)
            process.kill()
            with suppress(OSError), process:
                pass
        return None


def child_environment() -> dict[str, str]:
    """In which `python -P -m keepnet…` finds this very package. -P keeps the working folder from shadowing modules."""
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths))}


def _widen_pipes(process: subprocess.Popen[bytes]) -> None:
    """So that a batch crosses in one write, where the system allows that."""
    if sys.platform == "linux":
        import fcntl

        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1024**2)
