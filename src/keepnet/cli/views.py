"""How one URL looks in a terminal: its page, and how it was found."""

import sys

from keepnet.api.resources import pages
from keepnet.api.types import Page
from keepnet.cli.terminal import Terminal
from keepnet.errors import UsageError
from keepnet.history.why import Explanation
from keepnet.settings.files import writing
from keepnet.urls.keys import request_line
from keepnet.wording import one_line


def show_explanations(terminal: Terminal, explanations: list[Explanation]) -> None:
    if not explanations:
        terminal.print("No crawl in the store has run yet.")
    for one in explanations:
        terminal.print(f"{one.crawl}, run {one.run}: {one_line(request_line(one.url, one.request_body))}", "bold")
        terminal.print(f"  {one_line(one.message)}", "green" if one.state == "visited" and not one.reason else "yellow")
        if one.path:
            terminal.print(f"  Found at depth {one.depth}:")
        for index, step in enumerate(one.path):
            if index < 3 or index >= len(one.path) - 10:
                terminal.print(f"    {step.via:>8}  {one_line(request_line(step.url, step.request_body))}")
            elif index == 3:
                terminal.print("           …")


def show_page(terminal: Terminal, page: Page, view: str, output: str | None) -> None:
    is_terminal = output in (None, "-") and sys.stdout.isatty()
    if page.request_body is not None:
        terminal.say(one_line(request_line(page.url, page.request_body)), "dim")
    if view != "headers" and (notice := pages.why_no_body(page)):
        raise UsageError(f"{notice} See them with: --as headers")
    if page.redirect:
        terminal.say(f"It redirects to {page.redirect}", "yellow")
    elif page.truncated and view != "headers":
        terminal.say("The store has only part of this body. `keepnet why` says what cut it.", "yellow")
    if view == "headers":
        head = pages.raw_head(page)
        text = head.decode("utf-8", "replace").replace("\r\n", "\n").strip() or f"content-type: {page.content_type}"
    elif view == "raw" and not is_terminal:
        with writing(output) as file:
            file.writelines(pages.raw_body(page))
        return
    elif not pages.has_text(page) and (view in ("raw", "html") or page.text is None):
        raise UsageError(f"That is a file of type {page.content_type}, not text. Save it with: --as raw -o FILE")
    elif view == "raw":
        text = pages.raw_source(page)
    else:
        text = getattr(page, "main_markdown" if view == "main" else view) or ""
    if is_terminal:
        terminal.print(text)
    else:
        with writing(output) as file:
            file.write(text.encode("utf-8", "replace") + b"\n")
