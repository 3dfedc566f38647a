"""Carries a fabric on from where the photo shows it to the rest of the garment."""

from typing import SupportsFloat

import numpy as np
import torch
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.compiled import kernel
from sartor.geometry.mesh import Scalars, unit
from sartor.images import resized
from sartor.outfit import Layer
from sartor_reconstruction.texture.atlas import Atlas
from sartor_reconstruction.texture.projection import View

Colours = Float[np.ndarray, "T 3"]
Picture = Float[np.ndarray, "S S 3"]

BAND = 0.006  # metres
TILE = 0.11
WEAVE, MOTIF = 0.003, 0.012
THUMBNAIL = 12  # tiles are compared at about this many samples a side
MOST_CANDIDATES, SAMPLED_PATCHES = 400, 40


def fabric(
    layer: Layer, atlas: Atlas, view: View, usual: Float[np.ndarray, "3"], random: np.random.Generator
) -> Colours:
    """Quilts typical patches of what was seen (after Efros and Freeman 2001), tinted to the colour at each height."""
    if not view.clean.any():
        return np.tile(usual, (len(view.clean), 1))
    stripes, tint = _bands(layer, atlas, view)
    if layer.category is Category.HAIR:
        return tint * (1 + _strands(atlas, random)[:, None])
    seen, clean = atlas.image(view.colour), atlas.image(view.clean) & atlas.covered
    side = round(TILE * atlas.texels_per_metre)
    while (patches := _typical_patches(seen, clean, side, random)) is None:
        side = side * 2 // 3
        if side < 6:
            return tint
    stripes_image, tint_image = atlas.image(stripes), atlas.image(tint)
    detail = _detail(patches, atlas.texels_per_metre, patterned=layer.category in CLOTH)
    return (
        _quilt(detail, seen, clean, stripes_image, tint_image, atlas.covered, random)
        .reshape(-1, 3)
        .take(atlas.places, 0)
    )


def _bands(layer: Layer, atlas: Atlas, view: View) -> tuple[Colours, Colours]:
    """The median colour round the trunk or sleeves at each level: band by band, and smoothed along the garment."""
    x, y, _ = (atlas.from_vertices @ layer.vertices).T
    sleeve = atlas.from_vertices @ rig.share(layer.weights, "left_upper_arm", "right_upper_arm")
    overall = np.median(view.colour[np.flatnonzero(view.clean)[::7]], axis=0)
    stripes, tint = np.zeros((2, len(x), 3), np.float32)
    for level, share, sure in ((y, 1 - sleeve, sleeve < 0.5), (0.73 * y - 0.68 * np.abs(x), sleeve, sleeve >= 0.5)):
        if not share.any():
            continue
        band = ((level - level.min()) / BAND).astype(int)
        medians, counts = _medians(
            band[view.clean & sure], view.colour.compress(view.clean & sure, 0), int(band.max()) + 1
        )
        width = counts / (BAND * atlas.texels_per_metre**2)  # metres of fabric seen in each band
        for result, span, doubt in ((stripes, 0.5, 0.005), (tint, 10, 0.03)):
            total = gaussian_filter1d(medians * width[:, None], span, axis=0) + doubt * overall
            result += share[:, None] * np.float32(total / (gaussian_filter1d(width, span) + doubt)[:, None]).take(
                band, 0
            )
    return stripes, tint


def _medians(
    group: np.ndarray, colours: Float[np.ndarray, "N 3"], count: int
) -> tuple[Float[np.ndarray, "G 3"], Scalars]:
    sizes = np.bincount(group, minlength=count)
    medians = np.zeros((count, 3))
    ranked = np.sort(colours.T + 512.0 * group).T
    medians[sizes > 0] = ranked[(np.cumsum(sizes) - (sizes + 1) // 2)[sizes > 0]] % 512
    return medians, sizes.astype(float)


def _typical_patches(
    seen: Picture, clean: Bool[np.ndarray, "S S"], side: int, random: np.random.Generator
) -> Float[np.ndarray, "N P P 3"] | None:
    """Patches like many others in colour and contrast, which leaves out prints, buttons and hard shadows."""
    sums = np.pad(clean.cumsum(1, np.int32).cumsum(0, np.int32), (1, 0))
    corners = np.flatnonzero(
        sums[side:, side:] - sums[side:, :-side] - sums[:-side, side:] + sums[:-side, :-side] == side**2
    )
    if len(corners) < side * side:
        return None
    rows, columns = np.divmod(
        random.choice(corners, min(len(corners), MOST_CANDIDATES), replace=False), len(sums) - side
    )
    patches, stride = sliding_window_view(seen, (side, side, 3))[:, :, 0], max(side // 24, 1)
    sparse = np.moveaxis(patches[rows, columns, ::stride, ::stride], 3, 1).reshape(len(rows), 3, -1).copy()
    contrast = sparse.std(2)
    looks = np.c_[sparse.mean(2), 2 * contrast]
    oddness = np.quantile(cdist(looks, looks), 0.4, axis=1) + 0.5 * np.linalg.norm(contrast, axis=1)
    typical = oddness <= np.quantile(oddness, 0.4)
    return patches[rows[typical], columns[typical]]


def _detail(
    patches: Float[np.ndarray, "N P P 3"], texels_per_metre: float, patterned: bool
) -> Float[np.ndarray, "N P P 3"]:
    """Patches less their mean. Unless they show a pattern, only the weave is kept: folds and fading must not tile."""
    planes = np.ascontiguousarray(np.moveaxis(patches, 3, 1))
    blur = _blurred(planes, WEAVE * texels_per_metre)
    pattern = patterned * _pattern_likeness(blur[:SAMPLED_PATCHES], texels_per_metre)
    planes = (0.5 + 0.5 * pattern) * (planes - blur) + (0.1 + 0.9 * pattern) * (
        blur - planes.mean((2, 3), keepdims=True)
    )
    return np.ascontiguousarray(np.moveaxis(planes, 1, 3))


def _blurred(planes: Float[np.ndarray, "N 3 P P"], sigma: float) -> Float[np.ndarray, "N 3 P P"]:
    weights = torch.from_numpy(gaussian_filter1d(np.eye(planes.shape[-1], dtype=np.float32), sigma))
    return (weights.T @ torch.from_numpy(planes) @ weights).numpy()


def _pattern_likeness(patches: Float[np.ndarray, "N 3 P P"], texels_per_metre: float) -> float:
    """From 0 to 1. A pattern is bolder than shading, or finer, or more even, or changes hue as shadows hardly do."""
    means, within = patches.mean((2, 3), keepdims=True), (1, 2, 3)
    blur, shade = _blurred(patches, MOTIF * texels_per_metre), unit(means[..., 0, 0] + 20)[..., None, None]
    motifs, colour = patches - blur, means.mean((0, 2, 3))
    hues = motifs - shade * (motifs * shade).sum(1, keepdims=True)
    whole, broad, fine, hue = (np.median(x.std(within)) + 1e-3 for x in (patches - means, blur - means, motifs, hues))
    contrast, fineness = whole / (colour.mean() + 30), fine / broad
    saturation = np.ptp(colour) / (colour.max() + 20)  # a vivid cloth is more vivid in its folds
    kurtosis = np.median(((motifs**2) ** 2).mean(within) / ((motifs**2).mean(within) ** 2 + 1e-6))
    bold, busy = _rise(contrast, 0.22, 0.3), _rise(fineness, 1.05, 1.3)
    even = _rise(-kurtosis, -3.4, -2.6) * _rise(contrast, 0.08, 0.13)
    dyed = _rise(hue / fine - 0.8 * saturation, 0.15, 0.24) * _rise(fineness, 0.55, 0.8)
    buttons = _rise(kurtosis, 14, 20)
    return max(bold, busy, even, dyed) * (1 - buttons)


def _rise(value: SupportsFloat, start: float, end: float) -> float:
    return float(np.interp(float(value), (start, end), (0, 1)))


def _strands(atlas: Atlas, random: np.random.Generator) -> Scalars:
    """Relative brightness that varies quickly across the grain and slowly along it."""
    counts = np.ceil(atlas.size / atlas.texels_per_metre / np.array([0.09, 0.004])).astype(int)
    noise = random.normal(0, 0.09, counts).astype(np.float32)
    return resized(noise[..., None], (atlas.size, atlas.size), "bicubic").take(atlas.places)


def _quilt(
    detail: Float[np.ndarray, "N P P 3"],
    seen: Picture,
    clean: Bool[np.ndarray, "S S"],
    stripes: Picture,
    tint: Picture,
    covered: Bool[np.ndarray, "S S"],
    random: np.random.Generator,
) -> Picture:
    """Each tile is the patch that best fits what is already there, or failing that the stripes."""
    side = detail.shape[1]
    overlap, stride = max(side // 4, 1), max(side // THUMBNAIL, 1)
    thumbnails = np.ascontiguousarray(detail[:, ::stride, ::stride].reshape(len(detail), -1).T)
    ranks = random.integers(min(3, len(detail)), size=(len(seen) // (side - overlap) + 1,) * 2)
    return tint + _laid(detail, thumbnails, seen, clean, stripes, tint, covered, overlap, stride, ranks)


@kernel
def _laid(
    detail: np.ndarray,
    thumbnails: np.ndarray,
    seen: np.ndarray,
    clean: np.ndarray,
    stripes: np.ndarray,
    tint: np.ndarray,
    covered: np.ndarray,
    overlap: int,
    stride: int,
    ranks: np.ndarray,
) -> np.ndarray:
    """`ranks` says of each tile whether it takes the best patch, or one of the next."""
    side, size, step = detail.shape[1], len(seen), detail.shape[1] - overlap
    quilt, laid, across = np.zeros_like(seen), np.zeros_like(covered), (side + stride - 1) // stride
    for top in range(0, size, step):
        for left in range(0, size, step):
            if not covered[top : top + side, left : left + side].any():
                continue
            costs = np.zeros(len(detail), np.float32)
            for y in range(top, min(top + side, size), stride):
                for x in range(left, min(left + side, size), stride):
                    weight = np.float32(1 if laid[y, x] or clean[y, x] else 0.15 * covered[y, x])
                    for c in range(3):
                        wish = (seen[y, x, c] if clean[y, x] else stripes[y, x, c]) - tint[y, x, c]
                        target = quilt[y, x, c] if laid[y, x] else wish
                        row = thumbnails[3 * ((y - top) // stride * across + (x - left) // stride) + c]
                        for k in range(len(costs)):
                            costs[k] += weight * (row[k] - target) * (row[k] - target)
            for _ in range(ranks[top // step, left // step]):
                costs[costs.argmin()] = np.inf
            patch = detail[costs.argmin()]
            for y in range(top, min(top + side, size)):
                for x in range(left, min(left + side, size)):
                    share = min((min(y - top, x - left) + 1) / (overlap + 1), 1.0) if laid[y, x] else 1.0
                    for c in range(3):
                        quilt[y, x, c] += share * (patch[y - top, x - left, c] - quilt[y, x, c])
                    laid[y, x] = True
    return quilt
