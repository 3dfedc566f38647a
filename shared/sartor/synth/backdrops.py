"""What stands behind a synthetic person: white, a studio's paper, or the clutter of a street."""

import cv2
import numpy as np
from jaxtyping import Float

from sartor.rendering.camera import Camera
from sartor.synth.prints import Picture, noise, random_colour, random_print
from sartor.synth.scene import FLOOR_REACH, FLOOR_SAMPLES

KINDS = {"white": 0.12, "studio": 0.25, "street": 0.63}


def backdrop(kind: str, camera: Camera, floor_light: Float[np.ndarray, "G G"], random: np.random.Generator) -> Picture:
    width, height = camera.size
    if kind == "white":
        return np.full((height, width, 3), 255, np.float32)
    x, z, distance = _floor_under_pixels(camera)
    wall_at = np.linalg.norm(camera.position[::2]) + random.uniform(1, 8)
    if kind == "studio":
        paper = random_colour(random) * 0.35 + random.uniform(90, 160)
        picture = paper * (1 + 0.04 * noise(random, camera.size, width, height))[..., None]
    else:
        paving = random_print(random, random_colour(random), 256, 700)
        paving = (
            random.uniform(70, 170)
            + random.uniform(0.03, 0.3) * (paving - 128)
            + 6 * noise(random, (256, 256), 2, 2)[..., None]
        )
        ground = cv2.remap(paving, x * 90 % 255, z * 90 % 255, cv2.INTER_LINEAR)
        picture = np.where(distance[..., None] < wall_at, ground, _clutter(camera.size, random))
        picture *= 1 + 0.08 * noise(random, camera.size, width / 5, width / 5)[..., None]
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.001, 0.008) * width)
    column, row = ((v / FLOOR_REACH + 1) * (FLOOR_SAMPLES - 1) / 2 for v in (x, z))
    light = cv2.remap(floor_light, column, row, cv2.INTER_LINEAR, borderValue=1)
    fade = np.clip(3 - 3 * np.hypot(x, z) / FLOOR_REACH, 0, 1)
    return picture * (1 + fade * (np.sqrt(light) - 1))[..., None]


def _floor_under_pixels(camera: Camera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """World x and z, and depth. Above the horizon they are far away."""
    right = (np.arange(camera.size[0], dtype=np.float32) + 0.5 - camera.centre[0]) / camera.focal
    up = (camera.centre[1] - 0.5 - np.arange(camera.size[1], dtype=np.float32))[:, None] / camera.focal
    x, y, z = (right * a + up * b - c for a, b, c in camera.to_world[:3, :3].tolist())
    eye = camera.position.tolist()
    depth = eye[1] / np.maximum(-y, 0.01)
    return eye[0] + depth * x, eye[2] + depth * z, depth


def _clutter(size: tuple[int, int], random: np.random.Generator) -> Picture:
    """Boxes, poles and blobs of all sizes."""
    picture = np.full((size[1], size[0], 3), random_colour(random), np.float32)
    tone = random.uniform(50, 210) * random.normal(1, 0.06, 3)
    for scale in np.geomspace(0.6, 0.02, random.integers(8, 90)):
        centre, extent = random.uniform(0, size), scale * size[1] * np.exp(random.normal(-0.5, 0.7, 2))
        colour = (0.5 * random_colour(random) + 0.5 * tone).tolist()
        if random.random() < 0.75:
            cv2.rectangle(picture, np.r_[centre - extent / 2, extent].astype(int).tolist(), colour, -1)
        else:
            cv2.ellipse(picture, (centre.tolist(), extent.tolist(), random.uniform(0, 180)), colour, -1)
    return picture * (1 + random.uniform(0.02, 0.15) * noise(random, size, *random.uniform(3, 14, 2)))[..., None]
