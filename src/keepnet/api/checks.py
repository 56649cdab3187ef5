"""`keepnet.check`."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, Unpack

from keepnet.api import threads
from keepnet.api.options import CheckOptions
from keepnet.checking.checker import Checker
from keepnet.checking.inputs import Inputs
from keepnet.checking.report import Report
from keepnet.crawling.run.progress import Control
from keepnet.errors import NotFoundError, StartError
from keepnet.settings.check import CheckSettings
from keepnet.settings.config import Config
from keepnet.settings.files import Pathish
from keepnet.settings.schema import build, read_values
from keepnet.settings.values import crawl_name
from keepnet.store.places import NO_STORE
from keepnet.store.storage import Storage


def check(
    inputs: Pathish | Iterable[Pathish] = (), *, store: Pathish | None = None, **options: Unpack[CheckOptions]
) -> Report:
    """Checks sites, folders and files. It leaves nothing behind unless `store` is given."""
    control = Control()
    checker = checker_for([inputs] if isinstance(inputs, str | os.PathLike) else inputs, options, control)
    return threads.blocking(lambda: run_check(checker, store, control), control)


def run_check(checker: Checker, place: Pathish | None, control: Control, *, locates_skipped: bool = True) -> Report:
    """Runs a check, and then sends the alerts of its store."""

    def send_alerts() -> None:
        if place is not None and os.fspath(place).lower() != NO_STORE:
            from keepnet.api.alerting import dispatch_after_run

            with suppress(NotFoundError), Storage(place) as storage:
                dispatch_after_run(storage, control.raise_if_stopped)

    try:
        report = checker.run(place, locates_skipped=locates_skipped)
    except StartError:
        send_alerts()
        raise
    send_alerts()
    return report


def checker_for(
    inputs: Iterable[Pathish], options: Mapping[str, Any], control: Control, spell: Callable[[str], str] = str
) -> Checker:
    given = dict(options)
    config, input_file, restart = (
        Config(given.pop("config", None)),
        given.pop("input_file", None),
        given.pop("restart", False),
    )
    name = given.pop("name", None)
    settings = build(CheckSettings, config.check() | read_values(CheckSettings, given, spell))
    return Checker(Inputs(inputs, input_file), settings, control, restart=bool(restart), name=name and crawl_name(name))
