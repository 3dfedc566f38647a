"""What a caller can ask of a reconstruction."""

from dataclasses import dataclass
from enum import StrEnum

from sartor.categories import Category


class Preset(StrEnum):
    PREVIEW = "preview"
    STANDARD = "standard"
    PAPER = "paper"


class Geometry(StrEnum):
    TEMPLATE = "template"
    DMTET = "dmtet"


class HeightSource(StrEnum):
    GUESSED = "guessed"
    GIVEN = "given"
    MEASURED = "measured"  # on a scan


@dataclass(frozen=True)
class ReconstructionOptions:
    preset: Preset = Preset.STANDARD
    height_m: float | None = None  # guessed when absent: one photo has no scale
    only: tuple[Category, ...] = ()  # kept beside the body; empty keeps every layer
    person: int = 0  # by prominence
    seed: int = 0
    geometry: Geometry | None = None  # for every layer; else the preset chooses for each kind
