"""The terms of the geometry loss. Each is scaled to square metres of silhouette."""

from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body.base_layer import base_layer
from sartor.contact.finding import ContactFinder
from sartor.contact.penetration import Penetration
from sartor.guidance.shots import Shot
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.normal_maps import NormalMaps
from sartor.rendering.rasteriser import rasterise, with_edge_gradients
from sartor.rendering.shading import normal_picture
from sartor.rendering.silhouettes import Silhouettes
from sartor.rendering.topology import Topology
from sartor_reconstruction.distillation import Priors
from sartor_reconstruction.surfaces.surface import Figure

Term = Callable[[Figure], Float[Tensor, ""]]

PENETRATION_STIFFNESS = 1500.0
PRIOR_WEIGHT = 0.1
FOLD_WIDTH = 0.05  # metres
TEMPLATE_VIEWS = 8
TEMPLATE_SIZE = (96, 160)


def silhouette(templates: Outfit, observation: Observation, size: int, device: str) -> Term:
    silhouettes = Silhouettes(templates.layers, observation, templates.camera, size, device)
    return lambda figure: silhouettes.loss(figure.posed, figure.topology)


def normals(templates: Outfit, observation: Observation, weight: float, device: str) -> Term:
    maps = NormalMaps(templates.layers, observation, templates.camera, 8, device, FOLD_WIDTH)
    return lambda figure: weight * maps.loss(figure.posed, figure.topology)


def penetration(templates: Outfit) -> Term:
    contacts = Penetration(ContactFinder(templates.layers), every=8)
    return lambda figure: PENETRATION_STIFFNESS * contacts.loss(torch.cat([mesh.anchors for mesh in figure.meshes]))


def template(templates: Outfit, number: int, weight: float, random: np.random.Generator, device: str) -> Term:
    """Equations 1 and 2 of DeClotH: from all round, a layer alone keeps its template's silhouette."""
    layer = templates.layers[number]
    posed, faces = templates.posed(layer), torch.from_numpy(layer.faces).to(device)
    yaws = (np.arange(TEMPLATE_VIEWS) + random.random()) * 360 / TEMPLATE_VIEWS
    cameras = [Camera.orbiting(posed, yaw, TEMPLATE_SIZE, pitch=random.uniform(-30, 30)) for yaw in yaws]
    targets = [_coverage(torch.from_numpy(posed).to(device), faces, camera)[0] for camera in cameras]

    def term(figure: Figure) -> Float[Tensor, ""]:
        view, mesh = random.integers(TEMPLATE_VIEWS), figure.meshes[number]
        coverage, pixel_area = _coverage(mesh.posed, mesh.faces, cameras[view])
        return weight * pixel_area * (coverage - targets[view]).square().sum()

    return term


def prior(templates: Outfit, priors: Priors, device: str) -> Term:
    """Equations 4 and 6. The torso and hips stay a mannequin's: no prior shapes them."""
    body = templates.layers[0]
    body_faces, under_base_layer = (torch.from_numpy(x).to(device) for x in (body.faces, base_layer(body)[:, None] > 0))

    def term(figure: Figure) -> Float[Tensor, ""]:
        skin = figure.meshes[0].anchors
        points = [torch.where(under_base_layer, skin.detach(), skin), *(mesh.posed for mesh in figure.meshes[1:])]
        faces = [body_faces, *(mesh.faces for mesh in figure.meshes[1:])]

        def draw(shot: Shot, background: Float[Tensor, "3"]) -> Float[Tensor, "S S 3"]:
            topology = Topology.stacking([faces[x] for x in shot.layers], [len(points[x]) for x in shot.layers])
            return normal_picture(torch.cat([points[x] for x in shot.layers]), topology.faces, shot.camera, background)

        return PRIOR_WEIGHT * priors.loss(draw)

    return term


def _coverage(posed: Tensor, faces: Tensor, camera: Camera) -> tuple[Float[Tensor, "H W 1"], Float[Tensor, ""]]:
    screen = camera.project(posed)
    fragments = rasterise(screen, faces, camera.size)
    coverage = with_edge_gradients((fragments.face >= 0).float()[..., None], screen, faces, fragments)
    return coverage, (screen[:, 2].detach().mean() / camera.focal) ** 2
