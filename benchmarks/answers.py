"""Warm time and peak memory of layering, try-on and animation, with the services together and apart.

`sdk` is the SDK's call with its transfers, and `cli` the whole command with --server. Each is a median, after one
call that is not counted. The inputs are synthetic people whom no network has seen.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from processes import SARTOR, served
from sartor.body.loading import load_body
from sartor.client import Client
from sartor.formats.glb import write_glb
from sartor.settings import Settings
from sartor.synth.scanner import scan
from sartor.synth.subjects import make_subject


def write_scan(path, measured, count):
    """Past the scanner's own count, its points are repeated at random places nearby on the surface."""
    random, more = np.random.default_rng(0), measured.at(np.arange(count) % len(measured.points))
    steps = np.cross(more.normals, random.normal(0, 0.002, (count, 3))) * (count > len(measured.points))
    path.write_bytes(replace(more, points=(more.points + steps).astype(np.float32)).to_ply())
    return path


def median_seconds(action, repeats):
    def once():
        begun = time.monotonic()
        action()
        return time.monotonic() - begun

    return statistics.median(once() for _ in range(repeats))


def measure(title, service, calls, command, repeats):
    """`calls` is given a client, and returns the action to time."""
    for way, groups in (("together", [("orchestrator", service)]), ("apart", [(service,), ("orchestrator",)])):
        with served(*groups) as (address, peaks), Client.connect(address) as client:
            action, whole = calls(client), [*SARTOR, *map(str, command), "--server", address]
            action()
            sdk = median_seconds(action, repeats)
            cli = median_seconds(lambda whole=whole: subprocess.run(whole, check=True, capture_output=True), repeats)
        print(f"| {title} | {way} | {sdk:.2f} | {cli:.2f} | {sum(peaks.values()):.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outfits", nargs=2, type=Path, metavar=("PERSON", "OTHER"), help="in place of synthetic ones")
    parser.add_argument("--motion", type=Path, help="a BVH clip: without one, animation is not timed")
    arguments, body = parser.parse_args(), load_body(Settings().cache)
    with tempfile.TemporaryDirectory() as folder:
        scratch, subjects = Path(folder), [make_subject(body, seed) for seed in (19, 11)]
        os.environ |= {"SARTOR_HOME": str(scratch / "home"), "SARTOR_SERVER": ""}
        print("| call | services | sdk, s | cli, s | server's peak GB |\n| --- | --- | --- | --- | --- |")
        for count, repeats in ((50_000, 3), (5_000_000, 1)):
            file = write_scan(scratch / "scan.ply", scan(subjects[0], 0), count)
            command = ["layer", file, "-o", scratch / "out.ply"]
            measure(f"layer {count:,} points", "layering", lambda x, file=file: lambda: x.layer(file), command, repeats)

        person, other = arguments.outfits or (scratch / "person.glb", scratch / "other.glb")
        for path, subject in zip((person, other), () if arguments.outfits else subjects, strict=False):
            path.write_bytes(write_glb(subject.outfit))

        def try_on(client):
            names = [client.upload_outfit(path).name for path in (person, other)]
            return lambda: client.download(client.try_on(names[0], [(names[1], [])]).outfit.name)

        def animate(client):
            name = client.upload_outfit(person).name
            return lambda: client.download(client.wait(client.animate(name, arguments.motion).name).result().name)

        output = ["-o", scratch / "out.glb"]
        measure("try on a whole outfit", "fitting", try_on, ["tryon", person, "--wear", other, *output], 3)
        if arguments.motion:
            measure("animate", "fitting", animate, ["animate", person, arguments.motion, *output], 1)


if __name__ == "__main__":
    main()
