"""Generated sites that nginx serves, so that the server takes little of the machine."""

import gzip
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

from support.programs import docs, nginx
from support.workers import Hosts


def addresses(count):
    return [f"127.0.{1 + number // 250}.{1 + number % 250}" for number in range(count)]


def prose(size):
    """Real markup, from PostgreSQL's manual, less its links."""
    pages = sorted(docs("postgresql-doc-15").glob("functions-*.html"))
    markup = "".join(page.read_text().partition("<body")[2].partition(">")[2].partition("</body")[0] for page in pages)
    return re.sub(r'href="[^"]*"', "", markup)[:size].rpartition("<")[0]


@contextmanager
def slow_hosts(count, pages, size, *, certificate=None, waits=()):
    """Hosts with the same gzipped pages, each linking to all. They answer in 100 ms, or as `waits` says by address."""
    with tempfile.TemporaryDirectory() as name:
        root, body = Path(name), prose(size)
        (root / "files").mkdir()
        (root / "files/robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
        menu = "".join(f'<li><a href="/{page}.html">Page {page}</a>' for page in range(pages))
        for page in range(pages):
            html = f"<!doctype html><meta charset=utf-8><title>Page {page}</title><ul>{menu}</ul>{body}"
            (root / f"files/{page}.html.gz").write_bytes(gzip.compress(html.encode()))
        by_host = "".join(
            f"if ($server_addr = {address}) {{ set $wait {wait}; }}" for address, wait in dict(waits).items()
        )
        extra = f"""access_log {root}/log timed; keepalive_requests 10000; ssl_session_cache shared:tls:20m;
            location / {{ set $wait 0.1; {by_host} echo_sleep $wait; echo_exec /files$uri; }}
            location /files/ {{ internal; gzip_static always; }}
            location = /files/robots.txt {{ internal; }}"""
        with nginx(root, certificate, extra, addresses(count), modules=["ngx_http_echo_module"]) as server:
            scheme = "https" if certificate else "http"
            yield Hosts([f"{scheme}://{address}:{server.port}/0.html" for address in addresses(count)], root / "log")


@contextmanager
def numbered_site(digits):
    """10 ** digits pages of 2 KB. Each links home, and to the ten whose numbers have one digit more."""
    page = "<title>$n</title><a href=/>Home</a><p>" + "lorem ipsum dolor sit amet " * 70
    children = "".join(f"<a href=/p/${{n}}{digit}>{digit}</a>" for digit in range(10))
    extra = f"""default_type text/html; access_log off; keepalive_requests 100000;
        location = / {{ return 200 '{"".join(f"<a href=/p/{digit}>{digit}</a>" for digit in range(1, 10))}'; }}
        location ~ "^/p/(?<n>\\d{{1,{digits - 1}}})$" {{ return 200 '{page}{children}'; }}
        location ~ "^/p/(?<n>\\d+)$" {{ return 200 '{page}'; }}"""
    with tempfile.TemporaryDirectory() as empty, nginx(empty, extra=extra) as server:
        yield server
