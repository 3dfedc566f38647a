"""Checks the hands against the label map: BlazePose places hands even where it cannot see them."""

from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float

from sartor.body import rig
from sartor.categories import CLOTH, Category
from sartor.observation import BACKGROUND, HIPS, KNEES, SHOULDERS, UNKNOWN, Observation
from sartor.outfit import Outfit

# BlazePose's numbers.
HANDS = ([15, 17, 19, 21], [16, 18, 20, 22])  # wrist first
OTHER_SKIN = [0, 11, 12, 13, 14, 25, 26, 27, 28]

TRUNK_LENGTH = 0.5  # metres from shoulders to hips
HAND_RADIUS = 0.06
SMALLEST_HAND, LARGEST_HAND = 0.0012, 0.016  # square metres
FURTHEST_MISS = 0.22
POCKET_SKIN = 0.2  # of the disc round a pocketed hand: a thumb or a wrist may show


def with_hands_on_skin(observation: Observation) -> Observation:
    """Moves a hand that has no skin under it to a spare patch of skin, or distrusts it if it is off the person."""
    points, metre = observation.on_labels(observation.keypoints), pixels_per_metre(observation)
    _, _, stats, centres = cv2.connectedComponentsWithStats((observation.labels == Category.BODY).astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA] / metre**2
    patches = centres[1:][(areas > SMALLEST_HAND) & (areas < LARGEST_HAND)]
    palms = np.stack([points[hand[1:]].mean(0) for hand in HANDS])
    claimants = np.vstack([palms, points[OTHER_SKIN], (points[HIPS] + points[KNEES]) / 2])
    owner = np.linalg.norm(patches[:, None] - claimants, axis=2).argmin(1)
    keypoints, confidence = observation.keypoints.copy(), observation.confidence.copy()
    for number, (hand, palm) in enumerate(zip(HANDS, palms, strict=True)):
        shares = _shares_around(observation, palm)
        misses = sorted(patches[owner == number] - palm, key=np.linalg.norm)
        if shares[Category.BODY] > 0.06 or shares[UNKNOWN] > 0.5:
            continue
        if misses and np.linalg.norm(misses[0]) < FURTHEST_MISS * metre:
            keypoints[hand] += misses[0] / observation.zoom
        elif shares[BACKGROUND] > 0.8:
            confidence[hand] = 0
    return replace(observation, keypoints=keypoints, confidence=confidence)


def pockets(figure: Outfit, observation: Observation) -> dict[str, Category]:
    """For each hand that is by the hip but shows cloth instead of skin: the garment that it must be in."""
    body, found = figure.layers[0], {}
    posed, hips = figure.posed(body), figure.joints[0] + figure.translation
    for side in rig.SIDES:
        palm = posed[body.weights[:, rig.JOINT[f"{side}_hand"]] > 0.8].mean(0, keepdims=True)
        shares = _shares_around(observation, observation.on_labels(figure.camera.pixels(palm)[:, :2])[0])
        garment = max(CLOTH, key=lambda category: shares[category])
        by_the_hip = (np.abs(palm[0] - hips) < (0.32, 0.22, 0.45)).all()
        if by_the_hip and shares[Category.BODY] < POCKET_SKIN and shares[UNKNOWN] < 0.25 and shares[garment] > 0.35:
            found[side] = garment
    return found


def pixels_per_metre(observation: Observation) -> float:
    """In pixels of the label map. A trunk that leans towards the camera looks short, hence the floor."""
    points = observation.on_labels(observation.keypoints)
    trunk = np.linalg.norm(points[SHOULDERS].mean(0) - points[HIPS].mean(0))
    return float(max(trunk / TRUNK_LENGTH, 0.3 * max(observation.labels.shape)))


def _shares_around(observation: Observation, point: Float[np.ndarray, "2"]) -> Float[np.ndarray, "256"]:
    rows, columns = np.arange(len(observation.labels))[:, None], np.arange(observation.labels.shape[1])
    around = observation.labels[
        np.hypot(columns - point[0], rows - point[1]) < HAND_RADIUS * pixels_per_metre(observation)
    ]
    return np.bincount(around, minlength=256) / max(len(around), 1)
