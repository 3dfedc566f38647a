"""The layering paper's tables 2 to 6, on a held-out synthetic set.

usage: python benchmarks/layering.py SET NAME=NETWORK:WEIGHTS...

NETWORK is as in `sartor train layering`, or `coloured` for ours with the scans' colours. The paper's networks are given
each scan upright and in metres. Ours is given the points and normals alone, and finds that for itself.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from sartor.layered_scan import LayeredScan
from sartor.metrics.segmentation import confusion, layer_scores
from sartor.scan import Cloud, Scan
from sartor.settings import Settings
from sartor.strategies import STRATEGIES, strategy_labels
from sartor_layering.backbones.multilayer import BACKBONES, LAYERS, Multilayer
from sartor_layering.layerer import Layerer
from sartor_layering.weight_files import loaded


def all_labels(scan):
    return np.hstack([strategy_labels(scan, number) for number in STRATEGIES])


def labeller(network, weights):
    if network in BACKBONES:
        model = loaded(Multilayer(BACKBONES[network]()), weights).eval()
        return lambda scan: model.labels(scan.points, scan.normals)
    layerer = Layerer(Settings(layering_weights=weights))

    def ours(scan):
        cloud = Cloud(scan.points, scan.normals, scan.colours if network == "coloured" else None)
        return all_labels(layerer.read(Scan(cloud)).layered())

    return ours


def scored(label, scans):
    """Each strategy's scores by layer, and the median processor seconds a scan."""
    counts, seconds = [0] * len(LAYERS), []
    for scan in scans:
        begun = time.process_time()
        found = label(scan)
        seconds.append(time.process_time() - begun)
        for k, truth in enumerate(all_labels(scan).T):
            counts[k] += confusion(truth, found[:, k], len(LAYERS[k].classes))
    scores = (layer_scores(x, layer.classes) for x, layer in zip(counts, LAYERS, strict=True))
    return {number: [next(scores) for _ in layers] for number, layers in STRATEGIES.items()}, np.median(seconds)


def print_table(title, rows):
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{100 * row[x]:.1f}' if x in row else '' for x in columns)} |")


def cells(layers):
    row = {"mIoU": np.mean([x.miou for x in layers])}
    if len(layers) == 1:
        return row | {"mAcc": layers[0].macc, "allAcc": layers[0].allacc} | layers[0].iou
    for number, layer in enumerate(layers, 1):
        row |= {f"layer {number}": layer.miou} | {f"{number}: {name}": iou for name, iou in layer.iou.items()}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("runs", nargs="+")
    arguments = parser.parse_args()
    scans = [LayeredScan.from_ply(path.read_bytes()) for path in sorted(arguments.set.glob("scans/*.ply"))]
    results = {}
    for run in arguments.runs:
        name, network, weights = run.replace("=", ":", 1).split(":", 2)
        results[name], seconds = scored(labeller(network, Path(weights)), scans)
        print(f"{name}: {seconds:.2f} processor seconds a scan", flush=True)
    for number in STRATEGIES:
        print_table(f"Strategy {number}", {name: cells(scores[number]) for name, scores in results.items()})


if __name__ == "__main__":
    main()
