"""What perception saw of one person in one photo: the input of the templates and of reconstruction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, UInt8

from sartor.bundles import packed, unpacked
from sartor.categories import Category

BACKGROUND = 254
UNKNOWN = 255  # an occluder, such as a bag: it says nothing of what is behind it
SHOULDERS, HIPS, KNEES = [11, 12], [23, 24], [25, 26]  # among the keypoints


@dataclass(frozen=True)
class Observation:
    """Positions are pixels of the whole upright photo: x right, y down, the first pixel's centre at (0.5, 0.5)."""

    photo_size: Int[np.ndarray, "2"]  # width, height
    focal_length: Float[np.ndarray, "1"]  # pixels; 0 where the photo does not say
    box: Float[np.ndarray, "4"]  # left, top, right and bottom of the part of the photo that `labels` covers
    labels: UInt8[np.ndarray, "H W"]  # a Category (BODY is visible skin), BACKGROUND or UNKNOWN
    picture: UInt8[np.ndarray, "y x 3"]  # the photo over `box`, as fine as the texture will be
    keypoints: Float[np.ndarray, "33 2"]  # in BlazePose's order
    confidence: Float[np.ndarray, "33"]  # that each keypoint is in view, 0 to 1
    keypoints_3d: Float[np.ndarray, "33 3"]  # metres from the hips: x right, y up, z towards the camera
    # Over `box`, on the axes of `keypoints_3d`: of the nearest surface, and of the furthest under the same pixel.
    normals: Float[np.ndarray, "2 h w 3"] | None = None
    depth: Float[np.ndarray, "h w"] | None = None  # over `box`: metres before the hips, at the standard height
    # BodyNet's keypoints, in the body model's order: x, y and the expected error.
    body_keypoints: Float[np.ndarray, "K 3"] | None = None
    estimate: Float[np.ndarray, "2 E"] | None = None  # see `Estimate`
    people: Float[np.ndarray, "P 4"] | None = None  # a box round each person in the photo, by prominence

    @property
    def worn(self) -> tuple[Category, ...]:
        """The layers seen over the body."""
        return tuple(Category(label) for label in np.unique(self.labels) if Category.BODY < label < BACKGROUND)

    @property
    def zoom(self) -> float:
        """Pixels of the label map to one of the photo."""
        return float(max(self.labels.shape) / (self.box[2:] - self.box[:2]).max())

    def on_labels(self, points: Float[np.ndarray, "N 2"]) -> Float[np.ndarray, "N 2"]:
        return (points - self.box[:2]) * self.zoom

    def to_bytes(self) -> bytes:
        return packed(vars(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Observation:
        return cls(**unpacked(data))
