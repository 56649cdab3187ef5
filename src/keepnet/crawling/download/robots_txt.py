"""What a robots.txt says to one crawler (RFC 9309)."""

import math
import re
from functools import cached_property, lru_cache

from protego import Protego

# The RFC asks that at least 500 KiB be read.
MAX_SIZE = 512 * 1024


class RobotsTxt:
    def __init__(self, body: bytes, agent: str) -> None:
        if body.startswith((b"\xff\xfe", b"\xfe\xff")):
            body = body.decode("utf-16", "replace").encode()
        body = re.sub(rb"^\xef(\xbb\xbf?)?", b"", body)
        if len(body) >= MAX_SIZE:
            body = body[: body.rfind(b"\n") + 1]  # half a rule would bar more than was meant
        text = body.decode("utf-8", "surrogateescape")
        # A byte that is not UTF-8 can only match a URL in its escaped form.
        text = re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", text)
        # "User-agent: Keepnet/1.0" means us.
        text = re.sub(r"(?im)^([ \t]*user-agent[ \t]*:[ \t]*[\w-]+)[ /][^\r\n]*", r"\1", text)
        self._parsed, self._agent = Protego.parse(text), agent
        self._is_empty = not text.strip()

    def allows(self, url: str) -> bool:
        return self._is_empty or self._parsed.can_fetch(url, self._agent)

    @cached_property
    def crawl_delay(self) -> float:
        delay = self._parsed.crawl_delay(self._agent) or 0
        return delay if 0 < delay < math.inf else 0

    @property
    def sitemaps(self) -> list[str]:
        return list(self._parsed.sitemaps)


@lru_cache(maxsize=8)
def parse_robots(body: bytes, agent: str) -> RobotsTxt:
    """Parses a file. The last few are shared, since many hosts have the same one or none."""
    return RobotsTxt(body, agent)


def product_token(user_agent: str) -> str:
    """Gives the name that robots.txt knows a crawler by: `Mozilla/5.0 (compatible; Foobot/1.0)` is foobot."""
    found = re.search(r"compatible;\s*([\w-]+)", user_agent) or re.match(r"\s*([\w-]+)", user_agent)
    return found[1].lower() if found else "keepnet"
