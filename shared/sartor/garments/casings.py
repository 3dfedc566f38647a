"""The simpler layers, footwear and hair: stacks of convex rings round the legs and the head."""

from dataclasses import replace
from functools import cache

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.body.model import HEIGHT, BodyModel, Shape, shaped
from sartor.body.rig import JOINT
from sartor.garments.blanks import arm_share
from sartor.garments.cloth import UP
from sartor.garments.shell import Shell
from sartor.geometry.mesh import Faces, Points, edges_within, ramp, smoothed, unique_edges, vertex_normals
from sartor.geometry.sections import Axis, Sections, tube_faces

FLOOR = Axis(np.zeros(3), UP)
LEG_LEVELS = np.concatenate([[0.0, 0.008], np.arange(0.016, 0.11, 0.008), np.arange(0.12, 0.8, 0.02)])
HEAD_LEVELS = np.concatenate([np.arange(1.13, 1.66, 0.014), HEIGHT - np.array([0.027, 0.018, 0.011, 0.006, 0.003])])


def footwear(body: BodyModel, shape: Shape, gap: float) -> Shell:
    """A pair of thigh-high boots with flat soles, which shoes and hosiery are cut from."""
    return _shell(*_boots(body, shaped(body.vertex_basis, shape), gap), *_standard_boots(body, gap))


def hair(body: BodyModel, shape: Shape) -> Shell:
    """A veil from the crown to below the shoulder blades, all the way round."""
    return _shell(*_veil(body, shaped(body.vertex_basis, shape)), *_standard_veil(body))


def _boots(body: BodyModel, vertices: Points, gap: float) -> tuple[Points, Faces]:
    x, y, _ = body.vertex_basis[0].T
    edges = edges_within(body.faces, (x > 0.005) & (y < 0.81) & (arm_share(body.weights) == 0))
    leg, foot = Sections.of(vertices, edges, FLOOR, LEG_LEVELS), LEG_LEVELS < 0.07
    leg.support[foot] = Sections(LEG_LEVELS[foot], leg.support[foot]).hanging().support
    rings = leg.bridged(1).rings(FLOOR, gap)[:, ::2]
    # The sole goes under the foot, and the upper over it.
    rings[..., 1] += gap * np.interp(LEG_LEVELS, (0, 0.02, 0.06, 0.12), (-1, 1, 1, 0))[:, None]
    left, faces = _capped(rings, 0)
    return np.vstack([left, left * (-1, 1, 1)]), np.vstack([faces, faces[:, ::-1] + len(left)])


@cache
def _standard_boots(body: BodyModel, gap: float) -> tuple[rig.Weights, Points]:
    chart, faces = _boots(body, body.vertex_basis[0], gap)
    return smoothed(body.weights[KDTree(body.vertex_basis[0]).query(chart)[1]], unique_edges(faces)[0], 2), chart


def _veil(body: BodyModel, vertices: Points) -> tuple[Points, Faces]:
    x, y, _ = body.vertex_basis[0].T
    brow = vertices[y > 1.63, 2].max()
    faceless = np.c_[vertices[:, :2], np.where(y > 1.45, np.minimum(vertices[:, 2], brow), vertices[:, 2])]
    edges = edges_within(body.faces, (y > 1.1) & (np.abs(x) < 0.12))
    head = Sections.of(faceless, edges, FLOOR, HEAD_LEVELS).hanging(0.3)
    rings = replace(head, support=np.where(HEAD_LEVELS[:, None] < 1.6, head.bridged(4).support, head.support))
    points, faces = _capped(rings.rings(FLOOR, 0.0), -1)
    points[-1, 1] = HEIGHT
    return points + 0.005 * vertex_normals(points, faces), faces


@cache
def _standard_veil(body: BodyModel) -> tuple[rig.Weights, Points]:
    chart = _veil(body, body.vertex_basis[0])[0]
    weights = np.zeros((len(chart), len(rig.JOINT_NAMES)))
    weights[:, JOINT["head"]] = ramp(chart[:, 1], 1.4, 1.58)
    weights[:, JOINT["upper_chest"]] = 1 - weights[:, JOINT["head"]]
    return weights, chart


def _capped(rings: Float[np.ndarray, "L A 3"], end: int) -> tuple[Points, Faces]:
    """Closes the lowest ring (0) or the highest (-1) with a fan."""
    count, sectors = rings.shape[:2]
    rim = np.arange(count * sectors).reshape(count, sectors)[end]
    fan = np.c_[rim, np.roll(rim, -1), np.full(sectors, count * sectors)]
    faces = np.vstack([tube_faces(count, sectors), fan if end else fan[:, ::-1]])
    return np.vstack([rings.reshape(-1, 3), rings[end].mean(0)]), faces


def _shell(points: Points, faces: Faces, weights: rig.Weights, chart: Points) -> Shell:
    ease = smoothed(vertex_normals(points, faces), unique_edges(faces)[0], 4)
    return Shell(points, {"ease": ease}, weights, np.c_[chart, np.full(len(chart), -1.0)], faces)
