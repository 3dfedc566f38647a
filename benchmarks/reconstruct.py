"""Warm time per photo, by stage, and peak memory, in each way that Sartor can run.

Each way starts afresh and does the first photo once beforehand. That run loads the models, and is shown as `first`.
"""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import SARTOR, reap, served, start
from sartor.client import Client
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.rpc.service import SERVICES

STAGES = ("perception", "templates", "reconstruction")


def run_batch(command):
    """Runs a process that prints a line of JSON for each photo. The first one's time includes the start-up."""
    begun = time.monotonic()
    process = start(command)
    records = []
    for line in process.stdout:
        if line.startswith("{"):
            records.append(json.loads(line) | ({} if records else {"seconds": time.monotonic() - begun}))
    peak = reap(process)
    if process.returncode:
        sys.exit(f"A run failed with exit status {process.returncode}.")
    return records, peak


def flags(options):
    return ["--preset", options.preset, *(["--geometry", options.geometry] if options.geometry else [])]


def through_cli(photos, options, scratch):
    links = [scratch / f"{number}{photo.suffix}" for number, photo in enumerate(photos)]  # a batch needs distinct names
    for link, photo in zip(links, photos, strict=True):
        link.symlink_to(photo.resolve())
    records, peak = run_batch([*SARTOR, "reconstruct", *links, "-o", scratch / "out", *flags(options), "--json"])
    return records, {"all": peak}


def through_sdk(photos, options, scratch):
    records, peak = run_batch([sys.executable, __file__, "--as-sdk-user", *flags(options), *photos])
    return records, {"all": peak}


def through_services(photos, options, scratch):
    begun = time.monotonic()
    with served(*((name,) for name in reversed(SERVICES) if name not in ("layering", "fitting"))) as (address, peaks):
        start_up = time.monotonic() - begun
        with Client.connect(address) as client:
            records = [reconstruct(client, photo, options) for photo in photos]
    records[0]["seconds"] += start_up
    return records, peaks


def reconstruct(client, photo, options):
    begun = time.monotonic()
    job = client.wait(client.submit(photo, options).name)
    client.download(job.result().name)
    return {"seconds": time.monotonic() - begun, "stage_seconds": job.stage_seconds}


def print_row(way, records, peaks):
    first, *warm = records
    totals = [record["seconds"] for record in warm]
    stages = [statistics.median(record["stage_seconds"][stage] for record in warm) for stage in STAGES]
    outside = statistics.median(record["seconds"] - sum(record["stage_seconds"].values()) for record in warm)
    seconds = [first["seconds"], statistics.median(totals), max(totals), *stages, outside]
    memory = f"{sum(peaks.values()):.2f}"
    if len(peaks) > 1:
        memory += f" ({', '.join(f'{name} {peak:.2f}' for name, peak in peaks.items())})"
    print(f"| {way} | {' | '.join(f'{value:.1f}' for value in seconds)} | {memory} |", flush=True)


WAYS = {"cli": through_cli, "sdk": through_sdk, "services": through_services}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=Path, help="default: the sample figure, three times")
    parser.add_argument("--way", action="append", choices=WAYS, help="repeatable; default: all")
    parser.add_argument("--preset", type=Preset, choices=Preset, default=Preset.STANDARD)
    parser.add_argument("--geometry", type=Geometry, choices=Geometry)
    parser.add_argument("--as-sdk-user", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    options = ReconstructionOptions(arguments.preset, geometry=arguments.geometry)
    if arguments.as_sdk_user:
        with Client.embedded() as client:
            for photo in arguments.photos:
                print(json.dumps(reconstruct(client, photo, options)), flush=True)
        return

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ |= {"SARTOR_HOME": str(scratch / "home"), "SARTOR_SERVER": ""}
        subprocess.run([*SARTOR, "models", "pull"], check=True, stdout=subprocess.DEVNULL)
        photos = arguments.photos or [scratch / "figure.png"] * 3
        if not arguments.photos:
            subprocess.run([*SARTOR, "sample", "-o", photos[0]], check=True, stdout=subprocess.DEVNULL)
        print(f"{len(photos)} photos,", *flags(options), f"on {platform.machine()}. Seconds; stages are medians.\n")
        columns = ["way", "first", "median", "slowest", *STAGES, "outside the stages", "peak GB"]
        print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)
        for way in dict.fromkeys(arguments.way or WAYS):
            print_row(way, *WAYS[way]([photos[0], *photos], options, scratch))


if __name__ == "__main__":
    main()
