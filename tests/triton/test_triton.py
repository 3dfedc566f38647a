"""The real Triton server, on loopback."""

import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tritonclient.grpc import InferenceServerClient
from tritonclient.utils import InferenceServerException

from harness import eventually, refused
from sartor.client import Client
from sartor.errors import MissingModelError, SartorError
from sartor.formats.glb_reader import read_glb
from sartor.guidance.queries import Model
from sartor.options import Preset, ReconstructionOptions
from sartor.rpc import host, transport
from sartor.rpc.guidance import RemoteGuide
from sartor.sample import sample_photo
from sartor.settings import Settings
from sartor_guidance.scorer import Scorers
from sartor_guidance.triton_tensors import MODEL
from sartor_reconstruction import schedules
from sartor_reconstruction.descent import Descent
from tiny_diffusion import random_query

RUN_TRITON = Path(__file__).parents[2] / "deploy" / "run-triton"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Triton:
    def __init__(self, settings):
        self._port, self._environment = free_port(), {f"SARTOR_{name.upper()}": x for name, x in settings.items()}
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self):
        memory = f"--backend-config=python,shm-region-prefix-name=sartor-{self._port}-"
        command = [RUN_TRITON, f"--grpc-port={self._port}", "--allow-metrics=false", memory]
        self._process = subprocess.Popen(command, env=os.environ | self._environment, start_new_session=True)
        eventually(self._ready, 180)

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for left in Path("/dev/shm").glob(f"sartor-{self._port}-*"):
            left.unlink()

    def counts(self):
        """Of pictures scored, and of the batches that they went in."""
        with InferenceServerClient(self.address) as client:
            (statistics,) = client.get_inference_statistics(MODEL).model_stats
        return np.array([statistics.inference_count, statistics.execution_count])

    def _ready(self):
        assert self._process.poll() is None, "Triton has exited"
        time.sleep(0.3)
        with InferenceServerClient(self.address) as client, suppress(InferenceServerException):
            return client.is_model_ready(MODEL)


@pytest.fixture(scope="module")
def triton(full_priors):
    with closing(Triton(full_priors)) as server:
        yield server


@pytest.fixture
def guide(triton):
    settings = Settings(triton_address=triton.address)
    with host.embed(["guidance"], settings) as address, transport.open_channel(address) as channel:
        yield RemoteGuide(channel, settings)


@pytest.fixture(scope="module")
def figure(body, tmp_path_factory):
    path = tmp_path_factory.mktemp("figure") / "figure.png"
    sample_photo(body).save(path)
    return path


@pytest.fixture
def short_paper(monkeypatch):
    few = Descent(3, 1e-3)
    monkeypatch.setitem(
        schedules.SCHEDULES, Preset.PAPER, replace(schedules.SCHEDULES[Preset.PAPER], dmtet=few, texture=few)
    )
    return ReconstructionOptions(Preset.PAPER)


def test_gradients_equal_the_in_process_ones(guide, full_priors):
    queries = [
        random_query(model, seed, size, "a photo of écru t-shirt")
        for model in Model
        for seed, size in enumerate((32, 128))
    ]
    for served, local in zip(guide(queries), Scorers(Settings(**full_priors))(queries), strict=True):
        assert np.abs(local).max() > 0
        np.testing.assert_allclose(served, local, atol=2e-3 * np.abs(local).max())


def test_concurrent_calls_are_batched(guide, triton):
    before = triton.counts()
    with ThreadPoolExecutor(16) as callers:
        gradients = list(callers.map(guide, [[random_query(Model.COMPACT_CLOTH, seed, 64)] for seed in range(32)]))
    pictures, batches = triton.counts() - before
    assert (pictures, batches <= 16) == (32, True)
    np.testing.assert_allclose(gradients[7], guide([random_query(Model.COMPACT_CLOTH, 7, 64)]), atol=1e-4)


def test_a_job_completes_through_it_and_survives_its_restart(triton, full_priors, figure, short_paper, home):
    before = triton.counts()[0]
    settings = Settings(
        home=home, triton_address=triton.address, cloth_diffusion="only on Triton", stage_patience_s=200
    )
    with Client.embedded(settings) as client:
        job = client.submit(figure, short_paper)
        eventually(lambda: triton.counts()[0] >= before + 3 or client.get_job(job.name).done, 300)
        triton.close()
        assert not client.wait(job.name, timeout_s=2).done
        triton.start()
        outfit = read_glb(client.download(client.wait(job.name).result().name))
    assert len(outfit.layers) >= 3
    assert 0 < triton.counts()[0] <= 15  # of 18: the job went on, and did not start again


def test_an_absent_triton_is_named():
    settings = Settings(triton_address=f"127.0.0.1:{free_port()}", stage_patience_s=0.5)
    with host.embed(["guidance"], settings) as address, transport.open_channel(address) as channel:
        with refused(SartorError, "TRITON_UNAVAILABLE") as caught:
            RemoteGuide(channel, settings)([random_query(Model.COMPACT_CLOTH, 0)])
        assert settings.triton_address in caught.value.message
        assert "SARTOR_TRITON_ADDRESS" in caught.value.message


def test_a_model_that_triton_lacks_is_named():
    with closing(Triton({})) as compact_only:
        settings = Settings(triton_address=compact_only.address)
        with host.embed(["guidance"], settings) as address, transport.open_channel(address) as channel:
            with pytest.raises(MissingModelError, match=r"On Triton.*SARTOR_CLOTH_DIFFUSION"):
                RemoteGuide(channel, settings)([random_query(Model.FULL_CLOTH, 0)])
            assert len(RemoteGuide(channel, settings)([random_query(Model.COMPACT_CLOTH, 0)])) == 1
