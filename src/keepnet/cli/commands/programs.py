"""The commands for other programs: tokens for the HTTP API, and the MCP server."""

import importlib.util

import click

from keepnet import clock
from keepnet.cli.commands.answers import opened
from keepnet.cli.options import command
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError


@command("token", "keepnet token reports", "keepnet token deploy --can-change", "keepnet token deploy --revoke")
@click.argument("name", required=False)
@click.option("--can-change", is_flag=True, help="It may also start, change and delete things. Default: it only reads.")
@click.option("--revoke", is_flag=True, help="End the token of that name.")
def token(terminal: Terminal, name: str | None, can_change: bool, revoke: bool) -> None:
    """Make, list or revoke tokens for the HTTP API.

    A new token is printed once, and replaces any of its name. With no name, they are listed.
    """
    from keepnet.api.resources import tokens
    from keepnet.settings.values import crawl_name

    if (can_change and revoke) or (name is None and (can_change or revoke)):
        raise UsageError("Give a name, and at most one of --can-change and --revoke.")
    with opened(terminal, create=name is not None and bool(crawl_name(name)) and not revoke) as store:
        known = tokens.list_tokens(store)
        if name is None:
            rights = ("only read", "read and change")
            rows = [(one.name, rights[one.can_change], clock.readable(one.made_at)) for one in known.values()]
            terminal.print_table(("Token", "May", "Made (UTC)"), rows) if rows else terminal.say("There is no token.")
        elif revoke:
            tokens.revoke(store, name)
            terminal.say(f"Revoked {name}.")
        else:
            click.echo(tokens.create(store, name, can_change=can_change))
            if name in known:
                terminal.say(f"This replaces the earlier token {name}, which no longer works.")


@command("mcp", "keepnet mcp --store /data/keepnet-store", "keepnet mcp --allow-crawl")
@click.option("--allow-crawl", is_flag=True, help="Add a tool that crawls, politely and within limits.")
@click.option("--allow-private", is_flag=True, help="Let that tool reach this machine and its network.")
def mcp(terminal: Terminal, allow_crawl: bool, allow_private: bool) -> None:
    """Let an assistant search, read and query the store.

    It is an MCP server on standard input and output, and only reads unless --allow-crawl is given.
    """
    if allow_private and not allow_crawl:
        raise UsageError("--allow-private is for the tool that crawls. Add --allow-crawl.")
    if importlib.util.find_spec("mcp") is None:
        raise UsageError("The MCP server needs its SDK. Install it with: pip install 'keepnet[mcp]'")
    from keepnet.api.resources.stores import info
    from keepnet.mcp.server import serve

    with opened(terminal, create=allow_crawl) as store:
        serve(info(store).place, allow_crawl=allow_crawl, allow_private=allow_private)
