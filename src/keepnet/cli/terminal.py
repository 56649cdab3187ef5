"""What a person sees. Data goes to standard output, and everything else to standard error."""

import json
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from keepnet import clock
from keepnet.wording import inert, one_line

if TYPE_CHECKING:
    from rich.console import Console

_LOG_STYLES = {logging.DEBUG: "dim", logging.WARNING: "yellow"}
_STATUS_STYLES = {"2": "green", "3": "cyan", "4": "red", "5": "red"}


class ClosedPipeError(Exception):
    """The reader of the output has gone, as `head` does."""


class Terminal(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.store: str | None = None
        self.verbose, self.quiet, self.log_format, self.color = 0, False, "text", "auto"

    def listen(self) -> None:
        log = logging.getLogger("keepnet")
        log.setLevel(
            logging.ERROR if self.quiet else (logging.WARNING, logging.INFO, logging.DEBUG)[min(self.verbose, 2)]
        )
        log.addHandler(self)

    def close(self) -> None:
        logging.getLogger("keepnet").removeHandler(self)
        logging.getLogger("keepnet").setLevel(logging.NOTSET)
        super().close()

    @property
    def shows_progress(self) -> bool:
        return sys.stderr.isatty() and not self.quiet and self.log_format == "text" and os.environ.get("TERM") != "dumb"

    @cached_property
    def console(self) -> "Console":
        return self._console(stderr=True)

    @cached_property
    def _out(self) -> "Console":
        return self._console(stderr=False)

    def say(self, text: str, style: str = "") -> None:
        if not self.quiet:
            self._tell("info", text, style)

    def error(self, text: str) -> None:
        self._tell("error", text if self.log_format == "json" else f"Error: {text}", "red")

    def print(self, text: str = "", style: str = "") -> None:
        if style and self.prints_color:
            self._out.print(inert(text), style=style)
        else:
            sys.stdout.write(inert(text) + "\n")

    @property
    def prints_color(self) -> bool:
        return self._has_color(sys.stdout.isatty())

    def print_parts(self, parts: Sequence[tuple[str, str]]) -> None:
        """Prints one line, whose parts each have a style."""
        if not self.prints_color:
            return self.print("".join(text for text, _ in parts))
        from rich.text import Text

        return self._out.print(Text.assemble(*((inert(text), style) for text, style in parts)))

    def print_json(self, value: object) -> None:
        import msgspec

        sys.stdout.write(msgspec.json.format(msgspec.json.encode(value), indent=1).decode() + "\n")

    def print_table(self, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        for number, line in enumerate(_table_lines(heading, rows, 70)):
            self.print(line, "" if number else "bold")

    def say_table(self, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        widest = max(16, min(60, 2 * shutil.get_terminal_size().columns // (len(heading) + 2)))
        for number, line in enumerate(_table_lines(heading, rows, widest)):
            self.say(line, "" if number else "bold")

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        style = _LOG_STYLES.get(record.levelno) or _STATUS_STYLES.get(
            text[:1], "dim" if text.startswith("skipped") or record.name != "keepnet" else "yellow"
        )
        self._tell(record.levelname.lower(), text, style)

    def _tell(self, level: str, text: str, style: str) -> None:
        if self.log_format == "json":
            if text.strip():
                sys.stderr.write(
                    json.dumps({"time": clock.iso(clock.now()), "level": level, "message": text.strip()}) + "\n"
                )
        elif self.shows_progress or (style and self._has_color(sys.stderr.isatty())):
            self.console.print(inert(text), style=style)
        else:
            sys.stderr.write(inert(text) + "\n")

    def _has_color(self, is_terminal: bool) -> bool:
        return self.color == "always" or (self.color == "auto" and is_terminal and not os.environ.get("NO_COLOR"))

    def _console(self, *, stderr: bool) -> "Console":
        from rich.console import Console

        class PipeConsole(Console):
            def on_broken_pipe(self) -> None:  # rich would exit with 1
                raise ClosedPipeError

        is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
        colored = self._has_color(is_terminal)
        return PipeConsole(
            stderr=stderr,
            force_terminal=is_terminal or colored,
            color_system="standard" if colored else None,
            no_color=not colored,
            markup=False,
            highlight=False,
            emoji=False,
            soft_wrap=True,
        )


def _table_lines(heading: Sequence[str], rows: Iterable[Sequence[object]], widest: int) -> list[str]:
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else one_line(str(cell or ""), widest) for cell in row]
        for row in (heading, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
