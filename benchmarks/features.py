"""Times every feature in each way that users call it, in seconds, at the usual size and at ten times that or more.

`cold` is the whole command with no server, on the first input, and `over warm` what that adds to the SDK's time for it.
The rest are warm means over the inputs, with their transfers: the embedded SDK, the SDK on separate services, and the
whole command with --server. Stages are the embedded SDK's, and the memory is the cold command's.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import fmean

from cases import cases
from processes import run, served
from sartor.body.loading import load_body
from sartor.client import Client
from sartor.rpc.service import ORCHESTRATOR, STAGES
from sartor.settings import Settings

COLUMNS = ("feature", "cold", "over warm", "SDK", "services", "--server", "stages", "peak GB")


def row(*cells):
    print("|", " | ".join(f"{x:.2f}" if isinstance(x, float) else x for x in cells), "|", flush=True)


def timed(case, client, warmed):
    """The seconds of each input, and the stages' own."""
    if (feature := (client, case.title.partition(",")[0])) not in warmed:
        case.call(client, case.inputs[0])
        warmed.add(feature)
    seconds, stages = [], []
    for path in case.inputs:
        begun = time.monotonic()
        stages.append(case.call(client, path) or {})
        seconds.append(time.monotonic() - begun)
    return seconds, ", ".join(f"{name} {fmean(x[name] for x in stages):.1f}" for name in stages[0])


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
            command, (own, stages) = [*case.command(case.inputs[0]), "-o", output], timed(case, embedded, warmed)
            (cold, peak), apart = run(command), timed(case, remote, warmed)[0]
            called = run([*command, "--server", address])[0]
            row(case.title, cold, cold - own[0], fmean(own), fmean(apart), called, stages, peak)
    print("\nThe services' peak GB:", ", ".join(f"{name} {peak:.2f}" for name, peak in peaks.items()))


def time_tools(scratch):
    """These have no API. The difference between two sizes leaves out the start."""
    (few, _), (many, peak) = (run(["synth", "-n", n, "-o", scratch / f"set-{n}"]) for n in (2, 20))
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
