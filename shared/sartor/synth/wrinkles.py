"""Wrinkles finer than the solver's mesh: ridges across the direction in which the draped cloth is squeezed."""

import numpy as np
from jaxtyping import Complex, Float
from scipy import sparse

from sartor.geometry.mesh import Edges, Faces, Points, Scalars, smoothed, unique_edges, unit

Strain = Float[np.ndarray, "_ 9"]

DIFFUSION_STEPS = 30  # more makes ridges longer
MOST_STRAIN = 0.2
WANDER = 0.2
MOST_WEAR = 0.003


def strain(points: Points, faces: Faces, lengths: Scalars, random: np.random.Generator) -> Strain:
    """At each vertex, the mean over its edges of their stretch times their direction's outer product."""
    edges = unique_edges(faces)[0]
    vectors = points[edges[:, 1]] - points[edges[:, 0]]
    stretch, along = np.linalg.norm(vectors, axis=1) / lengths - 1, unit(vectors)
    tensors = (stretch.clip(-0.4, 0.4)[:, None, None] * along[:, None] * along[:, :, None]).reshape(-1, 9)
    incidence = sparse.csr_array((np.ones(edges.size), (edges.ravel(), np.arange(edges.size) // 2)))
    # Worn cloth also keeps creases from earlier movement, in patches that run every way.
    worn = smoothed(random.normal(size=points.shape), edges, 40)
    worn = (worn[:, None] * worn[:, :, None]).reshape(-1, 9) / worn.var()
    return smoothed(incidence @ tensors / incidence.sum(1)[:, None], edges, 3) - random.uniform(0, MOST_WEAR) * worn


def wrinkles(
    points: Points, normals: Points, edges: Edges, strains: Strain, wavelength: float, random: np.random.Generator
) -> Scalars:
    """Heights, never negative, of ridges that take up about as much cloth as the strain has to spare."""
    first = unit(np.cross(normals, (0.31, 0.9, 0.3)))
    plane = first + 1j * np.cross(normals, first)
    tensors = strains.reshape(-1, 3, 3)
    mean, uneven = np.trace(tensors, axis1=1, axis2=2), 2 * np.einsum("vi,vij,vj->v", plane, tensors, plane)
    # Ridges wander, and meet in zigzags: a sleeve never gathers into true rings.
    wander = np.sin(points @ random.normal(0, 26, (3, 6)) + random.uniform(0, 7, 6)).sum(1) * WANDER
    across = (plane * np.exp(1j * (wander - np.angle(-uneven) / 2))[:, None]).real
    # Cloth that is pulled one way narrows the other way, so tension makes ridges too.
    spare = np.clip(0.8 * np.abs(uneven) - 0.8 * mean - 0.004, 0, MOST_STRAIN)
    height = np.zeros(len(points))
    for length, share in ((wavelength, 0.85), (1.9 * wavelength, 0.8)):
        wave = _waves(points, edges, across * 2 * np.pi / length, random)
        strength = np.tanh(np.abs(wave))
        ridge = ((1 + np.cos(np.angle(wave))) / 2) ** 1.5
        height += share * 2 * length / np.pi * np.sqrt(spare) * strength * (ridge + 0.25 * (1 - strength))
    return height


def _waves(points: Points, edges: Edges, wavevector: Points, random: np.random.Generator) -> Complex[np.ndarray, "_"]:
    """Noise diffused with a phase shift along each edge becomes stripes that follow the field (Knöppel et al. 2015)."""
    here, there = np.vstack([edges, edges[:, ::-1]]).T
    # A wavevector's sign is arbitrary, and where a neighbour's is opposite its wave is the conjugate.
    agrees = np.einsum("ed,ed->e", wavevector[here], wavevector[there]) > 0
    mean = (wavevector[here] + np.where(agrees, 1, -1)[:, None] * wavevector[there]) / 2
    shift = np.exp(1j * np.einsum("ed,ed->e", mean, points[here] - points[there])) / np.bincount(here)[here]
    count = len(points)
    step = sparse.csr_array((shift.astype(np.complex64), (here, there + count * ~agrees)), (count, 2 * count))
    wave = random.normal(size=(count, 2)).astype(np.float32).view(np.complex64)[:, 0]
    for _ in range(DIFFUSION_STEPS):
        wave = step @ np.concatenate([wave, wave.conj()])
    return wave / np.abs(wave).mean()
