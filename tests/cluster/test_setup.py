"""A store, an archive or a broker that is wrong gets one message, with no secret in it."""

import pytest
import redis as redis_client
from support.running import PATIENCE, cli, error_of
from support.services import PASSWORD, Redis, unused_port
from support.workers import Worker, wait_for_workers

from keepnet.store.db.schema import meta_of, set_meta
from keepnet.store.storage import Storage

pytestmark = pytest.mark.slow


def message_of(*arguments):
    message = error_of(*arguments)
    assert message.count("\n") == 1
    assert "s3cret" not in message
    return message


@pytest.mark.parametrize(
    "command", [("init", "--archive", "pages"), ("status",), ("worker",), ("crawl", "localhost:1")]
)
def test_a_database_that_is_wrong(postgres, command):
    for url, words in {
        postgres.url(password="wrong-s3cret"): "refused the login",
        postgres.url("missing"): "createdb",
        postgres.url(password="an@s3cret"): "percent-encode",
        postgres.url(password="an/s3cret"): "percent-encode",
        postgres.url(password="%zzs3cret"): "percent-encode",
        f"postgresql://keepnet@127.0.0.1:{unused_port()}/x?password=s3cret": "Can't reach",
    }.items():
        assert words in message_of(*command, "--store", url)


def test_init_saves_nothing_until_all_is_right(services, monkeypatch):
    store, place = ("--store", services.postgres.new_database()), services.minio.new_place()
    assert "keepnet init" in message_of("status", *store)
    assert "Add --archive" in message_of("init", *store)
    assert "no bucket nowhere" in message_of("init", *store, "--archive", "s3://nowhere/x")
    assert "AWS_ACCESS_KEY_ID" in message_of("init", *store, "--archive", "s3://key:s3cret@pages")
    dead = f"redis://:s3cret@127.0.0.1:{unused_port()}"
    assert "Can't reach the broker" in message_of("init", *store, "--archive", place, "--broker", dead)
    assert "redis://HOST" in message_of("init", *store, "--archive", place, "--broker", "amqp://a:s3cret@localhost")
    assert "s3://BUCKET" in message_of("init", *store, "--archive", "s3:/pages")
    assert "postgresql://USER" in message_of("init", "--store", "host=db password=s3cret")
    assert "PostgreSQL" in message_of("init", "--store", "folder", "--broker", services.redis.url)
    for name, value, words in (
        ("AWS_SECRET_ACCESS_KEY", "wrong-s3cret", "refused the request"),
        ("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unused_port()}", "Can't reach s3://pages"),
        ("AWS_ACCESS_KEY_ID", "", "There are no keys"),
    ):
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert words in message_of("init", *store, "--archive", place)
    assert "keepnet init" in message_of("status", *store)
    assert PASSWORD not in cli("init", *store, "--archive", place).err
    assert "has no broker" in message_of("worker", *store)
    assert "needs a store with a broker" in message_of("crawl", "localhost:1", "--detach", *store)
    assert place in cli("init", *store, "--broker", services.redis.url).err
    assert "none, so" in cli("init", *store, "--broker", "none").err
    assert services.minio.objects(place) == {}


def test_a_brokers_password_stays_out_of_the_store(make_shared_store, monkeypatch):
    make_shared_store("folder")
    with Redis() as guarded:
        with redis_client.Redis.from_url(guarded.url) as client:
            client.config_set("requirepass", PASSWORD)
        url = guarded.url.replace("//", f"//:{PASSWORD}@")
        assert "refused the login" in message_of("init", "--broker", url.replace("word", "x"))
        assert PASSWORD not in cli("init", "--broker", url).err
        with Storage(None) as storage:
            assert PASSWORD not in repr(meta_of(storage.db))
        assert "KEEPNET_BROKER" in message_of("worker")
        with Worker(KEEPNET_BROKER=url) as worker:
            wait_for_workers(worker)
        monkeypatch.setenv("KEEPNET_BROKER", url)
    for command in (("worker",), ("crawl", "localhost:1")):
        assert "Can't reach the broker" in message_of(*command)


def test_a_bucket_that_has_gone(make_shared_store, site):
    make_shared_store("s3")
    with Storage(None) as storage:
        set_meta(storage.db, "archive", "s3://nowhere")
    for command in (("worker",), ("crawl", site.url, "--local")):
        assert "no bucket nowhere" in message_of(*command)
    assert site.log == []


def test_a_worker_of_another_format(make_shared_store):
    make_shared_store("folder")
    newer = "from keepnet.store.db import schema; schema.FORMAT += 1; from keepnet.cli import main; main()"
    with Worker("worker", command=("-c", newer)) as worker:
        assert worker.child.wait(PATIENCE) == 2
        assert ("upgrade it with: keepnet init" in worker.said, worker.said.count("\n")) == (True, 1)
    with Worker() as worker:
        wait_for_workers(worker)
        with Storage(None) as storage:
            set_meta(storage.db, "format", "99")
        assert worker.child.wait(PATIENCE) == 2
        assert "newer Keepnet" in worker.said
    assert "newer Keepnet" in message_of("worker")
    with Worker("-A", "keepnet.cluster", "worker", command=("-m", "celery")) as worker:
        assert worker.child.wait(PATIENCE) == 1
        assert ("newer Keepnet" in worker.said, worker.said.count("\n")) == (True, 1)
