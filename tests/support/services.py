"""PostgreSQL, Redis and MinIO on loopback. Each can be stopped, and started again on its port."""

import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

from support.programs import program
from support.running import PATIENCE, wait_until

PASSWORD = "test-s3cret-word"
_numbers = itertools.count(1)


def unused_port():
    """Below those that the system gives to clients, so that none takes it while its server is down."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", port := random.SystemRandom().randrange(12000, 30000))),
        ):
            return port


class Service:
    user = None
    environment = None

    def __init__(self):
        self.folder, self.port, self.child = Path(tempfile.mkdtemp(prefix="keepnet-test-")), unused_port(), None

    def start(self):
        if self.child is None:
            with (self.folder / "log").open("ab") as log:
                self.child = subprocess.Popen(
                    list(map(str, self.command())),
                    stdout=log,
                    stderr=log,
                    user=self.user,
                    env=self.environment,
                    cwd="/",
                )
            wait_until(lambda: self.child.poll() is not None or self.is_ready())
            assert self.child.poll() is None, (self.folder / "log").read_text()

    def stop(self, number=signal.SIGKILL):
        if self.child is not None:
            self.child.send_signal(number)
            self.child.wait(PATIENCE)
            self.child = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Service):
    def __init__(self, durable=False):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._bin, self._durable = (found[-1] if found else Path(program("initdb", "postgresql"))).parent, durable
        super().__init__()
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # it won't run as root
            self.user = "postgres"
            shutil.chown(self.folder, self.user)
        flags = [
            "-U",
            "keepnet",
            "-A",
            "password",
            "--pwfile",
            self.folder / "password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(
            [self._bin / "initdb", *flags, self.folder / "data"],
            user=self.user,
            cwd="/",
            check=True,
            capture_output=True,
        )

    def command(self):
        flags = ["-h", "127.0.0.1", "-p", self.port, "-k", "", *["-F"] * (not self._durable)]
        return [self._bin / "postgres", "-D", self.folder / "data", *flags]

    def is_ready(self):
        return subprocess.run([self._bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]).returncode == 0

    def stop(self, number=signal.SIGQUIT):
        """By default at once, so that the next start recovers as from a crash."""
        super().stop(number)

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://keepnet:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'store{next(_numbers)}')}")
        return self.url(name)


class Redis(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self.folder]

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(5) in (b"+PONG", b"-NOAU")
        return False


class Minio(Service):
    BUCKET = "pages"

    def __init__(self):
        self._program = program("minio", "minio-server from conda-forge")
        super().__init__()
        (self.folder / "data" / self.BUCKET).mkdir(parents=True)
        quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
        self.environment = quiet | {"MINIO_ROOT_USER": "keepnet", "MINIO_ROOT_PASSWORD": PASSWORD, "HOME": self.folder}
        # With keys and an endpoint, no client looks for a machine's own.
        self.variables = {
            "AWS_ACCESS_KEY_ID": "keepnet",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_REGION": "us-east-1",
        }

    def command(self):
        return [self._program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"]

    def is_ready(self):
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"http://127.0.0.1:{self.port}/minio/health/cluster", timeout=5).status == 200
        return False

    def new_place(self):
        return f"s3://{self.BUCKET}/store{next(_numbers)}"

    def client(self, place):
        from obstore.store import S3Store

        config = {name.lower(): value for name, value in self.variables.items()}
        return S3Store.from_url(place, config=config, client_options={"allow_http": True})

    def objects(self, place):
        return {one["path"]: one["size"] for one in self.client(place).list().collect()}
