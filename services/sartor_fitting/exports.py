"""One garment alone, and pictures of an outfit, as files for other tools."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sartor.errors import BadInputError
from sartor.formats.glb import jpeg_of
from sartor.formats.obj import write_obj
from sartor.outfit import Layer, Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.pictures import picture

HEIGHTS, MOST_FRAMES, MOST_PIXELS = (64, 2048), 120, 100_000_000
TURN_MS = 4000


def obj_bundle(layer: Layer) -> bytes:
    name, bundle = layer.category.label, io.BytesIO()
    files = write_obj(layer.vertices, layer.faces, layer.uv, name)
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
        for file, data in (files | ({} if layer.texture is None else {f"{name}.jpg": jpeg_of(layer.texture)})).items():
            archive.writestr(file, data)
    return bundle.getvalue()


def preview(
    outfit: Outfit, yaw: float, height: int, frames: int, rest: bool, progress: Callable[[float], None]
) -> bytes:
    """A PNG, or with frames an animated WebP of one turn."""
    size = (2 * height // 3, height)
    if not (HEIGHTS[0] <= height <= HEIGHTS[1] and frames in (0, *range(2, MOST_FRAMES + 1)) and np.isfinite(yaw)):
        limits = f"{HEIGHTS[0]} to {HEIGHTS[1]} pixels high, and a turntable 2 to {MOST_FRAMES} frames"
        raise BadInputError("INVALID_OPTION", f"A picture needs a finite angle, and is {limits}.")
    if frames * size[0] * size[1] > MOST_PIXELS:
        raise BadInputError("INVALID_OPTION", f"A turntable has at most {MOST_PIXELS // 10**6} megapixels in all.")
    positions = [layer.vertices if rest else outfit.posed(layer) for layer in outfit.layers]
    yaws = yaw + np.linspace(0, 360, max(frames, 1), endpoint=False)
    cameras, views = [Camera.orbiting(np.vstack(positions)[::5], x, size) for x in yaws], []
    for camera in cameras:
        views.append(picture(outfit.layers, positions, replace(camera, focal=min(x.focal for x in cameras))))
        progress(len(views) / len(cameras))
    file = io.BytesIO()
    if frames:
        views[0].save(file, "WEBP", append_images=views[1:], duration=TURN_MS // frames, loop=0, quality=85, method=1)
    else:
        views[0].save(file, "PNG")
    return file.getvalue()
