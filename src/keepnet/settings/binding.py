"""The address that a server listens on, as `--bind` gives it."""

import socket

from keepnet.errors import UsageError


def read_bind(bind: str) -> tuple[str, int]:
    host, _, port = bind.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise UsageError(f"--bind: can't read {bind!r}. Write HOST:PORT, such as 127.0.0.1:8400.")
    return host.strip("[]") or "127.0.0.1", int(port)


def listen(bind: str) -> socket.socket:
    host, port = read_bind(bind)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise UsageError(f"Can't listen on {bind}: {cause}. Choose another address with --bind.") from error


def listening_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"
