"""The simpler layers, footwear and hair: stacks of convex rings round the legs and the head."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.body.model import HEIGHT, BodyModel, Shape, shaped
from sartor.body.rig import JOINT
from sartor.garments.blanks import arm_share
from sartor.garments.cloth import UP
from sartor.garments.shell import Shell
from sartor.geometry.mesh import Edges, Faces, Mask, Points, ramp, smoothed, unique_edges, vertex_normals
from sartor.geometry.sections import Axis, Sections, tube_faces

FLOOR = Axis(np.zeros(3), UP)
LEG_LEVELS = np.concatenate([[0.0, 0.008], np.arange(0.016, 0.11, 0.008), np.arange(0.12, 0.8, 0.02)])
HEAD_LEVELS = np.concatenate([np.arange(1.13, 1.66, 0.014), HEIGHT - np.array([0.027, 0.018, 0.011, 0.006, 0.003])])


def footwear(body: BodyModel, shape: Shape, gap: float) -> Shell:
    """A pair of thigh-high boots with flat soles, which shoes and hosiery are cut from."""
    standard = body.vertex_basis[0]
    edges = _edges_within(body, (standard[:, 0] > 0.005) & (standard[:, 1] < 0.81) & (arm_share(body.weights) == 0))

    def left_boot(vertices: Points) -> tuple[Points, Faces]:
        leg = Sections.of(vertices, edges, FLOOR, LEG_LEVELS)
        foot = LEG_LEVELS < 0.07
        leg.support[foot] = Sections(LEG_LEVELS[foot], leg.support[foot]).hanging().support
        rings = leg.bridged(1).rings(FLOOR, gap)[:, ::2]
        rings[..., 1] += (
            gap * (ramp(LEG_LEVELS, 0.0, 0.02) + ramp(LEG_LEVELS, 0.12, 0.06) - 1)[:, None]
            - gap * (LEG_LEVELS == 0)[:, None]
        )
        return _capped(rings, 0)

    (left, faces), chart = left_boot(shaped(body.vertex_basis, shape)), left_boot(standard)[0]
    points, chart = (np.vstack([half, half * (-1, 1, 1)]) for half in (left, chart))
    faces = np.vstack([faces, faces[:, ::-1] + len(left)])
    weights = smoothed(body.weights[KDTree(standard).query(chart)[1]], unique_edges(faces)[0], 2)
    return _shell(points, faces, weights, chart)


def hair(body: BodyModel, shape: Shape) -> Shell:
    """A veil from the crown to below the shoulder blades, all the way round."""
    standard = body.vertex_basis[0]
    edges = _edges_within(body, (standard[:, 1] > 1.1) & (np.abs(standard[:, 0]) < 0.12))

    def veil(vertices: Points) -> tuple[Points, Faces]:
        brow = vertices[standard[:, 1] > 1.63, 2].max()
        faceless = np.c_[
            vertices[:, :2], np.where(standard[:, 1] > 1.45, np.minimum(vertices[:, 2], brow), vertices[:, 2])
        ]
        head = Sections.of(faceless, edges, FLOOR, HEAD_LEVELS).hanging(0.3)
        rings = replace(head, support=np.where(HEAD_LEVELS[:, None] < 1.6, head.bridged(4).support, head.support))
        points, faces = _capped(rings.rings(FLOOR, 0.0), -1)
        points[-1, 1] = HEIGHT
        return points + 0.005 * vertex_normals(points, faces), faces

    (points, faces), chart = veil(shaped(body.vertex_basis, shape)), veil(standard)[0]
    weights = np.zeros((len(points), len(rig.JOINT_NAMES)))
    weights[:, JOINT["head"]] = ramp(chart[:, 1], 1.4, 1.58)
    weights[:, JOINT["upper_chest"]] = 1 - weights[:, JOINT["head"]]
    return _shell(points, faces, weights, chart)


def _edges_within(body: BodyModel, part: Mask) -> Edges:
    return unique_edges(body.faces[part[body.faces].all(1)])[0]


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
