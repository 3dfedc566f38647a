"""Running the `sartor` command, and looking at what it leaves."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from sartor.rpc.service import STAGES


def eventually(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def blobs_in(home):
    return sorted(path.relative_to(home / "blobs").as_posix() for path in home.glob("blobs/**/*") if path.is_file())


@contextmanager
def refused(kind, reason):
    with pytest.raises(kind) as caught:
        yield caught
    assert (type(caught.value), caught.value.reason) == (kind, reason)


class Command:
    """`sartor` in processes of its own, in one folder and with one SARTOR_HOME."""

    def __init__(self, folder, home, timeout_s, **environment):
        self._folder = folder
        self._timeout_s = timeout_s
        self._environment = os.environ | {"SARTOR_HOME": str(home), "SARTOR_DRAIN_S": "0"} | environment
        self._started = []

    def start(self, *arguments, **environment):
        process = subprocess.Popen(
            [sys.executable, "-m", "sartor_cli", *map(str, arguments)],
            cwd=self._folder,
            env=self._environment | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._started.append(process)
        return process

    def finish(self, process):
        stdout, stderr = process.communicate(timeout=self._timeout_s)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def __call__(self, *arguments, **environment):
        return self.finish(self.start(*arguments, **environment))

    def serve(self, *services, listen="127.0.0.1:0", **environment):
        """The process and its address, once it is ready."""
        process = self.start("serve", *services, "--listen", listen, **environment)
        return process, self._address_of(process)

    def serve_apart(self):
        """Every service in a process of its own. Returns the orchestrator's address."""
        stages = {name: self.start("serve", name, "--listen", "127.0.0.1:0") for name in STAGES}
        addresses = {f"SARTOR_{name.upper()}_ADDRESS": self._address_of(process) for name, process in stages.items()}
        return self.serve("orchestrator", **addresses)[1]

    def close(self):
        for process in self._started:
            with process:
                process.terminate()

    def _address_of(self, process):
        for line in process.stdout:
            if line.startswith("Serving"):
                return line.split()[-1]
        raise AssertionError(process.stderr.read())
