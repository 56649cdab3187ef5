"""The broker is the store's own, is verified, and leaves no password behind."""

import asyncio

import pytest
from support.running import cli, wait_until
from support.services import Redis
from support.site import links
from support.workers import Worker

import keepnet
from keepnet import broker
from keepnet.api import remote
from keepnet.errors import StoreError


class SecureRedis(Redis):
    def __init__(self, certificate):
        super().__init__()
        certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")

    def command(self):
        files = ["--tls-cert-file", self.folder / "server.pem", "--tls-key-file", self.folder / "server.pem"]
        return [
            *super().command(),
            "--port",
            0,
            "--tls-port",
            self.port,
            "--tls-auth-clients",
            "no",
            *files,
            "--requirepass",
            "p@ss",
        ]

    def is_ready(self):
        return "Ready to accept" in (self.folder / "log").read_text()


def sends(url):
    with broker.celery_app(url, "store") as app:
        return broker.send(app, broker.WORK, "fetch")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["127.0.0.1", "another.test"])
def test_celery_verifies_the_brokers_certificate(authority, name):
    with SecureRedis(authority.issue_cert(name)) as redis:
        url = f"rediss://127.0.0.1:{redis.port}/0?password=p%40ss"
        with pytest.raises(StoreError, match="not trusted"):
            broker.check(url)
        assert [sends(url + more) for more in ("", "&ssl_ca_certs=ca.pem", "&ssl_cert_reqs=none")] == [
            False,
            name == "127.0.0.1",
            True,
        ]


@pytest.mark.parametrize("url", ["redis://h/0?password=s3cret&db=1", "rediss://u:s3cret@h?ssl_password=s3cret"])
def test_no_password_is_saved(url):
    assert "s3cret" not in broker.to_save(url)
    with pytest.raises(keepnet.UsageError, match="KEEPNET_BROKER"):
        broker.url_of(broker.to_save(url))


def test_celerys_own_variables_do_not_override_the_store(site, other, make_shared_store, monkeypatch):
    make_shared_store("folder")
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", f"redis://127.0.0.1:{other.port}/0")
    connections = []
    monkeypatch.setattr(other, "_serve", lambda connection: connections.append(connection) or connection.close())
    site["/"] = "home"
    with Worker():
        assert "finished" in cli("crawl", site.url).err
    assert connections == []


def test_a_stream_has_the_pages_that_workers_saved_before_it_looked(site, make_shared_store, monkeypatch):
    make_shared_store("folder")
    site.update({"/": links("/a"), "/a": "a"})
    wake = remote.wake

    def wake_and_wait(storage, queue):
        wake(storage, queue)
        wait_until(lambda: storage.db.value("SELECT count(*) FROM run WHERE finished_at IS NULL") == 0, 0.1)

    async def streamed():
        return [page.url async for page in keepnet.stream(site.url)]

    monkeypatch.setattr(remote, "wake", wake_and_wait)
    with Worker():
        assert [asyncio.run(streamed()) for _ in range(2)] == [[site.url, site.url + "a"]] * 2
