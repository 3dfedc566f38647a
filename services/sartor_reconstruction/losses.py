"""The terms of the geometry loss. Each is scaled to square metres of silhouette."""

from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.contact.finding import ContactFinder
from sartor.contact.penetration import Penetration
from sartor.observation import Observation
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.normal_maps import NormalMaps
from sartor.rendering.rasteriser import rasterise, with_edge_gradients
from sartor.rendering.silhouettes import Silhouettes
from sartor_reconstruction.surfaces.surface import Figure

Term = Callable[[Figure], Float[Tensor, ""]]

PENETRATION_STIFFNESS = 1500.0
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


def _coverage(posed: Tensor, faces: Tensor, camera: Camera) -> tuple[Float[Tensor, "H W 1"], Float[Tensor, ""]]:
    screen = camera.project(posed)
    fragments = rasterise(screen, faces, camera.size)
    coverage = with_edge_gradients((fragments.face >= 0).float()[..., None], screen, faces, fragments)
    return coverage, (screen[:, 2].detach().mean() / camera.focal) ** 2
