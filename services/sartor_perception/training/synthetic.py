"""Views of a set from `sartor synth`, with labels and normals: the backs, sides and seated people that streets lack."""

import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from sartor.errors import BadInputError
from sartor.observation import BACKGROUND
from sartor_perception.network import INPUT_SIZES, PADDING
from sartor_perception.training.augmentation import through_another_camera
from sartor_perception.training.views import GROUP, View
from sartor_perception.window import Window, corners_of

KINDS = ("photos", "labels", "front_normals", "back_normals")
ROUNDS = 3  # views of each photo


def synthetic_views(folder: Path, rounds: int, seed: int, device: torch.device) -> Iterator[View]:
    """`categories` is one more than each pixel's category, and zero off the person."""
    names, chance = sorted(path.name for path in (folder / "photos").glob("*.png")), random.Random(seed)
    if not names or not all((folder / kind / name).exists() for kind in KINDS for name in names):
        raise BadInputError("BAD_DATA_SET", f"{folder} is not a whole set from `sartor synth`")
    for number in range(rounds):
        chance.shuffle(names)
        for first in range(0, len(names), GROUP):
            size = chance.choices(INPUT_SIZES, (0.75, 0.25, 0))[0]
            views = [_view(folder, name, size, bool(number % 2), chance) for name in names[first : first + GROUP]]
            image, categories, normals = (torch.from_numpy(np.stack(x)).to(device) for x in zip(*views, strict=True))
            image = through_another_camera(image.permute(0, 3, 1, 2) / 255)
            yield {"image": image, "categories": categories, "normals": normals.permute(0, 3, 1, 2)}


def _view(
    folder: Path, name: str, size: tuple[int, int], mirrored: bool, chance: random.Random
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    photo, labels, front, back = (np.array(Image.open(folder / kind / name)) for kind in KINDS)
    normals = np.dstack([front, back]) / np.float32(127.5) - 1
    if mirrored:
        photo, labels, normals = (np.ascontiguousarray(x[:, ::-1]) for x in (photo, labels, normals))
        normals[..., ::3] *= -1
    low, high = corners_of(labels != BACKGROUND)
    if size != INPUT_SIZES[0] and chance.random() < 0.6:  # the photo ends at the waist or the knees
        high[1] = int(low[1] + chance.uniform(0.45, 0.85) * (high[1] - low[1]))
        photo, labels, normals = (x[: int(high[1])] for x in (photo, labels, normals))
    step = float(((high - low) / size).max()) * chance.uniform(1.0, 1.2)
    window = Window((low + high) / 2 + step * np.array([chance.uniform(-20, 20), chance.uniform(-10, 10)]), step, size)
    shares = [
        window.cut((labels == label).astype(np.float32)) for label in range(labels[labels != BACKGROUND].max() + 1)
    ]
    categories = np.argmax([1 - sum(shares), *shares], axis=0).astype(np.uint8)
    return window.cut(photo, PADDING), categories, window.resample(normals, Window.over(labels)).astype(np.float16)
