"""Compiled loops for finding and resolving contacts. Positions are float64 (V, 3)."""

import numpy as np

from sartor.compiled import inlined, kernel

MOST_WALK_STEPS = 24


@inlined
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


@kernel
def walk(
    points: np.ndarray,
    normals: np.ndarray,
    faces: np.ndarray,
    fan_starts: np.ndarray,
    fans: np.ndarray,
    face_parts: np.ndarray,
    on_rim: np.ndarray,
    moved: np.ndarray,
    vertex: np.ndarray,
    face: np.ndarray,
    parts: np.ndarray,
    side: np.ndarray,
    clearance: np.ndarray,
    reach: float,
    start: int,
    end: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Moves each `face`, in place, downhill to its `vertex` over faces whose part is in the bit mask `parts`.

    `clearance` is how far a pair at least is from touching, on its `side` or off the edge of an opening. It shrinks
    by what has `moved`, and only pairs within `reach` are looked at. Returns those that are so, each with barycentrics,
    the smooth normal there, its height over the face, the cosine between the two surfaces' normals, and its distance.
    """
    near, rows, count = np.empty(end - start, np.int64), np.empty((end - start, 9)), 0
    for pair in range(start, end):
        p, best = vertex[pair], face[pair]
        clearance[pair] -= 1.5 * (moved[p] + moved[faces[best, 0]])
        if clearance[pair] > reach:
            continue
        u, v, distance = _closest_on_face(points, p, faces[best, 0], faces[best, 1], faces[best, 2])
        for _ in range(MOST_WALK_STEPS):
            last, w = best, 1 - u - v
            if min(u, v, w) > 1e-9:
                break
            corner = faces[last, 0 if w >= max(u, v) else 1 if u >= v else 2]
            for slot in range(fan_starts[corner], fan_starts[corner + 1]):
                other = fans[slot]
                if other != last and face_parts[other] & parts[pair]:
                    found = _closest_on_face(points, p, faces[other, 0], faces[other, 1], faces[other, 2])
                    if found[2] < distance - 1e-14:
                        (u, v, distance), best = found, other
            if best == last:
                break
        face[pair] = best
        a, b, c, w = faces[best, 0], faces[best, 1], faces[best, 2], 1 - u - v
        rows[count, 0], rows[count, 1], rows[count, 2] = w, u, v
        length = height = cosine = 0.0
        for axis in range(3):
            rows[count, 3 + axis] = w * normals[a, axis] + u * normals[b, axis] + v * normals[c, axis]
            length += rows[count, 3 + axis] ** 2
        scale = 1 / (np.sqrt(length) + 1e-12)
        for axis in range(3):
            rows[count, 3 + axis] *= scale
            foot = w * points[a, axis] + u * points[b, axis] + v * points[c, axis]
            height += rows[count, 3 + axis] * (points[p, axis] - foot)
            cosine += rows[count, 3 + axis] * normals[p, axis]
        off_rim = min(u, v, w) < 1e-9 and w * on_rim[a] + u * on_rim[b] + v * on_rim[c] > 1 - 1e-6
        clearance[pair] = max(side[pair] * height, np.sqrt(max(distance - height**2, 0.0)) if off_rim else -np.inf)
        near[count], rows[count, 6], rows[count, 7], rows[count, 8] = pair, height, cosine, np.sqrt(max(distance, 0.0))
        count += not off_rim and side[pair] * height < reach
    return near[:count], rows[:count]


@kernel
def spread(
    points: np.ndarray, start: np.ndarray, rates: np.ndarray, starts: np.ndarray, neighbours: np.ndarray
) -> None:
    """In place, takes each point's move from its `start` towards the mean of its neighbours' moves, by its rate."""
    moves = points - start
    for point in range(len(points)):
        if rates[point] > 0:
            x = y = z = 0.0
            for slot in range(starts[point], starts[point + 1]):
                other = np.uint32(neighbours[slot])
                x, y, z = x + moves[other, 0], y + moves[other, 1], z + moves[other, 2]
            share = 1 / (starts[point + 1] - starts[point])
            points[point, 0] += rates[point] * (share * x - moves[point, 0])
            points[point, 1] += rates[point] * (share * y - moves[point, 1])
            points[point, 2] += rates[point] * (share * z - moves[point, 2])


@kernel
def project(
    points: np.ndarray, mobility: np.ndarray, ends: np.ndarray, shares: np.ndarray, normal: np.ndarray, gap: np.ndarray
) -> None:
    """One Gauss-Seidel sweep, in place, over the constraints normal · sum(share * point) ≥ gap."""
    for contact in range(len(ends)):
        shortfall, give = gap[contact], 0.0
        for k in range(4):
            end, share = np.uint32(ends[contact, k]), shares[contact, k]
            give += mobility[end] * share * share
            for axis in range(3):
                shortfall -= share * normal[contact, axis] * points[end, axis]
        if shortfall > 0 and give > 1e-3:
            for k in range(4):
                end = np.uint32(ends[contact, k])
                for axis in range(3):
                    points[end, axis] += shortfall / give * mobility[end] * shares[contact, k] * normal[contact, axis]
