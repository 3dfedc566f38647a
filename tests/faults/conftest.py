"""A whole deployment on loopback: Postgres, MinIO, two orchestrators, and each stand-in stage in its own process."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from backends import free_port
from sartor.client import Client
from stand_ins import PLUGINS

PROCESSES = ("orchestrator-1", "orchestrator-2", "perception", "templates", "reconstruction-1", "reconstruction-2")


class Deployment:
    def __init__(self, postgres, minio, home):
        self.name, self._folder, self._processes = f"sartor_{secrets.token_hex(4)}", home.parent, {}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in PROCESSES}
        postgres.execute("postgres", f"create database {self.name}")
        self.blobs = minio.blobs(self.name)
        self.environment = minio.environment | {
            "PYTHONPATH": f"{PLUGINS}{os.pathsep}{PLUGINS.parent}",
            "SARTOR_HOME": str(home),
            "SARTOR_DATABASE_URL": postgres.url(self.name),
            "SARTOR_BLOB_URL": f"s3://sartor/{self.name}",
            "SARTOR_CONCURRENT_JOBS": "2",
            "SARTOR_SWEEP_INTERVAL_S": "2",
            **{
                f"SARTOR_{x.upper()}_ADDRESS": self.address_of(x) for x in ("perception", "templates", "reconstruction")
            },
        }

    def address_of(self, service):
        return "ipv4:" + ",".join(address for name, address in self.addresses.items() if name.startswith(service))

    def start(self, *names):
        for name in names:
            command = [
                sys.executable,
                "-m",
                "sartor_cli",
                "serve",
                name.split("-")[0],
                "--listen",
                self.addresses[name],
            ]
            with self.log(name).open("a") as log:
                environment = os.environ | self.environment | {"PYTHONUNBUFFERED": "1"}
                self._processes[name] = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=log)
        for name in names:
            assert self._processes[name].stdout.readline().startswith(b"Serving"), self.log(name).read_text()

    def send(self, name, number):
        self._processes[name].send_signal(number)

    def stop(self, *names, number=signal.SIGKILL):
        for name in names:
            with self._processes.pop(name) as process:
                process.send_signal(number)
                process.wait(90)

    def log(self, name):
        return self._folder / f"{name}.log"

    def stored(self):
        return sorted(key for key, _ in self.blobs.under(""))

    def close(self):
        self.stop(*self._processes)


@pytest.fixture
def deployment(postgres, minio, home):
    with closing(Deployment(postgres, minio, home)) as deployment:
        deployment.start(*PROCESSES)
        yield deployment


@pytest.fixture
def client(deployment):
    with Client.connect(deployment.address_of("orchestrator")) as client:
        yield client
