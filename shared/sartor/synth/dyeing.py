"""Textures for garments, shoes and hair: a fabric, then seams, buttons, belts and wear."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from sartor.categories import CLOTH, Category
from sartor.geometry.mesh import face_normals, open_sides, ramp
from sartor.synth.atlas import Atlas
from sartor.synth.prints import Picture, noise, random_colour, random_print
from sartor.synth.sewing import BAND, Garment, below_waistband
from sartor.synth.wardrobe import Design

CHART_SIZE = 160
PRINTED = {"silk": 0.6, "jersey": 0.45, "poplin": 0.45, "knit": 0.35, "wool": 0.25, "denim": 0.03, "leather": 0.0}
HAIR_COLOURS = np.array(
    [(22, 19, 18), (30, 24, 21), (58, 40, 29), (92, 62, 40), (128, 66, 36), (190, 155, 105), (165, 162, 158)]
)
LEATHERS = np.array([(26, 25, 26), (30, 28, 28), (72, 44, 30), (140, 88, 48)], np.float32)


@dataclass(frozen=True, eq=False)
class Panels:
    """What dyeing needs to know of a garment's atlas."""

    design: Design
    chart: Float[np.ndarray, "C C 4"]  # coarse: see `Shell.chart`
    from_rim: Float[np.ndarray, "S S"]  # metres
    per_metre: float  # texels

    @classmethod
    def of(cls, garment: Garment) -> "Panels":
        layer = garment.layer
        size = 640 if layer.category in CLOTH else 256
        atlas = Atlas.of(layer.uv, layer.faces, CHART_SIZE)
        area = np.linalg.norm(face_normals(layer.vertices, layer.faces), axis=1).sum() / 2
        per_metre = float(size * np.sqrt(atlas.covered.mean() / area))
        rims = np.stack([layer.uv, np.roll(layer.uv, -1, axis=1)], 2)[open_sides(layer.faces)]
        drawn = cv2.polylines(np.ones((size, size), np.uint8), list((rims * size).astype(np.int32)), False, 0)
        from_rim = cv2.distanceTransform(drawn, cv2.DIST_L2, 3) / per_metre
        return cls(garment.design, atlas.baked(garment.chart), from_rim, per_metre)


def dyed(panels: Panels, random: np.random.Generator) -> UInt8[np.ndarray, "S S 3"]:
    size = len(panels.from_rim)
    chart = cv2.resize(panels.chart, (size, size))
    paint = {Category.HAIR: _hair, Category.SHOES: _shoes, Category.HOSIERY: _hosiery}.get(
        panels.design.category, _cloth
    )
    return paint(panels, chart, random).clip(0, 255).astype(np.uint8)


def _cloth(panels: Panels, chart: Float[np.ndarray, "S S 4"], random: np.random.Generator) -> Picture:
    design, size, metre = panels.design, chart.shape[:2], panels.per_metre
    x, y, z, reach = np.moveaxis(chart, -1, 0)
    colour = random_colour(random)
    if design.cloth == "denim" and random.random() < 0.7:
        colour = np.array([30, 42, 66], np.float32) + random.uniform(0, 1) ** 1.5 * np.array(
            [115, 125, 130], np.float32
        )
    if design.cloth == "leather" and random.random() < 0.8:
        colour = random.choice(LEATHERS)
    printed = random.random() < PRINTED[design.cloth] * (0.4 if design.category is Category.PANTS else 1)
    picture = random_print(random, colour, size[0], metre) if printed else np.tile(colour, (*size, 1))
    if design.category is Category.TOP and not printed and random.random() < 0.35:
        half_width, half_height, middle = random.uniform((0.04, 0.025, 1.17), (0.11, 0.11, 1.27))
        emblem = (np.abs(x) < half_width) & (np.abs(y - middle) < half_height) & (z > 0.05)
        picture[emblem] = random_print(
            random, random_colour(random) if random.random() < 0.4 else colour, size[0], metre
        )[emblem]
    elif design.category in (Category.TOP, Category.OUTER) and random.random() < 0.07:
        picture[reach > 0] = random_colour(random)

    grain = random.uniform(0.01, 0.09 if design.cloth in ("knit", "wool", "denim") else 0.035)
    shade = 1 + grain * noise(random, size, 1.3, random.uniform(1.3, 4))
    if design.cloth == "denim":
        shade += random.uniform(0.02, 0.07) * (
            noise(random, size, 0.05 * metre, 0.25 * metre) + 3 * ramp(np.abs(z - 0.02), 0.04, 0.1)
        )
    if design.cloth == "knit":
        shade += random.uniform(0, 0.1) * np.sin(np.arange(size[0]) / (metre * random.uniform(0.002, 0.005)))
    seams = np.minimum(np.minimum(np.abs(z - 0.025), np.abs(reach)), np.abs(panels.from_rim - 0.018))
    if design.category is Category.PANTS:
        seams = np.minimum(seams, np.abs(x))
    shade *= 1 + random.uniform(-0.3, 0.3 * (design.cloth == "denim")) * np.maximum(1 - seams / 0.0035, 0)
    picture *= shade[..., None]

    if design.details & {"placket", "buttons"}:
        beside = 0.0 if "placket" in design.details else max(design.values["gap_chest"], -0.015) + 0.022
        spacing, radius = random.uniform(0.07, 0.11), 0.006 if "placket" in design.details else 0.011
        buttons = ((x + beside) ** 2 + (y % spacing - spacing / 2) ** 2 < radius**2) & (z > 0.05) & (y > 0.8)
        picture[buttons] = random_colour(random)
    if "belt" in design.details:
        belt = np.abs(below_waistband(design, chart.reshape(-1, 4)).reshape(size) - 0.55 * BAND) < 0.35 * BAND
        picture[belt] = random.choice(LEATHERS)
        picture[belt & (np.abs(np.abs(x) - 0.016) < 0.005) & (z > 0.05)] = (190, 180, 150)
    return picture


def _shoes(panels: Panels, chart: Float[np.ndarray, "S S 4"], random: np.random.Generator) -> Picture:
    x, y, z, _ = np.moveaxis(chart, -1, 0)
    colour = random.choice(LEATHERS) if random.random() < 0.55 else random_colour(random)
    picture = colour * (1 + 0.05 * noise(random, y.shape, 9, 9))[..., None]
    trim = np.full(3, 225) if random.random() < 0.35 else 0.5 * colour
    laces = (np.abs(np.abs(x) - 0.142) < 0.016) & (z > 0.04) & (z < 0.12) & ((y - z) % 0.02 < 0.008)
    picture[(y < random.uniform(0.008, 0.025)) | (laces & (random.random() < 0.5))] = trim
    return picture


def _hosiery(panels: Panels, chart: Float[np.ndarray, "S S 4"], random: np.random.Generator) -> Picture:
    colour = random.uniform(0.8, 1.6) * np.array([34, 28, 28]) if random.random() < 0.7 else random_colour(random)
    return colour * (1 + 0.03 * noise(random, chart.shape[:2], 2, 2))[..., None]


def _hair(panels: Panels, chart: Float[np.ndarray, "S S 4"], random: np.random.Generator) -> Picture:
    size = chart.shape[:2]
    strands = 0.17 * noise(random, size, 1.3, 30) + 0.13 * noise(random, size, 5, 70)
    roots = 1 - random.uniform(0, 0.4) * ramp(chart[..., 1], 1.5, 1.7)
    return random.choice(HAIR_COLOURS) * random.uniform(0.85, 1.15) * ((1 + strands) * roots)[..., None]
