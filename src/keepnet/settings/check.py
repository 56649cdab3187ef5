"""The settings of `check`."""

from typing import Annotated

from keepnet.errors import wrong_setting
from keepnet.settings import compat
from keepnet.settings import values as read
from keepnet.settings.common import Settings
from keepnet.settings.schema import Option, several, switch


def _remap(value: object) -> str:
    from keepnet.urls.remaps import Remaps

    Remaps([rule := read.text(value)])
    return rule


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

    flavor: Annotated[
        str,
        Option(
            read.one_of("auto", "github", "mkdocs", "mdbook", "docusaurus"),
            "NAME",
            "How Markdown is read: github, mkdocs, mdbook or docusaurus. Default auto: by the generator's config file.",
        ),
    ] = "auto"
    sources: Annotated[
        str | None, Option(read.existing_folder, "DIR", "Report a built or served site's faults in these files.")
    ] = None
    remap: Annotated[
        tuple[str, ...], several(read.each(_remap), "'REGEX NEW'", "Check matching links at another address.")
    ] = ()
    fix: Annotated[bool, switch("Rewrite, in local files, the links that moved for good.")] = False
    dry_run: Annotated[bool, switch("With --fix, print a diff and change nothing.")] = False

    def validate(self) -> None:
        super().validate()
        if self.update_baseline and not self.baseline:
            raise wrong_setting("update_baseline", "--update-baseline needs a file to write. Add --baseline FILE.")
        if self.dry_run and not self.fix:
            raise wrong_setting("dry_run", "--dry-run shows what --fix would do. Add --fix.")
