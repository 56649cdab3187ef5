"""Real servers and tools, started on free loopback ports."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.running import PATIENCE, ROOT, wait_until

DOCS = {
    "postgresql-doc-15": "/usr/share/doc/postgresql-doc-15/html",
    "sqlite3-doc": "/usr/share/doc/sqlite3",
    "git-doc": "/usr/share/doc/git-doc",
    "python3.11-doc": "/usr/share/doc/python3.11/html",
}


def _lacking(package):
    (pytest.fail if os.environ.get("KEEPNET_TEST_ALL") else pytest.skip)(
        f"needs {package}; scripts/test --all installs it"
    )


def program(name, package=None):
    return shutil.which(name, path=os.environ["PATH"] + f":/usr/sbin:{ROOT}/.programs/bin") or _lacking(package or name)


def peer(name, path):
    """A file of a tool that has an environment of its own."""
    return found if (found := ROOT / f".venv-{name}" / path).exists() else _lacking(name)


def docs(package):
    return Path(DOCS[package]) if Path(DOCS[package], "index.html").exists() else _lacking(package)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def server(command_for, is_ready):
    """Tries other ports if one is taken between choosing it and listening on it."""
    for _ in range(10):
        port = free_port()
        with subprocess.Popen(command_for(port), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            try:
                deadline = time.monotonic() + PATIENCE
                while child.poll() is None and not is_ready(port) and time.monotonic() < deadline:
                    time.sleep(0.02)
                if child.poll() is None:
                    yield port
                    return
            finally:
                child.terminate()
    pytest.fail("the server did not start")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Nginx:
    def __init__(self, origin, log):
        self.origin, self.url, self._log = origin, origin + "/", log
        self.port = int(origin.rpartition(":")[2])
        self._seen = self._marks = 0

    def take_log(self):
        """(path, status, protocol) of each request since the last call, sorted, less robots.txt."""
        self._marks += 1
        mark = f"/mark-{self._marks}"
        # It logs after it answers, so one more request shows that the log has caught up.
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(f"GET {mark} HTTP/1.0\r\n\r\n".encode())
            connection.recv(1)
        wait_until(lambda: mark + " " in self._log.read_text())
        lines = [tuple(line.split(" ")) for line in self._log.read_text().splitlines()]
        new, self._seen = lines[self._seen :], len(lines)
        return sorted(line for line in new if line[0] not in ("/robots.txt", mark, "-"))

    def unseen_log(self):
        return "\n".join(self._log.read_text().splitlines()[self._seen :])

    def take_paths(self):
        return [line[0] for line in self.take_log()]


@contextmanager
def nginx(root, certificate=None, extra="", addresses=("127.0.0.1",), modules=()):
    binary = program("nginx", "nginx-light")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tls = "ssl http2" if certificate else ""
        extra += f"ssl_certificate {certificate}; ssl_certificate_key {certificate};" if certificate else ""
        temporary = "".join(
            f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )

        loading = "".join(f"load_module /usr/lib/nginx/modules/{module}.so;" for module in modules)

        def command_for(port):
            listening = "".join(f"listen {address}:{port} {tls};" for address in addresses)
            (folder / "nginx.conf").write_text(
                f"""{loading} daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 8192; }}
                worker_rlimit_nofile 10000;
                http {{ {temporary} log_format short '$request_uri $status $server_protocol';
                    log_format timed '$msec $server_addr $request_uri'; access_log {folder}/log short; root {root};
                    types {{ text/html html htm; text/css css; text/javascript js; image/svg+xml svg; image/png png; }}
                    default_type application/octet-stream;
                    server {{ {listening} {extra} }} }}"""
            )
            return [binary, "-e", folder / "errors", "-c", folder / "nginx.conf"]

        # It writes its process ID only once it has its port.
        with server(command_for, lambda port: (folder / "pid").exists()) as port:
            yield Nginx(f"{'https' if certificate else 'http'}://127.0.0.1:{port}", folder / "log")


def wget(*arguments):
    """In a folder of its own; exit status 8 means that some page gave an error status."""
    with tempfile.TemporaryDirectory() as folder:
        command = [program("wget"), "-q", "--no-config", "--no-proxy", "--no-hsts", *map(str, arguments)]
        assert subprocess.run(command, cwd=folder).returncode in (0, 8)


@contextmanager
def browser_page(origin=None):
    """A page in real Chromium, which can reach no host but 127.0.0.1."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=flags)
        context = browser.new_context(base_url=origin)
        context.set_default_timeout(PATIENCE * 1000)
        yield context.new_page()


@contextmanager
def ftp_server(folder):
    import threading

    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    authorizer = DummyAuthorizer()
    authorizer.add_anonymous(str(Path(folder).resolve()))
    handler = type("Handler", (FTPHandler,), {"authorizer": authorizer, "abstracted_fs": _folder_view()})
    ftp = FTPServer(("127.0.0.1", 0), handler, ioloop=IOLoop())
    closing = threading.Event()

    def serve():
        while not closing.is_set():
            ftp.ioloop.loop(0.02, blocking=False)
        ftp.close_all()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield f"ftp://127.0.0.1:{ftp.address[1]}"
    finally:
        closing.set()
        thread.join()


def _folder_view():
    from pyftpdlib.filesystems import AbstractedFS

    class View(AbstractedFS):
        def chdir(self, path):
            """The library's own would move this whole process, in which the crawler runs too."""
            os.listdir(path)  # noqa: PTH208
            self.cwd = self.fs2ftp(path)

    return View
