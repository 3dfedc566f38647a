"""Finds the people in a photo and orders them by prominence."""

import itertools
import math
from collections.abc import Iterator

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial import KDTree

from sartor_perception.blazepose import LANDMARK_SIZE, BlazePose, Pose
from sartor_perception.window import Window

SEARCH_SIDE = 1000  # a photo is shrunk by whole factors until it is under twice this
MIN_SCORE = 0.8
MAX_TILT_IN_TILE = math.radians(35)  # a tile cuts people up, and the detector then sees tilted ones in folds and shoes
MIN_AREA_SHARE = 0.04  # of the largest person's: below it are passers-by too small to reconstruct


def find_people(pixels: UInt8[np.ndarray, "H W 3"], network: BlazePose) -> list[Pose]:
    """The most prominent first: large, and near the middle."""
    if (factor := min(max(pixels.shape) // SEARCH_SIDE, *pixels.shape[:2])) > 1:
        height, width = (side // factor for side in pixels.shape[:2])
        small = cv2.resize(pixels[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)
        return [person.scaled(factor) for person in find_people(small, network)]
    size = np.array(pixels.shape[1::-1], dtype=float)
    people: list[Pose] = []

    def examine(proposals: list[Window]) -> None:
        for window in proposals:
            if any(_share_on(window.centre[None], person) for person in people):
                continue
            pose = _settle(pixels, window, network)
            if pose is not None and all(_share_on(pose.silhouette[::16], person) < 0.3 for person in people):
                people.append(pose)

    def in_tiles(side: float) -> list[Window]:
        proposals = (window for centre in _tile_centres(size, side) for window in network.propose(pixels, centre, side))
        return sorted((w for w in proposals if abs(w.angle) < MAX_TILT_IN_TILE), key=lambda window: -window.step)

    examine(network.propose(pixels, size / 2, size.max()))
    # The detector needs a face; a person who fills the photo may show none.
    examine([Window(size / 2, 1.2 * size[1] / LANDMARK_SIZE, (LANDMARK_SIZE, LANDMARK_SIZE))])
    examine(in_tiles(size.max() / 2))
    if not people:
        examine(in_tiles(size.max() / 4))
    largest = max((person.area for person in people), default=0.0)
    return sorted((p for p in people if p.area >= MIN_AREA_SHARE * largest), key=lambda p: -_prominence(p, size))


def _tile_centres(size: Float[np.ndarray, "2"], side: float) -> Iterator[Float[np.ndarray, "2"]]:
    """Of overlapping squares, in which a small figure is large enough for the detector."""
    reaches = np.maximum(size - side, 0) / 2
    axes = [np.linspace(-reach, reach, math.ceil(2 * reach / (0.6 * side)) + 1) for reach in reaches]
    return (size / 2 + offset for offset in itertools.product(*axes))


def _settle(pixels: UInt8[np.ndarray, "H W 3"], window: Window, network: BlazePose) -> Pose | None:
    """Looks again through the framing that each look asks for, as the network does from frame to frame of a video."""
    for _ in range(3):
        pose = network.locate(pixels, window)
        if pose.score < MIN_SCORE or pose.area == 0:
            return None
        window = pose.window
    return pose


def _share_on(points: Float[np.ndarray, "N 2"], person: Pose) -> float:
    distances, _ = KDTree(person.silhouette[::3]).query(points)
    return float(np.mean(distances < 3 * person.window.step))


def _prominence(person: Pose, size: Float[np.ndarray, "2"]) -> float:
    off_centre = abs(person.silhouette[:, 0].mean() / size[0] - 0.5)
    return float(person.area * (1 - off_centre))
