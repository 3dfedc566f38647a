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
from sartor.rendering.pictures import sample
from sartor.rendering.rasteriser import rasterise
from sartor_reconstruction.texture.atlas import Atlas, spread

LARGEST_CROP = 2400  # pixels
FRINGE = 0.004  # metres inside a mask's edge where the photo may mix in what is beyond it
DEPTH_SLACK = 0.025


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
        self._camera = outfit.camera.cropped(observation.box, (width, height))
        faces, layer_of = joined(outfit.layers)
        screen = self._camera.pixels(np.vstack([outfit.posed(layer) for layer in outfit.layers]))
        fragments = rasterise(torch.from_numpy(screen), torch.from_numpy(faces), (width, height))
        self._depth, face = cv2.dilate(fragments.depth.numpy(), np.ones((3, 3))), fragments.face.numpy()
        categories = np.array([layer.category for layer in outfit.layers])
        self._drawn = np.where(face < 0, BACKGROUND, categories[layer_of[faces[face, 0]]])
        self.pixels_per_metre = float(self._camera.focal / np.median(screen[:, 2]))

    def usual_colour(self, category: Category) -> Float[np.ndarray, "3"] | None:
        own = self._pixels[self._labels == category]
        return np.median(own, axis=0) if len(own) else None

    def view(self, layer: Layer, atlas: Atlas) -> View:
        posed = self._outfit.posed(layer)
        facing = (vertex_normals(posed, layer.faces) * unit(self._camera.position - posed)).sum(1)
        facing = atlas.from_vertices @ facing.astype(np.float32)
        front = np.flatnonzero(facing > 0)
        screen = self._camera.pixels(atlas.from_vertices[front] @ posed)
        column, row = np.clip(screen[:, :2], 0, np.array(self._camera.size) - 1).astype(int).T
        unhidden = (screen[:, 2] < self._depth[row, column] + DEPTH_SLACK) & (
            np.abs(screen[:, :2] - np.c_[column, row]).max(1) <= 1
        )

        own = self._labels == layer.category
        inset = cv2.distanceTransform(own.astype(np.uint8), cv2.DIST_L2, 3) / self.pixels_per_metre
        to_background = cv2.distanceTransform((self._labels != BACKGROUND).astype(np.uint8), cv2.DIST_L2, 3)
        usable = own & (to_background > FRINGE * self.pixels_per_metre)
        if layer.category is Category.BODY:  # glasses and strands of hair belong on the face
            on_head = (atlas.from_vertices[front] @ rig.share(layer.weights, "head") > 0.5) & (
                self._drawn[row, column] == Category.BODY
            )
            worn_on_head = np.isin(self._labels, (UNKNOWN, Category.HAIR))
            present = own[row, column] | (on_head & worn_on_head[row, column])
            usable[row[present], column[present]] |= worn_on_head[row[present], column[present]]
        else:
            present = own[row, column]

        colour, weight = np.zeros((len(facing), 3), np.float32), np.zeros(len(facing), np.float32)
        clean, uncovered = np.zeros((2, len(facing)), bool)
        if usable.any():
            colour[front] = sample(spread(self._pixels, usable), screen[:, :2])
            weight[front] = unhidden * present * ramp(facing[front], 0.08, 0.35)
            clean[front] = unhidden & (inset[row, column] > 1.5 * FRINGE) & (facing[front] > 0.45)
            uncovered[front] = self._drawn[row, column] == layer.category
        return View(colour, weight, clean, uncovered)
