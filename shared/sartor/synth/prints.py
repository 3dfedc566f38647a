"""Flat pictures of fabrics: colours, stripes, checks and prints, none of which is geometry."""

import colorsys

import cv2
import numpy as np
from jaxtyping import Float

Colour = Float[np.ndarray, "3"]  # sRGB, 0 to 255
Picture = Float[np.ndarray, "_ _ 3"]


def random_colour(random: np.random.Generator) -> Colour:
    """Much of what people wear is black, white, grey, navy or earth."""
    tones = (  # share, then spans of hue, saturation and value
        (0.2, (0, 1), (0, 0.2), (0.1, 0.2)),
        (0.17, (0.05, 0.2), (0, 0.1), (0.85, 0.96)),
        (0.1, (0, 1), (0, 0.08), (0.28, 0.75)),
        (0.12, (0.57, 0.66), (0.25, 0.65), (0.2, 0.6)),
        (0.15, (0.04, 0.2), (0.2, 0.6), (0.3, 0.85)),
        (0.1, (0, 1), (0.12, 0.35), (0.7, 0.92)),
        (0.16, (-0.3, 0.7), (0.45, 0.85), (0.35, 0.88)),
    )
    _, *spans = tones[random.choice(len(tones), p=[tone[0] for tone in tones])]
    hue, saturation, value = random.uniform(*np.transpose(spans))
    return 255 * np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value), np.float32)


def noise(random: np.random.Generator, size: tuple[int, int], across: float, down: float) -> Float[np.ndarray, "_ _"]:
    """Smooth noise of about unit spread, with features this many pixels wide and tall. `size` is width, height."""
    coarse = random.standard_normal((int(size[1] / down) + 2, int(size[0] / across) + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def random_print(random: np.random.Generator, ground: Colour, size: int, per_metre: float) -> Picture:
    inks = np.array([ground, *(random_colour(random) for _ in range(random.choice(3, p=(0.55, 0.25, 0.2)) + 1))])
    if abs(inks[1].mean() - ground.mean()) < 40:
        inks[1] = 235 if ground.mean() < 128 else 35
    motif = per_metre * np.exp(random.uniform(np.log(0.014), np.log(0.11)))
    draw = (_stripes, _stripes, _checks, _scatter, _scatter, _blotches)[random.integers(6)]
    return cv2.GaussianBlur(draw(random, inks, size, motif).astype(np.float32), (0, 0), 0.55)


def _bars(random: np.random.Generator, inks: Float[np.ndarray, "N 3"], size: int, motif: float) -> Picture:
    """One row."""
    limits = np.sort(random.uniform(0.25, 0.9, len(inks) - 1))
    fine = inks[np.searchsorted(limits, np.arange(4 * size) / (4 * motif) % 1)]
    return fine.reshape(1, size, 4, 3).mean(2)


def _stripes(random: np.random.Generator, inks: Float[np.ndarray, "N 3"], size: int, motif: float) -> Picture:
    upright = np.repeat(_bars(random, inks, size, motif), size, axis=0)
    return upright if random.random() < 0.35 else np.ascontiguousarray(upright.swapaxes(0, 1))


def _checks(random: np.random.Generator, inks: Float[np.ndarray, "N 3"], size: int, motif: float) -> Picture:
    bars = 0.7 * _bars(random, inks, size, motif) + 0.3 * _bars(random, inks, size, motif / 2)
    return (bars + bars.swapaxes(0, 1)) / 2


def _scatter(random: np.random.Generator, inks: Float[np.ndarray, "N 3"], size: int, motif: float) -> Picture:
    """Polka dots or flowers, on a tile that repeats."""
    step, floral = max(6, round(motif)), random.random() < 0.6
    tile = np.full((4 * step, 4 * step, 3), inks[0], np.uint8)
    radius = step * random.uniform(0.12, 0.3)
    for row, column in np.ndindex(4, 4):
        centre = step * (np.array([column + row % 2 / 2, row]) + floral * random.uniform(-0.4, 0.4, 2))
        ink = inks[random.integers(1, len(inks)) if floral else 1].tolist()
        petals = random.uniform(0, 360) + 72 * np.arange(random.integers(2, 6)) if floral else [0.0]
        for turn, wrap in ((turn, wrap) for turn in petals for wrap in np.ndindex(2, 2)):
            offset = floral * radius * np.array([np.cos(np.radians(turn)), np.sin(np.radians(turn))])
            middle = (centre + offset + 2 * step) % (4 * step) + 4 * step * np.array(wrap) * np.sign(
                2 * step - (centre + offset + 2 * step) % (4 * step)
            )
            cv2.ellipse(tile, (middle.tolist(), (2 * radius, radius * (2 - floral)), float(turn)), ink, -1, cv2.LINE_AA)
    return np.tile(tile, (size // len(tile) + 1,) * 2 + (1,))[:size, :size].astype(np.float32)


def _blotches(random: np.random.Generator, inks: Float[np.ndarray, "N 3"], size: int, motif: float) -> Picture:
    """Animal prints, camouflage and abstract ones."""
    across, down = motif * random.uniform(0.4, 1.2, 2)
    field = noise(random, (size, size), across, down) + 0.4 * noise(random, (size, size), across / 3, down / 3)
    return inks[np.searchsorted(np.sort(random.uniform(-0.3, 1.1, len(inks) - 1)), field)]
