"""Pictures of outfits, for people to look at."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from jaxtyping import Float
from PIL import Image

from sartor.geometry.mesh import Points, unit, vertex_normals
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import interpolate, rasterise

CLAY = np.array([
    (217, 199, 184), (102, 77, 51), (204, 102, 92), (222, 176, 80), (84, 118, 196),
    (92, 173, 128), (170, 112, 196), (84, 173, 184), (128, 128, 140),
])  # fmt: skip
LIGHT = unit(np.array([0.3, 0.45, 1.0]))  # in the camera's frame


def sample(
    picture: Float[np.ndarray, "H W C"], pixels: Float[np.ndarray, "N 2"], mode: str = "bilinear"
) -> Float[np.ndarray, "N C"]:
    """At pixel positions x, y."""
    size = np.array(picture.shape[1::-1])
    grid = torch.tensor(2 * pixels / size - 1, dtype=torch.float32)[None, None]
    channels = torch.from_numpy(picture).float().permute(2, 0, 1)[None]
    return torch.nn.functional.grid_sample(channels, grid, mode, "border", align_corners=False)[0, :, 0].T.numpy()


def picture(
    layers: Sequence[Layer],
    positions: Sequence[Points],
    camera: Camera,
    ambient: float | None = 0.8,
    backdrop: int = 255,
    supersampling: int = 2,
) -> Image.Image:
    """A layer with no texture is drawn in its category's colour. With no `ambient`, nothing is lit."""
    width, height = camera.size
    fine = camera.cropped(np.array([0.0, 0, width, height]), (supersampling * width, supersampling * height))
    points, (faces, layer_of) = np.vstack(positions), joined(layers)
    screen, triangles = torch.from_numpy(fine.pixels(points)), torch.from_numpy(faces)
    fragments = rasterise(screen, triangles, fine.size)
    face, barycentric = fragments.face.numpy(), fragments.barycentric.numpy()
    shade = np.ones(face.shape, np.float32)
    if ambient is not None:
        normals = torch.tensor(vertex_normals(points, faces) @ camera.to_world[:3, :3], dtype=torch.float32)
        light = np.abs(unit(interpolate(normals, screen, triangles, fragments).numpy()) @ LIGHT)
        shade = ambient + (1.05 - ambient) * light
    uv, seen = np.vstack([layer.uv for layer in layers]), np.where(face < 0, -1, layer_of[faces[face, 0]])
    colours = np.full((*face.shape, 3), float(backdrop))
    for number, layer in enumerate(layers):
        mine, colour = seen == number, CLAY[layer.category]
        if layer.texture is not None:
            texels = np.einsum("nk,nkd->nd", barycentric[mine], uv[face[mine]]) * layer.texture.shape[1::-1]
            colour = sample(layer.texture.astype(np.float32), texels)
        colours[mine] = colour * shade[mine, None]
    pixels = colours.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(cv2.resize(pixels, camera.size, interpolation=cv2.INTER_AREA))


def contact_sheet(outfit: Outfit, height: int = 560) -> Image.Image:
    """The pose from four sides, textured and as clay, over each layer alone at rest."""
    posed, width = [outfit.posed(layer) for layer in outfit.layers], round(0.42 * height)
    cameras = [Camera.orbiting(np.vstack(posed), yaw, (width, height)) for yaw in (0, 90, 180, 270, 25, 205)]
    cameras = [replace(camera, focal=min(other.focal for other in cameras)) for camera in cameras]
    clay = [replace(layer, texture=None) for layer in outfit.layers]
    views = [picture(outfit.layers, posed, camera) for camera in cameras[:4]]
    views += [picture(clay, posed, camera, ambient=0.25) for camera in cameras[4:]]
    apart, left = [], 0.0
    for layer in outfit.layers:
        apart.append(layer.vertices + np.array([left - layer.vertices[:, 0].min(), 0, 0]))
        left = apart[-1][:, 0].max() + 0.05
    size = (len(views) * width, height)
    row = picture(outfit.layers, apart, Camera.orbiting(np.vstack(apart), 0, size, distance=30))
    return Image.fromarray(np.vstack([np.hstack([np.asarray(view) for view in views]), np.asarray(row)]))
