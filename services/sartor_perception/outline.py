"""Moves the person's outline onto the photo's own edges."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from sartor_perception.network import SCENERY

RADIUS = 6  # pixels of the label map
FAINTEST_EDGE = 0.01  # of the range of a colour


def snapped(
    probabilities: Float[np.ndarray, "H W classes"], pixels: UInt8[np.ndarray, "H W 3"]
) -> Float[np.ndarray, "H W classes"]:
    """By the guided filter of He et al. 2010: near the outline, being the person is a linear function of colour."""
    colours, mask = pixels.astype(np.float32) / 255, (probabilities[..., SCENERY] < 0.5).astype(np.float32)
    usual, share = _mean(colours), _mean(mask)
    mixed = (share > 1e-4) & (share < 1 - 1e-4)
    products = np.stack([_mean(colours * colours[..., [channel]])[mixed] for channel in range(3)], -1)
    spread = products - usual[mixed, None] * usual[mixed, :, None] + FAINTEST_EDGE**2 * np.eye(3)
    slopes, covariance = np.zeros_like(colours), _mean(colours * mask[..., None]) - usual * share[..., None]
    slopes[mixed] = np.linalg.solve(spread, covariance[mixed][..., None])[..., 0]
    person = (_mean(slopes) * colours).sum(2) + _mean(share - (slopes * usual).sum(2))

    # Where the parser saw nobody, as under a transparent pixel, nobody appears.
    seen, result = 1 - probabilities[..., SCENERY], probabilities.copy()
    near = (cv2.dilate(mixed.astype(np.uint8), np.ones((3, 3))) > 0) & (seen > 1e-3)
    result[near] *= (person[near].clip(0, 1) / seen[near])[:, None]
    result[near, SCENERY] = 1 - person[near].clip(0, 1)
    return result


def _mean(image: np.ndarray) -> np.ndarray:
    return cv2.blur(image, (2 * RADIUS + 1,) * 2)
