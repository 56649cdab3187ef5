import os
import socket
import ssl
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import trustme
from hypothesis import HealthCheck, settings
from support.running import cli
from support.services import Minio, Postgres, Redis
from support.site import Site

from keepnet.demo.server import SampleServer

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that needs PostgreSQL, Redis or S3 is slow."""
    for item in items:
        store = getattr(item, "callspec", None) and item.callspec.params.get("any_store")
        if "service" in item.fixturenames or store not in (None, "sqlite+folder"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if (
            name.lower().endswith("_proxy")
            or name.startswith(("AWS_", "PG", "KEEPNET_S3"))
            or name in ("KEEPNET_STORE", "KEEPNET_BROKER", "NO_COLOR", "FORCE_COLOR")
        ):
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


@pytest.fixture(scope="session")
def service():
    """Each kind is started when a test first needs it, and again if a test has left it stopped."""
    with ExitStack() as stack:
        started = {}

        def running(kind):
            started[kind] = started.get(kind) or stack.enter_context(kind())
            started[kind].start()
            return started[kind]

        yield running


@pytest.fixture
def postgres(service):
    return service(Postgres)


@pytest.fixture
def minio(service, monkeypatch):
    for name, value in service(Minio).variables.items():
        monkeypatch.setenv(name, value)
    return service(Minio)


@pytest.fixture
def services(service, postgres, minio):
    return SimpleNamespace(postgres=postgres, minio=minio, redis=service(Redis))


@pytest.fixture(params=["sqlite+folder", "sqlite+s3", "postgres+folder", "postgres+s3"])
def any_store(request, monkeypatch):
    """Set up, and named by KEEPNET_STORE."""
    database, archive = request.param.split("+")
    place = request.getfixturevalue("postgres").new_database() if database == "postgres" else "keepnet-store"
    monkeypatch.setenv("KEEPNET_STORE", place)
    pages = request.getfixturevalue("minio").new_place() if archive == "s3" else "pages"
    cli("init", *["--archive", pages] * (request.param != "sqlite+folder"))


@pytest.fixture
def make_shared_store(services, monkeypatch):
    def make(archive):
        monkeypatch.setenv("KEEPNET_STORE", services.postgres.new_database())
        pages = services.minio.new_place() if archive == "s3" else "pages"
        cli("init", "--archive", pages, "--broker", services.redis.url)

    return make
