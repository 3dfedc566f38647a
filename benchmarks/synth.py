"""Times `sartor synth`, measures the penetration in what it wrote, and can draw the docs' contact sheet.

usage: python benchmarks/synth.py DIR [-n N] [--motion DIR] [--workers N] [--sheet FILE]
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from sartor.formats.glb_reader import read_glb
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import posed_surfaces

COLUMNS, ROWS, TILE = 8, 3, (230, 480)


def timed_synth(arguments: argparse.Namespace) -> dict[str, float]:
    command = [sys.executable, "-m", "sartor_cli", "synth", "-n", arguments.n, "-o", arguments.folder]
    command += ["--workers", arguments.workers, *(["--motion", arguments.motion] if arguments.motion else [])]
    before, start = len(list(arguments.folder.glob("subjects/*.json"))), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
    wall, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if (made := arguments.n - before) <= 0:
        return {}
    cpu = usage.ru_utime + usage.ru_stime
    return {"made": made, "wall_s_each": wall / made, "cpu_s_each": cpu / made, "worker_peak_mb": usage.ru_maxrss / 1e3}


def penetrations(folder: Path) -> dict[str, object]:
    found = {x.stem: penetration(posed_surfaces(read_glb(x.read_bytes()))) for x in sorted(folder.glob("truth/*.glb"))}
    totals = {name: one.inside_pct + one.crossing_pct for name, one in found.items()}
    return {
        "inside_pct": np.mean([one.inside_pct for one in found.values()]),
        "crossing_pct": np.mean([one.crossing_pct for one in found.values()]),
        "median_total_pct": np.median(list(totals.values())),
        "over_0.1_pct": {name: round(total, 2) for name, total in totals.items() if total > 0.1},
    }


def contact_sheet(folder: Path) -> Image.Image:
    """The first subjects of the set, in order. The last row is the normals of the one above."""
    names = sorted(path.name for path in folder.glob("photos/*.png"))[: COLUMNS * (ROWS - 1)]
    tiles = [*(("photos", name) for name in names), *(("front_normals", name) for name in names[-COLUMNS:])]
    sheet = Image.new("RGB", (COLUMNS * TILE[0], ROWS * TILE[1]), "white")
    for number, (kind, name) in enumerate(tiles):
        left, top, right, bottom = Image.open(folder / "alpha" / name).getbbox()
        half = 0.53 * max(bottom - top, (right - left) * TILE[1] / TILE[0]) * np.array([TILE[0] / TILE[1], 1])
        middle = np.array([left + right, top + bottom]) / 2
        tile = Image.open(folder / kind / name).crop((*middle - half, *middle + half)).resize(TILE, Image.LANCZOS)
        sheet.paste(tile, (number % COLUMNS * TILE[0], number // COLUMNS * TILE[1]))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-n", type=int, default=100)
    parser.add_argument("--motion", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--sheet", type=Path)
    arguments = parser.parse_args()
    print(json.dumps(timed_synth(arguments) | penetrations(arguments.folder), indent=2))
    if arguments.sheet:
        contact_sheet(arguments.folder).save(arguments.sheet, quality=80)


if __name__ == "__main__":
    main()
