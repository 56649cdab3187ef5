import os
import socket
import ssl
from contextlib import ExitStack

import pytest
import trustme
from hypothesis import HealthCheck, settings
from support.site import Site

from keepnet.demo.server import SampleServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("KEEPNET_STORE", "NO_COLOR", "FORCE_COLOR"):
            monkeypatch.delenv(name)


@pytest.fixture
def make_site():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Site(**options))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def other(make_site):
    return make_site()


@pytest.fixture
def dead_url():
    """Bound, so that nothing else can take the port, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/"


@pytest.fixture
def authority(tmp_path):
    """Its root certificate is in ca.pem."""
    root = trustme.CA()
    root.cert_pem.write_to_path(tmp_path / "ca.pem")
    return root


@pytest.fixture
def tls_site(make_site, authority):
    def make(certificate=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (certificate or authority.issue_cert("127.0.0.1")).configure_cert(context)
        return make_site(tls=context)

    return make


@pytest.fixture
def shop():
    with SampleServer() as server:
        yield server
