"""Batches from a set of `sartor synth`, with the truth that photos lack: normals, depth, pose, shape and cuts."""

from __future__ import annotations

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor

from sartor import estimate
from sartor.body.model import HEIGHT, KEYPOINT_JOINTS
from sartor.errors import BadInputError
from sartor.estimate import ENDS, OPPOSITES, STARTS
from sartor.observation import BACKGROUND
from sartor_perception.network import DEPTH_UNIT
from sartor_perception.training.batches import BACKDROP, FIRST_CATEGORY, Batch, Batches, Picture

KINDS = ("photos", "labels", "alpha", "front_normals", "back_normals", "depth")
DEPTH_REACH = 0.8  # metres either side of the hips that a byte spans

Record = dict[str, Any]


@dataclass(frozen=True)
class Truth:
    surface: Float[Tensor, "B 7 H W"]  # as `Heads.surface` gives it
    keypoints: Float[Tensor, "B K 2"]  # pixels
    values: Float[Tensor, "B E"]  # as the estimator gives them; NaN for garments that are not worn


class SyntheticPeople:
    def __init__(self, folder: Path, device: torch.device) -> None:
        records = [json.loads(path.read_text()) for path in sorted(folder.glob("subjects/*.json"))]
        photos = [(record, name) for record in records for name in record["photos"]]
        if not photos or not all((folder / kind / f"{name}.png").exists() for kind in KINDS for _, name in photos):
            raise BadInputError("BAD_DATA_SET", f"{folder} is not a whole set from `sartor synth`")
        with ThreadPoolExecutor() as pool:
            self._batches = Batches(list(pool.map(lambda photo: _picture(folder, *photo), photos)), device)
        self._keypoints, self._values = (
            torch.tensor(np.array(rows), dtype=torch.float32, device=device)
            for rows in (
                [_keypoints(record["photos"][name]) for record, name in photos],
                [_values(record) for record, _ in photos],
            )
        )

    def shuffled(self) -> Int[Tensor, "N"]:
        return self._batches.shuffled()

    def batch(self, indices: Int[Tensor, "B"], size: tuple[int, int]) -> tuple[Batch, Truth]:
        """The batch's first map is the person's alpha."""
        batch = self._batches.cut(indices, size)
        linear, centre = batch.to_picture[..., :2], batch.to_picture[:, None, :, 2]
        mirrored = linear[:, 0, 0] * linear[:, 1, 1] < 0
        turn = torch.eye(3, device=linear.device).repeat(len(indices), 1, 1)
        turn[:, :2, :2] = F.normalize(linear, dim=1).mT * linear.new_tensor([[1, -1], [-1, 1]])  # y is up in 3D

        keypoints = self._keypoints[indices]
        pixels, points = torch.where(mirrored[:, None, None], keypoints[:, OPPOSITES], keypoints).split([2, 3], 2)
        pixels = (((pixels - centre) @ linear) / linear.square().sum(1, True) + 1) * linear.new_tensor(size) / 2
        lines = F.normalize(points[:, ENDS] - points[:, STARTS], dim=2) @ turn.mT
        values = torch.cat([lines.flatten(1), self._values[indices, mirrored.long()]], 1)
        values = (values - values.new_tensor(estimate.USUAL)) / values.new_tensor(estimate.UNITS)

        normals, depth = (2 * batch.maps[:, 1:] - 1).split([6, 1], 1)
        normals = torch.einsum("bij,bsjhw->bsihw", turn, normals.unflatten(1, (2, 3))).flatten(1, 2)
        return batch, Truth(torch.cat([normals, depth * DEPTH_REACH / DEPTH_UNIT], 1), pixels, values)


def _picture(folder: Path, record: Record, name: str) -> Picture:
    photo, labels, alpha, front, back, depth = (np.array(Image.open(folder / kind / f"{name}.png")) for kind in KINDS)
    styles = np.where(labels == BACKGROUND, BACKDROP, labels + FIRST_CATEGORY)
    hips = np.mean([record["photos"][name]["keypoints"][hip][2] for hip in ("left_hip", "right_hip")])
    ahead = (hips - depth / 1000) * HEIGHT / record["height_m"] / DEPTH_REACH
    return np.dstack([photo, styles, alpha, front, back, np.round(127.5 * (1 + ahead.clip(-1, 1))).astype(np.uint8)])


def _keypoints(photo: Record) -> Float[np.ndarray, "K 5"]:
    """Pixels, then metres in the camera's frame."""
    camera, screen = photo["camera"], np.array([photo["keypoints"][name] for name in KEYPOINT_JOINTS])
    across = (screen[:, :2] - np.divide(camera["size"], 2)) * screen[:, 2:] / camera["focal"]
    return np.c_[screen[:, :2], across * (1, -1), -screen[:, 2]]


def _values(record: Record) -> Float[np.ndarray, "2 N"]:
    """All of an estimate but its lines: as it is, and in a mirror."""
    worn = {layer["category"]: layer["values"] for layer in record["layers"]}
    garments = [worn.get(category.label, {}).get(name, np.nan) for category, name, _ in estimate.PARAMETERS]
    values = np.r_[np.zeros(estimate.SIZES[0]), np.ravel(record["angles"]), record["shape"], garments]
    return np.stack([values, estimate.mirrored(values)])[:, estimate.SIZES[0] :]
