"""Holds the training photos on the device and cuts randomly framed batches from them."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from sartor.errors import BadInputError
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.network import CLASSES, OCCLUDER, PADDING, SCENERY

CANVAS = 896  # larger photos are shrunk to it
# Styles of our own come before the data set's.
BACKDROP, IN_FRONT, BYSTANDER = range(3)
OWN_STYLES = ([SCENERY], [OCCLUDER], [SCENERY, OCCLUDER])

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Batch:
    image: Float[Tensor, "B 3 H W"]
    styles: Int[Tensor, "B H W"]
    in_photo: Bool[Tensor, "B 1 H W"]


def uniform(low: float, high: float, like: Tensor, *shape: int) -> Tensor:
    """Random values for each sample of `like`."""
    return torch.empty(len(like), *shape, device=like.device).uniform_(low, high)


def chance(probability: float, like: Tensor, *shape: int) -> Tensor:
    return uniform(0, 1, like, *shape) < probability


class Batches:
    def __init__(self, data: LabelledPhotos, photos: Sequence[Path], device: torch.device) -> None:
        own = np.array([np.isin(range(CLASSES), classes) for classes in OWN_STYLES])
        self.allowed = torch.from_numpy(np.concatenate([own, data.allowed])).to(device)
        self._canvases = torch.zeros(len(photos), 4, CANVAS, CANVAS, dtype=torch.uint8, device=device)
        boxes, sizes = [], []
        for path in photos:
            photo, styles = data.read(path)
            width, height = (round(side * min(1, CANVAS / max(photo.size))) for side in photo.size)
            pixels = cv2.resize(photo.pixels, (width, height), interpolation=cv2.INTER_AREA)
            styles = np.where(data.allowed[:, SCENERY][styles], BACKDROP, styles + len(own)).astype(np.uint8)
            styles = cv2.resize(styles, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
            if not styles.any():
                log.warning("left out %s: nobody is labelled in it", path)
                continue
            canvas = self._canvases[len(boxes)]
            canvas[:, :height, :width] = torch.from_numpy(np.dstack([pixels, styles])).to(device).permute(2, 0, 1)
            boxes.append(cv2.boundingRect(styles))
            sizes.append((width, height))
        if not boxes:
            raise BadInputError("BAD_DATA_SET", "nobody is labelled in any photo")
        self.count = len(boxes)
        self._boxes, self._sizes = (torch.tensor(rows, device=device).float() for rows in (boxes, sizes))

    def cut(self, indices: Int[Tensor, "B"], size: tuple[int, int]) -> Batch:
        """Framed about as perception frames a person. Some photos end at the waist or the knees."""
        corner, extent = self._boxes[indices].chunk(2, dim=1)
        limit = self._sizes[indices]
        cropped = chance(0.1 if size[1] >= 2 * size[0] else 0.6, indices)
        extent[:, 1] *= torch.where(cropped, uniform(0.42, 0.85, indices), 1)
        limit[:, 1] = torch.where(cropped, corner[:, 1] + extent[:, 1], limit[:, 1])

        half = extent.new_tensor(size) / 2
        step = (extent / 2 / half).amax(dim=1, keepdim=True) * uniform(0.98, 1.22, indices, 1)
        reach = half * step
        reach[:, 0] *= uniform(0.85, 1.15, indices) * torch.where(chance(0.5, indices), -1, 1)
        angle = uniform(-1, 1, indices) * torch.where(chance(0.15, indices), math.radians(25), math.radians(5))
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
        centre = corner + extent / 2 + reach * uniform(-1, 1, indices, 2) * reach.new_tensor([0.15, 0.04])
        affine = torch.cat([rotation * reach[:, None], centre[:, :, None]], dim=2)
        points = F.affine_grid(affine, [len(indices), 1, size[1], size[0]], align_corners=False)

        in_photo = ((points > 0) & (points < limit[:, None, None])).all(dim=3)[:, None]
        canvases, grid = self._canvases[indices].float(), points * (2 / CANVAS) - 1
        image = F.grid_sample(canvases[:, :3], grid, align_corners=False)
        styles = F.grid_sample(canvases[:, 3:], grid, mode="nearest", align_corners=False)
        styles = torch.where(in_photo, styles, BACKDROP)[:, 0].long()
        return Batch(torch.where(in_photo, image, PADDING) / 255, styles, in_photo)
