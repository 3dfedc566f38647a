"""A raised hood lies far outside any band round a collar, so its garment starts with a sheet over the head."""

from dataclasses import replace

import numpy as np
import torch

from sartor.body import rig
from sartor.categories import Category
from sartor.geometry.mesh import Points, faces_past, ramp, rim_edges, unit
from sartor.observation import Observation
from sartor.outfit import Layer, Outfit

HOODED = (Category.TOP, Category.OUTER, Category.DRESS)
CLEARANCE, RINGS = 0.035, 16
LEAST_SHARE = 0.6  # of the crown's outline that the photo must show as one garment
NECK, FACE = -1 + 0j, np.exp(1j * np.radians(100))  # as y + iz, from the middle of the head
FACE_RATIO = 2.0  # of the distances from those two, on the hood's rim


def hooded_garment(outfit: Outfit, observation: Observation) -> Layer | None:
    """The one that the photo shows over the crown."""
    centre, radii = _head(outfit)
    arch = np.radians(np.linspace(-70, 70, 15))
    crown = torch.tensor(centre + (radii + 0.01) * np.c_[np.sin(arch), np.cos(arch), 0 * arch], dtype=torch.float32)
    pixels = outfit.camera.pixels(rig.apply(outfit.transforms[[rig.JOINT["head"]] * len(arch)], crown).numpy())
    x, y = observation.on_labels(pixels[:, :2]).clip(0, np.array(observation.labels.shape[::-1]) - 1).astype(int).T
    shares = {layer: np.mean(observation.labels[y, x] == layer.category) for layer in outfit.layers}
    return next((layer for layer, share in shares.items() if layer.category in HOODED and share > LEAST_SHARE), None)


def with_hood(outfit: Outfit, garment: Layer) -> Outfit:
    """The hair then goes beneath that garment."""
    (centre, radii), number = _head(outfit), outfit.layers.index(garment)
    hair = [layer for layer in outfit.layers[number:] if layer.category is Category.HAIR]
    over = [layer for layer in outfit.layers[number + 1 :] if layer not in hair]
    return replace(outfit, layers=(*outfit.layers[:number], *hair, _hooded(garment, centre, radii + CLEARANCE), *over))


def _head(outfit: Outfit) -> tuple[np.ndarray, np.ndarray]:
    """Its centre and radii at rest."""
    head = outfit.layers[0].vertices[rig.share(outfit.layers[0].weights, "head") > 0.9]
    return (head.min(0) + head.max(0)) / 2, np.ptp(head, axis=0) / 2


def _hooded(layer: Layer, centre: np.ndarray, radii: np.ndarray) -> Layer:
    edges = rim_edges(layer.faces)
    x, y, z = (layer.vertices[edges].mean(1) - centre).T
    rim, ends = np.unique(edges[(np.abs(x) < 0.13) & (y > -0.24) & (z < 0.01 + 0.5 * np.abs(x))], return_inverse=True)
    if not len(rim):
        return layer
    start, share = (layer.vertices[rim] - centre) / radii, np.arange(1, RINGS + 1)[:, None] / RINGS
    own = ramp(share, 0.35, 0)[..., None]
    swell = 1 + own * (np.linalg.norm(start, axis=1, keepdims=True) - 1)
    hood = (centre + radii * swell * _swept(unit(start), share)).reshape(-1, 3)
    weights = own * layer.weights[rim] + (1 - own) * np.eye(len(rig.JOINT_NAMES))[rig.JOINT["head"]]
    vertices, faces = (
        np.vstack([layer.vertices, hood]).astype(np.float32),
        faces_past(rim, ends, len(layer.vertices), RINGS),
    )
    # A left and a right panel. These UVs only tell DMTet's unwrapping where the seams and the grain run.
    uv = vertices[faces][..., [2, 1]] * (1, -1) + 10 * np.sign(vertices[faces, 0].mean(1))[:, None, None]
    return replace(
        layer,
        vertices=vertices,
        morph=np.vstack([layer.morph, np.zeros_like(hood, np.float32)]),
        weights=np.vstack([layer.weights, rig.limited(weights.reshape(len(hood), -1))]),
        faces=np.vstack([layer.faces, faces]),
        uv=np.vstack([layer.uv, uv.astype(np.float32)]),
    )


def _swept(directions: Points, share: np.ndarray) -> np.ndarray:
    """Carries directions from round the neck to round the face, along the lines of bipolar coordinates."""
    x, y, z = directions.T
    flat = (y + 1j * z) / (1 - x)
    ratio = (flat - NECK) / (flat - FACE)
    ratio = ratio * (FACE_RATIO / np.abs(ratio)) ** share
    flat = (NECK - ratio * FACE) / (1 - ratio)
    return np.stack([np.abs(flat) ** 2 - 1, 2 * flat.real, 2 * flat.imag], -1) / (np.abs(flat[..., None]) ** 2 + 1)
