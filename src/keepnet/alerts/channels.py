"""Sends one message to one address: a webhook through our own client, and any other through Apprise."""

import asyncio
import hashlib
import hmac
import logging
import re
import tempfile
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec

from keepnet.alerts.addresses import is_webhook, revealed, service_at, webhook_url
from keepnet.alerts.messages import Message
from keepnet.crawling.run.explanations import FAULTS
from keepnet.errors import UsageError
from keepnet.fetch.client import BrokenOffError, Client
from keepnet.fetch.cookies import CookieJar
from keepnet.fetch.guard import Guard
from keepnet.fetch.identity import Identity
from keepnet.fetch.request import Request, SizeLimits
from keepnet.model import is_success
from keepnet.settings.common import Settings
from keepnet.urls.addresses import Network
from keepnet.wording import one_line

_TIMEOUT = 10.0
# Where a chat service would make a mention or a disguised link of a page's text.
_MARKUP = re.compile(r"(?<=<)(?=[!@#]|\w+:)|(?<=@)(?=everyone|here|channel|all|room)|(?<=\])(?=\()")


def send(message: Message, address: str, secret: str | None) -> str | None:
    """Gives why it was not sent, in words that hold no secret."""
    try:
        if not is_webhook(place := revealed(address)):
            return _notify(place, message)
        body = msgspec.json.encode(message)
        headers = ["Content-Type: application/json", f"X-Keepnet-Id: {message.id}"]
        if secret:
            signature = hmac.new(revealed(secret).encode(), body, hashlib.sha256).hexdigest()
            headers.append(f"X-Keepnet-Signature: sha256={signature}")
        if "@" in (parts := urlsplit(place)).netloc:
            account, _, host = parts.netloc.rpartition("@")
            headers.append(f"Authorization: Basic {b64encode(unquote(account).encode()).decode()}")
            place = parts._replace(netloc=host).geturl()
        request = Request(webhook_url(place), SizeLimits(4096, 4096), "POST", tuple(headers), body)
    except UsageError as error:
        return str(error)
    with ThreadPoolExecutor(1) as thread:  # the caller's may have an event loop, as a notebook's does
        return thread.submit(asyncio.run, _post(request)).result()


async def _post(request: Request) -> str | None:
    # The store's owner gave the address, so it may be a private one.
    identity, guard = Identity(Settings(timeout=_TIMEOUT), [], {}), Guard(Network.LINK_LOCAL, {})
    with (
        tempfile.TemporaryDirectory(prefix="keepnet-") as spool,
        closing(Client(identity, CookieJar(), guard, Path(spool), 1)) as client,
    ):
        try:
            response = await client.resolve(request.url) or await client.fetch(request, lambda age, _: age > _TIMEOUT)
        except BrokenOffError:
            return f"it did not answer in {_TIMEOUT:g} s"
        response.discard()
    if response.status is None:
        return FAULTS[response.fault].text if response.fault else "it gave no answer"
    redirect = ", a redirect. Give the address that it leads to" * (300 <= response.status < 400)
    return None if is_success(response.status) else f"it answered HTTP {response.status}{redirect}"


def _notify(address: str, message: Message) -> str | None:
    from apprise import Apprise, LogCapture, NotifyFormat

    sender = Apprise(service_at(address))
    title, text = message.title, message.text
    if not address.lower().startswith("mailto"):
        title, text = (_MARKUP.sub("\u200b", one) for one in (title, text))
    with LogCapture(level=logging.WARNING, fmt="%(message)s") as captured:  # type: ignore[no-untyped-call]
        if sender.notify(body=text, title=title, body_format=NotifyFormat.TEXT):
            return None
        said = captured.getvalue()
    for word in sorted(re.findall(r"[^/:@?&=]{4,}", address.partition("://")[2]), key=len, reverse=True):
        said = said.replace(word, "…").replace(unquote(word), "…")
    return one_line(said, 300).rstrip(".") or "the service did not take it"
