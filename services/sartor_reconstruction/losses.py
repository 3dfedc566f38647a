"""The terms of the geometry loss. Each is scaled to square metres of silhouette."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body.base_layer import base_layer
from sartor.contact.finding import ContactFinder
from sartor.contact.penetration import Penetration
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.normal_maps import NormalMaps
from sartor.rendering.rasteriser import label_cost, rasterise
from sartor.rendering.shading import normal_picture
from sartor.rendering.silhouettes import Silhouettes
from sartor.rendering.topology import Topology
from sartor_reconstruction.priors import Priors
from sartor_reconstruction.surfaces.surface import Figure

Term = Callable[[Figure], Float[Tensor, ""]]

PENETRATION_STIFFNESS = 1500.0
PRIOR_WEIGHT = 0.1
FOLD_WIDTH = 0.05  # metres
TEMPLATE_VIEWS = 8
TEMPLATE_SIZE, TILE_MARGIN = (96, 160), 12  # pixels
NORMALS_SIZE = 512


def silhouette(templates: Outfit, observation: Observation, size: int, coarse_steps: int, device: str) -> Term:
    """The first steps are at half the size."""
    sizes, steps = {size // 2 if coarse_steps else size, size}, count()
    levels = [Silhouettes(templates.layers, observation, templates.camera, x, device) for x in sorted(sizes)]
    return lambda figure: levels[0 if next(steps) < coarse_steps else -1].loss(figure.posed, figure.topology)


def normals(templates: Outfit, observation: Observation, weight: float, size: int, device: str) -> Term:
    maps = NormalMaps(templates.layers, observation, templates.camera, min(size, NORMALS_SIZE), 8, device, FOLD_WIDTH)
    return lambda figure: weight * maps.loss(figure.posed, figure.topology)


def penetration(templates: Outfit) -> Term:
    contacts = Penetration(ContactFinder(templates.layers), every=8)
    return lambda figure: PENETRATION_STIFFNESS * contacts.loss(torch.cat([mesh.anchors for mesh in figure.meshes]))


def template(
    templates: Outfit, weights: Mapping[int, float], every: int, random: np.random.Generator, device: str
) -> Term:
    """Equations 1 and 2 of DeClotH: from all round, each of these layers alone keeps its template's silhouette.

    One picture has a tile for each layer. It is drawn only `every` few steps, and counts that many times.
    """
    posed = {number: templates.posed(templates.layers[number]) for number in weights}
    width, height = TEMPLATE_SIZE[0] + 2 * TILE_MARGIN, TEMPLATE_SIZE[1] + 2 * TILE_MARGIN
    start, steps = Topology.of([templates.layers[number] for number in weights], device), count()

    def tiled(points: Sequence[Tensor], cameras: Sequence[Camera]) -> Float[Tensor, "V 3"]:
        return torch.cat([camera.project(x) for x, camera in zip(points, cameras, strict=True)])

    def view(yaw: float) -> tuple[list[Camera], Float[Tensor, "2 H W"]]:
        cameras, pixel_costs = [], []
        for tile, (number, points) in enumerate(posed.items()):
            camera = Camera.orbiting(points, yaw, TEMPLATE_SIZE, pitch=random.uniform(-30, 30))
            cameras.append(replace(camera, centre=(width / 2, (tile + 0.5) * height)))
            pixel_costs.append(every * weights[number] * (camera.pixels(points)[:, 2].mean() / camera.focal) ** 2)
        screen = tiled([torch.from_numpy(x).to(device) for x in posed.values()], cameras)
        covered = rasterise(screen, start.faces, (width, height * len(cameras))).face >= 0
        return cameras, torch.stack([covered, ~covered]) * screen.new_tensor(np.repeat(pixel_costs, height)[:, None])

    views = [view(yaw) for yaw in (np.arange(TEMPLATE_VIEWS) + random.random()) * 360 / TEMPLATE_VIEWS]

    def term(figure: Figure) -> Float[Tensor, ""]:
        if next(steps) % every:
            return figure.posed.new_zeros(())
        (cameras, costs), meshes = views[random.integers(TEMPLATE_VIEWS)], [figure.meshes[x] for x in weights]
        faces = Topology.stacking([x.faces for x in meshes], [len(x.posed) for x in meshes]).faces
        return label_cost(costs, faces.new_ones(len(faces)), tiled([x.posed for x in meshes], cameras), faces)

    return term


def prior(templates: Outfit, priors: Priors, device: str) -> Term:
    """Equations 4 and 6. The torso and hips stay a mannequin's: no prior shapes them."""
    body = templates.layers[0]
    body_faces, under_base_layer = (torch.from_numpy(x).to(device) for x in (body.faces, base_layer(body)[:, None] > 0))

    def term(figure: Figure) -> Float[Tensor, ""]:
        skin = figure.meshes[0].anchors
        points = [torch.where(under_base_layer, skin.detach(), skin), *(mesh.posed for mesh in figure.meshes[1:])]
        faces = [body_faces, *(mesh.faces for mesh in figure.meshes[1:])]

        def draw(numbers: Sequence[int], camera: Camera, background: Float[Tensor, "3"]) -> Float[Tensor, "S S 3"]:
            topology = Topology.stacking([faces[x] for x in numbers], [len(points[x]) for x in numbers])
            return normal_picture(torch.cat([points[x] for x in numbers]), topology.faces, camera, background)

        return PRIOR_WEIGHT * priors.loss(draw)

    return term
