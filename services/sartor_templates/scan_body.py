"""Pose, shape and size from a scan, whose every point says where on the body it lies and how far above it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor

from sartor.body import pose, rig
from sartor.body.model import SHAPES, BodyModel
from sartor.geometry.mesh import Indices, Points, vertex_normals
from sartor.survey import Survey
from sartor_templates.figure import Figure
from sartor_templates.keypoint_fit import GRIP_SPREAD, LIMIT_SOFTNESS, USUAL_GRIP
from sartor_templates.least_squares import robust, solve

FIRST_POINTS, POINTS = 300, 900
FIRST_STEPS, ROUNDS = 10, 7
CHART_PULL = 0.35  # keeps a point on its own limb, when matching it with the nearest vertex
# The usual errors, in metres, of a point's place on the chart and of its gap; and what a metre of gap adds to them.
CHART_ERROR, GAP_ERROR, LOOSENESS = 0.04, 0.004, 0.3
POSE_FREEDOM = 2.0  # a scan's pose is less usual than a photo's


@dataclass(frozen=True)
class ScanFigure:
    """A figure's vector, then the place of its hips in the scan and the logarithm of its size there."""

    body: BodyModel
    vector: Float[Tensor, "*B P"]

    @property
    def figure(self) -> Figure:
        return Figure(self.body, self.vector[..., :-4])

    @property
    def hips(self) -> Float[Tensor, "*B 3"]:
        return self.vector[..., -4:-1]

    @property
    def scale(self) -> Float[Tensor, "*B"]:
        return self.vector[..., -1].exp()

    def skin(self, vertices: Indices | slice) -> Float[Tensor, "*B N 3"]:
        figure, weights = self.figure, torch.from_numpy(self.body.weights[vertices]).to(self.vector)
        skinning = (weights @ figure.upright_transforms().flatten(-2)).unflatten(-1, (3, 4))
        upright = rig.apply(skinning, figure.shaped(self.body.vertex_basis[:, vertices]))
        return upright * self.scale[..., None, None] + self.hips[..., None, :]


def fit_body(body: BodyModel, survey: Survey) -> ScanFigure:
    """First by the chart alone, and then against the nearest skin."""
    charted = KDTree(body.vertex_basis[0]).query(survey.chart)[1]
    hips = survey.points[np.argsort(np.linalg.norm(survey.chart - body.joint_basis[0, 0], axis=1))[:500]].mean(0)
    start = [*pose.USUAL.flatten(), *np.zeros(SHAPES + 5), USUAL_GRIP, USUAL_GRIP, *hips, 0]
    rows = np.arange(FIRST_POINTS)
    first = partial(_residuals, body, survey, rows, charted[rows], charted[rows], None)
    vector = solve(first, torch.tensor(start).double(), FIRST_STEPS)
    for number in range(ROUNDS):
        skin = ScanFigure(body, vector).skin(slice(None)).numpy()
        rows = np.arange(number * POINTS, (number + 1) * POINTS) % len(survey.points)
        beneath = survey.points[rows] - survey.gap[rows, None] * survey.normals[rows]
        nearest = matched(skin, body.vertex_basis[0], beneath, survey.chart[rows])[1]
        normals = vertex_normals(skin, body.faces)[nearest]
        vector = solve(partial(_residuals, body, survey, rows, charted[rows], nearest, normals), vector, 1)
    return ScanFigure(body, vector.float())


def matched(vertices: Points, their_chart: Points, points: Points, chart: Points) -> tuple[np.ndarray, Indices]:
    """The nearest vertex to each point, by place and by chart at once, and how far it is."""
    tree = KDTree(np.hstack([vertices, CHART_PULL * their_chart]), balanced_tree=False)
    return tree.query(np.hstack([points, CHART_PULL * chart]), eps=0.2)


def _residuals(
    body: BodyModel,
    survey: Survey,
    rows: Indices,
    charted: Indices,
    nearest: Indices,
    normals: Points | None,
    vectors: Float[Tensor, "N P"],
) -> Float[Tensor, "N R"]:
    placed = ScanFigure(body, vectors)
    points, outward, gap = (vectors.new_tensor(x[rows]) for x in (survey.points, survey.normals, survey.gap))
    few, slack = slice(FIRST_POINTS), LOOSENESS * gap.abs()
    miss = (points - gap[:, None] * outward)[few] - placed.skin(charted[few])
    figure, angles = placed.figure, placed.figure.angles
    parts = [
        robust(miss / (CHART_ERROR + 3 * slack[few, None]), 1).flatten(-2),
        robust((angles - pose.USUAL) / (POSE_FREEDOM * pose.SPREAD), 1).flatten(-2),
        ((angles - angles.clamp(pose.LOWEST, pose.HIGHEST)) / LIMIT_SOFTNESS).flatten(-2),
        figure.shape * (3 if normals is None else 1.5),
        (figure.grips - USUAL_GRIP) / GRIP_SPREAD * 2,
        placed.scale.log()[..., None] / 0.03,
    ]
    if normals is not None:
        height = ((points - placed.skin(nearest)) * vectors.new_tensor(normals)).sum(-1)
        parts.append(robust((height - gap) / (GAP_ERROR + slack), 1))
    return torch.cat(parts, -1)
