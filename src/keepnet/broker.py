"""The broker. The database holds all work, and a message only says that there is some, so any may be lost."""

import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit, urlunsplit

from keepnet.errors import StoreError, UnreachableError, UsageError
from keepnet.settings.secrets import WITHHELD
from keepnet.wording import without_password

WORK, CHECK, ALERTS = "keepnet.work", "keepnet.check", "keepnet.alerts"  # the tasks' names
_TIMEOUTS = {"socket_connect_timeout": 5, "socket_timeout": 10, "socket_keepalive": True}


def to_save(given: str) -> str:
    """Gives a broker's URL as the store keeps it, with no password."""
    address, mark, query = given.partition("?")
    address = re.sub(r"^(\w+://[^:@/]*:).+@", rf"\1{WITHHELD}@", address)
    return address + mark + re.sub(r"(?i)(password=)[^&]*", rf"\1{WITHHELD}", query)


def url_of(saved: str) -> str:
    url = os.environ.get("KEEPNET_BROKER") or saved
    if url.startswith("env:") and not (url := os.environ.get(variable := url[4:], "")):
        raise UsageError(f"The store's broker is named by the variable {variable}. Set it to redis://HOST:PORT first.")
    if WITHHELD in url:
        raise UsageError("The broker's password is not kept in the store. Set KEEPNET_BROKER to its whole URL.")
    return checked(url)


def checked(url: str) -> str:
    if not re.fullmatch(r"rediss?://([^/?#@\s]*@)?([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/\d*)?(\?\S*)?", url):
        raise UsageError("Can't read the broker's URL. Write redis://HOST:PORT/0, and percent-encode a password in it.")
    return url


def _for_celery(url: str) -> str:
    """Spells a URL so that Celery reads it as redis-py does: with the login of its query, and verifying TLS."""
    parts = urlsplit(url)
    query, address = dict(parse_qsl(parts.query)), parts.netloc
    user, password = (quote(query.pop(name, ""), safe="") for name in ("username", "password"))
    if user or password:
        address = f"{parts.username or user}:{parts.password or password}@{address.rpartition('@')[2]}"
    if parts.scheme == "rediss":
        query.setdefault("ssl_cert_reqs", "required")
        query.setdefault("ssl_check_hostname", str(query["ssl_cert_reqs"].lower() not in ("none", "cert_none")))
    return urlunsplit((parts.scheme, address, parts.path or "/", urlencode(query), ""))


def celery_app(url: str, store_id: str) -> Any:
    from celery import Celery

    own_url = _for_celery(url)

    class App(Celery):  # type: ignore[misc]
        """Uses the store's broker, though CELERY_BROKER_URL may name another program's."""

        def connection_for_read(self, url: object = None, **options: Any) -> Any:
            return super().connection_for_read(own_url, **options)

        def connection_for_write(self, url: object = None, **options: Any) -> Any:
            return super().connection_for_write(own_url, **options)

    app = App("keepnet", set_as_current=False)
    app.conf.update(
        broker_url=own_url,
        # Stores may share a Redis.
        broker_transport_options=_TIMEOUTS | {"global_keyprefix": f"keepnet-{store_id}:"},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_publish_retry=False,
        task_ignore_result=True,
    )
    return app


def check(url: str) -> None:
    import redis

    shown = without_password(url)
    try:
        with redis.Redis.from_url(url, **_TIMEOUTS) as client:
            client.ping()
    except redis.AuthenticationError:
        raise StoreError(f"The broker {shown} refused the login. Check the password in its URL.") from None
    except (redis.RedisError, ValueError, TypeError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):  # redis-py keeps only the text
            raise StoreError(
                f"The broker {shown} has a certificate that is not trusted. Add ?ssl_ca_certs=FILE to the URL."
            ) from None
        raise UnreachableError(
            f"Can't reach the broker {shown}. Check the host and port, and that Redis is running."
        ) from None


def send(app: Any, task: str, queue: str, *arguments: object) -> bool:
    """Sends a task's message, and gives False if the broker is down."""
    from kombu.exceptions import KombuError
    from redis import RedisError

    with suppress(KombuError, RedisError, OSError), app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        app.send_task(task, arguments, queue=queue, connection=connection, ignore_result=True)
        return True
    return False
