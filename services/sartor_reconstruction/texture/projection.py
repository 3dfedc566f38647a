"""What the photo shows of each texel."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from jaxtyping import Bool, Float
from PIL import Image

from sartor.body import rig
from sartor.categories import Category
from sartor.formats.photo import Photo
from sartor.geometry.mesh import ramp, unit, vertex_normals
from sartor.observation import BACKGROUND, UNKNOWN, Observation
from sartor.outfit import Layer, Outfit, joined
from sartor.rendering.camera import Camera
from sartor.rendering.pictures import sample
from sartor.rendering.rasteriser import rasterise
from sartor_reconstruction.texture.atlas import Atlas, spread

LARGEST_CROP = 2400  # pixels
OVERSAMPLING = 1.25  # texels to a pixel of the photo
FRINGE = 0.004  # metres inside a mask's edge where the photo may mix in what is beyond it
SPILL = 0.015  # metres by which a mask may overshoot
DEPTH_SLACK = 0.025
SAME_PLACE = 0.06


@dataclass(frozen=True)
class View:
    colour: Float[np.ndarray, "T 3"]  # 0 to 255
    weight: Float[np.ndarray, "T"]  # how much of the texel's colour should come from the photo
    clean: Bool[np.ndarray, "T"]  # seen squarely and well inside the mask, so fit to be copied elsewhere
    uncovered: Bool[np.ndarray, "T"]  # no other layer or limb of ours is before it


class Projector:
    def __init__(self, photo: Photo, observation: Observation, outfit: Outfit) -> None:
        self._outfit = outfit
        extent = observation.box[2:] - observation.box[:2]
        width, height = np.maximum(np.round(extent * min(1, LARGEST_CROP / extent.max())), 1).astype(int).tolist()
        crop = Image.fromarray(photo.pixels).resize((width, height), Image.Resampling.LANCZOS, tuple(observation.box))
        self._pixels = np.asarray(crop, np.float32)
        self._labels = cv2.resize(observation.labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        self.camera = outfit.camera.cropped(observation.box, (width, height))
        faces, layer_of = joined(outfit.layers)
        screen = self.camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
        fragments = rasterise(torch.from_numpy(screen), torch.from_numpy(faces), (width, height))
        self._depth, face = cv2.dilate(fragments.depth.numpy(), np.ones((3, 3))), fragments.face.numpy()
        self._face, self._rest_centres = face, np.vstack([x.vertices for x in outfit.layers])[faces].mean(1)
        categories = np.array([layer.category for layer in outfit.layers])
        self._drawn = np.where(face < 0, BACKGROUND, categories[layer_of[faces[face, 0]]])
        self.pixels_per_metre = float(self.camera.focal / np.median(screen[:, 2]))
        self._spill = self._background_spill()

    def atlas(self, layer: Layer) -> Atlas:
        return Atlas(layer, OVERSAMPLING * self.pixels_per_metre)

    def evidence(self, size: int) -> tuple[Camera, Float[np.ndarray, "H W 3"], Bool[np.ndarray, "H W"]]:
        """The photo at no more than `size` pixels, with its camera, and where it shows the layer that is drawn."""
        own = np.any([self._usable(x.category) & (self._drawn == x.category) for x in self._outfit.layers], 0)
        width, height = self.camera.size
        zoom = min(1, size / max(width, height))
        camera = self.camera.cropped(np.array([0.0, 0, width, height]), (round(zoom * width), round(zoom * height)))
        photo, trusted = (
            cv2.resize(x, camera.size, interpolation=cv2.INTER_AREA) for x in (self._pixels, own.astype(np.float32))
        )
        return camera, photo, trusted > 0.99

    def usual_colour(self, category: Category) -> Float[np.ndarray, "3"] | None:
        own = self._pixels[self._labels == category]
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
        column, row = np.clip(screen[:, :2], 0, np.array(self.camera.size) - 1).astype(int).T
        pixel, in_photo = (row, column), np.abs(screen[:, :2] - np.c_[column, row]).max(1) <= 1
        unhidden = in_photo & (screen[:, 2] < self._depth[pixel] + DEPTH_SLACK)
        # A hand on a hip is the same layer at nearly the same depth, but is far away at rest.
        apart = np.abs(self._rest_centres[self._face[pixel]] - to_front @ layer.vertices).max(1)
        drawn = (self._drawn[pixel] == layer.category) & (apart < SAME_PLACE)

        unhidden &= drawn | ~from_within[front]

        own, usable = self._labels == layer.category, self._usable(layer.category)
        present = own[pixel]
        if layer.category is Category.BODY:  # glasses and strands of hair belong on the face
            on_head = drawn & (to_front @ rig.share(layer.weights, "head") > 0.5)
            worn_on_head = on_head & np.isin(self._labels[pixel], (UNKNOWN, Category.HAIR))
            usable[row[worn_on_head], column[worn_on_head]] = True
            present |= worn_on_head

        colour, weight = np.zeros((len(facing), 3), np.float32), np.zeros(len(facing), np.float32)
        clean, uncovered = np.zeros((2, len(facing)), bool)
        if usable.any():
            colour[front] = sample(spread(self._pixels, usable), screen[:, :2], "bicubic").clip(0, 255)
            weight[front] = unhidden * present * ramp(facing[front], 0.08, 0.35)
            clean[front] = unhidden & (self._inset(own & ~self._spill)[pixel] > 1.5 * FRINGE) & (facing[front] > 0.45)
            uncovered[front] = drawn
        return View(colour, weight, clean, uncovered)

    def _usable(self, category: Category) -> Bool[np.ndarray, "H W"]:
        foreign = (BACKGROUND,) if category is Category.BODY else (BACKGROUND, Category.BODY)
        return (self._labels == category) & (self._inset(~np.isin(self._labels, foreign)) > FRINGE) & ~self._spill

    def _background_spill(self) -> Bool[np.ndarray, "H W"]:
        """Pixels just inside the outline that look far more like the background beside them than like the figure."""
        figure = self._labels != BACKGROUND
        inner, outer = self._inset(figure) > SPILL, self._inset(~figure) > FRINGE
        if not (inner.any() and outer.any()):
            return np.zeros_like(figure)
        inside, outside = (np.abs(self._pixels - spread(self._pixels, known)).sum(2) for known in (inner, outer))
        return figure & (inside > 2 * outside + 30)

    def _inset(self, mask: Bool[np.ndarray, "H W"]) -> Float[np.ndarray, "H W"]:
        """Metres from the mask's edge."""
        return (
            np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3), LARGEST_CROP)
            / self.pixels_per_metre
        )
