"""Scores that compare renders: normal consistency, PSNR and the POR score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, UInt8

from sartor.categories import CLOTH
from sartor.geometry.mesh import Points, vertex_normals
from sartor.images import sample
from sartor.metrics.surfaces import Surface, merged
from sartor.rendering.camera import Camera
from sartor.rendering.views import View

Image = Float[np.ndarray, "H W 3"]  # from 0 to 1
Segmenter = Callable[[UInt8[np.ndarray, "H W 3"]], UInt8[np.ndarray, "H W"]]  # gives each pixel's category

SIZE = (512, 512)
YAWS = (0, 90, 180, 270)
POR_VIEWS = 30
BEST_PSNR = 100.0  # for equal pictures, so that means and JSON stay finite


@dataclass(frozen=True, eq=False)
class Render:
    mask: Bool[np.ndarray, "H W"]
    normals: Image  # (n + 1) / 2 in the camera's frame, and a half on the background
    colours: Image  # unlit, on white


def cameras(points: Points, yaws: Sequence[float] = YAWS) -> list[Camera]:
    """Nearly orthographic."""
    return [Camera.orbiting(points, yaw, SIZE, distance=20 * float(np.ptp(points, axis=0).max())) for yaw in yaws]


def render(surfaces: Sequence[Surface], camera: Camera) -> Render:
    points, faces = merged(surfaces)
    view = View.of(camera.pixels(points), faces, camera.size)
    normals = view.facing(vertex_normals(points, faces)) @ camera.to_world[:3, :3]
    colours = view.at(
        np.vstack([np.full(x.vertices.shape, 128.0) if x.colours is None else x.colours for x in surfaces])
    )
    uv = view.at_corners(np.vstack([np.zeros((len(x.faces), 3, 2)) if x.uv is None else x.uv for x in surfaces]))
    owner = np.repeat(np.arange(len(surfaces)), [len(x.faces) for x in surfaces])[view.face]
    for number, texture in enumerate(surface.texture for surface in surfaces):
        if texture is not None:
            colours[owner == number] = sample(texture.astype(np.float32), uv[owner == number] * texture.shape[1::-1])
    return Render(view.mask, (view.picture(normals) + 1) / 2, view.picture(colours / 255, 1))


def normal_consistency(first: Render, second: Render) -> float:
    """The mean L2 distance between the normal images. Lower is better."""
    return float(np.linalg.norm(first.normals - second.normals, axis=-1).mean())


def psnr(first: Image, second: Image) -> float:
    return float(-10 * np.log10(max(np.mean((first - second) ** 2), 10 ** (-BEST_PSNR / 10))))


def por_score(surfaces: Sequence[Surface], segment: Segmenter, views: int = POR_VIEWS) -> float:
    """With each garment taken off in turn, the share of the person's pixels in which it is still seen."""
    shares = []
    for garment in (surface for surface in surfaces if surface.category in CLOTH):
        rest = [surface for surface in surfaces if surface is not garment]
        for camera in cameras(merged(rest)[0], np.linspace(0, 360, views, endpoint=False).tolist()):
            seen = render(rest, camera)
            labels = segment(np.round(255 * seen.colours).astype(np.uint8))
            shares.append((labels[seen.mask] == garment.category).mean())
    return float(np.mean(shares))
