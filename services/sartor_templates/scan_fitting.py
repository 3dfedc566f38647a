"""The templates stage for a scan: a posed body in parametric garments, in the survey's frame."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import lsq_linear

from sartor.body import pose, rig
from sartor.body.model import BodyModel
from sartor.categories import CLOTH, Category
from sartor.contact.resolving import untangled
from sartor.garments.parameters import EASES, POCKETS, Values, usual
from sartor.garments.shell import Shell
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import Points, vertex_areas, vertex_normals
from sartor.options import ReconstructionOptions
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.survey import Survey
from sartor_templates.cut_fit import Sighting, best_cut, hang_hair_behind
from sartor_templates.scan_body import fit_body, matched
from sartor_templates.wardrobe import check_worn

POINTS, EASE_POINTS = 16_000, 3000
SAME_PLACE = 0.07  # metres on the chart, beyond a point's gap
EASE_SPREAD = 0.3  # as a share of each range
EASE_ERROR = 0.15  # of a point, in metres, allowing for how few of their errors are independent
PICTURE = (768, 1024)


def fit_scan_templates(body: BodyModel, survey: Survey, options: ReconstructionOptions) -> Outfit:
    """The outfit is untextured and free of penetration. Its camera looks at the front."""
    check_worn(options.only, survey.worn)
    placed = fit_body(body, survey)
    figure, scale = placed.figure, float(placed.scale)
    tailor, joints = Tailor(body, figure.shape.numpy()), figure.shaped(body.joint_basis).numpy()
    survey = replace(survey, points=survey.points / scale)  # so that the body has the standard height
    rotations, translation = (
        pose.rotations(figure.angles, figure.grips).numpy(),
        placed.hips.numpy() / scale - joints[0],
    )
    bare = Outfit((tailor.bare(),), joints, rotations, translation, Camera.orbiting(survey.points, 0, PICTURE))

    garments = {}
    for place, category in enumerate(survey.worn):
        values, hiding = _eased(tailor.uncut(category), category, bare, survey), list(survey.worn[place + 1 :])
        sighting = _sighting(tailor.uncut(category), category, values, bare, survey)
        garments[category] = values | best_cut(category, sighting, hiding, usual(category))
    hang_hair_behind(garments)
    for side, category in _pockets(bare, survey).items():
        garments[category][POCKETS[side]] = 1.0
    layers = (*bare.layers, *(tailor.garment(category, values) for category, values in garments.items()))
    return untangled(replace(bare, layers=layers), rounds=8).scaled(scale)


def _skinning(shell: Shell, figure: Outfit) -> np.ndarray:
    return rig.blend(torch.from_numpy(shell.weights).float(), figure.transforms).numpy()


def _posed(skinning: np.ndarray, rest: Points) -> Points:
    return np.einsum("vij,vj->vi", skinning[..., :3], rest) + skinning[..., 3]


def _eased(shell: Shell, category: Category, figure: Outfit, survey: Survey) -> Values:
    """The cloth is linear in its eases, so once its points are matched they are a bounded least-squares problem."""
    values, spans = usual(category), EASES[category]
    own = np.flatnonzero(survey.layers[:, 0] == category)[:EASE_POINTS]
    if not (spans and len(own)):
        return values
    skinning = _skinning(shell, figure)
    tight = _posed(skinning, shell.tight)
    moves = np.stack([_posed(skinning, shell.tight + shell.eases[name]) - tight for name in spans], -1)
    start, low, high = np.array([(x.usual, x.low, x.high) for x in spans.values()]).T
    eases, prior = start, np.diag(EASE_ERROR / (EASE_SPREAD * (high - low)))
    for _ in range(3):
        cloth = tight + moves @ eases
        vertex = matched(cloth, shell.chart[:, :3], survey.points[own], survey.chart[own])[1]
        normals = vertex_normals(cloth, shell.faces)[vertex]
        slopes, heights = np.einsum("nd,nde->ne", normals, moves[vertex]), survey.points[own] - tight[vertex]
        wanted = np.r_[(normals * heights).sum(1), 0.1 * prior @ start]
        eases = lsq_linear(np.vstack([slopes, 0.1 * prior]), wanted, (low, high)).x
    return values | dict(zip(spans, eases.tolist(), strict=True))


def _sighting(shell: Shell, category: Category, values: Values, figure: Outfit, survey: Survey) -> Sighting:
    """Each vertex of the shell shares its area among the points that are nearest to it."""
    cloth, chart, layers = _posed(_skinning(shell, figure), shell.eased(values)), survey.chart[:POINTS], survey.layers
    distance, vertex = matched(cloth, shell.chart[:, :3], survey.points[:POINTS], chart)
    agreement = (vertex_normals(cloth, shell.faces)[vertex] * survey.normals[:POINTS]).sum(1)
    label = np.where((layers[:POINTS] == category).any(1), category, layers[:POINTS, 0]).astype(np.uint8)
    near = (distance < SAME_PLACE + survey.gap[:POINTS]) & (agreement > 0.3)
    vertex, label = vertex[near], label[near]
    area = vertex_areas(cloth, shell.faces)[vertex] / np.bincount(vertex)[vertex]
    pairs, which = np.unique(np.c_[vertex, label], axis=0, return_inverse=True)
    return Sighting(shell.chart[pairs[:, 0]], np.bincount(which, area), pairs[:, 1].astype(np.uint8))


def _pockets(figure: Outfit, survey: Survey) -> dict[str, Category]:
    """For each hand by the hip that the scan has no skin for: the garment that it must be in."""
    body, found = figure.layers[0], {}
    hips = figure.joints[0] + figure.translation
    for side in rig.SIDES:
        palm = figure.posed(body)[body.weights[:, rig.JOINT[f"{side}_hand"]] > 0.8].mean(0)
        around = survey.layers[np.linalg.norm(survey.points - palm, axis=1) < 0.09, 0]
        shares = np.bincount(around, minlength=len(Category)) / max(len(around), 1)
        if np.linalg.norm(palm - hips) < 0.3 and shares[Category.BODY] < 0.1 and shares.argmax() in CLOTH:
            found[side] = Category(int(shares.argmax()))
    return found
