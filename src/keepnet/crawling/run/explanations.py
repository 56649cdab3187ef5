"""What each skip and fault means, and what to do about it. Summaries, `why` and reports all use these words."""

from itertools import islice
from typing import NamedTuple

from keepnet.crawling.frontier.referrals import redirected
from keepnet.model import REFUSALS, Fault, Note, Skip, State, is_success
from keepnet.store import Database
from keepnet.store.rows.captures import get_capture
from keepnet.store.rows.runs import SavedRun
from keepnet.store.rows.visits import Visit, Visits
from keepnet.urls.keys import request_line, url_of


class Meaning(NamedTuple):
    text: str
    advice: str = ""

    def sentence(self, detail: str | None = None) -> str:
        return f"{self.text}{f' ({detail})' if detail else ''}.{f' {self.advice}' if self.advice else ''}"


SKIPS: dict[str, Meaning] = {
    Skip.OFF_SITE: Meaning("on another host", "Add hosts with --domains, or all with --span-hosts."),
    Skip.DOMAINS: Meaning("not in --domains"),
    Skip.EXCLUDE_DOMAINS: Meaning("in --exclude-domains"),
    Skip.EXCLUDE: Meaning("matched by --exclude"),
    Skip.INCLUDE: Meaning("not matched by --include"),
    Skip.INCLUDE_DIRECTORIES: Meaning("not in --include-directories"),
    Skip.EXCLUDE_DIRECTORIES: Meaning("in --exclude-directories"),
    Skip.ACCEPT: Meaning("not matched by --accept"),
    Skip.REJECT: Meaning("matched by --reject"),
    Skip.NO_PARENT: Meaning("above the start folder, with --no-parent"),
    Skip.RELATIVE: Meaning("not linked relatively, with --relative"),
    Skip.TAGS: Meaning("in a tag left out by --follow-tags or --ignore-tags"),
    Skip.NOFOLLOW: Meaning("linked only from pages marked nofollow", "If the site is yours, use --ignore-robots."),
    Skip.DEPTH: Meaning("deeper than --depth", "Raise it to go further."),
    Skip.HOST_LIMIT: Meaning("past --max-pages-per-host"),
    Skip.LIMIT: Meaning("still queued when the run ended"),
    Skip.SCHEME: Meaning("not fetchable, such as mailto:"),
    Skip.FTP: Meaning("on FTP", "Fetch those with --follow-ftp."),
    Skip.TOO_LONG: Meaning("longer than 8,192 characters"),
    Skip.TRAP: Meaning("in what looks like an endless trap", "Let a pattern through with --not-a-trap REGEX."),
    Skip.LOGOUT: Meaning("a logout or login link, which would end the session"),
    Skip.OFFLINE: Meaning("on another host, with --offline"),
    Skip.ROBOTS: Meaning("barred by robots.txt", "If the site is yours, use --ignore-robots."),
    Skip.ROBOTS_UNAVAILABLE: Meaning(
        "held back because robots.txt could not be read", "Try later; if the site is yours, use --ignore-robots."
    ),
    Skip.THROTTLED: Meaning("on a host that asks us to come back much later", "Try later with a lower --rate."),
}

FAULTS: dict[str, Meaning] = {
    Fault.DNS: Meaning("the host's name was not found", "Check its spelling, and the network."),
    Fault.RESOLVER: Meaning("the name servers gave no answer for the host", "Check the network, or try later."),
    Fault.REFUSED: Meaning("the connection was refused", "Check the port, and http:// against https://."),
    Fault.LOST: Meaning("the connection was lost before an answer came"),
    Fault.TIMEOUT: Meaning("no answer came in time", "A longer --timeout may help."),
    Fault.CERTIFICATE_EXPIRED: Meaning(
        "the certificate has expired or is not yet valid", "--insecure goes on regardless."
    ),
    Fault.CERTIFICATE_UNTRUSTED: Meaning(
        "the certificate is self-signed, or its chain lacks an intermediate", "Trust its issuer with --cacert FILE."
    ),
    Fault.CERTIFICATE_NAME: Meaning("the certificate is for another host", "--insecure goes on regardless."),
    Fault.TLS: Meaning("the TLS handshake failed", "If the server speaks plain HTTP, write http://."),
    Fault.PROXY: Meaning("the proxy failed or refused", "Check --proxy."),
    Fault.MALFORMED: Meaning("the response was malformed"),
    Fault.HEADERS_TOO_LARGE: Meaning("the response's headers were too large to read"),
    Fault.PRIVATE: Meaning("it is on a private address", "Allow that with --allow-private."),
    Fault.INVALID_URL: Meaning("it is not a valid URL"),
    Fault.NO_TARGET: Meaning("it is a redirect without a target"),
    Fault.BAD_TARGET: Meaning("it redirects to an invalid URL"),
    Fault.TOO_MANY_REDIRECTS: Meaning("there were too many redirects", "--max-redirects sets the limit."),
    Fault.UNREADABLE: Meaning("the page could not be read"),
    Fault.SENT_TO_LOGIN: Meaning("it redirects to the login page", "If the session ran out, use --retry-failed."),
    Fault.SECRET_REDIRECTED: Meaning(
        "it redirects a body with a secret to another host, or to plain HTTP", "If you trust that URL, start from it."
    ),
    Fault.RENDER: Meaning("the browser could not render it whole"),
    Fault.KILLS_WORKERS: Meaning("workers died again and again while they had it", "--retry-failed tries once more."),
    Fault.LOST_RECORD: Meaning("the archive lost this version, and it was written off"),
}
NOTES: dict[str, Meaning] = {
    Note.FOLLOW_FAILED: Meaning("What it leads to could not be worked out", "Mend that, and use --retry-failed."),
    Note.SERIES_BROKE: Meaning(
        "A series broke off here", "Nothing behind it counts as gone, and --retry-failed goes on from here."
    ),
    Note.NO_NEXT: Meaning(
        "--next found no value on a series' first page", "If there are more pages, check its selector."
    ),
    Note.NEXT_IGNORED: Meaning(
        "A series' second page is the same as its first", "If there are more pages, check the NAME in --next."
    ),
    Note.BODY_DROPPED: Meaning(
        "A redirect turned this POST into a GET, without its body", "If the URL has moved, give the new one."
    ),
    Note.NO_BUTTON: Meaning("--click found nothing to click on this start page", "Check its selector."),
    Note.ACTIONS_CUT: Meaning("Scrolling or clicking ended while the page may have had more"),
}
BOT_WALL = "The site turns robots away with a bot wall. Ask its owner to let this crawler in."


def quarantine_notice(crawl: str, run: SavedRun) -> str:
    effect = "Answers still come from the runs before it. " * run.is_withheld
    return (
        f"Run {run.number} of {crawl} is quarantined: {run.quarantine}. {effect}"
        f"See it with `keepnet export {crawl} --run {run.number}`, and believe it with `keepnet accept {crawl}`."
    )


def why_nothing_started(db: Database, visits: Visits) -> str | None:
    """Explains why no start URL gave a page, or gives None if one did."""
    causes = []
    for start in visits.starts():
        capture = get_capture(db, start.capture_id)
        if capture and is_success(capture.status):
            return None
        if start.parent_id is None:
            causes.append(start)
    if not causes:
        return None
    lines = [f"{request_line(start.url, start.body)}: {_outcome(db, visits, start)}" for start in islice(causes, 5)]
    return "No start URL gave a page. " + (lines[0] if len(lines) == 1 else "".join(f"\n  {line}" for line in lines))


def _outcome(db: Database, visits: Visits, start: Visit) -> str:
    visit: Visit | None = start
    passed: set[int] = set()
    while visit is not None and visit.url_id not in passed:
        passed.add(visit.url_id)
        moved = "" if visit is start else f"it redirects to {url_of(visit.url)}: "
        capture = get_capture(db, visit.capture_id)
        if visit.state == State.SKIPPED or capture is None:
            return moved + SKIPS[visit.reason or Skip.LIMIT].sentence(visit.detail)
        if capture.error:
            return moved + FAULTS[capture.error].sentence()
        if capture.redirect is None:
            login = " It needs a login: see --user, --load-cookies and --login-url." * (capture.status in REFUSALS)
            advice = f" {BOT_WALL}" if capture.is_challenge else login
            return f"{moved}the server answered HTTP {capture.status}.{advice}"
        visit = visits.find(redirected(visit, capture)[0])
    return "it redirects in a loop."
