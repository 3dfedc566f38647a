"""Differentiable pictures of a mesh's normals."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import normalize

from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import interpolate, rasterise, with_edge_gradients


def normal_picture(
    points: Float[Tensor, "V 3"], faces: Int[Tensor, "F 3"], camera: Camera, background: Float[Tensor, "3"]
) -> Float[Tensor, "H W 3"]:
    """(n + 1) / 2 of the side that is seen: x right, y up, z to the camera."""
    corners = points[faces.T]
    sides = torch.linalg.cross(corners[1] - corners[0], corners[2] - corners[0])
    normals = normalize(torch.zeros_like(points).index_add(0, faces.T.flatten(), sides.repeat(3, 1)), eps=1e-7)
    screen = camera.project(points)
    fragments = rasterise(screen, faces, camera.size)
    seen_side = (sides * (points.new_tensor(camera.position) - corners[0])).sum(1).detach().sign()[fragments.face]
    image = interpolate(normals @ points.new_tensor(camera.to_world[:3, :3]), screen.detach(), faces, fragments)
    image = (normalize(image, dim=2, eps=0.1) * seen_side[..., None] + 1) / 2
    return with_edge_gradients(torch.where(fragments.face[..., None] < 0, background, image), screen, faces, fragments)
