"""Photos of a subject, each with the truth at every pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial.transform import Rotation

from sartor.categories import Category
from sartor.geometry.mesh import Points, unit
from sartor.observation import BACKGROUND
from sartor.rendering.camera import Camera
from sartor.rendering.views import View
from sartor.synth.backdrops import KINDS, backdrop
from sartor.synth.lighting import Lighting
from sartor.synth.prints import Picture, random_colour
from sartor.synth.subjects import Subject

SUPERSAMPLING = 1.5
GAMMA = 2.2
GLOSS = {"leather": 0.45, "silk": 0.12, Category.BODY: 0.12, Category.HAIR: 0.22, Category.SHOES: 0.35}


@dataclass(frozen=True, eq=False)
class Photo:
    """Normals are in the camera's frame: x right, y up, z towards it. They and the depth are zero off the person."""

    image: UInt8[np.ndarray, "H W 3"]
    alpha: UInt8[np.ndarray, "H W"]  # how much of each pixel the person covers
    labels: UInt8[np.ndarray, "H W"]  # a Category, or BACKGROUND
    front_normals: Float[np.ndarray, "H W 3"]  # of the nearest surface, facing the camera
    back_normals: Float[np.ndarray, "H W 3"]  # of the furthest surface under the same pixel, facing away
    depth: Float[np.ndarray, "H W"]  # metres along the camera's axis
    camera: Camera
    yaw: float  # degrees from the subject's front to the camera, towards the subject's left
    keypoints: Float[np.ndarray, "K 3"]  # pixel x, pixel y and depth, hidden or not


def photograph(
    subject: Subject,
    seed: int,
    size: tuple[int, int] = (512, 768),
    yaw: float | None = None,
    background: str | UInt8[np.ndarray, "_ _ 3"] | None = None,
) -> Photo:
    """`background` is "white", "studio", "street" or a picture. What is left out is drawn from the seed."""
    random, scene = np.random.default_rng([subject.seed, seed, 3]), subject.scene
    any_yaw = random.normal(0, 22) if random.random() < 0.6 else random.uniform(-180, 180)
    yaw, kind = any_yaw if yaw is None else yaw, str(random.choice(list(KINDS), p=list(KINDS.values())))
    camera = _camera(scene.points, yaw, size, random)
    lighting = Lighting.random(scene, yaw, random)
    if isinstance(background, np.ndarray):
        behind = cv2.resize(background, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    else:
        behind = backdrop(background or kind, camera, lighting.on_floor(scene), random)
    colour, cover, alpha = _shaded(subject, camera, lighting, random)
    image = _developed(colour + (1 - cover[..., None]) * behind, random)

    screen = camera.pixels(scene.points)
    front = View.of(screen, scene.faces, size, scene.own_faces)
    # Inverse depth is what the rasteriser interpolates, so mirroring that brings the furthest surface to the front.
    mirrored = np.c_[screen[:, :2], 1 / (2 / screen[:, 2].min() - 1 / screen[:, 2])]
    back = View.of(mirrored, scene.faces[: scene.own_faces], size)
    categories = np.array([layer.category for layer in subject.outfit.layers], np.uint8)
    labels = front.picture(categories[scene.layer[front.corners[:, 0]]], BACKGROUND)
    normals = scene.normals @ camera.to_world[:3, :3].astype(np.float32)
    front_normals = front.picture(front.facing(normals))
    back_normals = back.picture(-back.facing(normals)) * front.mask[..., None]
    depth = front.picture(front.at(screen[:, 2]))
    keypoints = camera.pixels(subject.keypoints)
    return Photo(
        image,
        np.round(255 * alpha).astype(np.uint8),
        labels,
        front_normals,
        back_normals,
        depth,
        camera,
        float(yaw),
        keypoints,
    )


def _camera(points: Points, yaw: float, size: tuple[int, int], random: np.random.Generator) -> Camera:
    """Held between hip and eye height, nearly level, with the whole person in the frame."""
    middle, distance = (points.min(0) + points.max(0)) / 2, np.exp(random.uniform(np.log(2.2), np.log(7)))
    pitch = np.degrees(np.arctan2(random.uniform(0.7, 1.7) - middle[1], distance))
    framed = Camera.orbiting(points[::7], yaw, size, pitch, distance)
    zoom = random.uniform(0.8, 1.0)
    leeway = (1.02 - zoom) * 0.4 * np.array(size[::-1]) / (zoom * framed.focal)
    to_world = framed.to_world.copy()
    to_world[:3, :3] @= Rotation.from_rotvec([*random.uniform(-leeway, leeway), random.normal(0, 0.015)]).as_matrix()
    return Camera.centred(to_world, zoom * framed.focal, *size)


def _shaded(
    subject: Subject, camera: Camera, lighting: Lighting, random: np.random.Generator
) -> tuple[Picture, Float[np.ndarray, "H W"], Float[np.ndarray, "H W"]]:
    """Colour times coverage, the coverage, and the coverage without the stool."""
    scene = subject.scene
    width, height = camera.size
    fine = camera.cropped(
        np.array([0.0, 0, width, height]), (round(SUPERSAMPLING * width), round(SUPERSAMPLING * height))
    )
    view = View.of(fine.pixels(scene.points), scene.faces, fine.size)
    layer, sides = scene.layer[view.corners[:, 0]], view.sides()[:, None]
    points, normals, soft = view.at(scene.points), unit(view.at(scene.normals)) * sides, view.at(lighting.soft(scene))
    to_eye = unit(camera.position.astype(np.float32) - points)
    cloths = [x.design.cloth if x.design.category not in GLOSS else x.design.category for x in subject.panels]
    gloss = np.array([GLOSS.get(x, 0) for x in (Category.BODY, *cloths, "leather")]) * random.uniform(
        0.4, 1.3, len(cloths) + 2
    )
    direct, highlights = lighting.direct(points, normals, to_eye, gloss.astype(np.float32)[layer])
    soft *= 0.7 + 0.3 * sides  # exposure is known for the outside only, and the inside of a garment is dim
    # Fibres catch the light at grazing angles, which is what shows the folds of black cloth.
    sheen = 0.004 + random.uniform(0.01, 0.05) * (1 - np.abs(np.einsum("nd,nd->n", normals, to_eye)))[:, None] ** 2
    albedo = subject.colours(layer, view.at_corners(scene.uv))
    albedo[view.face >= scene.own_faces] = random_colour(random)
    light = (albedo / 255) ** GAMMA * (soft + direct) + sheen * soft + highlights
    # Exposed for the light that falls on what the camera sees, and given a camera's contrast.
    light *= random.uniform(0.6, 0.95) / (soft + direct).mean() ** 0.8
    light = 0.25 * (light / 0.25) ** random.uniform(1, 1.2)
    colour = 255 * (light / (1 + light**3) ** (1 / 3)) ** (1 / GAMMA)
    pictures = colour, np.ones(len(layer)), view.face < scene.own_faces
    colour, cover, alpha = (
        cv2.resize(view.picture(x.astype(np.float32)), camera.size, interpolation=cv2.INTER_AREA) for x in pictures
    )
    return colour, cover, alpha


def _developed(picture: Picture, random: np.random.Generator) -> UInt8[np.ndarray, "H W 3"]:
    """A lens's blur, a sensor's noise and JPEG's blocks."""
    picture = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), random.uniform(0.25, 0.65))
    picture += random.uniform(0, 3) * random.standard_normal((*picture.shape[:2], 1), np.float32) * (picture < 254)
    quality = (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 98)))
    jpeg = cv2.imencode(".jpg", picture.clip(0, 255).round().astype(np.uint8)[..., ::-1], quality)[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
