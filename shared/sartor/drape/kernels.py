"""The solver's compiled loop: position-based dynamics in small steps of one sweep each (Macklin et al. 2019)."""

import numpy as np

from sartor.compiled import kernel_with
from sartor.contact.kernels import project

STEP = 1 / 800  # seconds
FALL = 9.81 * STEP**2
MOMENTUM = 1 - 6 * STEP
FURTHEST = 0.3 * STEP  # a speed limit, so that cloth stays within reach of the contacts that were found


@kernel_with(fastmath=True)
def advance(
    points: np.ndarray,
    velocity: np.ndarray,
    anchors: np.ndarray,
    hold: np.ndarray,
    mobility: np.ndarray,
    loose: np.ndarray,
    floor: float,
    threads: tuple[np.ndarray, np.ndarray, np.ndarray],
    hinges: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    contacts: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    steps: int,
) -> None:
    """Moves `points` and `velocity`, in metres a step, in place. Only the `loose` vertices have weight."""
    before = np.empty_like(velocity)
    for step in range(steps):
        for row, vertex in enumerate(loose):
            for axis in range(3):
                before[row, axis] = points[vertex, axis]
                points[vertex, axis] += velocity[row, axis]
            points[vertex, 1] = max(points[vertex, 1] - FALL, floor)
        for vertex in range(len(points)):
            for axis in range(3):
                points[vertex, axis] += hold[vertex] * (anchors[vertex, axis] - points[vertex, axis])
        _bend(points, *hinges, step % 2)
        _stretch(points, *threads)
        project(points, mobility, *contacts)
        for row, vertex in enumerate(loose):
            squared = 1e-30
            for axis in range(3):
                velocity[row, axis] = points[vertex, axis] - before[row, axis]
                squared += velocity[row, axis] ** 2
            kept = min(MOMENTUM, FURTHEST / np.sqrt(squared))
            for axis in range(3):
                velocity[row, axis] *= kept


@kernel_with(fastmath=True)
def _stretch(points: np.ndarray, edges: np.ndarray, lengths: np.ndarray, firmness: np.ndarray) -> None:
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        x, y, z = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
        excess = 1 - lengths[edge] / np.sqrt(x * x + y * y + z * z + 1e-12)
        pull = 0.5 * max(excess, firmness[edge] * excess)
        for axis, along in enumerate((x, y, z)):
            points[a, axis] += pull * along
            points[b, axis] -= pull * along


@kernel_with(fastmath=True)
def _bend(
    points: np.ndarray, corners: np.ndarray, stencil: np.ndarray, rest: np.ndarray, stiffness: np.ndarray, half: int
) -> None:
    """Bending is so weak that each hinge needs a visit only every other step."""
    for hinge in range(half, len(corners), 2):
        a, b, c, d = corners[hinge, 0], corners[hinge, 1], corners[hinge, 2], corners[hinge, 3]
        p, q, r, s = stencil[hinge, 0], stencil[hinge, 1], stencil[hinge, 2], stencil[hinge, 3]
        for axis in range(3):
            bent = p * points[a, axis] + q * points[b, axis] + r * points[c, axis] + s * points[d, axis]
            push = 2 * stiffness[hinge] * (rest[hinge, axis] - bent)
            points[a, axis] += p * push
            points[b, axis] += q * push
            points[c, axis] += r * push
            points[d, axis] += s * push
