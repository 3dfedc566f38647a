"""Reads labelled scans to train on: a synthetic set, or the layering paper's own files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.body.model import HEIGHT, BodyModel
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.glb_reader import read_glb
from sartor.geometry.mesh import vertex_normals
from sartor.layered_scan import NONE, LayeredScan
from sartor_layering.compass import Compass
from sartor_layering.weight_files import SHIPPED, loaded

# The paper numbers its nine outfits as three times the upper garment plus the lower.
UPPERS = ("long shirt", "t-shirt", "tank top")
LOWERS = ((Category.SKIRT, "midi skirt"), (Category.PANTS, "long pants"), (Category.PANTS, "shorts"))
ASSETS = ("coord", "normal", "segment", "smpl", "category")


@dataclass(frozen=True, eq=False)
class Example:
    """Stands along +Y and faces +Z, with its points in no order."""

    scan: LayeredScan
    stature: float
    over_body: Float[np.ndarray, "N 4"] | None = None  # the chart and gap of a `Prediction`


def read_set(folder: Path, body: BodyModel | None = None, cache: Path | None = None) -> list[Example]:
    """With a body and a folder to keep them in, a synthetic set's examples say where they lie over the body."""
    if records := sorted(folder.glob("subjects/*.json")):
        return [_synthetic(record, body, cache) for record in records]
    if files := sorted(folder.rglob("coord.npy")):
        compass = loaded(Compass(), SHIPPED / "compass.safetensors")
        return [_stood_up(read_paper_scan(file.parent), compass) for file in files]
    raise BadInputError("BAD_DATA", f"{folder} is neither a set from `sartor synth` nor folders with a coord.npy.")


def read_paper_scan(folder: Path) -> LayeredScan:
    """`segment` is 0 for skin, 1 for the upper garment, 3 for the lower and 2 where the upper covers the lower."""
    try:
        points, normals, segment, body, outfit = (np.load(folder / f"{name}.npy") for name in ASSETS)
        upper, (lower, lower_style) = UPPERS[int(outfit.item()) // 3], LOWERS[int(outfit.item()) % 3]
        kinds = [[Category.BODY, NONE], [Category.TOP, NONE], [Category.TOP, lower], [lower, NONE]]
        layers = np.pad(np.array(kinds, np.uint8)[segment.ravel().astype(int)], ((0, 0), (0, 1)), constant_values=NONE)
        if not points.shape == normals.shape == layers.shape == (body.size, 3):
            raise ValueError("its arrays differ in length")
    except (OSError, ValueError, IndexError) as error:
        raise BadInputError("BAD_DATA", f"{folder} is not a scan of {', '.join(ASSETS)} as .npy: {error}.") from None
    styles = {Category.TOP: upper, lower: lower_style}
    return LayeredScan(points.astype(np.float32), layers, body.ravel() == 1, styles, normals.astype(np.float32))


def _stood_up(scan: LayeredScan, compass: Compass) -> Example:
    scan = scan.at(np.random.default_rng(0).permutation(len(scan.points)))
    assert scan.normals is not None
    bearing = compass.bearing(scan.points)
    turn = bearing.upright.T.astype(np.float32)
    points = scan.points @ turn * (HEIGHT / bearing.stature)
    return Example(replace(scan, points=points, normals=scan.normals @ turn), HEIGHT)


def _synthetic(record: Path, body: BodyModel | None, cache: Path | None) -> Example:
    folder, name = record.parents[1], record.stem
    scan = LayeredScan.from_ply((folder / "scans" / f"{name}.ply").read_bytes())
    example = Example(scan, json.loads(record.read_text())["height_m"])
    if body is None or cache is None:
        return example
    if not (file := cache / f"{name}.npy").exists():
        cache.mkdir(parents=True, exist_ok=True)
        with file.with_suffix(".part").open("wb") as draft:
            np.save(draft, _over_body(scan, folder / "truth" / f"{name}.glb", body).astype(np.float16))
        file.with_suffix(".part").replace(file)
    return replace(example, over_body=np.load(file))


def _over_body(scan: LayeredScan, truth: Path, body: BodyModel) -> Float[np.ndarray, "N 4"]:
    """Cloth is matched with skin in the rest pose, where a sleeve is far from the trunk."""
    outfit, found = read_glb(truth.read_bytes()), np.zeros((len(scan.points), 4))
    skin = outfit.layers[0]
    at_rest, posed = KDTree(skin.vertices), outfit.posed(skin)
    for layer in outfit.layers:
        own = np.flatnonzero(scan.layers[:, 0] == layer.category)
        nearest = KDTree(outfit.posed(layer), balanced_tree=False).query(scan.points[own], eps=0.3)[1]
        used, nearest = np.unique(nearest, return_inverse=True)
        vertex = at_rest.query(layer.vertices[used], eps=0.1)[1][nearest]
        gap = np.einsum("nd,nd->n", scan.points[own] - posed[vertex], vertex_normals(posed, skin.faces)[vertex])
        found[own] = np.c_[body.vertex_basis[0, vertex], gap * HEIGHT / outfit.height_m]
    return found
