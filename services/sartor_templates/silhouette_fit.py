"""Refines the pose, the shape and the garments' ease together, until the dressed figure matches the label map."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor

from sartor.body.model import SHAPES
from sartor.body.skinning import Skinning
from sartor.categories import Category
from sartor.contact.finding import ContactFinder, pocketed_hands
from sartor.contact.penetration import Penetration
from sartor.garments.parameters import EASES, HIP, Values
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import Indices
from sartor.gradients import gradients_of
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.depth_maps import DepthMap
from sartor.rendering.normal_maps import NormalMaps
from sartor.rendering.silhouettes import Silhouettes
from sartor.rendering.topology import Topology
from sartor.stepping import Stepper
from sartor_templates.figure import Figure
from sartor_templates.keypoint_fit import KeypointFit
from sartor_templates.least_squares import linearised
from sartor_templates.wardrobe import expected

SIZE = 384  # pixels
SILHOUETTE_WEIGHT = 1000.0  # a square metre of wrong labels, against squared keypoint residuals
NORMAL_WEIGHT = 400.0
DEPTH_WEIGHT = 1e4
PENETRATION_WEIGHT = 1e6
ROOM_FOR_CLOTH = 0.012  # between limbs
POCKET_WEIGHT, POCKET_STRIDE = 60.0, 16  # draws every 16th vertex of a hand in a pocket towards the hip
EASE_SPREAD = 0.3  # as a share of each range
STEP = 0.25  # in standard deviations of the keypoint fit


def fit_silhouettes(
    figure: Figure,
    dressed: Outfit,
    tailor: Tailor,
    keypoints: KeypointFit,
    observation: Observation,
    camera: Camera,
    steps: int,
    device: str,
    on_step: Callable[[], None],
) -> tuple[Figure, dict[Category, Values]]:
    """`dressed` is the figure in garments by `tailor`. Their cuts stay, and they follow the shape approximately."""
    body, layers = figure.body, dressed.layers
    rest = np.vstack([layer.vertices for layer in layers])
    eases = [(layer, name, span) for layer in layers[1:] for name, span in EASES[layer.category].items()]
    moves = np.zeros((SHAPES + len(eases), *rest.shape), np.float32)  # for a unit of each shape coefficient and ease
    starts = dict(zip(layers, accumulate([0, *(len(x.vertices) for x in layers)]), strict=False))
    for row, (layer, name, _) in enumerate(eases, SHAPES):
        moves[row, starts[layer] :][: len(layer.vertices)] = tailor.cut(layer.category, layer.parameters).eases[name]
    nearest_skin = KDTree(layers[0].vertices, balanced_tree=False).query(rest)[1]
    moves[:SHAPES] = body.vertex_basis[1:].take(nearest_skin, 1)

    def tensor(values: object) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float32, device=device)

    basis = torch.from_numpy(moves).to(device).flatten(1)
    start_rest, skinning = tensor(rest), Skinning(np.vstack([layer.weights for layer in layers]), device)
    start_ease, usual, low, high = (
        tensor([(x.parameters[n], expected(x.category, observation)[n], s.low, s.high) for x, n, s in eases])
        .view(-1, 4)
        .T
    )
    ease_spread = EASE_SPREAD * (high - low)
    start = Figure(body, figure.vector.to(device))

    # Steps are taken where the keypoint fit is equally stiff in all directions, so joints move together.
    jacobian = linearised(keypoints.at, figure.vector.cpu())[1]
    stiffness, directions = torch.linalg.eigh(jacobian.T @ jacobian)
    whitening = (directions * stiffness.rsqrt() @ directions.T).float().to(device)
    change = torch.zeros(len(whitening), device=device, requires_grad=True)
    ease_change = torch.zeros(len(eases), device=device, requires_grad=True)
    stepper = Stepper([change, ease_change], 0.7, 0.95)
    pocketed = np.concatenate([np.empty(0, int), *(hand for _, hand, _ in pocketed_hands(layers))])
    hips = np.flatnonzero((np.abs(layers[0].vertices[:, 0]) < 0.3) & (np.abs(layers[0].vertices[:, 1] - HIP) < 0.3))
    in_view = replace(layers[0], faces=body.faces[~np.isin(body.faces, pocketed).any(1)])
    shown = (in_view, *layers[1:])
    topology = Topology.of(shown, device)
    images = [(SILHOUETTE_WEIGHT, Silhouettes(shown, observation, camera, SIZE, device).loss)]
    if observation.normals is not None:
        images.append((NORMAL_WEIGHT, NormalMaps(shown, observation, camera, SIZE, 6, device).loss))
    if observation.depth is not None:
        images.append((DEPTH_WEIGHT, DepthMap(shown, observation, camera, 6, device).loss))
    penetration = Penetration(ContactFinder(layers[:1]), every=3, facing_gap=ROOM_FOR_CLOTH)

    for step in range(steps):
        figure, ease = Figure(body, start.vector + whitening @ change), start_ease + ease_change * ease_spread
        shaped = start_rest + (torch.cat([figure.shape - start.shape, ease - start_ease]) @ basis).view(-1, 3)
        transforms, to_camera = figure.upright_transforms(), figure.to_camera()
        upright = skinning(transforms, shaped)
        seen = torch.addmm(to_camera[:, 3], upright, to_camera[:, :3].T)
        loss = (
            sum(weight * image_loss(seen, topology) for weight, image_loss in images)
            + PENETRATION_WEIGHT * penetration.loss(upright[: len(layers[0].vertices)])
            + keypoints.residuals(figure, transforms).square().sum()
            + ((ease - usual) / ease_spread).square().sum()
        )
        if len(pocketed):
            loss = loss + POCKET_WEIGHT * _distances(upright, pocketed[::POCKET_STRIDE], hips).square().sum()
        stepper.step(gradients_of(loss, stepper.parameters), STEP * (1 - 0.95 * step / steps))
        on_step()
        ease_change.data.clamp_((low - start_ease) / ease_spread, (high - start_ease) / ease_spread)

    garments = {layer.category: dict(layer.parameters) for layer in layers[1:]}
    for (layer, name, _), value in zip(eases, (start_ease + ease_change * ease_spread).tolist(), strict=True):
        garments[layer.category][name] = value
    return Figure(body, (start.vector + whitening @ change).detach().cpu()), garments


def _distances(points: Float[Tensor, "V 3"], sources: Indices, targets: Indices) -> Float[Tensor, "N"]:
    nearest = torch.cdist(points[sources].detach(), points[targets].detach()).argmin(1)
    return (points[sources] - points[targets][nearest]).norm(dim=1)
