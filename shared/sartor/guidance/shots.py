"""Views of an outfit for the priors, with the cameras of DeClotH's section S4."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, UInt8
from scipy.spatial.transform import Rotation

from sartor.categories import CLOTH
from sartor.guidance import prompts
from sartor.guidance.skeleton import Skeleton
from sartor.outfit import Outfit
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import rasterise

FIELD_OF_VIEW = 60
SILHOUETTE_GREY = 128
FACE_SHARE = 0.25
# The distance, in lengths of the subject's longest side, and the most degrees of elevation and of azimuth.
WHOLE, FACE = ((0.7, 1.3), 30, 180), ((0.3, 0.4), 90, 90)


@dataclass(frozen=True, eq=False)
class Shot:
    cloth: bool  # for ClothDiffusion rather than HumanDiffusion
    layers: tuple[int, ...]  # the numbers of those in the picture
    camera: Camera
    pixel_area: float  # square metres at the subject's distance
    yaw: float
    condition: UInt8[np.ndarray, "S S 3"]
    prompt: str


class Shots:
    """Of normal maps, or of a textured outfit's colours. `within` keeps to so many degrees of the photo's camera."""

    def __init__(self, outfit: Outfit, size: int, *, normals: bool, within: float | None = None) -> None:
        self._layers, self._size, self._normals, self._within = outfit.layers, size, normals, within
        self._posed, self._skeleton = [outfit.posed(layer) for layer in outfit.layers], Skeleton(outfit)
        self._heading = _azimuth(outfit.transforms[0, :, 2].numpy())
        self._photo_yaw = _azimuth(outfit.camera.position - self._skeleton.head) - self._heading
        self.garments = [number for number, layer in enumerate(outfit.layers) if layer.category in CLOTH]
        self._names = {n: prompts.garment(outfit.layers[n], coloured=not normals) for n in self.garments}
        self._person = prompts.person(outfit.layers, coloured=not normals)

    def garment(self, number: int, random: np.random.Generator) -> Shot:
        """Equations 4 and 5."""
        return self.garment_from(number, *self._place(WHOLE, random))

    def garment_from(self, number: int, distance: float, pitch: float, yaw: float) -> Shot:
        posed = self._posed[number]
        camera, area = self._camera(
            (posed.min(0) + posed.max(0)) / 2, distance * np.ptp(posed, axis=0).max(), pitch, yaw
        )
        screen, faces = torch.from_numpy(camera.pixels(posed)), torch.from_numpy(self._layers[number].faces)
        covered = rasterise(screen, faces, camera.size).face.numpy() >= 0
        silhouette = np.repeat(covered[..., None], 3, 2) * np.uint8(SILHOUETTE_GREY)
        prompt = prompts.prompt(self._names[number], yaw, normals=self._normals)
        return Shot(True, (number,), camera, area, yaw, self._skeleton.drawn(camera, silhouette), prompt)

    def human(self, random: np.random.Generator, *, dressed: bool) -> Shot:
        """Each term of equations 6 and 7: the body in its base layer, or with all that it wears."""
        close, body = bool(random.random() < FACE_SHARE), self._posed[0]
        distance, pitch, yaw = self._place(FACE if close else WHOLE, random)
        centre = self._skeleton.head if close else (body.min(0) + body.max(0)) / 2
        camera, area = self._camera(centre, distance * np.ptp(body, axis=0).max(), pitch, yaw)
        prompt = prompts.prompt(self._person if dressed else prompts.MANNEQUIN, yaw, normals=self._normals, close=close)
        layers = tuple(range(len(self._layers) if dressed else 1))
        return Shot(False, layers, camera, area, yaw, self._skeleton.drawn(camera), prompt)

    def _place(
        self, ranges: tuple[tuple[float, float], int, int], random: np.random.Generator
    ) -> tuple[float, float, float]:
        distances, pitch, yaw = ranges
        distance, (up, round_) = random.uniform(*distances), random.uniform(-1, 1, 2).tolist()
        if self._within is None:
            return distance, pitch * up, yaw * round_
        return distance, self._within * up, self._photo_yaw + self._within * round_

    def _camera(
        self, centre: Float[np.ndarray, "3"], distance: np.floating, pitch: float, yaw: float
    ) -> tuple[Camera, float]:
        to_world = np.eye(4)
        to_world[:3, :3] = Rotation.from_euler("xy", (-pitch, yaw + self._heading), degrees=True).as_matrix()
        to_world[:3, 3] = centre + distance * to_world[:3, 2]
        focal = self._size / 2 / np.tan(np.radians(FIELD_OF_VIEW) / 2)
        return Camera.centred(to_world, float(focal), self._size, self._size), float(distance / focal) ** 2


def _azimuth(direction: Float[np.ndarray, "3"]) -> float:
    return float(np.degrees(np.arctan2(direction[0], direction[2])))
