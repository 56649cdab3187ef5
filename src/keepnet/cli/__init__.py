"""The command line. A command reads its input, calls the library and reports; it loads what it needs when it runs."""

import gc
import os
import signal
import sys
from importlib import import_module

from keepnet.errors import KeepnetError
from keepnet.procpool.main import collect_garbage_seldom
from keepnet.wording import inert

COULD_NOT_RUN = 2


def main() -> None:
    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)  # unwinds, so that no draft file is left

    signal.signal(signal.SIGTERM, leave)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="replace")
    collect_garbage_seldom()
    status = run(sys.argv[1:])
    gc.freeze()  # Python would search all objects for cycles as it exits
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Gives the exit status."""
    import click

    for module in (
        "alerts",
        "answers",
        "crawling",
        "learning",
        "programs",
        "scraping",
        "searching",
        "serving",
        "sharing",
        "upkeep",
    ):
        import_module(f"keepnet.cli.commands.{module}")  # which adds its commands
    from keepnet.cli.options import keepnet
    from keepnet.cli.terminal import ClosedPipeError, Terminal

    terminal = Terminal()
    try:
        status = keepnet.main(arguments, "keepnet", standalone_mode=False, obj=terminal)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return COULD_NOT_RUN
    except click.ClickException as error:
        path = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "keepnet"
        terminal.error(f"{error.format_message()} See `{path} --help`.")
        return COULD_NOT_RUN
    except KeepnetError as error:
        terminal.error(inert(str(error)))
        return COULD_NOT_RUN
    except (click.Abort, KeyboardInterrupt):
        return 130
    except (BrokenPipeError, ClosedPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would complain as it exits
        return 141
    except OSError as error:
        terminal.error(f"Can't write {error.filename or 'the output'}: {error.strerror}.")
        return COULD_NOT_RUN
    finally:
        terminal.close()
    return status if isinstance(status, int) else 0
