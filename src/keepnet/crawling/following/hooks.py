"""Loads a user's `follow=` functions, and calls them."""

import asyncio
import importlib
import inspect
import os
import queue
import re
import sys
import threading
import traceback
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from keepnet import errors
from keepnet.crawling.following.request import Request
from keepnet.errors import UsageError, did_you_mean, wrong_setting
from keepnet.page.linking.links import MAX_LINKS
from keepnet.settings.following import GivenHook, can_be_imported, hook_parts
from keepnet.store.reading.pages import Page

_LONGEST_TRACEBACK = 4000


class Hook:
    def __init__(self, text: str) -> None:
        """Raises if it can't be imported, or can't take a page."""
        self._function = text.function if isinstance(text, GivenHook) else _imported(text)
        self._loop = text.loop if isinstance(text, GivenHook) else None
        try:
            inspect.signature(self._function).bind(None)
        except TypeError as error:
            raise wrong_setting(
                "follow", f"--follow {text}: it must be a function that takes a page ({error})."
            ) from None
        except ValueError:  # a built-in that has no signature
            pass
        # A page can say `env:NAME` too, and a hook may pass that on. So only what its own code spells is looked up.
        self.variables = {name for one in _texts_in(self._function, set()) for name in re.findall(r"env:(\w+)", one)}

    async def run(self, page: Page, thread: "HookThread", found: list[Request]) -> None:
        """Adds the hook's requests to a list, which so keeps those that came before a failure."""
        rest = await thread.run(partial(self._call, page, found))
        if rest is not None and self._loop is not None:
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_await(rest, found), self._loop))
        elif rest is not None:
            await _await(rest, found)

    def _call(self, page: Page, found: list[Request]) -> Any:
        """Calls the function, and gives its result if that has yet to be awaited."""
        result = self._function(page)
        if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
            return result
        _take_all(result, found)
        return None


class HookThread:
    """Runs plain hooks one at a time, so that they need no locks, and beside the requests, so that they may block.

    It is a daemon, which the standard executors' threads are not: a hook that hangs must not keep the process alive.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="keepnet-hooks", daemon=True).start()

    async def run(self, job: Callable[[], Any]) -> Any:
        self._jobs.put((job, future := Future[Any]()))
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        for job, future in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    # asyncio can't pass these on: one would end the loop, and the other hang it.
                    is_special = isinstance(error, StopIteration) or not isinstance(error, Exception)
                    wrapped = RuntimeError(f"it raised {error!r}").with_traceback(error.__traceback__)
                    future.set_exception(wrapped if is_special else error)


def traceback_of(error: BaseException) -> str:
    """Writes an error with the frames of the user's code alone."""
    report = traceback.TracebackException.from_exception(error)
    ours = tuple(f"{Path(module.__file__ or '').parent}{os.sep}" for module in (errors, asyncio))
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    text = "".join(report.format(chain=False)).strip().replace("\0", "")
    if len(text) > _LONGEST_TRACEBACK:
        text = f"{text[: _LONGEST_TRACEBACK // 2]} … {text[-_LONGEST_TRACEBACK // 2 :]}"
    return text.encode("utf-8", "replace").decode()


async def _await(result: Any, found: list[Request]) -> None:
    result = await result if inspect.isawaitable(result) else result
    if isinstance(result, AsyncIterable):
        async for one in result:
            _take(one, found)
    else:
        _take_all(result, found)


def _take_all(result: object, found: list[Request]) -> None:
    for one in result if isinstance(result, Iterable) and not isinstance(result, str | bytes | Mapping) else [result]:
        _take(one, found)


def _take(one: object, found: list[Request]) -> None:
    if not isinstance(one, Request | str | None):
        hint = " Items come from rules: see `scrape`." * isinstance(one, Mapping)
        raise UsageError(f"A hook yields URLs or keepnet.Request, and this one gave {one!r:.80}.{hint}")
    if len(found) >= MAX_LINKS:
        raise UsageError(f"A hook may yield {MAX_LINKS:,} requests for a page, and this one gave more.")
    if one:
        found.append(Request(one) if isinstance(one, str) else one)


def _imported(text: str) -> Callable[..., Any]:
    name, function = hook_parts(text)
    if not can_be_imported(text):
        raise wrong_setting(
            "follow",
            "This crawl was steered by a function that can't be imported, such as a lambda or one in a script or a "
            "notebook. Give it again as follow=, or put it in a module and name it as python:MODULE:FUNCTION.",
        )
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that no file there stands in for an installed package
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        cause = traceback_of(error).splitlines()[-1]
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            cause = "there is no such module in this folder or on PYTHONPATH" + ". Leave out .py" * name.endswith(".py")
        raise wrong_setting("follow", f"--follow {text}: can't import {name}: {cause}.") from error
    try:
        found: Callable[..., Any] = attrgetter(function)(module)
    except AttributeError:
        where = getattr(module, "__file__", None) or name
        hint = did_you_mean(function, dir(module))
        raise wrong_setting("follow", f"--follow {text}: {where} has no function {function}.{hint}") from None
    return found


def _texts_in(thing: object, seen: set[int], depth: int = 0) -> Iterator[str]:
    """Yields the texts that a function has before it is called: its own, and those of the things that it names."""
    if isinstance(thing, str):
        yield thing
    if id(thing) in seen or depth > 12:
        return
    parts: Iterable[object] = ()
    if isinstance(thing, FunctionType):
        named = [thing.__globals__.get(name) for name in _names_in(thing.__code__)]
        closed = inspect.getclosurevars(thing).nonlocals.values() if thing.__closure__ else ()
        own = [one for one in named if getattr(one, "__module__", thing.__module__) == thing.__module__]
        parts = [thing.__code__, *own, *closed, *(thing.__defaults__ or ())]
    elif isinstance(thing, CodeType):
        parts = thing.co_consts
    elif isinstance(thing, MethodType):
        parts = [
            thing.__func__,
            *vars(type(thing.__self__)).values(),
            *getattr(thing.__self__, "__dict__", {}).values(),
        ]
    elif isinstance(thing, partial):
        parts = [thing.func, *thing.args, *thing.keywords.values()]
    elif isinstance(thing, dict | tuple):
        parts = list(thing.values() if isinstance(thing, dict) else thing)
    seen.add(id(thing))
    for part in parts:
        yield from _texts_in(part, seen, depth + 1)


def _names_in(code: CodeType) -> list[str]:
    return [*code.co_names, *(name for one in code.co_consts if isinstance(one, CodeType) for name in _names_in(one))]
