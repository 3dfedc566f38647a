"""Real Postgres and MinIO on loopback, from `make install-tools`."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.request
from contextlib import suppress
from pathlib import Path

import psycopg
from obstore.store import S3Store

from harness import eventually
from sartor.blobs import Blobs

TOOLS = Path(os.environ.get("TOOLS", Path(__file__).parents[2] / "build/tools")).absolute() / "bin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=2) as response:
        return response.read().decode() or True


class Backend:
    """A server that keeps its port and data when it is killed and started again."""

    def __init__(self):
        self.folder, self.port, self._process = Path(tempfile.mkdtemp(prefix="sartor-test-")), free_port(), None

    def _start(self, *command, **options):
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        eventually(lambda: self._process.poll() is not None or self._is_up(), 60)
        assert self._process.poll() is None, (self.folder / "log").read_text()

    def kill(self, number=signal.SIGKILL):
        self._process.send_signal(number)
        self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Backend):
    def __init__(self):
        super().__init__()
        self._as_user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._as_user:
            shutil.chown(self.folder, "nobody")
        command = [TOOLS / "initdb", self.folder / "data", "--username=sartor", "--no-sync", "--encoding=UTF8"]
        subprocess.run(command, check=True, capture_output=True, **self._as_user)
        self.start()

    def start(self):
        where = ["-D", self.folder / "data", "-k", self.folder, "-h", "127.0.0.1", "-p", self.port]
        self._start(TOOLS / "postgres", *where, **self._as_user)

    def kill(self, number=signal.SIGQUIT):
        """Its immediate shutdown: every process dies at once, and the next start recovers as from a crash."""
        super().kill(number)

    def url(self, database):
        return f"postgresql://sartor@127.0.0.1:{self.port}/{database}"

    def execute(self, database, query):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def _is_up(self):
        with suppress(psycopg.OperationalError):
            return self.execute("postgres", "select 1")


class Minio(Backend):
    def __init__(self):
        super().__init__()
        (self.folder / "data/sartor").mkdir(parents=True)  # a bucket
        # Always explicit, so that no client asks a cloud's metadata address for them.
        self.environment = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "sartor-test",
            "AWS_SECRET_ACCESS_KEY": "sartor-test-secret",
        }
        self.start()

    def start(self):
        own = {"MINIO_ROOT_USER": "sartor-test", "MINIO_ROOT_PASSWORD": "sartor-test-secret", "HOME": str(self.folder)}
        command = [TOOLS / "minio", "server", self.folder / "data", "--address", f"127.0.0.1:{self.port}"]
        self._start(*command, env=own | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "PATH": os.defpath})

    def blobs(self, prefix):
        options = {name.lower(): value for name, value in self.environment.items() if "ALLOW" not in name}
        return Blobs(S3Store("sartor", prefix=prefix, client_options={"allow_http": True}, **options))

    def _is_up(self):
        return answers(f"http://127.0.0.1:{self.port}/minio/health/cluster")
