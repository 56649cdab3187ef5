"""Runs one function over many items in helper processes. An item that kills a helper is tried alone, then fails."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Generic, NamedTuple, Self, TypeVar, cast

from keepnet.errors import KeepnetError
from keepnet.procpool.main import HelperError, call
from keepnet.procpool.process import Helper

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Tag = TypeVar("Tag")

TIMEOUT = 60.0
_BATCH = 32
_BYTES_FOR_A_HELPER = 3 * 1024**2
_STARTS = 3
_CLOSED = KeepnetError("The helpers were stopped.")


class _Task(NamedTuple):
    item: object
    deliver: Callable[[object], None]
    timeout: float


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def helpers_for(processes: int | None, most: int = 16) -> int:
    """Counts helpers for work that leaves the parent idle: one for each core, or as asked, where 1 means none."""
    return min(cores(), most) if processes is None else processes * (processes > 1)


class Pool(Generic[Item, Answer]):
    """The function must be one that pickle can name. A batch is whatever has come in since the last."""

    def __init__(self, function: Callable[[Item], Answer], size: int, timeout: float = TIMEOUT) -> None:
        self._function, self._size, self._timeout = function, size, timeout
        self._tasks: deque[_Task] = deque()
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        self._helpers: set[Helper] = set()
        self._is_closed = False

    @property
    def backlog(self) -> int:
        """Counts the items that no helper has been given yet."""
        return len(self._tasks)

    def grow(self, most: int) -> None:
        """Allows one more helper."""
        self._size = min(self._size + 1, max(self._size, most))

    def submit(self, item: Item, deliver: Callable[[object], None], extra_timeout: float = 0) -> None:
        """Queues an item. `deliver` gets the answer or an exception, on another thread."""
        with self._changed:
            if self._is_closed:
                return deliver(_CLOSED)
            self._tasks.append(_Task(item, deliver, self._timeout + extra_timeout))
            if len(self._tasks) > 8 * len(self._threads):
                self._add_helper()
            self._changed.notify()
        return None

    def map(
        self, work: Iterable[tuple[Tag, Item | None]], inline: int = 0, weigh: Callable[[Item], int] = lambda _: 0
    ) -> Iterator[tuple[Tag, Answer | HelperError | None]]:
        """Yields answers in order, with a bounded number of items and of their bytes under way.

        The first `inline` items need no helper.
        """
        under_way: deque[tuple[Tag, Future[object], int]] = deque()
        load = 0
        for count, (tag, item) in enumerate(work):
            future: Future[object] = Future()
            if item is None:
                future.set_result(None)
            elif count < inline or not self._size:
                future.set_result(call(self._function, item))
            else:
                self.submit(item, future.set_result)
            under_way.append((tag, future, 0 if item is None else weigh(item)))
            load += under_way[-1][2]
            if len(under_way) > 1 and load > _BYTES_FOR_A_HELPER * len(self._threads):
                self._add_helper()
            # The window starts small, so that a reader who wants few answers causes little work.
            window = min(8 + count // 2, 4 * _BATCH * self._size)
            while under_way and (
                under_way[0][1].done()
                or len(under_way) > window
                or (load > _BYTES_FOR_A_HELPER * self._size and len(under_way) > self._size)
            ):
                tag, future, weight = under_way.popleft()
                load -= weight
                yield self._take(tag, future)
        while under_way:
            yield self._take(*under_way.popleft()[:2])

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            while self._tasks:
                self._tasks.popleft().deliver(_CLOSED)
            for helper in self._helpers:
                helper.kill()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add_helper(self) -> None:
        if len(self._threads) < self._size:
            self._threads.append(threading.Thread(target=self._serve, name="keepnet-helper", daemon=True))
            self._threads[-1].start()

    def _take(self, tag: Tag, future: Future[object]) -> tuple[Tag, Answer | HelperError | None]:
        answer = future.result()
        if isinstance(answer, Exception) and not isinstance(answer, HelperError):
            raise answer
        return tag, cast("Answer | HelperError | None", answer)

    def _serve(self) -> None:
        """Keeps a helper one batch ahead, so that it never waits for this thread to get its turn."""
        helper, asked = None, deque[list[_Task]]()
        while (batch := self._next_batch(wait=not asked)) or asked:
            try:
                if batch:
                    asked.append(batch)
                    helper = helper or self._start()
                    self._ask(helper, batch)
                if helper and (len(asked) > 1 or not batch):
                    answers = helper.answer()
                    _deliver(asked.popleft(), answers)
            except (OSError, KeepnetError):
                self._end(helper)
                helper = None
                for task in [task for tasks in asked for task in tasks]:
                    helper = self._try_alone(helper, task)
                asked.clear()
        self._end(helper)

    def _try_alone(self, helper: Helper | None, task: _Task) -> Helper | None:
        try:
            helper = helper or self._start()
            self._ask(helper, [task])
            _deliver([task], helper.answer())
        except KeepnetError as error:
            task.deliver(error)
        except OSError:
            self._end(helper)
            task.deliver(
                _CLOSED if self._is_closed else HelperError("it crashed the process that read it, or took too long")
            )
            return None
        return helper

    def _next_batch(self, *, wait: bool) -> list[_Task]:
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._is_closed or not wait)
            return [self._tasks.popleft() for _ in range(min(len(self._tasks), _BATCH))]

    def _ask(self, helper: Helper, tasks: list[_Task]) -> None:
        timeout = max((task.timeout for task in tasks), default=TIMEOUT)
        helper.ask(self._function, [task.item for task in tasks], timeout)

    def _start(self) -> Helper:
        """Starts a helper and tries it, so that one that can't start is not taken for a page that kills it."""
        for _ in range(_STARTS):
            with self._changed:
                if self._is_closed:
                    raise _CLOSED
                self._helpers.add(helper := Helper())
            try:
                self._ask(helper, [])
                helper.answer()
            except OSError:
                self._end(helper)
            else:
                return helper
        raise KeepnetError("A helper process ended as soon as it started. Try --processes 1.")

    def _end(self, helper: Helper | None) -> None:
        if helper is not None:
            with self._changed:
                self._helpers.discard(helper)
            helper.close()


def _deliver(tasks: list[_Task], answers: list[object]) -> None:
    for task, answer in zip(tasks, answers, strict=True):
        task.deliver(answer)
