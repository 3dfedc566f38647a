"""Training examples, drawn from outfits: one PNG each, of the picture beside its condition, with its prompt."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from sartor.body.base_layer import covered
from sartor.formats.glb_reader import read_glb
from sartor.guidance import prompts
from sartor.guidance.shots import Shot, Shots
from sartor.outfit import Outfit, joined
from sartor.rendering.pictures import picture
from sartor.rendering.shading import normal_picture

PHOTO_SPREAD = 20  # degrees from a photo's camera within which its colours are evidence
GARMENT_VIEWS, DRESSED_VIEWS, BODY_VIEWS = 4, 6, 2
SUPERSAMPLING = 2

Captioner = Callable[[Image.Image], str | None]


def write_examples(
    glb: Path, folder: Path, size: int, *, cloth: bool, synthetic: bool, captioner: Captioner | None = None
) -> None:
    """A photo's outfit gives colours from near its camera. A synthetic one gives normals too, from all round."""
    if folder.exists():
        return
    draft, random = folder.with_suffix(".part"), np.random.default_rng(zlib.crc32(glb.name.encode()))
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    outfit = read_glb(glb.read_bytes())
    outfit = replace(outfit, layers=(covered(outfit.layers[0]), *outfit.layers[1:]))
    for normals in (False, True) if synthetic else (False,):
        shots = Shots(outfit, SUPERSAMPLING * size, normals=normals, within=None if synthetic else PHOTO_SPREAD)
        for number, shot in enumerate(_shots(outfit, shots, cloth, synthetic, random)):
            image = drawn(outfit, shot, normals=normals, ambient=0.8 if synthetic else 1.0)
            caption = captioner(Image.fromarray(image)) if captioner and cloth and not normals else None
            text = PngInfo()
            text.add_text("prompt", prompts.prompt(caption, shot.yaw, normals=False) if caption else shot.prompt)
            pair = cv2.resize(np.hstack([image, shot.condition]), (2 * size, size), interpolation=cv2.INTER_AREA)
            Image.fromarray(pair).save(draft / f"{'normals' if normals else 'colours'}-{number}.png", pnginfo=text)
    draft.rename(folder)


def drawn(outfit: Outfit, shot: Shot, *, normals: bool, ambient: float = 1.0) -> np.ndarray:
    layers = [outfit.layers[number] for number in shot.layers]
    posed = [outfit.posed(layer) for layer in layers]
    if not normals:
        return np.asarray(picture(layers, posed, shot.camera, ambient))
    points, faces = torch.from_numpy(np.vstack(posed)), torch.from_numpy(joined(layers)[0])
    return (255 * normal_picture(points, faces, shot.camera, torch.ones(3))).round().byte().numpy()


def _shots(outfit: Outfit, shots: Shots, cloth: bool, synthetic: bool, random: np.random.Generator) -> Iterator[Shot]:
    if cloth:
        known = [number for number in shots.garments if synthetic or not outfit.layers[number].guessed]
        yield from (shots.garment(number, random) for number in known * GARMENT_VIEWS)
    else:
        yield from (shots.human(random, dressed=x) for x in [True] * DRESSED_VIEWS + [False] * BODY_VIEWS * synthetic)


class Examples(torch.utils.data.Dataset[tuple[np.ndarray, np.ndarray, str]]):
    def __init__(self, folders: list[Path]) -> None:
        self._files = [file for folder in folders for file in sorted(folder.glob("*.png"))]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray, str]:
        with Image.open(self._files[number]) as pair:
            image, condition = np.hsplit(np.asarray(pair, np.float32) / 255, 2)
            return image, condition, pair.info["prompt"]
