"""The report that `check` gives."""

from keepnet.checking import formats
from keepnet.checking.results import CheckResult


class Report(CheckResult, kw_only=True):
    """A check's links and verdicts, which can be written in any format."""

    def render(self, format: str = "text") -> str:
        return formats.render(self, format)
