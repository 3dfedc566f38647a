"""Pictures of outfits, for people to look at."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from sartor.geometry.mesh import Points, unit, vertex_normals
from sartor.images import sample
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.camera import Camera
from sartor.rendering.views import View

CLAY = np.array([
    (217, 199, 184), (102, 77, 51), (204, 102, 92), (222, 176, 80), (84, 118, 196),
    (92, 173, 128), (170, 112, 196), (84, 173, 184), (128, 128, 140),
])  # fmt: skip
LIGHT = unit(np.array([0.3, 0.45, 1.0]))  # in the camera's frame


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
    view = View.of(fine.pixels(points), faces, fine.size)
    uv, seen = view.at_corners(np.vstack([layer.uv for layer in layers])), layer_of[view.corners[:, 0]]
    colours = np.empty((len(seen), 3), np.float32)
    for number, layer in enumerate(layers):
        mine, colour = seen == number, CLAY[layer.category]
        if layer.texture is not None:
            colour = sample(layer.texture.astype(np.float32), uv[mine] * layer.texture.shape[1::-1])
        colours[mine] = colour
    if ambient is not None:
        light = np.abs(unit(view.at(vertex_normals(points, faces) @ camera.to_world[:3, :3])) @ LIGHT)
        colours *= ambient + (1.05 - ambient) * light[:, None]
    pixels = view.picture(colours.round().clip(0, 255).astype(np.uint8), backdrop)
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
