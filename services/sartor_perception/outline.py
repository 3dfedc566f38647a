"""Moves the person's outline onto the photo's own edges."""

import cv2
import numpy as np
import scipy.ndimage
from jaxtyping import Float, UInt8

from sartor.images import spread
from sartor_perception.network import SCENERY

RADIUS = 6  # pixels of the label map
FAINTEST_EDGE = 0.01  # of the range of a colour
CUT_OUT_SHARE = 0.8  # of an opaque patch, that the parser must see as the person


def snapped(
    probabilities: Float[np.ndarray, "H W classes"], pixels: UInt8[np.ndarray, "H W 3"]
) -> Float[np.ndarray, "H W classes"]:
    """By the guided filter of He et al. 2010: near the outline, being the person is a linear function of colour."""
    colours, mask = pixels.astype(np.float32) / 255, (probabilities[..., SCENERY] < 0.5).astype(np.float32)
    usual, share = _mean(colours), _mean(mask)
    mixed = (share > 1e-4) & (share < 1 - 1e-4)
    products = np.stack([_mean(colours * colours[..., [channel]])[mixed] for channel in range(3)], -1)
    scatter = products - usual[mixed, None] * usual[mixed, :, None] + FAINTEST_EDGE**2 * np.eye(3)
    slopes, covariance = np.zeros_like(colours), _mean(colours * mask[..., None]) - usual * share[..., None]
    slopes[mixed] = np.linalg.solve(scatter, covariance[mixed][..., None])[..., 0]
    person = (_mean(slopes) * colours).sum(2) + _mean(share - (slopes * usual).sum(2))

    # Where the parser saw nobody, as under a transparent pixel, nobody appears.
    seen, result = 1 - probabilities[..., SCENERY], probabilities.copy()
    near = (cv2.dilate(mixed.astype(np.uint8), np.ones((3, 3))) > 0) & (seen > 1e-3)
    result[near] *= (person[near].clip(0, 1) / seen[near])[:, None]
    result[near, SCENERY] = 1 - person[near].clip(0, 1)
    return result


def cut_out(
    probabilities: Float[np.ndarray, "H W classes"], alpha: UInt8[np.ndarray, "H W"]
) -> Float[np.ndarray, "H W classes"]:
    """Takes the opaque pixels as the person, unless they also hold scenery, as in a photo with a clear border."""
    seen, opaque = probabilities[..., SCENERY] < 0.5, alpha >= 128
    patches = scipy.ndimage.label(opaque)[0]
    theirs = np.bincount(patches[seen & opaque], minlength=patches.max() + 1) > CUT_OUT_SHARE * np.bincount(
        patches.ravel()
    )
    person = opaque & (seen | theirs[patches])
    result = probabilities.copy()
    result[person & ~seen] = spread(probabilities, seen)[person & ~seen]
    result[~person] = np.eye(result.shape[2])[SCENERY]
    return result


def _mean(image: np.ndarray) -> np.ndarray:
    return cv2.blur(image, (2 * RADIUS + 1,) * 2)
