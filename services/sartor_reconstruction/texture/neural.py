"""DeClotH's texture stage: a hash field for each layer, which learns what to add to the projected texture."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from sartor.body.base_layer import base_layer, covered
from sartor.categories import Category
from sartor.geometry.mesh import ramp
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.camera import Camera
from sartor.rendering.pictures import picture
from sartor.rendering.views import View
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Descent, Progress
from sartor_reconstruction.fields.hash_grid import LEVELS, HashField, cell_sizes
from sartor_reconstruction.priors import Priors
from sartor_reconstruction.texture.baking import Perceptual
from sartor_reconstruction.texture.projection import Projector

FINEST, ROWS = 2048, 2**16
GAINS = np.geomspace(0.08, 0.3, LEVELS)  # coarse levels reach round to what the photo does not show
SIZE = 768  # the most pixels of the photo's view
PERCEPTUAL_WEIGHT, PRIOR_WEIGHT = 0.003, 0.1
UNSEEN_SAMPLES = 4000  # of each layer, a step
SCALE = 1e5  # lifts a loss in square metres clear of Adam's epsilon
CHUNK = 200_000  # texels

Seen = list[tuple[int, Tensor, Tensor]]  # each layer's number, the pixels that show it, and its sites there


class NeuralTexture:
    """Of an outfit that is already textured. The base layer, and any skin within it, never change."""

    def __init__(self, outfit: Outfit, projector: Projector, random: np.random.Generator, device: str) -> None:
        self._outfit, self._projector, self._random, self._device = outfit, projector, random, device
        self._posed = [outfit.posed(layer) for layer in outfit.layers]
        self._atlases = [projector.atlas(layer) for layer in outfit.layers]
        self._fields = [HashField(cell_sizes(FINEST), GAINS, 3, ROWS, random, device) for _ in outfit.layers]
        self._sites, self._unseen = [], []
        for layer, atlas in zip(outfit.layers, self._atlases, strict=True):
            seen, to_vertices = projector.view(layer, atlas).weight, atlas.from_vertices.T
            hidden = 1 - to_vertices @ seen / (to_vertices @ np.ones_like(seen) + 1e-6)
            self._sites.append(np.c_[layer.vertices, _freedom(layer), hidden])
            self._unseen.append(atlas.from_vertices[np.flatnonzero(seen < 0.05)] @ self._sites[-1])

    @cached_property
    def _for_priors(self) -> tuple[Layer, ...]:
        return covered(self._outfit.layers[0]), *self._outfit.layers[1:]

    def fit(
        self,
        descent: Descent,
        perceptual: Perceptual,
        priors: Priors | None,
        progress: Progress,
        checkpoints: Checkpoints | None = None,
    ) -> Outfit:
        parameters = [x for field in self._fields for x in field.parameters] + (priors.parameters if priors else [])
        descent.run(parameters, self._losses(perceptual, priors), progress, checkpoints)
        return replace(self._outfit, layers=tuple(map(self._baked, range(len(self._fields)))))

    def _losses(self, perceptual: Perceptual, priors: Priors | None) -> Iterator[Tensor]:
        """The front is held to the photo. The paper's back view has no photo, so it is held to the completion."""
        layers = self._outfit.layers
        camera, photo, trusted = self._projector.evidence(SIZE)
        start = np.asarray(picture(layers, self._posed, self._projector.camera, None, supersampling=1), np.float32)
        start = np.where(trusted[..., None], cv2.resize(start, camera.size, interpolation=cv2.INTER_AREA), photo)
        front, target = self._tensor(start / 255), self._tensor(photo / 255)
        sites = self._seen(range(len(layers)), camera, trusted)
        pixel_area = (self._projector.camera.focal / camera.focal / self._projector.pixels_per_metre) ** 2
        while True:
            drawn = self._changed(front, sites)
            loss = pixel_area * (drawn - target).square().sum()
            loss = loss + PERCEPTUAL_WEIGHT * pixel_area * trusted.size * perceptual(drawn, target)
            for number, (texels, atlas) in enumerate(zip(self._unseen, self._atlases, strict=True)):
                if len(texels):
                    change = self._change(number, self._tensor(self._random.choice(texels, UNSEEN_SAMPLES)))
                    loss = loss + len(texels) / atlas.texels_per_metre**2 * change.square().sum(1).mean()
            yield SCALE * (loss + PRIOR_WEIGHT * priors.loss(self._drawn) if priors else loss)

    def _drawn(self, numbers: Sequence[int], camera: Camera, background: Float[Tensor, "3"]) -> Float[Tensor, "S S 3"]:
        layers, posed = [self._for_priors[x] for x in numbers], [self._posed[x] for x in numbers]
        start = self._tensor(np.asarray(picture(layers, posed, camera, None, supersampling=1)) / 255)
        sites = self._seen(numbers, camera)
        shown = torch.zeros_like(start[..., :1], dtype=torch.bool)
        shown.view(-1)[torch.cat([pixels for _, pixels, _ in sites])] = True
        return torch.where(shown, self._changed(start, sites, hidden_only=True), background)

    def _seen(self, numbers: Sequence[int], camera: Camera, within: np.ndarray | None = None) -> Seen:
        faces, layer_of = joined([self._outfit.layers[x] for x in numbers])
        view = View.of(camera.pixels(np.vstack([self._posed[x] for x in numbers])), faces, camera.size)
        pixels, sites = np.flatnonzero(view.mask), view.at(np.vstack([self._sites[x] for x in numbers]))
        owner = (
            layer_of[view.corners[:, 0]]
            if within is None
            else np.where(within[view.mask], layer_of[view.corners[:, 0]], -1)
        )
        return [
            (number, torch.from_numpy(pixels[owner == k]).to(self._device), self._tensor(sites[owner == k]))
            for k, number in enumerate(numbers)
        ]

    def _changed(self, start: Float[Tensor, "H W 3"], seen: Seen, hidden_only: bool = False) -> Float[Tensor, "H W 3"]:
        """With `hidden_only`, no gradient reaches what the photo shows."""
        changes = torch.cat([self._change(number, sites) for number, _, sites in seen])
        if hidden_only:
            changes = torch.lerp(changes.detach(), changes, torch.cat([sites[:, 4:] for *_, sites in seen]))
        return start.view(-1, 3).index_add(0, torch.cat([pixels for _, pixels, _ in seen]), changes).view_as(start)

    def _change(self, number: int, sites: Float[Tensor, "N 5"]) -> Float[Tensor, "N 3"]:
        """A site is a point at rest, how free its colour is, and how hidden from the photo."""
        return sites[:, 3:4] * self._fields[number](sites[:, :3])

    @torch.no_grad()
    def _baked(self, number: int) -> Layer:
        layer, atlas = self._outfit.layers[number], self._atlases[number]
        sites = self._tensor(atlas.from_vertices @ self._sites[number])
        change = torch.cat([self._change(number, chunk) for chunk in sites.split(CHUNK)]).cpu().numpy()
        texture = layer.texture + 255 * atlas.image(change)
        return replace(layer, texture=texture.round().clip(0, 255).astype(np.uint8))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)


def _freedom(layer: Layer) -> Float[np.ndarray, " V"]:
    if layer.category is not Category.BODY:
        return np.ones(len(layer.vertices))
    within = base_layer(layer)
    freedom = ramp(within, 0, -0.02)
    freedom[layer.faces[(within[layer.faces] > 0).any(1)]] = 0
    return freedom
