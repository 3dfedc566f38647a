"""Carries a fabric on from where the photo shows it to the rest of the garment."""

from typing import SupportsFloat

import cv2
import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.spatial.distance import cdist

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.geometry.mesh import Scalars, unit
from sartor.outfit import Layer
from sartor_reconstruction.texture.atlas import Atlas, spread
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
    seen, clean = atlas.image(view.colour), atlas.image(view.clean.astype(np.float32)) > 0
    side = round(TILE * atlas.texels_per_metre)
    while (patches := _typical_patches(seen, clean, side, random)) is None:
        side = side * 2 // 3
        if side < 6:
            return tint
    stripes_image, tint_image = (spread(atlas.image(x), atlas.covered) for x in (stripes, tint))
    detail = _detail(patches, atlas.texels_per_metre, patterned=layer.category in CLOTH)
    return _quilt(detail, seen, clean, stripes_image, tint_image, atlas.covered, random)[atlas.covered]


def _bands(layer: Layer, atlas: Atlas, view: View) -> tuple[Colours, Colours]:
    """The median colour round the trunk or sleeves at each level: band by band, and smoothed along the garment."""
    x, y, _ = (atlas.from_vertices @ layer.vertices).T
    sleeve = atlas.from_vertices @ rig.share(layer.weights, "left_upper_arm", "right_upper_arm")
    overall = np.median(view.colour[view.clean], axis=0)
    stripes, tint = np.zeros((2, len(x), 3), np.float32)
    for level, share, sure in ((y, 1 - sleeve, sleeve < 0.5), (0.73 * y - 0.68 * np.abs(x), sleeve, sleeve >= 0.5)):
        band = ((level - level.min()) / BAND).astype(int)
        medians, counts = _medians(band[view.clean & sure], view.colour[view.clean & sure], int(band.max()) + 1)
        width = counts / (BAND * atlas.texels_per_metre**2)  # metres of fabric seen in each band
        for result, span, doubt in ((stripes, 0.5, 0.005), (tint, 10, 0.03)):
            total = gaussian_filter1d(medians * width[:, None], span, axis=0) + doubt * overall
            result += share[:, None] * (total / (gaussian_filter1d(width, span) + doubt)[:, None])[band]
    return stripes, tint


def _medians(
    group: np.ndarray, colours: Float[np.ndarray, "N 3"], count: int
) -> tuple[Float[np.ndarray, "G 3"], Scalars]:
    sizes = np.bincount(group, minlength=count)
    medians = np.zeros((count, 3))
    ranked = np.sort(colours + 512.0 * group[:, None], axis=0) % 512
    medians[sizes > 0] = ranked[(np.cumsum(sizes) - (sizes + 1) // 2)[sizes > 0]]
    return medians, sizes.astype(float)


def _typical_patches(
    seen: Picture, clean: Bool[np.ndarray, "S S"], side: int, random: np.random.Generator
) -> Float[np.ndarray, "N P P 3"] | None:
    """Patches like many others in colour and contrast, which leaves out prints, buttons and hard shadows."""
    whole = cv2.erode(clean.astype(np.uint8), np.ones((side, side)), anchor=(0, 0), borderValue=0)
    corners = np.argwhere(whole)
    if len(corners) < side * side:
        return None
    rows, columns = random.permutation(corners)[:MOST_CANDIDATES].T
    patches = sliding_window_view(seen, (side, side, 3))[rows, columns, 0]
    sparse = patches[:, :: max(side // 24, 1), :: max(side // 24, 1)].reshape(len(patches), -1, 3)
    contrast = sparse.std(1)
    looks = np.c_[sparse.mean(1), 2 * contrast]
    oddness = np.quantile(cdist(looks, looks), 0.4, axis=1) + 0.5 * np.linalg.norm(contrast, axis=1)
    return patches[oddness <= np.quantile(oddness, 0.4)]


def _detail(
    patches: Float[np.ndarray, "N P P 3"], texels_per_metre: float, patterned: bool
) -> Float[np.ndarray, "N P P 3"]:
    """Patches less their mean. Unless they show a pattern, only the weave is kept: folds and fading must not tile."""
    means = patches.mean((1, 2), keepdims=True)
    blur = gaussian_filter(patches, WEAVE * texels_per_metre, axes=(1, 2))
    pattern = patterned * _pattern_likeness(blur[:SAMPLED_PATCHES], texels_per_metre)
    return (0.5 + 0.5 * pattern) * (patches - blur) + (0.1 + 0.9 * pattern) * (blur - means)


def _pattern_likeness(patches: Float[np.ndarray, "N P P 3"], texels_per_metre: float) -> float:
    """From 0 to 1. A pattern is bolder than shading, or finer, or more even, or changes hue as shadows hardly do."""
    means, within = patches.mean((1, 2), keepdims=True), (1, 2, 3)
    blur, shade = gaussian_filter(patches, MOTIF * texels_per_metre, axes=(1, 2)), unit(means + 20)
    motifs, colour = patches - blur, means.mean((0, 1, 2))
    hues = motifs - shade * (motifs * shade).sum(-1, keepdims=True)
    whole, broad, fine, hue = (np.median(x.std(within)) + 1e-3 for x in (patches - means, blur - means, motifs, hues))
    contrast, fineness = whole / (colour.mean() + 30), fine / broad
    saturation = np.ptp(colour) / (colour.max() + 20)  # a vivid cloth is more vivid in its folds
    kurtosis = np.median((motifs**4).mean(within) / ((motifs**2).mean(within) ** 2 + 1e-6))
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
    return cv2.resize(noise, (atlas.size, atlas.size), interpolation=cv2.INTER_CUBIC)[atlas.covered]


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
    side, size = detail.shape[1], len(seen)
    overlap, stride = max(side // 4, 1), max(side // THUMBNAIL, 1)
    thumbnails = detail[:, ::stride, ::stride].reshape(len(detail), -1)
    squares = thumbnails**2
    edge = np.minimum(np.arange(1, side + 1) / (overlap + 1), 1).astype(np.float32)
    feather = np.minimum.outer(edge, edge)[..., None]
    margin = ((0, side), (0, side), (0, 0))
    wish = np.pad(np.where(clean[..., None], seen, stripes) - tint, margin)
    firmness = np.pad(np.where(clean, 1, 0.15 * covered).astype(np.float32)[..., None], margin)
    quilt, laid = np.zeros_like(wish), np.zeros_like(firmness, bool)
    for top in range(0, size, side - overlap):
        for left in range(0, size, side - overlap):
            tile = np.s_[top : top + side, left : left + side]
            if not covered[tile].any():
                continue
            weights = np.where(laid[tile], 1, firmness[tile])[::stride, ::stride].repeat(3, -1).ravel()
            target = np.where(laid[tile], quilt[tile], wish[tile])[::stride, ::stride].ravel()
            cost = squares @ weights.astype(np.float32) - 2 * thumbnails @ (weights * target).astype(np.float32)
            choice = random.choice(np.argsort(cost)[:3])
            quilt[tile] += np.where(laid[tile], feather, 1) * (detail[choice] - quilt[tile])
            laid[tile] = True
    return tint + quilt[:size, :size]
