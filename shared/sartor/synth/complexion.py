"""The body's texture: skin and a face, and the base layer on the torso and hips."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import UInt8

from sartor.body.base_layer import BASE_COLOUR, base_layer
from sartor.body.model import KEYPOINT_JOINTS, SHAPES, BodyModel
from sartor.categories import CLOTH
from sartor.garments.blanks import reach
from sartor.garments.patterns import PATTERNS
from sartor.garments.tailor import Tailor
from sartor.geometry.mesh import Mask, components, ramp, unique_edges
from sartor.synth.atlas import Atlas
from sartor.synth.prints import noise
from sartor.synth.sewing import above_hem
from sartor.synth.wardrobe import Design

SIZE = 512
TONES = np.array([(238, 203, 182), (226, 180, 150), (200, 150, 115), (150, 102, 72), (84, 56, 42)])
HIPS, BUST = (0.76, 0.96), (1.16, 1.27)  # heights that wear the base layer whatever else is worn
UNDER_EDGES = 0.03  # how far skin goes on under a neckline or hem, so that no base layer peeps out


def complexion(body: BodyModel, designs: Sequence[Design], random: np.random.Generator) -> UInt8[np.ndarray, "S S 3"]:
    standard = body.vertex_basis[0]
    keypoint = dict(zip(KEYPOINT_JOINTS, body.keypoint_basis[0], strict=True))
    mirrored, eye, nose = np.c_[np.abs(standard[:, 0]), standard[:, 1:]], keypoint["left_eye"], keypoint["nose"]

    def near(centre: np.ndarray, *radii: float) -> np.ndarray:
        return ramp(np.linalg.norm((mirrored - centre) / radii, axis=1), 1.25, 0.7)[:, None]

    tone = random.uniform(0, 1) ** 1.4 * (len(TONES) - 1)
    skin = np.array([np.interp(tone, range(len(TONES)), channel) for channel in TONES.T]) * random.normal(1, 0.015, 3)
    colours, dark = np.tile(skin, (len(standard), 1)), np.array([42, 32, 28])
    for where, colour, strength in (
        (near(np.add(eye, (0.015, -0.035, -0.01)), 0.025, 0.02, 0.04), skin * (1, 0.82, 0.82), random.uniform(0, 0.6)),
        (
            near(np.add(nose, (0, -0.06, -0.04)), 0.07, 0.04, 0.08),
            dark,
            random.uniform(0.2, 0.8) * (random.random() < 0.15),
        ),
        (
            near(np.add(nose, (0, -0.036, -0.012)), 0.024, 0.009, 0.025),
            skin * (0.85, 0.5, 0.52),
            random.uniform(0.4, 1),
        ),
        (near(np.add(eye, (0.003, 0.018, 0.005)), 0.024, 0.005, 0.03), dark, random.uniform(0.5, 0.9)),
        (near(eye, 0.017, 0.007, 0.02), dark, random.uniform(0.3, 0.8)),
        (_eyeballs(body)[:, None], np.array([205, 198, 192]), 1),
        (_eyeballs(body)[:, None] * near(eye, 0.008, 0.008, 0.02), dark, 1),
        (near(eye, 0.03, 0.019, 0.035), np.full(3, 16), random.random() < 0.15),  # sunglasses
    ):
        colours += strength * where * (colour - colours)
    texels = _atlas(body).baked(np.c_[colours, wears_base_layer(body, designs)])
    mottled = texels[..., :3] * (1 + 0.012 * noise(random, (SIZE, SIZE), 7, 7))[..., None]
    return np.where(texels[..., 3:] > 0.5, BASE_COLOUR, mottled).clip(0, 255).astype(np.uint8)


def wears_base_layer(body: BodyModel, designs: Sequence[Design]) -> Mask:
    """The torso and hips show skin only at necklines, midriffs and hems that the clothes leave bare."""
    standard = body.vertex_basis[0]
    chart, height = np.c_[standard, reach(body, standard, body.weights)], standard[:, 1]
    bust = (BUST[0] < height) & (height < BUST[1]) & (standard[:, 2] > 0.07)
    covered = [bust, (HIPS[0] < height) & (height < HIPS[1])]
    for design in designs:
        if design.category in CLOTH:
            within = [above_hem(design, chart), *(cut(chart, design.values) for cut in PATTERNS[design.category])]
            covered.append(np.min(within, 0) > UNDER_EDGES)
    return np.any(covered, 0) & (base_layer(Tailor(body, np.zeros(SHAPES)).bare()) > 0)


@cache
def _atlas(body: BodyModel) -> Atlas:
    return Atlas.of(body.uv, body.faces, SIZE)


@cache
def _eyeballs(body: BodyModel) -> Mask:
    piece = components(unique_edges(body.faces)[0], len(body.weights))
    return (piece != np.bincount(piece).argmax()) & (body.vertex_basis[0, :, 1] > 1.56)
