"""Augmented views with their features, kept on disk: the backbone is frozen, so it need see each view only once."""

from __future__ import annotations

import logging
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import safetensors.torch
import torch
from jaxtyping import Bool, Float
from torch import Tensor

from sartor_perception.backbone import STRIDE, Backbone, Features, standardise

View = dict[str, Tensor]  # `image`, sRGB from 0 to 1, and the truth about it; the first axis is the batch
GROUP = 4  # views made together
CROP = 8  # patches a side

log = logging.getLogger(__name__)


def store_views(views: Iterable[View], backbone: Backbone, folder: Path, prefix: str) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths: list[Path] = []
    for group, view in enumerate(views):
        features, (count, _, height, width) = backbone(view["image"]), view["image"].shape
        view["image"] = (255 * view["image"]).round().byte()
        view |= {"patches": features.patches.permute(0, 2, 3, 1).bfloat16(), "summary": features.summary.bfloat16()}
        for row in range(count):
            paths.append(folder / f"{prefix}{group}.{row}-{width}x{height}.safetensors")
            safetensors.torch.save_file({name: x[row, None].cpu().contiguous() for name, x in view.items()}, paths[-1])
        if group % 25 == 0:
            log.info("features of %d views", len(paths))
    return sorted(paths)


def shuffled_batches(
    paths: list[Path], batch_size: int, device: torch.device, seed: int, prepare: Callable[[View], View] = dict
) -> Iterator[View]:
    """Without end. A batch holds views of one size."""
    order, waiting = random.Random(seed), defaultdict(list)
    while True:
        for path in order.sample(paths, len(paths)):
            same_size = waiting[path.stem.rpartition("-")[2]]
            same_size.append(prepare(safetensors.torch.load_file(path)))
            if len(same_size) == batch_size:
                yield {name: torch.cat([view[name] for view in same_size]).to(device) for name in same_size[0]}
                same_size.clear()


def features_of(view: View) -> Features:
    return Features(
        standardise(view["image"] / 255), view["patches"].permute(0, 3, 1, 2).float(), view["summary"].float()
    )


def random_crops(context: Float[Tensor, "B C h w"], person: Bool[Tensor, "B y x"], *images: Tensor) -> list[Tensor]:
    """The same square of each view's context and images, about some point of the person."""
    size = torch.tensor(context.shape[2:], device=context.device)
    point = torch.stack(torch.unravel_index((person.flatten(1) + 1e-3).multinomial(1)[:, 0], person.shape[1:]), 1)
    side = min(CROP, *context.shape[2:])
    corners = torch.minimum(
        (point * size // size.new_tensor(person.shape[1:]) - side // 2).clamp(min=0), size - side
    ).tolist()
    return [
        torch.stack(
            [
                x[:, step * y0 : step * (y0 + side), step * x0 : step * (x0 + side)]
                for x, (y0, x0) in zip(maps, corners, strict=True)
            ]
        )
        for maps, step in ((context, 1), *((image, STRIDE) for image in images))
    ]
