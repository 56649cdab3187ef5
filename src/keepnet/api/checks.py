"""`keepnet.check`."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from keepnet.api import threads
from keepnet.api.options import CheckOptions
from keepnet.checking.checker import Checker
from keepnet.checking.inputs import Inputs
from keepnet.checking.report import Report
from keepnet.crawling.run.progress import Control
from keepnet.settings.check import CheckSettings
from keepnet.settings.config import Config
from keepnet.settings.files import Pathish
from keepnet.settings.schema import build, read_values


def check(
    inputs: Pathish | Iterable[Pathish] = (), *, store: Pathish | None = None, **options: Unpack[CheckOptions]
) -> Report:
    """Checks sites, folders and files. It leaves nothing behind unless `store` is given."""
    control = Control()
    checker = checker_for([inputs] if isinstance(inputs, str | os.PathLike) else inputs, options, control)
    return threads.blocking(lambda: checker.run(store), control)


def checker_for(
    inputs: Iterable[Pathish], options: Mapping[str, Any], control: Control, spell: Callable[[str], str] = str
) -> Checker:
    given = dict(options)
    config, input_file, restart = (
        Config(given.pop("config", None)),
        given.pop("input_file", None),
        given.pop("restart", False),
    )
    settings = build(CheckSettings, config.check() | read_values(CheckSettings, given, spell))
    return Checker(Inputs(inputs, input_file), settings, control, restart=bool(restart))
