"""A server under load, with its real stages in processes of their own and whatever database the settings name.

First the latency of submitting and getting a job, with the workers busy and a long queue. Then, over a run of jobs,
the processes' memory, and how much the services add to the stages' own compute time.
"""

import argparse
import io
import os
import socket
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from processes import served
from sartor.body.loading import load_body
from sartor.client import Client
from sartor.options import Preset, ReconstructionOptions
from sartor.sample import sample_photo
from sartor.settings import Settings

SERVICES = ("perception", "layering", "templates", "reconstruction", "orchestrator")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def metric(address, name):
    families = text_string_to_metric_families(urllib.request.urlopen(f"http://{address}/metrics").read().decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def timed(action, *arguments):
    begun = time.monotonic()
    return action(*arguments), time.monotonic() - begun


def latencies(client, photo, options, queued):
    names = [client.submit(photo, options).name for _ in range(queued)]
    submits = [timed(client.submit, photo, options) for _ in range(200)]
    gets = [timed(client.get_job, name) for name in names[:: max(queued // 200, 1)]]
    for title, calls in (("upload, submit and delete the upload", submits), ("get", gets)):
        middle, slow = 1000 * np.quantile([seconds for _, seconds in calls], (0.5, 0.99))
        print(f"{title}, with {queued} queued: median {middle:.0f} ms, p99 {slow:.0f} ms", flush=True)
    for name in reversed([*names, *(job.name for job, _ in submits)]):
        client.delete_job(name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", nargs="?", type=Path, help="a photo, or a PLY scan; default: the sample figure")
    parser.add_argument("--queued", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--preset", type=Preset, choices=Preset, default=Preset.PREVIEW)
    arguments, jpeg = parser.parse_args(), io.BytesIO()
    sample_photo(load_body(Settings().cache)).save(jpeg, "JPEG")
    photo, options = (
        arguments.input.read_bytes() if arguments.input else jpeg.getvalue(),
        ReconstructionOptions(arguments.preset),
    )
    metrics = {name: free_address() for name in SERVICES}
    own = {name: {"SARTOR_METRICS_ADDRESS": address} for name, address in metrics.items()}

    def computed():
        return sum(metric(address, "sartor_compute_seconds_sum") for address in metrics.values())

    with tempfile.TemporaryDirectory() as folder:
        os.environ["SARTOR_HOME"] = str(Path(folder, "home"))
        with served(*((name,) for name in SERVICES), settings=own) as (address, _), Client.connect(address) as client:
            if arguments.queued:
                latencies(client, photo, options, arguments.queued)
            client.reconstruct(photo, options)
            start, waited = computed(), 0.0
            for number in range(1, arguments.jobs + 1):
                waited += timed(lambda: client.download(client.reconstruct(photo, options).name))[1]
                if number % max(arguments.jobs // 5, 1) == 0:
                    memory = (f"{k} {metric(x, 'process_resident_memory_bytes') / 1e9:.2f}" for k, x in metrics.items())
                    print(f"GB after {number} jobs: {', '.join(memory)}", flush=True)
            compute = computed() - start
    print(f"{waited / arguments.jobs:.2f} s a job, which is {100 * (waited / compute - 1):.1f}% over its compute time")


if __name__ == "__main__":
    main()
