"""A report in each format. Text from pages stays text in every one of them."""

from keepnet.checking.formats import data, page, text, workflow
from keepnet.checking.results import CheckResult
from keepnet.settings.values import one_of

_RENDERERS = {
    "text": text.as_text,
    "json": data.as_json,
    "csv": data.as_csv,
    "junit": workflow.as_junit,
    "sarif": workflow.as_sarif,
    "github": workflow.as_github,
    "markdown": text.as_markdown,
    "html": page.as_html,
}


def render(report: CheckResult, format: str) -> str:
    return _RENDERERS[one_of(*_RENDERERS)(format)](report)
