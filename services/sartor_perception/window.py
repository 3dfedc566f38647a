"""Rectangles of a photo, resampled to the size that a model wants."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, Real, Shaped


@dataclass(frozen=True)
class Window:
    """A grid of square pixels laid over a photo. It may be turned, and may reach past the photo's edges."""

    centre: Float[np.ndarray, "2"]
    step: float  # photo pixels per window pixel
    size: tuple[int, int]  # width, height
    angle: float = 0.0  # radians, clockwise on the screen

    @classmethod
    def over(cls, image: np.ndarray) -> Window:
        """The window that is the whole image."""
        height, width = image.shape[:2]
        return cls(np.array([width, height]) / 2, 1.0, (width, height))

    @property
    def rotation(self) -> Float[np.ndarray, "2 2"]:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, -sin], [sin, cos]])

    @property
    def box(self) -> Float[np.ndarray, "4"]:
        """Left, top, right and bottom of a window that is not turned."""
        return self.to_photo(np.array([(0, 0), self.size])).ravel()

    def to_photo(self, points: Real[np.ndarray, "*N 2"]) -> Float[np.ndarray, "*N 2"]:
        return np.asarray((points - np.divide(self.size, 2)) @ self.rotation.T * self.step + self.centre)

    def from_photo(self, points: Real[np.ndarray, "*N 2"]) -> Float[np.ndarray, "*N 2"]:
        return np.asarray((points - self.centre) @ self.rotation / self.step + np.divide(self.size, 2))

    def cut(self, image: Shaped[np.ndarray, "H W ..."], fill: int = 0) -> Shaped[np.ndarray, "h w ..."]:
        """What the window sees of an image that covers the photo pixel for pixel."""
        scale, start = np.ones(2), np.zeros(2)
        if self.step > 1.5:  # warping alone would alias
            corners = self.to_photo(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * self.size)
            full, margin = np.array(image.shape[1::-1]), 2 * self.step
            start = (corners.min(0) - margin).clip(0, full - 1).astype(int)
            end = (corners.max(0) + margin).clip(start + 1, full).astype(int)
            reduced = np.ceil((end - start) / self.step).astype(int)
            image = cv2.resize(
                image[start[1] : end[1], start[0] : end[0]], reduced.tolist(), None, 0, 0, cv2.INTER_AREA
            )
            scale = reduced / (end - start)
        # OpenCV puts the first pixel's centre at (0, 0).
        origin = (self.to_photo(np.full(2, 0.5)) - start) * scale - 0.5
        matrix = np.column_stack([scale[:, None] * self.rotation * self.step, origin])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, self.size, flags=flags, borderValue=(fill,) * 4)

    def resample(self, maps: Float[np.ndarray, "H W C"], source: Window) -> Float[np.ndarray, "h w C"]:
        """What this window sees of maps that fill another. Beyond them it sees zero."""
        within = Window(source.from_photo(self.centre), self.step / source.step, self.size, self.angle - source.angle)
        return np.dstack([within.cut(channel) for channel in cv2.split(maps)])


def corners_of(mask: Bool[np.ndarray, "H W"]) -> Float[np.ndarray, "2 2"]:
    """The top left and bottom right of the box around a mask."""
    return np.reshape(cv2.boundingRect(mask.astype(np.uint8)), (2, 2)).cumsum(axis=0, dtype=float)
