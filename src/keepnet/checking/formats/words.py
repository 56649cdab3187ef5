"""The sentences that several formats share."""

from keepnet.checking.results import CheckResult, Link, Position, Verdict
from keepnet.urls.local import shown
from keepnet.wording import one_line, plural


def name(url: str) -> str:
    return one_line(shown(url))


def title(link: Link) -> str:
    """Names a link for people, with the slash that a local path ended in."""
    return name(link.url) + "/" * (link.url.startswith("file:") and link.url.endswith("/"))


def quoted(link: Link, position: Position) -> str:
    """Gives a place with the link's text, and with its address if that is written another way there."""
    text, written = one_line(position.text, 60), one_line(position.written, 200)
    return "  ".join(filter(None, [where(position), text and f'"{text}"', written * (written != title(link))]))


def where(position: Position) -> str:
    return f"{name(position.page)}:{position.line}:{position.column}"


def explanation(link: Link) -> str:
    parts = [link.message]
    if link.suggestion:
        suggestion = name(link.suggestion)
        parts.append(f"Use {suggestion}" if link.reason == "moved-permanently" else f"Did you mean {suggestion}?")
    elif link.redirects and link.verdict is not Verdict.OK:
        parts.append(f"It leads to {name(link.redirects[-1])}")
    if link.verdict is Verdict.BROKEN and link.broken_since:
        parts.append(f"Broken since {link.broken_since:%Y-%m-%d %H:%M} UTC.")
    if link.verdict in (Verdict.BROKEN, Verdict.UNVERIFIED) and link.last_ok:
        parts.append(f"Last seen working {link.last_ok:%Y-%m-%d %H:%M} UTC.")
    return one_line(" ".join(parts))


def totals(report: CheckResult) -> str:
    summary = report.summary
    known = sum(link.known for link in report.links)
    return (
        f"{plural(summary['pages'], 'page')}: {summary['ok']:,} ok, {summary['broken']:,} broken, "
        f"{plural(summary['warning'], 'warning')}, {summary['unverified']:,} unverified, {summary['skipped']:,} skipped"
        + (f"; {known:,} known from the baseline" if known else "")
    )


def needing_attention(report: CheckResult) -> list[Link]:
    return [link for link in report.links if link.verdict not in (Verdict.OK, Verdict.SKIPPED) and not link.known]
