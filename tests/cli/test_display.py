import json
import os
import pty
import subprocess
import sys
import threading
import urllib.request

from support.programs import free_port
from support.running import PATIENCE, cli, crawl, error_of, process, wait_until
from support.site import after, links, numbered_pages, redirect, reply

from keepnet.cli.options import keepnet


def test_help_has_examples_and_loads_nothing_heavy():
    cli("--help")
    for name in keepnet.commands:
        assert f"Examples:\n  keepnet {name}" in cli(name, "--help").out
    script = "import sys, keepnet.cli; keepnet.cli.run(['crawl', '--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"duckdb", "playwright", "pycurl", "turbohtml", "rich", "sqlite3", "asyncio"} & set(loaded)


def test_data_and_logs_are_kept_apart(site):
    site["/"] = links("/gone")
    assert cli("crawl", site.url).out == cli("crawl", site.url, "-q").err == ""
    result = cli("crawl", site.url, "-o", "-", "-v", "--log-format", "json")
    assert len(result.rows()) == 2
    assert f"404 unchanged {site.url}gone" in [json.loads(line)["message"] for line in result.err.splitlines()]
    assert "\x1b[" not in cli("crawl", site.url, "-v").err
    assert "\x1b[32m200" in cli("crawl", site.url, "-v", "--color", "always").err


def test_a_terminal_shows_progress_and_what_it_waits_for(site):
    site["/"], site["/slow"] = links("/slow"), reply(status=503, headers={"Retry-After": "250"})
    screen, terminal = pty.openpty()
    seen = b""
    with process("crawl", site.url, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "150"}):
        os.close(terminal)
        while b"(Retry-After)" not in seen or b"1 done, 1 queued" not in seen:
            seen += os.read(screen, 4096)
    os.close(screen)
    assert b"pages/s" in seen


def test_metrics(site):
    gate = threading.Event()
    site["/"], site["/slow"] = links("/slow"), after(gate, "slow")
    assert "--metrics-port" in error_of("crawl", site.url, "--metrics-port", site.port)
    for _ in range(10):  # another test may take the port first
        port = free_port()
        with process("crawl", site.url, "--metrics-port", port) as child:
            wait_until(lambda child=child: child.poll() is not None or "/slow" in site.requested)
            if child.poll() is None:
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                    text = answer.read().decode()
                break
    assert 'keepnet_pages_total{outcome="fetched"} 1.0' in text and "keepnet_frontier_urls 1.0" in text


def test_a_reader_that_leaves_causes_no_traceback(site):
    numbered_pages(site, 600)
    with process("crawl", site.url, "-o", "-", "-q", stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.stdout.close()
        assert (child.wait(PATIENCE), child.stderr.read()) == (141, "")


def test_why_shows_the_way_or_the_setting(site):
    site.update({"/": links("/r", "/secret"), "/r": redirect("/a"), "/a": links("/deep")})
    crawl(site, "--depth", 1, "--exclude", "nothing", "--exclude", "secre.")
    assert cli("why", site.url + "a").out.split()[-6:] == [
        "start",
        site.url,
        "link",
        site.url + "r",
        "redirect",
        site.url + "a",
    ]
    assert "--exclude (secre.)" in cli("why", site.url + "secret").out
    assert "deeper than --depth (1)" in cli("why", site.url.removeprefix("http://") + "deep").out
    assert "No page that this run read links to it" in cli("why", site.url + "unknown").out
    assert "keepnet why" in error_of("show", site.url + "deep")


def test_show(site):
    body = "<meta charset=iso-8859-2><h1>Żółw</h1><p>one<p>two".encode("iso-8859-2")
    site["/"] = reply(body, type="text/html", headers={"X-Kind": "net"})
    crawl(site)
    views = {view: cli("show", site.url, "--as", view).data for view in ("raw", "html", "text", "markdown", "headers")}
    assert (views["raw"], views["markdown"].decode()) == (body, "# Żółw\n\none\n\ntwo\n")
    assert views["text"].decode().split() == ["Żółw", "one", "two"]
    assert '<meta charset="utf-8"></head><body><h1>Żółw</h1><p>one</p>' in views["html"].decode()
    assert b"X-Kind: net" in views["headers"]


def test_the_demo_leaves_nothing_behind(tmp_path):
    shown = cli("demo").out
    assert all(
        words in shown
        for words in ("Broken (3)", "span.price", "prices", "price-drop: ", '"article.card"]', "8 changed")
    )
    assert list(tmp_path.iterdir()) == []
