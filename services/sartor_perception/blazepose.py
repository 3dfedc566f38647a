"""BlazePose's two networks: one proposes where people are, the other finds 33 keypoints in a proposal."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from jaxtyping import Float, UInt8
from scipy.special import expit

from sartor.threads import CORES
from sartor_perception.window import Window

KEYPOINTS = 33
DETECTOR_SIZE = 224
LANDMARK_SIZE = 256
ANCHORS_PER_STRIDE = {8: 2, 16: 2, 32: 6}
MIN_PROPOSAL_SCORE = 0.5
HEATMAP_REACH = 3  # cells on each side of a keypoint that refine it


@dataclass(frozen=True)
class Pose:
    """Positions are pixels of the photo."""

    score: float  # that there is a person at all
    keypoints: Float[np.ndarray, "33 2"]
    confidence: Float[np.ndarray, "33"]
    keypoints_3d: Float[np.ndarray, "33 3"]  # metres from the hips: x right, y up, z towards the camera
    silhouette: Float[np.ndarray, "N 2"]  # a grid of points on the person
    area: float
    window: Window  # the framing that the network asks for, to look again

    def scaled(self, factor: float) -> "Pose":
        window = replace(self.window, centre=factor * self.window.centre, step=factor * self.window.step)
        keypoints, silhouette = factor * self.keypoints, factor * self.silhouette
        return replace(self, keypoints=keypoints, silhouette=silhouette, area=factor**2 * self.area, window=window)


class BlazePose:
    """Not for two threads at once: an interpreter keeps its tensors."""

    def __init__(self, detector: Path, landmarks: Path) -> None:
        self._detector, self._landmarks = (
            Interpreter(str(path), num_threads=min(CORES, 4)) for path in (detector, landmarks)
        )
        self._detector.allocate_tensors()
        self._landmarks.allocate_tensors()
        self._anchors = np.concatenate(
            [
                np.repeat(_cell_centres(DETECTOR_SIZE // stride) * stride, count, axis=0)
                for stride, count in ANCHORS_PER_STRIDE.items()
            ]
        )

    def propose(self, pixels: UInt8[np.ndarray, "H W 3"], centre: Float[np.ndarray, "2"], side: float) -> list[Window]:
        """A framing for each face in one square of the photo."""
        window = Window(centre, side / DETECTOR_SIZE, (DETECTOR_SIZE, DETECTOR_SIZE))
        boxes, logits = _run(self._detector, window.cut(pixels) / 127.5 - 1)
        scores = expit(logits[:, 0])
        face, face_size, hips, crown = (boxes[:, i : i + 2] for i in (0, 2, 4, 6))
        face, hips, crown = (points + self._anchors for points in (face, hips, crown))
        proposals = []
        while scores.max() > MIN_PROPOSAL_SCORE:
            best = scores.argmax()
            same_face = np.linalg.norm(face - face[best], axis=1) <= np.abs(face_size[best]).mean() / 2
            weights = scores * same_face * (scores > MIN_PROPOSAL_SCORE)
            proposals.append(_framing(*(window.to_photo(np.average(p, 0, weights)) for p in (hips, crown))))
            scores[same_face] = 0
        return proposals

    def locate(self, pixels: UInt8[np.ndarray, "H W 3"], window: Window) -> Pose:
        landmarks, score, mask, heatmaps, world = _run(self._landmarks, window.cut(pixels) / 255)
        landmarks, world = landmarks.reshape(-1, 5), world.reshape(-1, 3)[:KEYPOINTS]
        points = window.to_photo(_refine(landmarks[:, :2], expit(heatmaps)))
        visible, present = expit(landmarks[:KEYPOINTS, 3:]).T
        on_person = _cell_centres(LANDMARK_SIZE)[mask.ravel() > 0]
        silhouette = window.to_photo(on_person)
        silhouette = silhouette[_in_photo(silhouette, pixels)]
        return Pose(
            score=float(score[0]),
            keypoints=points[:KEYPOINTS],
            confidence=np.minimum(visible, present) * _in_photo(points[:KEYPOINTS], pixels),
            keypoints_3d=np.column_stack([world[:, :2] @ window.rotation.T, world[:, 2]]) * (1, -1, -1),
            silhouette=silhouette,
            area=len(silhouette) * window.step**2,
            window=_framing(points[KEYPOINTS], points[KEYPOINTS + 1]),
        )


def _run(network: Interpreter, image: Float[np.ndarray, "H W 3"]) -> list[np.ndarray]:
    network.set_tensor(network.get_input_details()[0]["index"], image[None].astype(np.float32))
    network.invoke()
    return [network.get_tensor(output["index"])[0] for output in network.get_output_details()]


def _cell_centres(side: int) -> Float[np.ndarray, "N 2"]:
    return np.indices((side, side))[::-1].reshape(2, -1).T + 0.5


def _in_photo(points: Float[np.ndarray, "N 2"], pixels: UInt8[np.ndarray, "H W 3"]) -> np.ndarray:
    return np.asarray(((points >= 0) & (points <= pixels.shape[1::-1])).all(axis=1))


def _framing(hips: Float[np.ndarray, "2"], crown: Float[np.ndarray, "2"]) -> Window:
    """The landmark network was trained on upright people, centred on the hips, with a quarter to spare."""
    x, y = crown - hips
    return Window(hips, 2.5 * math.hypot(x, y) / LANDMARK_SIZE, (LANDMARK_SIZE, LANDMARK_SIZE), math.atan2(x, -y))


def _refine(points: Float[np.ndarray, "K 2"], heatmaps: Float[np.ndarray, "S S K"]) -> Float[np.ndarray, "K 2"]:
    """Moves each regressed point to the centre of the heat around it, where there is enough."""
    cell = LANDMARK_SIZE / len(heatmaps)
    cells = _cell_centres(len(heatmaps)) - 0.5
    near = (np.abs(cells[:, None] - points // cell) <= HEATMAP_REACH).all(axis=2)
    heat = heatmaps.reshape(len(cells), -1) * near
    centres = heat.T @ cells / np.maximum(heat.sum(axis=0), 1e-6)[:, None] * cell
    return np.where(heat.max(axis=0)[:, None] >= 0.5, centres, points)
