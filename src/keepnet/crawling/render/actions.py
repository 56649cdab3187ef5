"""Scrolls and clicks in a page until nothing new appears."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from keepnet.model import Note
from keepnet.settings.following import Following

if TYPE_CHECKING:
    from playwright.async_api import Page

_PATIENCE = 2.0  # seconds with no request, in which a timer of the page's may yet bring more
_MORE_THAN_A_NOTICE = 40  # characters. Less may only be "Loading…"
_STEPS_FOR_AN_ACTION = 20  # going through what is there already is no action, but it must end too


class Actions:
    def __init__(self, page: "Page", following: Following, settle: Callable[[], Awaitable[None]]) -> None:
        """`settle` waits until the page's requests are answered and it has stopped changing."""
        self._page, self._following, self._settle = page, following, settle
        self._size = self._height = 0  # the most so far: of its text, and of what can be scrolled
        self.count = self.steps = 0
        self.grew_at = time.monotonic()

    async def run(self) -> tuple[Note | None, str | None]:
        """Gives a note and its detail, if the page may have more."""
        following, clicks = self._following, 0
        await self._measure(is_click=False)
        while True:
            state = await self._call("state", following.click)
            if not (scrolls := following.scroll and state["canScroll"]) and not state["canClick"]:
                if (following.scroll or clicks) and await self._wait_for_more(is_click=False):
                    continue
                return (Note.NO_BUTTON, following.click) if following.click and not clicks else (None, None)
            if self.count >= following.max_actions or self.steps >= _STEPS_FOR_AN_ACTION * following.max_actions:
                return Note.ACTIONS_CUT, f"--max-actions is {following.max_actions:,}"
            self.steps += 1
            if scrolls:
                height = self._height
                await self._call("scroll")
                await self._settle()
                await self._measure(is_click=False)
                self.count += self._height > height
            else:
                self.count, clicks = self.count + 1, clicks + 1
                await self._call("click", following.click)
                await self._call("clicked", await self._wait_for_more(is_click=True))

    async def _wait_for_more(self, *, is_click: bool) -> bool:
        size, height = self._size, self._height
        await self._settle()
        deadline = time.monotonic() + _PATIENCE
        while await self._measure(is_click=is_click) <= size + _MORE_THAN_A_NOTICE and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
            await self._settle()
        if is_click:
            return self._size > size
        # A clock's text grows too, but it gives nothing to do.
        state = await self._call("state", self._following.click)
        self.count += self._height > height
        is_more = self._size > size + _MORE_THAN_A_NOTICE and self.count < self._following.max_actions
        self.count += is_more and self._height == height
        return bool(is_more or state["canClick"] or (self._following.scroll and state["canScroll"]))

    async def _measure(self, *, is_click: bool) -> int:
        size, height = await self._call("record", is_click)
        if size > self._size:
            self.grew_at = time.monotonic()
        self._size, self._height = max(self._size, size), max(self._height, height)
        return self._size

    async def _call(self, name: str, argument: object = None) -> Any:
        return await self._page.evaluate(f"argument => window.__keepnet.{name}(argument)", argument)
