"""Redraws the edges of the parser's garments with Segment Anything, prompted by the parser's own masks."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor

from sartor.categories import CLOTH
from sartor.devices import fast_precision
from sartor_perception.backbone import standardise
from sartor_perception.network import PADDING
from sartor_perception.parser import Parse
from sartor_perception.window import corners_of

SAM_SIDE = 1024
MIN_PIXELS = 1000  # of a garment worth a prompt
POINTS = 4  # inside each garment; those of the other garments say where it is not
EDGE_REACH = 6  # pixels: SAM may move an edge, but not rename a garment
MAX_VOTE = 2.0  # added to or taken from the parser's log-probability

Image = Float[Tensor, "1 3 S S"]  # standardised
PromptPoints = Float[Tensor, "M P 2"]
PromptLabels = Int[Tensor, "M P"]  # 1 inside the mask, 0 outside
PromptBoxes = Float[Tensor, "M 4"]
MaskLogits = Float[Tensor, "M s s"]


class Sam(ABC):
    """One implementation of the network."""

    device: torch.device

    @abstractmethod
    def segment(self, image: Image, points: PromptPoints, labels: PromptLabels, boxes: PromptBoxes) -> MaskLogits:
        """One coarse mask for each prompt."""


class TransformersSam(Sam):
    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import SamModel  # slow

        self.device = device
        self._model = SamModel.from_pretrained(folder)
        torch.nn.Module.to(self._model, device)

    def segment(self, image: Image, points: PromptPoints, labels: PromptLabels, boxes: PromptBoxes) -> MaskLogits:
        with fast_precision(self.device):
            embedding = self._model.get_image_embeddings(image)
        output = self._model(
            image_embeddings=embedding.float(),
            input_points=points[None],
            input_labels=labels[None],
            input_boxes=boxes[None],
            multimask_output=False,
        )
        return output.pred_masks[0, :, 0]


class SamRefiner:
    def __init__(self, sam: Sam) -> None:
        self._sam, self._device = sam, sam.device

    def refine(self, pixels: UInt8[np.ndarray, "H W 3"], parse: Parse) -> Parse:
        classes = parse.probabilities.argmax(axis=2)
        masks = {garment: mask for garment in CLOTH if (mask := classes == garment).sum() >= MIN_PIXELS}
        if not masks:
            return parse
        probabilities = parse.probabilities.copy()
        brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * EDGE_REACH + 1,) * 2)
        for (garment, mask), logits in zip(masks.items(), self._segment(pixels, parse, [*masks.values()]), strict=True):
            near_edge = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_GRADIENT, brush)
            probabilities[..., garment] *= np.exp(near_edge * logits.clip(-MAX_VOTE, MAX_VOTE))
        return replace(parse, probabilities=probabilities / probabilities.sum(axis=2, keepdims=True))

    @torch.inference_mode()
    def _segment(
        self, pixels: UInt8[np.ndarray, "H W 3"], parse: Parse, masks: list[Bool[np.ndarray, "h w"]]
    ) -> Float[np.ndarray, "M h w"]:
        """SAM's logits for each mask. It sees the square around the parser's window."""
        side, (width, height) = max(parse.window.size), parse.window.size
        square = replace(parse.window, step=parse.window.step * side / SAM_SIDE, size=(SAM_SIDE, SAM_SIDE))

        def prompts(points: list[np.ndarray]) -> Tensor:
            in_square = square.from_photo(parse.window.to_photo(np.array(points))) - 0.5
            return torch.tensor(in_square, dtype=torch.float32, device=self._device)

        points = np.concatenate([_deep_points(mask) for mask in masks])
        boxes = [corners_of(mask) for mask in masks]
        is_inside = torch.eye(len(masks), dtype=torch.long, device=self._device).repeat_interleave(POINTS, dim=1)
        image = torch.from_numpy(square.cut(pixels, PADDING)).to(self._device).permute(2, 0, 1)[None] / 255
        coarse = self._sam.segment(
            standardise(image), prompts([points] * len(masks)), is_inside, prompts(boxes).flatten(1)
        )
        logits = F.interpolate(coarse[None], side, mode="bilinear")[0]
        left, top = (side - width) // 2, (side - height) // 2
        return np.asarray(logits[:, top : top + height, left : left + width].cpu())


def _deep_points(mask: Bool[np.ndarray, "H W"]) -> Float[np.ndarray, "P 2"]:
    """Points far from the mask's edge and from one another."""
    free, points = mask.astype(np.uint8), []
    for _ in range(POINTS):
        _, depth, _, point = cv2.minMaxLoc(cv2.distanceTransform(free, cv2.DIST_L2, 3), mask.astype(np.uint8))
        cv2.circle(free, point, round(depth), 0, cv2.FILLED)
        points.append(point)
    return np.array(points) + 0.5
