"""Holds labelled pictures on the device and cuts randomly framed batches from them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor

from sartor.categories import Category
from sartor_perception.network import OCCLUDER, PADDING, SCENERY

# Pixels are labelled by style. Ours come before the data set's: these three, then each category for synthetic people.
BACKDROP, IN_FRONT, BYSTANDER, FIRST_CATEGORY = range(4)
OWN_STYLES: tuple[list[int], ...] = ([SCENERY], [OCCLUDER], [SCENERY, OCCLUDER], *([int(x)] for x in Category))

Picture = UInt8[np.ndarray, "H W C"]  # red, green, blue, style, and any further maps


@dataclass(frozen=True)
class Batch:
    image: Float[Tensor, "B 3 H W"]
    styles: Int[Tensor, "B H W"]
    in_photo: Bool[Tensor, "B 1 H W"]
    maps: Float[Tensor, "B C H W"]  # from 0 to 1
    to_picture: Float[Tensor, "B 2 3"]  # from the view, which spans -1 to 1, to the picture's pixels


def uniform(low: float, high: float, like: Tensor, *shape: int) -> Tensor:
    """Random values for each sample of `like`."""
    return torch.empty(len(like), *shape, device=like.device).uniform_(low, high)


def chance(probability: float, like: Tensor, *shape: int) -> Tensor:
    return uniform(0, 1, like, *shape) < probability


class Batches:
    def __init__(self, pictures: Sequence[Picture], device: torch.device, stretch: float = 0.0) -> None:
        """`stretch` is how much wider or narrower a view may make a person."""
        height, width, channels = np.max([picture.shape for picture in pictures], axis=0).tolist()
        self._canvases = torch.zeros(len(pictures), channels, height, width, dtype=torch.uint8, device=device)
        for canvas, picture in zip(self._canvases, pictures, strict=True):
            canvas[:, : len(picture), : picture.shape[1]] = torch.from_numpy(picture).to(device).permute(2, 0, 1)
        boxes, sizes = [cv2.boundingRect(x[..., 3].copy()) for x in pictures], [x.shape[1::-1] for x in pictures]
        self._boxes, self._sizes = (torch.tensor(rows, device=device).float() for rows in (boxes, sizes))
        self._stretch = stretch

    def shuffled(self) -> Int[Tensor, "N"]:
        return torch.randperm(len(self._canvases), device=self._canvases.device)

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
        reach[:, 0] *= (1 + self._stretch * uniform(-1, 1, indices)) * torch.where(chance(0.5, indices), -1, 1)
        angle = uniform(-1, 1, indices) * torch.where(chance(0.15, indices), math.radians(25), math.radians(5))
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], dim=1).view(-1, 2, 2)
        centre = corner + extent / 2 + reach * uniform(-1, 1, indices, 2) * reach.new_tensor([0.15, 0.04])
        affine = torch.cat([rotation * reach[:, None], centre[:, :, None]], dim=2)
        points = F.affine_grid(affine, [len(indices), 1, size[1], size[0]], align_corners=False)

        in_photo = ((points > 0) & (points < limit[:, None, None])).all(dim=3)[:, None]
        canvases = self._canvases[indices]
        image, maps = _sample(canvases[:, :3], points, "bilinear"), _sample(canvases[:, 3:], points, "nearest")
        styles = torch.where(in_photo[:, 0], maps[:, 0], BACKDROP).long()
        return Batch(torch.where(in_photo, image, PADDING) / 255, styles, in_photo, maps[:, 1:] / 255, affine)

    def scenery(self, count: int, size: tuple[int, int]) -> Float[Tensor, "B 3 H W"]:
        """What is left of the person in each of some pictures, mirrored to and fro to fill a view."""
        indices = self.shuffled().repeat(count)[:count]
        margin, height = self._boxes[indices, 0, None, None].clamp(min=1), self._sizes[indices, 1, None, None]
        y, x = torch.meshgrid(*(torch.arange(side, device=indices.device) + 0.5 for side in size[::-1]), indexing="ij")
        x, y = ((axis * height / size[1]) for axis in (x, y))
        points = torch.stack([(x % (2 * margin) - margin).abs(), y], dim=3)
        return _sample(self._canvases[indices, :3], points, "bilinear") / 255


def _sample(
    canvases: UInt8[Tensor, "B C h w"], points: Float[Tensor, "B H W 2"], mode: str
) -> Float[Tensor, "B C H W"]:
    grid = 2 * points / points.new_tensor(canvases.shape[:1:-1]) - 1
    return F.grid_sample(canvases.float(), grid, mode=mode, padding_mode="border", align_corners=False)
