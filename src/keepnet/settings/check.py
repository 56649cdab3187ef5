"""The settings of `check`."""

from typing import Annotated

from keepnet.errors import wrong_setting
from keepnet.settings import compat
from keepnet.settings import values as read
from keepnet.settings.common import Settings
from keepnet.settings.schema import Option, several, switch


class CheckSettings(Settings, frozen=True, kw_only=True):
    offline: Annotated[bool, switch("Ask no host but the start URLs'.")] = False
    base_url: Annotated[str | None, Option(read.url, "URL", "Links under this URL mean the folder's files.")] = None
    root_dir: Annotated[
        str | None, Option(read.existing_folder, "DIR", "Where a link to /x leads. Default: the folder given.")
    ] = None
    no_fragments: Annotated[bool, switch("Don't check #anchors.")] = False
    accept_status: Annotated[
        tuple[int, ...], several(compat.statuses, "LIST", "Statuses that count as ok, such as 403,500-599.")
    ] = ()
    fail_on: Annotated[
        str, Option(read.one_of("all", "internal"), "all|internal", "Which broken links fail the run. Default all.")
    ] = "all"
    strict: Annotated[bool, switch("Warnings fail the run too.")] = False
    baseline: Annotated[str | None, Option(read.path, "FILE", "Fail only on faults that this file lacks.")] = None
    update_baseline: Annotated[bool, switch("Write today's faults to the baseline file.")] = False
    all: Annotated[bool, switch("List ok links too.")] = False
    cache_age: Annotated[
        float, Option(read.duration, "T", "With --store, trust a good outside link this long. Default 1h.")
    ] = 3600.0

    def validate(self) -> None:
        super().validate()
        if self.update_baseline and not self.baseline:
            raise wrong_setting("update_baseline", "--update-baseline needs a file to write. Add --baseline FILE.")
