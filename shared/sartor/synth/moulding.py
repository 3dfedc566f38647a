"""Clothes that hold their own shape, in place of draped ones: stretch knits, pressed tailoring and stiff skirts.

Draped cloth is loose and creased, and a network that saw nothing else would take a smooth sleeve for an arm.
"""

from dataclasses import replace

import numpy as np

from sartor.body.rig import JOINT, SIDES
from sartor.categories import CLOTH, Category
from sartor.garments.parameters import EASES, WAIST, WRIST
from sartor.geometry.mesh import ramp, smoothed, unique_edges, unit, vertex_normals
from sartor.synth.sewing import Garment
from sartor.synth.stances import Stance
from sartor.synth.wardrobe import Design

SKIRTED = (Category.SKIRT, Category.DRESS)


def moulded_designs(designs: list[Design], random: np.random.Generator) -> list[Design]:
    snugness, moulded = random.uniform(0, 1) ** 2, []
    for design in designs:
        eases = {x: design.values[x] * snugness for x in EASES[design.category] if x != "flare"}
        values, details = design.values | eases, design.details
        if design.category is Category.TOP and values["sleeve"] > 0.2 and random.random() < 0.6:
            values["sleeve"] = random.uniform(WRIST - 0.03, WRIST + 0.01)
        if design.category is Category.OUTER:
            values["drape"] = design.values["drape"] * random.uniform(0.2, 1)
            details |= {"collar", "lapels", "placket"} if random.random() < 0.6 else set()
        if design.category is Category.PANTS:
            values["drape"] = design.values["drape"] * random.uniform(0, 1.2)
        wrinkling, thickness = 0.4 * random.uniform(0, 1) ** 3, random.uniform(0.0005, 0.003)
        moulded.append(replace(design, values=values, details=details, wrinkling=wrinkling, thickness=thickness))
    return moulded


def moulded(garment: Garment, random: np.random.Generator) -> Garment:
    """Closer to the skin than any template, and some skirts held out as a bell."""
    layer, design = garment.layer, garment.design
    normals = unit(smoothed(vertex_normals(layer.vertices, layer.faces), unique_edges(layer.faces)[0], 4))
    most = {Category.OUTER: 0.008, Category.HOSIERY: 0}.get(design.category, 0.004)
    vertices = layer.vertices - normals * random.uniform(0, most) * (design.category in (*CLOTH, Category.HAIR))
    if design.category in SKIRTED and design.values["flare"] > 0.08 and not design.sleeves_covered:
        x, y, z, reach = garment.chart.T
        fall, angle = np.maximum(WAIST + 0.02 - y, 0) * ramp(reach, 0.0, -0.04), np.arctan2(x, z - 0.02)
        folds = sum(np.sin(random.integers(5, 13) * angle + random.uniform(0, 7)) for _ in range(2))
        bell = random.uniform(0, 1) ** 2 * 0.2 * np.tanh(fall / random.uniform(0.2, 0.5)) + 0.03 * fall * (folds + 2)
        vertices = vertices + bell[:, None] * np.c_[np.sin(angle), 0 * angle, np.cos(angle)]
    return replace(garment, layer=replace(layer, vertices=vertices.astype(np.float32)))


def with_arms_out(stance: Stance, random: np.random.Generator) -> Stance:
    """Undraped cloth does not give way to an arm."""
    angles = stance.angles.copy()
    for side in (x for x in SIDES if x not in stance.wrists):
        angles[JOINT[f"{side}_upper_arm"], 2] += np.radians(random.uniform(4, 28))
    return replace(stance, angles=angles)
