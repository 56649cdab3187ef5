"""Limits a fetcher's requests in flight. Slow and dead hosts get only the slots that quick ones are not asking for."""

import asyncio
import math
import time
from collections import deque

SLOW = 2.0  # seconds for one request
_SLOW_SHARE = 32  # one slot in so many is theirs in any case, so that they are never starved
_QUICK_SHARE = 16  # and one in so many never is


class Slots:
    def __init__(self, count: int) -> None:
        self._count = count
        # Each pair is for quick hosts and for slow ones.
        self._used = [0, 0]
        self._waiting: tuple[deque[asyncio.Future[None]], ...] = (deque(), deque())
        self._peaks = deque([(time.monotonic(), 0)] * 2, maxlen=2)  # of the quick hosts' demand, lately
        self._earned = 0

    @property
    def held(self) -> int:
        """Gives its count, or more while requests that were let in under a larger one go on."""
        return max(self._count, sum(self._used))

    def resize(self, count: int) -> None:
        self._count = count
        self._hand_out()

    async def take(self, is_slow: bool) -> None:
        if not self._waiting[is_slow] and self._has_room(is_slow) and (is_slow or not self._is_slow_ones_turn()):
            self._used[is_slow] += 1
            return
        self._waiting[is_slow].append(turn := asyncio.get_running_loop().create_future())
        try:
            while not turn.done():
                # The room for slow hosts also grows with time, when quick ones have stopped asking.
                await (asyncio.wait([turn], timeout=SLOW) if is_slow else turn)
                self._hand_out()
        except asyncio.CancelledError:
            if not turn.cancel() and not turn.cancelled():
                self.give_back(is_slow)
            raise

    def give_back(self, is_slow: bool, *, was_answered: bool = False) -> None:
        self._note_demand()
        self._used[is_slow] -= 1
        self._earned = min(self._count, self._earned + (was_answered and not is_slow))
        self._hand_out()

    def turn_slow(self) -> None:
        """Moves a request that was taken for a quick one among the slow."""
        self._used[False] -= 1
        self._used[True] += 1

    def must_make_way(self) -> bool:
        """Says whether a request that has had no answer should be broken off, to be sent again as a slow one.

        Each takes one quick answer to earn, so nothing is sent twice where all hosts are slow.
        """
        is_in_the_way = bool(self._waiting[False]) and self._used[True] > self._room_for_slow() and self._earned > 0
        self._earned -= is_in_the_way
        return is_in_the_way

    def _hand_out(self) -> None:
        while self._waiting[False] or self._waiting[True]:
            is_slow = self._is_slow_ones_turn()
            if not (self._waiting[is_slow] and self._has_room(is_slow)):
                return
            if not (turn := self._waiting[is_slow].popleft()).done():
                self._used[is_slow] += 1
                turn.set_result(None)

    def _is_slow_ones_turn(self) -> bool:
        return bool(self._waiting[True]) and self._used[True] < self._room_for_slow()

    def _has_room(self, is_slow: bool) -> bool:
        return sum(self._used) < self._count and not (is_slow and self._used[True] >= self._room_for_slow())

    def _room_for_slow(self) -> int:
        self._note_demand()
        wanted = max(math.ceil(self._count / _QUICK_SHARE), *(peak for _, peak in self._peaks))
        return max(1, self._count // _SLOW_SHARE, self._count - wanted)

    def _note_demand(self) -> None:
        now, demand = time.monotonic(), self._used[False] + len(self._waiting[False])
        since, peak = self._peaks[-1]
        if now > since + SLOW / 2:
            self._peaks.append((now, demand))
        elif demand > peak:
            self._peaks[-1] = (since, demand)


class HostSlots:
    """A semaphore whose size can change, and that serves its waiters in order."""

    __slots__ = ("_count", "_used", "_waiting")

    def __init__(self, count: int) -> None:
        self._count, self._used = count, 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def resize(self, count: int) -> None:
        self._count = count
        self._hand_out()

    async def take(self) -> None:
        if self._used < self._count:
            self._used += 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        self._used -= 1
        self._hand_out()

    def _hand_out(self) -> None:
        while self._waiting and self._used < self._count:
            if not (turn := self._waiting.popleft()).done():
                self._used += 1
                turn.set_result(None)
