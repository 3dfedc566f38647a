"""Scores a folder of results against a data set. docs/evaluation.md gives the layouts."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sartor.errors import BadInputError
from sartor.formats.glb_reader import CATEGORIES, read_glb
from sartor.formats.ply import read_ply
from sartor.layered_scan import POSITION, LayeredScan
from sartor.metrics.images import Segmenter
from sartor.metrics.lpips import Lpips
from sartor.metrics.outfits import PARTS, Scores, means, outfit_scores
from sartor.metrics.segmentation import scan_scores
from sartor.metrics.surfaces import Surface

Parsed = TypeVar("Parsed")


def evaluate(
    results: Path,
    data: Path,
    lpips: Lpips | None = None,
    segment: Segmenter | None = None,
    progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> dict[str, Any]:
    """A result that cannot be scored is listed under `failed`, and doesn't stop the others."""
    truths = {x.stem if x.is_file() else x.name: x for x in data.glob("truth/*") if x.suffix == ".glb" or x.is_dir()}
    scans = {path.stem: path for path in data.glob("scans/*.ply")}
    outfit_paths = [path for path in sorted(results.glob("*.glb")) if path.stem in truths]
    scan_paths = [path for path in sorted(results.glob("*.ply")) if path.stem in scans]
    if not (outfit_paths or scan_paths):
        raise BadInputError(
            "NOTHING_TO_SCORE", f"No GLB or PLY in {results} has its truth in {data / 'truth'} or {data / 'scans'}."
        )
    failed: dict[str, str] = {}

    @contextmanager
    def noting_failure(path: Path) -> Iterator[None]:
        try:
            yield
        except BadInputError as error:
            failed[path.name] = str(error)

    def scan_pairs() -> Iterator[tuple[LayeredScan, LayeredScan]]:
        for path in scan_paths:
            with noting_failure(path):
                truth, result = (_read(x, LayeredScan.from_ply) for x in (scans[path.stem], path))
                if len(truth.points) != len(result.points) or not len(truth.points):
                    raise BadInputError(
                        "BAD_SCAN", f"It has {len(result.points)} points, and its truth {len(truth.points)}."
                    )
                yield truth, result

    each: dict[str, Scores] = {}
    for path in progress(outfit_paths):
        with noting_failure(path):
            source = truths[path.stem]
            truth = _read_meshes(source) if source.is_dir() else _read(source, read_glb)
            each[path.stem] = outfit_scores(_read(path, read_glb), truth, lpips, segment)
    report: dict[str, Any] = {"failed": failed}
    if each:
        mean = {part: means([scores[part] for scores in each.values()]) for part in PARTS}
        report["outfits"] = {"scored": len(each), "of": len(truths), "mean": mean, "each": each}
    if by_labelling := scan_scores(scan_pairs()):
        labellings = {
            name: {
                "miou": float(np.mean([x.miou for x in layers.values()])),
                "layers": {k: asdict(x) for k, x in layers.items()},
            }
            for name, layers in by_labelling.items()
        }
        report["scans"] = {
            "scored": sum(x.name not in failed for x in scan_paths),
            "of": len(scans),
            "labellings": labellings,
        }
    return report


def _read(path: Path, parse: Callable[[bytes], Parsed]) -> Parsed:
    try:
        return parse(path.read_bytes())
    except BadInputError as error:
        raise BadInputError(error.reason, f"{path}: {error}") from None


def _read_meshes(folder: Path) -> list[Surface]:
    surfaces = []
    for path in sorted(folder.glob("*.ply")):
        if path.stem not in CATEGORIES:
            raise BadInputError("BAD_TRUTH", f"{path} is not named after one of {', '.join(CATEGORIES)}.")
        ply = _read(path, read_ply)
        vertices, colours = np.array(ply.columns(*POSITION), float), ply.colours()
        if not (len(ply.faces) and np.isfinite(vertices).all()):
            raise BadInputError("BAD_TRUTH", f"{path} needs faces and finite vertices.")
        surfaces.append(
            Surface(CATEGORIES[path.stem], vertices, ply.faces, colours=None if colours is None else 1.0 * colours)
        )
    return surfaces
