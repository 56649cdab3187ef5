"""The command group, and the flags that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

from keepnet.cli.terminal import ClosedPipeError, Terminal
from keepnet.settings.schema import ALIASES, SECTIONS, Option, as_flag, options_of
from keepnet.version import VERSION

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_SECTIONS = SECTIONS | {"level": "Other names", "store": "Everywhere"}
_JOBS = {
    "Crawl and check": ("crawl", "check", "status", "why", "stop", "demo"),
    "Get data out": ("show", "search", "sql", "learn", "scrape", "mend", "export"),
    "Follow changes": ("diff", "history", "replay", "alerts", "accept"),
    "Run it as a service": ("apply", "serve", "password", "token", "mcp", "init", "worker"),
    "Keep the store": ("import", "copy", "verify", "repair", "prune", "compact", "delete"),
}


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        title = "Options"
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx) if isinstance(parameter, click.Option) else None:
                title = (
                    _SECTIONS.get(parameter.name or "", title)
                    if len(self.params) > 30 or parameter.name == "store"
                    else title
                )
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write("\nExamples:\n" + "".join(f"  {line}\n" for line in (self.epilog or "").splitlines()))


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _JOBS.values() for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for job, names in _JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(one.ljust(width), self.commands[one].get_short_help_str(100)) for one in names])


def stacked(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(
        lambda result, decorator: decorator(result), reversed(decorators), function
    )


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        setattr(context.obj, parameter.name or "", value)


# Taken before the command's name and after it.
_everywhere = stacked(
    *(
        click.option(*names, expose_value=False, callback=_remember, is_eager=True, **settings)
        for names, settings in list[tuple[tuple[str, ...], dict[str, Any]]](
            [
                (
                    ("--store",),
                    {
                        "metavar": "PLACE",
                        "help": "A folder, postgresql://…, or none. Default: $KEEPNET_STORE, or ./keepnet-store.",
                    },
                ),
                (("-v", "--verbose"), {"count": True, "help": "Log each URL; twice, each skipped link too."}),
                (("-q", "--quiet"), {"is_flag": True, "help": "Only data and errors."}),
                (("--log-format",), {"type": click.Choice(["text", "json"]), "help": "How logs are written."}),
                (
                    ("--color",),
                    {"type": click.Choice(["auto", "always", "never"]), "help": "Default auto, which obeys NO_COLOR."},
                ),
            ]
        )
    )
)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(VERSION, message="keepnet %(version)s")
@_everywhere
def keepnet() -> None:
    """A web crawler that keeps what it catches.

    \b
    keepnet demo                          a tour, on a sample site
    keepnet crawl https://example.com     fetch a site into ./keepnet-store
    keepnet check https://example.com     find its broken links
    keepnet sql 'SELECT url, title FROM pages'
    """


def command(name: str, *examples: str, kind: type[Command] = Command) -> Callable[[Callable[..., Any]], click.Command]:
    """Registers a command. The function gets the terminal first, and may return an exit status."""

    def register(function: Callable[..., Any]) -> click.Command:
        @functools.wraps(function)
        def callback(**arguments: Any) -> Any:
            terminal: Terminal = click.get_current_context().obj
            terminal.listen()
            try:
                return function(terminal, **arguments)
            except BrokenPipeError as error:  # click would make it status 1
                raise ClosedPipeError from error

        made = click.command(name, cls=kind, epilog="\n".join(examples))(callback)
        made.params += click.command()(_everywhere(lambda: None)).params
        keepnet.add_command(made)
        return made

    return register


def settings_flags(kind: type) -> Decorator:
    """Makes a flag for each setting.

    One that is not given is None or empty, so that files and saved crawls show through.
    """

    def flag(name: str, option: Option) -> Decorator:
        names = [*filter(None, [option.short]), as_flag(name), name]
        if option.metavar is None:
            return click.option(*names, is_flag=True, default=None, help=option.help)
        return click.option(*names, metavar=option.metavar, multiple=option.repeatable, help=option.help)

    options = options_of(kind) | {name: option for name, (_, option) in ALIASES.items()}
    return stacked(*(flag(name, option) for name, option in options.items()))


def given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != ()}


def output_flags(formats: str) -> Decorator:
    return stacked(
        click.option("-o", "--output", metavar="FILE", help="Write here, and not to standard output."),
        click.option("--format", metavar="FORMAT", help=f"{formats}. Default: by the extension of -o."),
    )


text_or_json = click.option(
    "--format", type=click.Choice(["text", "json"], case_sensitive=False), default="text", help="Default text."
)
crawl_flag = click.option("--crawl", metavar="NAME", help="Only this crawl; may be a wildcard such as 'shop-*'.")
config_flag = click.option("--config", metavar="FILE", help="Settings in TOML. Default ./keepnet.toml.")
processes_flag = click.option("--processes", type=click.IntRange(1, 256), metavar="N", help="Default: all cores.")
worker_flags = stacked(
    click.option("--detach", is_flag=True, default=None, help="On a store with workers, leave it to them."),
    click.option("--local", is_flag=True, default=None, help="On a store with workers, do it in this process."),
)
which_pages = stacked(
    click.option("--at", metavar="TIME", help="The pages as they stood then: 2026-03-01, a time, or 7d ago."),
    click.option("--run", type=click.IntRange(1), metavar="N", help="The pages of one run."),
    click.option("--history", is_flag=True, help="The pages of every run."),
    click.option("--since", metavar="TIME", help="History from then."),
    click.option("--until", metavar="TIME", help="History up to then."),
)
