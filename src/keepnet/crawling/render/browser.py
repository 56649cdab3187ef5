"""The system's Chromium, cut off from the network, and replaced now and then so that its memory stays flat."""

import asyncio
import importlib.util
import os
import re
import shutil
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from keepnet.errors import StartError, UsageError

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright

PAGES_FOR_A_BROWSER = 100
_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "msedge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
)
# Every request is answered by the crawler. What slips past that (a prefetch, WebRTC, the browser's own requests)
# finds that no name or address resolves.
_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
_CLOSING_TIME = 5.0


def find_browser(given: str | None) -> str:
    if importlib.util.find_spec("playwright") is None:
        raise UsageError("--render needs Playwright. Install it with: pip install 'keepnet[render]'")
    for name in [given] if given else _NAMES:
        if found := shutil.which(name):
            return found
    if given:
        raise UsageError(f"--browser: there is no program {given}. Give the path of Chromium or Chrome.")
    raise UsageError(
        "--render needs Chromium or Chrome. Install one (apt install chromium), or name it with --browser."
    )


def _wants_sandbox() -> bool:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom Chromium has none
    return not is_root and os.environ.get("KEEPNET_BROWSER_SANDBOX", "").lower() != "off"


def _explain(message: str) -> str:
    if _wants_sandbox() and re.search("sandboxing failed|usable sandbox|to new namespace", message):
        return (
            "its sandbox does not work here. Allow user namespaces, or in a container set KEEPNET_BROWSER_SANDBOX=off."
        )
    return f"{message.splitlines()[0]}. Name another with --browser."


class Browsers:
    def __init__(self, program: str, user_agent: str) -> None:
        self._program, self._user_agent = program, user_agent
        self._playwright: Playwright | None = None
        self._current: Browser | None = None
        self._uses = 0
        self._open: Counter[Browser] = Counter()
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def context(self) -> AsyncIterator["BrowserContext"]:
        """Yields a fresh profile for one page."""
        from playwright.async_api import Error

        browser = await asyncio.shield(self._browser())
        self._open[browser] += 1
        try:
            context = await browser.new_context(
                user_agent=self._user_agent, service_workers="block", accept_downloads=False
            )
            try:
                yield context
            finally:
                try:
                    await asyncio.wait_for(context.close(), _CLOSING_TIME)
                except (Error, TimeoutError):
                    self._uses = PAGES_FOR_A_BROWSER
        finally:
            self._open[browser] -= 1
            await self._retire()

    async def close(self) -> None:
        async with self._lock:
            self._current = None
            if self._playwright is not None:
                await self._playwright.stop()  # its driver ends every browser, as it does when we are killed

    async def _browser(self) -> "Browser":
        from playwright.async_api import Error, async_playwright

        async with self._lock:
            self._playwright = self._playwright or await async_playwright().start()
            if self._current is None or self._uses >= PAGES_FOR_A_BROWSER or not self._current.is_connected():
                try:
                    self._current = await self._playwright.chromium.launch(
                        executable_path=self._program,
                        args=_FLAGS,
                        chromium_sandbox=_wants_sandbox(),
                        handle_sigint=False,
                    )
                except Error as error:
                    raise StartError(f"Can't start {self._program}: {_explain(error.message)}") from error
                self._uses = 0
            self._uses += 1
            return self._current

    async def _retire(self) -> None:
        from playwright.async_api import Error

        for browser in [one for one, pages in self._open.items() if not pages and one is not self._current]:
            del self._open[browser]
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(browser.close(), _CLOSING_TIME)
