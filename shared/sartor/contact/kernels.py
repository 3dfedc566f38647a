"""Compiled loops for finding and resolving contacts. Positions are float64 (V, 3)."""

import numpy as np
from numba import njit

MOST_WALK_STEPS = 24


@njit(cache=True, nogil=True, inline="always")
def _closest_on_face(points: np.ndarray, p: int, a: int, b: int, c: int) -> tuple[float, float, float]:
    """The weights of corners b and c at the face's closest point to p, and the squared distance."""
    bb = bc = cc = pb = pc = pp = 0.0
    for axis in range(3):
        to_b, to_c = points[b, axis] - points[a, axis], points[c, axis] - points[a, axis]
        to_p = points[p, axis] - points[a, axis]
        bb, bc, cc = bb + to_b * to_b, bc + to_b * to_c, cc + to_c * to_c
        pb, pc, pp = pb + to_p * to_b, pc + to_p * to_c, pp + to_p * to_p
    determinant = bb * cc - bc * bc + 1e-30
    u, v = (cc * pb - bc * pc) / determinant, (bb * pc - bc * pb) / determinant
    if u > 0 and v > 0 and u + v < 1:
        return u, v, pp - u * pb - v * pc
    along_bc = min(max((pc - pb + bb - bc) / (bb - 2 * bc + cc + 1e-30), 0.0), 1.0)
    best_u, best_v, best = 0.0, 0.0, np.inf
    for u, v in (
        (min(max(pb / (bb + 1e-30), 0.0), 1.0), 0.0),
        (0.0, min(max(pc / (cc + 1e-30), 0.0), 1.0)),
        (1 - along_bc, along_bc),
    ):
        distance = pp - 2 * (u * pb + v * pc) + u * u * bb + 2 * u * v * bc + v * v * cc
        if distance < best:
            best_u, best_v, best = u, v, distance
    return best_u, best_v, best


@njit(cache=True, nogil=True, error_model="numpy")
def walk(
    points: np.ndarray,
    normals: np.ndarray,
    faces: np.ndarray,
    fan_starts: np.ndarray,
    fans: np.ndarray,
    face_parts: np.ndarray,
    on_rim: np.ndarray,
    vertex: np.ndarray,
    face: np.ndarray,
    parts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Moves each `face`, in place, downhill to its `vertex` over faces whose part is in the bit mask `parts`.

    Returns barycentrics, the smooth normal there, and measures: height over the face, the cosine between the two
    surfaces' normals, and distance, which is infinite where the vertex lies off the edge of an opening.
    """
    barycentric, normal = np.empty((len(vertex), 3)), np.empty((len(vertex), 3))
    measures = np.empty((len(vertex), 3))
    for pair in range(len(vertex)):
        p, best = vertex[pair], face[pair]
        u, v, distance = _closest_on_face(points, p, faces[best, 0], faces[best, 1], faces[best, 2])
        for _ in range(MOST_WALK_STEPS):
            start, w = best, 1 - u - v
            if min(u, v, w) > 1e-9:
                break
            corner = faces[start, 0 if w >= max(u, v) else 1 if u >= v else 2]
            for slot in range(fan_starts[corner], fan_starts[corner + 1]):
                other = fans[slot]
                if other != start and face_parts[other] & parts[pair]:
                    found = _closest_on_face(points, p, faces[other, 0], faces[other, 1], faces[other, 2])
                    if found[2] < distance - 1e-14:
                        (u, v, distance), best = found, other
            if best == start:
                break
        face[pair] = best
        a, b, c, w = faces[best, 0], faces[best, 1], faces[best, 2], 1 - u - v
        barycentric[pair, 0], barycentric[pair, 1], barycentric[pair, 2] = w, u, v
        length = height = cosine = 0.0
        for axis in range(3):
            normal[pair, axis] = w * normals[a, axis] + u * normals[b, axis] + v * normals[c, axis]
            length += normal[pair, axis] ** 2
        for axis in range(3):
            normal[pair, axis] /= np.sqrt(length) + 1e-12
            foot = w * points[a, axis] + u * points[b, axis] + v * points[c, axis]
            height += normal[pair, axis] * (points[p, axis] - foot)
            cosine += normal[pair, axis] * normals[p, axis]
        off_rim = min(u, v, w) < 1e-9 and w * on_rim[a] + u * on_rim[b] + v * on_rim[c] > 1 - 1e-6
        measures[pair, 0], measures[pair, 1] = height, cosine
        measures[pair, 2] = np.inf if off_rim else np.sqrt(max(distance, 0.0))
    return barycentric, normal, measures


@njit(cache=True, nogil=True, error_model="numpy")
def project(
    points: np.ndarray, mobility: np.ndarray, ends: np.ndarray, shares: np.ndarray, normal: np.ndarray, gap: np.ndarray
) -> None:
    """One Gauss-Seidel sweep, in place, over the constraints normal · sum(share * point) ≥ gap."""
    for contact in range(len(ends)):
        shortfall, give = gap[contact], 0.0
        for k in range(4):
            end, share = ends[contact, k], shares[contact, k]
            give += mobility[end] * share * share
            for axis in range(3):
                shortfall -= share * normal[contact, axis] * points[end, axis]
        if shortfall > 0 and give > 1e-3:
            for k in range(4):
                end = ends[contact, k]
                for axis in range(3):
                    points[end, axis] += shortfall / give * mobility[end] * shares[contact, k] * normal[contact, axis]
