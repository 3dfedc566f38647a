"""What the photo shows of each texel."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch.nn import functional

from sartor.body import rig
from sartor.categories import Category
from sartor.geometry.mesh import ramp, unit, vertex_normals
from sartor.images import nearest_known, picked, sample, spread
from sartor.observation import BACKGROUND, UNKNOWN, Observation
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.camera import Camera
from sartor.rendering.rasteriser import rasterise
from sartor.threads import in_parallel
from sartor_reconstruction.texture.atlas import Atlas

OVERSAMPLING = 1.25  # texels to a pixel of the photo
FRINGE = 0.004  # metres inside a mask's edge where the photo may mix in what is beyond it
SPILL = 0.015  # metres by which a mask may overshoot
DEPTH_SLACK = 0.025
SAME_PLACE = 0.06

Mask = Bool[np.ndarray, "H W"]


@dataclass(frozen=True)
class View:
    colour: Float[np.ndarray, "T 3"]  # 0 to 255
    weight: Float[np.ndarray, "T"]  # how much of the texel's colour should come from the photo
    clean: Bool[np.ndarray, "T"]  # seen squarely and well inside the mask, so fit to be copied elsewhere
    uncovered: Bool[np.ndarray, "T"]  # no other layer or limb of ours is before it


class Projector:
    def __init__(self, observation: Observation, outfit: Outfit) -> None:
        self._outfit = outfit
        height, width = observation.picture.shape[:2]
        self._pixels, self._labels = observation.picture.astype(np.float32), picked(observation.labels, (width, height))
        self.camera = outfit.camera.cropped(observation.box, (width, height))
        faces, layer_of = joined(outfit.layers)
        screen = self.camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
        fragments = rasterise(torch.from_numpy(screen), torch.from_numpy(faces), (width, height))
        self._depth, face = _furthest_around(fragments.depth.numpy()), fragments.face.numpy()
        self._face, self._rest_centres = face, np.vstack([x.vertices for x in outfit.layers])[faces.T].mean(0)
        categories = np.array([layer.category for layer in outfit.layers], np.uint8)
        self._drawn = np.append(categories[layer_of[faces[:, 0]]], np.uint8(BACKGROUND)).take(face)
        self.pixels_per_metre = float(self.camera.focal / np.median(screen[:, 2]))
        figure = self._labels != BACKGROUND
        insets = in_parallel(self._inset, (figure, figure & (self._labels != Category.BODY), ~figure))
        self._spill = self._background_spill(figure, insets[0] > SPILL, insets[2] > FRINGE)
        self._well_inside = [(inset > FRINGE) & ~self._spill for inset in insets[:2]]  # the figure, and what covers it

    def atlas(self, layer: Layer) -> Atlas:
        return Atlas(layer, OVERSAMPLING * self.pixels_per_metre)

    def evidence(self, size: int) -> tuple[Camera, Float[np.ndarray, "H W 3"], Bool[np.ndarray, "H W"]]:
        """The photo at no more than `size` pixels, with its camera, and where it shows the layer that is drawn."""
        own = np.any([self._usable(x.category) & (self._drawn == x.category) for x in self._outfit.layers], 0)
        width, height = self.camera.size
        zoom = min(1, size / max(width, height))
        camera = self.camera.cropped(np.array([0.0, 0, width, height]), (round(zoom * width), round(zoom * height)))
        both = torch.from_numpy(np.dstack([self._pixels, own])).permute(2, 0, 1)
        small = functional.adaptive_avg_pool2d(both, camera.size[::-1]).permute(1, 2, 0).numpy()
        return camera, small[..., :3].copy(), small[..., 3] > 0.99

    def usual_colour(self, category: Category) -> Float[np.ndarray, "3"] | None:
        own = self._pixels.reshape(-1, 3)[np.flatnonzero(self._labels == category)[::3]]
        return np.median(own, axis=0) if len(own) else None

    def view(self, layer: Layer, atlas: Atlas) -> View:
        posed = self._outfit.posed(layer)
        facing = (vertex_normals(posed, layer.faces) * unit(self.camera.position - posed)).sum(1)
        facing = atlas.from_vertices @ facing.astype(np.float32)
        from_within = (facing < 0) & (layer.category is Category.HAIR)  # the far lock of a turned head
        facing[from_within] *= -1
        front = np.flatnonzero(facing > 0)
        to_front = atlas.from_vertices[front]
        screen = self.camera.pixels(to_front @ posed)
        column, row = (screen[:, axis].clip(0, side - 1).astype(int) for axis, side in enumerate(self.camera.size))
        pixel, in_photo = (
            row * self.camera.size[0] + column,
            (np.abs(screen[:, 0] - column) <= 1) & (np.abs(screen[:, 1] - row) <= 1),
        )
        unhidden = in_photo & (screen[:, 2] < self._depth.take(pixel) + DEPTH_SLACK)
        # A hand on a hip is the same layer at nearly the same depth, but is far away at rest.
        x, y, z = (
            np.abs(self._rest_centres.take(self._face.take(pixel), 0) - to_front @ layer.vertices) < SAME_PLACE
        ).T
        drawn = (self._drawn.take(pixel) == layer.category) & x & y & z
        unhidden &= drawn | ~from_within[front]

        own, usable = self._labels == layer.category, self._usable(layer.category)
        present = own.take(pixel)
        if layer.category is Category.BODY:  # glasses and strands of hair belong on the face
            on_head = drawn & (to_front @ rig.share(layer.weights, "head") > 0.5)
            worn_on_head = on_head & np.isin(self._labels.take(pixel), (UNKNOWN, Category.HAIR))
            usable[row[worn_on_head], column[worn_on_head]] = True
            present |= worn_on_head

        colour, weight = np.zeros((len(facing), 3), np.float32), np.zeros(len(facing), np.float32)
        clean, uncovered = np.zeros((2, len(facing)), bool)
        if usable.any():
            # Only the part of the photo that the layer falls on is filled in and measured.
            near, (top, left) = _box_round(usable | own, row, column)
            at, inside = (row - top, column - left), (own & ~self._spill)[near]
            colour[front] = sample(
                spread(self._pixels[near], usable[near]), screen[:, :2] - (left, top), "bicubic"
            ).clip(0, 255)
            weight[front] = unhidden * present * ramp(facing[front], 0.08, 0.35)
            clean[front] = unhidden & (self._inset(inside)[at] > 1.5 * FRINGE) & (facing[front] > 0.45)
            uncovered[front] = drawn
        return View(colour, weight, clean, uncovered)

    def _usable(self, category: Category) -> Mask:
        return (self._labels == category) & self._well_inside[category is not Category.BODY]

    def _background_spill(self, figure: Mask, inner: Mask, outer: Mask) -> Mask:
        """Pixels just inside the outline that look far more like the background beside them than like the figure."""
        spill, rim, colours = np.zeros_like(figure), np.flatnonzero(figure & ~inner), self._pixels.reshape(-1, 3)
        if inner.any() and outer.any():
            nearest = (found.take(rim) for _, found in in_parallel(nearest_known, (inner, outer)))
            inside, outside = (np.abs(colours.take(rim, 0) - colours.take(x, 0)).sum(1) for x in nearest)
            spill.put(rim, inside > 2 * outside + 30)
        return spill

    def _inset(self, mask: Bool[np.ndarray, "h w"]) -> Float[np.ndarray, "h w"]:
        """Metres from the mask's edge."""
        return nearest_known(~mask)[0] / self.pixels_per_metre


def _furthest_around(depth: Float[np.ndarray, "H W"]) -> Float[np.ndarray, "H W"]:
    padded = np.pad(depth, 1, "edge")
    rows = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    return np.maximum(np.maximum(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def _box_round(mask: Mask, rows: np.ndarray, columns: np.ndarray) -> tuple[tuple[slice, slice], tuple[int, int]]:
    """The slices that hold the mask and these pixels with a margin, and their corner."""
    spans = [np.r_[np.flatnonzero(mask.any(axis)), more] for axis, more in ((1, rows), (0, columns))]
    down, across = (slice(max(int(x.min()) - 3, 0), int(x.max()) + 4) for x in spans)
    return (down, across), (down.start, across.start)
