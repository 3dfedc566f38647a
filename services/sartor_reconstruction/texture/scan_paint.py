"""What a scan shows of each texel. Without colour, it shows each category's clay."""

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree

from sartor.categories import Category
from sartor.geometry.mesh import ramp, vertex_normals
from sartor.outfit import Layer, Outfit
from sartor.rendering.pictures import CLAY
from sartor.survey import Survey
from sartor_reconstruction.texture.atlas import Atlas
from sartor_reconstruction.texture.projection import OVERSAMPLING, View

NEIGHBOURS = 4
MISFIT = 0.03  # metres by which a layer may miss its points
SAME_LIMB = 0.15
DENSITIES = (200, 800)  # texels a metre


class ScanPainter:
    def __init__(self, survey: Survey, outfit: Outfit) -> None:
        self._survey, self._outfit = survey, outfit
        self._labelled = KDTree(survey.points, balanced_tree=False)
        points = survey.points if survey.paint_points is None else survey.paint_points
        near = survey.layers[self._labelled.query(points, NEIGHBOURS, eps=0.5, workers=torch.get_num_threads())[1], 0]
        colours = CLAY[near[:, 0]] if survey.paint_colours is None else survey.paint_colours
        inside = (near == near[:, :1]).all(1)  # at the border of two layers, a label is least sure
        self._points, self._colours, self._visible = points[inside], colours[inside].astype(np.float32), near[inside, 0]
        self._spacing, self._border = (float(np.sqrt(2 / len(x))) for x in (points, survey.points))

    def atlas(self, layer: Layer) -> Atlas:
        return Atlas(layer, float(np.clip(OVERSAMPLING / self._spacing, *DENSITIES)))

    def usual_colour(self, category: Category) -> Float[np.ndarray, "3"] | None:
        own = self._colours[self._visible == category]
        if len(own):
            return np.median(own, axis=0)
        return CLAY[category].astype(np.float32) if self._survey.paint_colours is None and category else None

    def view(self, layer: Layer, atlas: Atlas) -> View:
        survey, posed, texels = self._survey, self._outfit.posed(layer), atlas.from_vertices.shape[0]
        # Each vertex is first put on the scan's surface, so that its texels find their points close by.
        distance, nearest = self._labelled.query(posed)
        normals = survey.normals[nearest]
        landed = posed + normals * ((survey.points[nearest] - posed) * normals).sum(1, keepdims=True)
        facing = (vertex_normals(posed, layer.faces) * normals).sum(1) > -0.2
        beside = np.linalg.norm(landed - survey.points[nearest], axis=1) < 2 * self._border
        # A hand on a hip is the same layer at nearly the same place, but is far away at rest.
        same_limb = np.linalg.norm(survey.chart[nearest] - layer.vertices, axis=1) < SAME_LIMB
        own_point = (survey.layers[nearest, 0] == layer.category) & (same_limb | bool(layer.category))
        shown = atlas.from_vertices @ (facing & beside & (distance < MISFIT) & own_point)
        asked, own = np.flatnonzero(shown > 0), self._visible == layer.category

        colour, weight = np.zeros((texels, 3), np.float32), np.zeros(texels, np.float32)
        clean, uncovered = np.zeros((2, texels), bool)
        if own.sum() >= NEIGHBOURS:
            tree, places = KDTree(self._points[own], balanced_tree=False), atlas.from_vertices[asked] @ landed
            distances, points = tree.query(places, NEIGHBOURS, eps=0.5, workers=torch.get_num_threads())
            shares = 1 / (distances + 0.2 * self._spacing) ** 2
            colour[asked] = np.einsum("nk,nkd->nd", shares / shares.sum(1, keepdims=True), self._colours[own][points])
            weight[asked] = shown[asked] * ramp(distances[:, 0], MISFIT + self._spacing, MISFIT / 2 + self._spacing)
            clean[asked] = (shown[asked] > 0.999) & (distances[:, 0] < 0.004 + 1.5 * self._spacing)
            uncovered[asked] = distances.mean(1) < self._border + 2 * self._spacing
        # Shape alone cannot tell skin from a tight garment, so without colour the base layer is whole.
        return View(colour, weight, clean, uncovered & (survey.paint_colours is not None))
