"""Carries a garment from one body to another, keeping its distance from the skin and its place along it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.errors import BadInputError
from sartor.geometry.mesh import smoothed, unique_edges
from sartor.outfit import Layer

NEIGHBOURS, SMOOTHINGS = 6, 24
LIMB_PULL = 0.25  # metres that being on another arm adds to a distance


def graded(garment: Layer, wearer: Layer, body: Layer) -> Layer:
    if wearer.style != body.style or wearer.vertices.shape != body.vertices.shape:
        raise BadInputError("BAD_OUTFIT", f"The outfits have different body models: {wearer.style} and {body.style}.")
    skin = np.flatnonzero(rig.share(wearer.weights, "left_hand", "right_hand") < 0.9)
    tree = KDTree(_keys(wearer)[skin], balanced_tree=False)
    distances, nearest = tree.query(_keys(garment), NEIGHBOURS, eps=0.5)
    shares = 1 / (distances + 0.005) ** 2
    moves = np.einsum("vk,vkd->vd", shares, (body.vertices - wearer.vertices)[skin[nearest]]) / shares.sum(1)[:, None]
    # Smoothing pulls a rim's moves towards the garment's middle, so growth in proportion is kept out of it.
    growth = garment.vertices * (np.ptp(body.vertices[:, 1]) / np.ptp(wearer.vertices[:, 1]) - 1)
    moves = growth + smoothed(moves - growth, unique_edges(garment.faces)[0], SMOOTHINGS)
    return replace(garment, vertices=(garment.vertices + moves).astype(np.float32))


def _keys(layer: Layer) -> np.ndarray:
    arm = rig.share(layer.weights, "left_upper_arm") - rig.share(layer.weights, "right_upper_arm")
    return np.c_[layer.vertices, LIMB_PULL * arm]
