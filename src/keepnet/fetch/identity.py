"""Who the crawler says it is, and to whom. Secrets go only to the hosts that they were given for."""

import os
import re
import ssl
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import certifi

from keepnet.errors import UsageError, blaming
from keepnet.settings.common import Settings
from keepnet.settings.files import read_text
from keepnet.settings.following import following_in
from keepnet.settings.schema import changed_values
from keepnet.settings.secrets import WITHHELD, variable_in
from keepnet.urls.addresses import is_in_ranges, is_loopback
from keepnet.urls.normal import authority_of, host_of, hostname_of

_HARMLESS = ("accept", "from:", "dnt:", "cache-control:", "user-agent:", "referer:")
ACCEPT_JSON = "Accept: application/json, */*;q=0.8"
_DEFAULTS = (
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding: gzip, deflate, br, zstd",
)


class Identity:
    def __init__(self, settings: Settings, start_urls: Iterable[str], accounts: dict[str, str]) -> None:
        """The settings' secrets must have been revealed."""
        self.settings, self._accounts = settings, accounts
        self._own_headers, self._other_headers = _headers_of(changed_values(settings))
        has_secrets = self._own_headers != self._other_headers or accounts or settings.user or settings.login_url
        own = [*start_urls, *filter(None, [settings.login_url])] if has_secrets else []
        self._own_hosts = set(map(host_of, own))
        self._plain_hosts = {host_of(url) for url in own if url.startswith(("http:", "ftp:"))}
        self._proxies = {} if settings.proxy is not None else _system_proxies()
        self.verifies = not settings.insecure
        with blaming("cacert"):
            self.certificates = _certificates(settings.cacert)
        with blaming("load_cookies"):
            self.cookies = read_cookies(settings.load_cookies) if settings.load_cookies else []

    def is_own(self, url: str) -> bool:
        """Says whether secrets may go there: to a start host, and not by plain HTTP if it was given with TLS."""
        return host_of(url) in (self._plain_hosts if url.startswith(("http:", "ftp:")) else self._own_hosts)

    def headers_for(self, url: str) -> tuple[str, ...]:
        return self._own_headers if self.is_own(url) else self._other_headers

    def account_for(self, url: str) -> str | None:
        account = self._accounts.get(authority_of(url)) or self.settings.user
        return account if account and self.is_own(url) else None

    def proxy_for(self, url: str) -> str:
        """Gives a URL's proxy, which is empty for none. The environment's proxy is not used for loopback."""
        if not self._proxies:
            return self.settings.proxy or ""
        from urllib.request import proxy_bypass

        proxy = self._proxies.get(url.partition(":")[0]) or self._proxies.get("all", "")
        hostname = hostname_of(url)
        is_direct = is_loopback(hostname) or is_in_ranges(hostname, self._proxies.get("no", "").split(","))
        return "" if is_direct or proxy_bypass(authority_of(url)) else proxy


def _headers_of(values: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Gives the headers for a crawl's own hosts, and those for any other."""
    defaults = overlay(_DEFAULTS, (ACCEPT_JSON,) * following_in(values).wants_json)
    agent = values.get("user_agent", Settings().user_agent)
    own = overlay((f"User-Agent: {agent}", *defaults), tuple(values.get("header", ())))
    return own, tuple(line for line in own if line.lower().startswith(_HARMLESS))


def headers_on_record(saved: Mapping[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Gives a saved run's headers, for its own hosts and for others. One that may be a secret reads REDACTED."""
    own, others = _headers_of(saved)
    own += ("Authorization: ",) * ("user" in saved) + ("Cookie: ",) * bool({"load_cookies", "login_url"} & {*saved})
    shown = {line: line for line in others if not (variable_in(line) or line.endswith(WITHHELD))}
    redacted = {line: f"{line.partition(':')[0]}: REDACTED" for line in own} | shown
    return tuple(map(redacted.__getitem__, own)), tuple(map(redacted.__getitem__, others))


def _system_proxies() -> dict[str, str]:
    if sys.platform == "linux" and not any(name.lower().endswith("_proxy") for name in os.environ):
        return {}  # and urllib, which is slow to load, is not needed
    from urllib.request import getproxies

    return getproxies()


def overlay(lines: tuple[str, ...], newer: tuple[str, ...]) -> tuple[str, ...]:
    names = {line.partition(":")[0].strip().lower() for line in newer}
    return (*(line for line in lines if line.partition(":")[0].strip().lower() not in names), *newer)


def read_cookies(path: str) -> list[bytes]:
    """Gives the lines of a Netscape cookies.txt, in the strict form that libcurl wants."""
    cookies = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line = line.strip(" ")
        if not line.strip() or (line.startswith("#") and not line.lower().startswith("#httponly_")):
            continue
        fields = line.split("\t") if "\t" in line else line.split(None, 6)
        if len(fields) < 6 or fields[1].strip().upper() not in ("TRUE", "FALSE"):
            raise UsageError(
                f"{path}, line {number} is not a cookie. Export the file in the Netscape cookies.txt format, "
                "which has seven columns."
            )
        domain, subdomains, where, secure, expires, name, value = [field.strip() for field in [*fields, ""][:7]]
        domain = re.sub(r"(?i)^#httponly_|:\d+$", "", domain)
        expires = expires.partition(".")[0] if expires[:1].isdigit() else "0"
        cookies.append("\t".join([domain, subdomains.upper(), where, secure.upper(), expires, name, value]).encode())
    if not cookies:
        raise UsageError(f"{path} holds no cookie. Log in with the browser first, then export its cookies again.")
    return cookies


def _trusted_by_default() -> bytes:
    """Gives the bundle that the environment names, or else certifi's, with the certificates of SSL_CERT_DIR."""
    named = (os.environ.get(name, "") for name in ("CURL_CA_BUNDLE", "SSL_CERT_FILE"))
    parts = [Path(next((path for path in named if Path(path).is_file()), certifi.where())).read_bytes()]
    for folder in filter(None, os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)):
        for path in Path(folder).glob("[0-9a-f]" * 8 + ".[0-9]*"):  # the names that OpenSSL looks for
            with suppress(OSError):
                parts.append(path.read_bytes())
    return b"\n".join(parts)


def _certificates(extra: str | None) -> bytes:
    bundle = _trusted_by_default()
    if extra is None:
        return bundle
    pem = "\n".join(re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", read_text(extra)))
    pem = "\n".join(line.strip() for line in pem.split("\n") if line.strip())
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise UsageError(f"--cacert: {extra} holds no certificate. Give a PEM file (BEGIN CERTIFICATE).") from error
    return bundle + b"\n" + pem.encode() + b"\n"
