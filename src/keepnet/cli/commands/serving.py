"""The commands that serve the store to a browser: the web admin, and replay."""

import importlib.util
import sys
from pathlib import Path

import click

from keepnet.cli.commands.answers import opened
from keepnet.cli.options import command
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.wording import plural


@command("serve", "keepnet serve", "keepnet serve --public-url https://keepnet.example --allow-env SHOP_PASSWORD")
@click.option("--bind", default="127.0.0.1:8400", metavar="HOST:PORT", help="Default 127.0.0.1:8400.")
@click.option("--public-url", metavar="URL", help="Where a reverse proxy serves it.")
@click.option("--allow-path", multiple=True, metavar="DIR", help="Forms and the API may name files under this folder.")
@click.option("--allow-env", multiple=True, metavar="NAME", help="They may name this variable, as env:NAME.")
@click.option("--allow-module", multiple=True, metavar="NAME", help="They may name this module's functions as hooks.")
def serve(
    terminal: Terminal,
    bind: str,
    public_url: str | None,
    allow_path: tuple[str, ...],
    allow_env: tuple[str, ...],
    allow_module: tuple[str, ...],
) -> None:
    """Run schedules, and a web admin and an HTTP API."""
    _need_extra(terminal)
    from keepnet.api.resources.stores import info
    from keepnet.settings.binding import listen
    from keepnet.settings.values import url
    from keepnet.urls.normal import path_of
    from keepnet.web import serving
    from keepnet.web.setup import Server

    if public_url and path_of(public_url := url(public_url)) != "/":
        raise UsageError("--public-url: the admin needs a host of its own, with no path. Write https://keepnet.example")

    def announce(text: str) -> None:
        terminal.print(text)
        sys.stdout.flush()

    with listen(bind) as listener, opened(terminal, create=True) as store:
        paths = tuple(Path(path).expanduser().resolve() for path in allow_path)
        serving.serve(
            store,
            listener,
            Server(
                info(store).place,
                public_url=public_url,
                allowed_paths=paths,
                allowed_variables=allow_env,
                allowed_modules=allow_module,
            ),
            announce,
        )


@command("replay", "keepnet replay", "keepnet replay shop --at 2026-03-01")
@click.argument("name", required=False)
@click.option("--at", metavar="TIME", help="Begin with the site as it stood then. Default: the newest.")
@click.option("--bind", default="127.0.0.1:8401", metavar="HOST:PORT", help="On loopback. Default 127.0.0.1:8401.")
def replay(terminal: Terminal, name: str | None, at: str | None, bind: str) -> None:
    """Browse stored sites as they were at any time.

    Addresses have the form /20260301093000/URL. No script runs, and nothing reaches the live web.
    """
    from keepnet.api.resources.replaying import replay_server

    with opened(terminal) as store:
        server = replay_server(store, name, at, bind)
    with server:
        names = server.crawls[0] if len(server.crawls) == 1 else plural(len(server.crawls), "crawl")
        terminal.print(f"Replaying {names} at {server.url}")
        sys.stdout.flush()
        server.serve_forever()


@command("password", "keepnet password", "keepnet password guest --read-only")
@click.argument("user", default="admin")
@click.option("--read-only/--can-change", default=None, help="Default: as the user is; a new one is read-only.")
def password(terminal: Terminal, user: str, read_only: bool | None) -> None:
    """Give a user of the web admin a new password.

    The user is made if need be. For admin, KEEPNET_ADMIN_PASSWORD is taken if it is set.
    """
    _need_extra(terminal)
    from keepnet.api.resources.stores import info
    from keepnet.web.accounts import set_password
    from keepnet.web.setup import Server, set_up

    with opened(terminal) as store:
        set_up(store, Server(info(store).place))
        made = set_password(user, read_only=read_only)
    terminal.print(made) if made else terminal.say(f"{user} now has the password in KEEPNET_ADMIN_PASSWORD.")


def _need_extra(terminal: Terminal) -> None:
    if not all(map(importlib.util.find_spec, ("django", "ninja", "unfold", "waitress", "whitenoise"))):
        raise UsageError("The web admin needs Django. Install it with: pip install 'keepnet[web]'")
