"""Starts the server."""

import socket
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from waitress.server import create_server
from waitress.task import ErrorTask

from keepnet.api.resources import stores
from keepnet.api.stores import Store
from keepnet.output.writers import json_of
from keepnet.settings.binding import listening_url
from keepnet.web.accounts import ADMIN, create_first_user
from keepnet.web.setup import Server, set_up
from keepnet.web.supervisor import the_supervisor

_THREADS = 16
_LARGEST_BODY = 2**21


class _EarlyError(ErrorTask):
    """Refuses a request that is too large or malformed before it is read. For the API, it does so in JSON."""

    def execute(self) -> None:
        error: Any = getattr(self.request, "error", None)
        if error and getattr(self.request, "path", "").startswith("/api/"):
            hint = f"A request's body may have up to {_LARGEST_BODY // 2**20} MB." if error.code == 413 else error.body
            answer = (f"{error.code} {error.reason}", [("Content-Type", "application/json")], json_of({"error": hint}))
            error.to_response = lambda *_: answer
        super().execute()


def serve(store: Store, listener: socket.socket, server: Server, announce: Callable[[str], None]) -> None:
    """Serves the admin until SIGINT or SIGTERM."""
    host = listener.getsockname()[0]
    set_up(store, replace(server, host=host, has_workers=stores.info(store).broker is not None))
    from django.core.wsgi import get_wsgi_application

    waitress = create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=_THREADS,
        ident="Keepnet",
        max_request_body_size=_LARGEST_BODY,
        clear_untrusted_proxy_headers=False,  # the throttle decides whose to believe
        channel_request_lookahead=1,  # so that a query can see that its browser has gone
    )
    waitress.channel_class.error_task_class = _EarlyError  # type: ignore[union-attr]
    if password := create_first_user():
        announce(f"Log in as {ADMIN} with the password {password}\nIt is shown once; `keepnet password` makes another.")
    the_supervisor().start()
    announce(f"Serving {stores.info(store).name} at {listening_url(listener)}")
    try:
        waitress.run()
    finally:
        the_supervisor().close()
