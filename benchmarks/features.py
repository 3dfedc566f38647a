"""Times every feature in each way that users call it, in seconds, at the usual size and at ten times that or more.

`cold` is the whole command with no server, and `over warm` what that adds to the SDK's time. The rest are warm, with
their transfers: the embedded SDK, the SDK on separate services, and the whole command with --server. The ways take
turns on each input, and each figure is the median over the inputs. Stages are the SDK's, and memory the cold command's.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from cases import cases
from processes import run, served
from sartor.body.loading import load_body
from sartor.client import Client
from sartor.rpc.service import ORCHESTRATOR, STAGES
from sartor.settings import Settings

COLUMNS = ("feature", "cold", "over warm", "SDK", "services", "--server", "stages", "peak GB")


def row(*cells):
    print("|", " | ".join(f"{x:.2f}" if isinstance(x, float) else x for x in cells), "|", flush=True)


def timed(case, client, path):
    begun = time.monotonic()
    stages = case.call(client, path) or {}
    return time.monotonic() - begun, stages


def time_calls(chosen, output):
    row(*COLUMNS)
    row(*["---"] * len(COLUMNS))
    warmed = set()
    with (
        served(*((name,) for name in (*STAGES, ORCHESTRATOR))) as (address, peaks),
        Client.connect(address) as remote,
        Client.embedded() as embedded,
    ):
        for case in chosen:
            if (feature := case.title.partition(",")[0]) not in warmed:
                warmed.add(feature)
                for client in (embedded, remote):
                    case.call(client, case.inputs[0])
            times, stages, peaks_here = [], [], []
            for path in case.inputs:
                command, (own, spent) = [*case.command(path), "-o", output], timed(case, embedded, path)
                cold, peak = run(command)
                apart, called = timed(case, remote, path)[0], run([*command, "--server", address])[0]
                times.append((cold, cold - own, own, apart, called))
                stages.append(spent)
                peaks_here.append(peak)
            by_stage = ", ".join(f"{name} {median(x[name] for x in stages):.1f}" for name in stages[0])
            row(case.title, *map(median, zip(*times, strict=True)), by_stage, max(peaks_here))
    print("\nThe services' peak GB:", ", ".join(f"{name} {peak:.2f}" for name, peak in peaks.items()))


def time_tools(scratch):
    """These have no API. The difference between two sizes leaves out the start."""
    (few, _), (many, _) = (run(["synth", "-n", n, "-o", scratch / f"set-{n}"]) for n in (2, 20))
    print(f"synth: 2 subjects in {few:.1f} s, 20 in {many:.1f} s, so {(many - few) / 18:.2f} s each")
    train = ["train", "layering", scratch / "set-2", "--steps"]
    (few, _), (many, peak) = (run([*train, n, "-o", scratch / f"{n}.safetensors"]) for n in (4, 40))
    print(
        f"train layering: 4 steps in {few:.1f} s, 40 in {many:.1f} s, so {(many - few) / 36:.2f} s each; {peak:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=Path, help="in place of synthetic ones; they are resized")
    parser.add_argument("--only", default="", metavar="TEXT", help="just the features with this in their title")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ |= {"SARTOR_HOME": str(scratch / "home"), "SARTOR_SERVER": ""}
        run(["models", "pull"])
        print(f"sartor --help: {min(run(['--help'])[0] for _ in range(5)):.2f} s at best of five\n")
        made = cases(load_body(Settings().cache), scratch, arguments.photos)
        time_calls([case for case in made if arguments.only in case.title], scratch / "result")
        if not arguments.only:
            time_tools(scratch)


if __name__ == "__main__":
    main()
