"""Lets a page's scripts read the run's cookies, and takes those that they set into its jar."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from keepnet.fetch.cookies import CookieJar
from keepnet.urls.normal import hostname_of

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext


class ScriptCookies:
    def __init__(self, jar: CookieJar, context: "BrowserContext") -> None:
        self._jar, self._context = jar, context
        self._lines: list[bytes] = []  # as the browser last had them
        self._from_servers: set[str] = set()
        self.has_changed = False

    async def give(self, url: str) -> None:
        from playwright.async_api import Error

        for line in self._jar.lines_for(hostname_of(url)):
            if not line.startswith(b"#HttpOnly_"):
                with suppress(Error):  # one that a browser would not have taken either
                    await self._context.add_cookies([_cookie_of(line)])
        self._lines = await self._read()

    def note_answer(self, headers: dict[str, str]) -> None:
        """Notes what a server has set. The jar has that already, and may have had a newer value since."""
        self._from_servers.update(re.findall(r"(?m)^\s*([^;\n]*)", headers.get("set-cookie", "")))

    async def take(self) -> None:
        before, after = self._lines, await self._read()
        self._lines = after
        from_servers = [line for line in after if "=".join(line.decode().split("\t")[5:]) in self._from_servers]
        if set(before := before + from_servers) != set(after):
            self.has_changed = True
            self._jar.note_answer(before, after)

    async def _read(self) -> list[bytes]:
        cookies = await self._context.cookies()
        return [_line_of(one) for one in cookies if one["name"] and not one["httpOnly"] and "\t" not in one["name"]]


def _cookie_of(line: bytes) -> Any:
    domain, _, path, is_secure, expires, name, value = [*line.decode("utf-8", "replace").split("\t"), ""][:7]
    cookie = {"domain": domain, "path": path, "secure": is_secure == "TRUE", "name": name, "value": value}
    return cookie | {"expires": min(int(expires), 2**37) or -1}


def _line_of(cookie: Any) -> bytes:
    flags = [str(flag).upper() for flag in (cookie["domain"].startswith("."), cookie["secure"])]
    fields = (cookie["domain"], flags[0], cookie["path"], flags[1], str(max(0, int(cookie["expires"]))))
    return "\t".join([*fields, cookie["name"], cookie["value"]]).encode("utf-8", "replace")
