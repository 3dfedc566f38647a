"""All the scores of one reconstructed outfit."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from sartor.categories import CLOTH, Category
from sartor.errors import BadInputError
from sartor.metrics.distances import alignment, chamfer
from sartor.metrics.images import Segmenter, cameras, normal_consistency, por_score, psnr, render
from sartor.metrics.lpips import Lpips
from sartor.metrics.penetration import penetration
from sartor.metrics.surfaces import Surface, merged, posed_surfaces
from sartor.outfit import Outfit

Scores = dict[str, dict[str, float]]  # by what is scored, then by metric
PARTS = {"cloth": CLOTH, "cloth_and_body": tuple(Category)}


def outfit_scores(
    result: Outfit, truth: Outfit | list[Surface], lpips: Lpips | None = None, segment: Segmenter | None = None
) -> Scores:
    """Texture is scored in the truth's own pose where it has our rig, so that errors of pose don't count twice."""
    posed = posed_surfaces(result)
    actual = posed_surfaces(truth) if isinstance(truth, Outfit) else truth
    for name, surfaces in (("result", posed), ("truth", actual)):
        if not (_only(surfaces, CLOTH) and _only(surfaces, [Category.BODY])):
            raise BadInputError("NO_GARMENT", f"The {name} needs a body and at least one garment.")
    shaped = textured = _aligned(posed, actual)
    if isinstance(truth, Outfit):
        textured = _aligned(posed_surfaces(replace(result, rotations=truth.rotations)), actual)

    scores: Scores = {}
    for part, categories in PARTS.items():
        wanted, by_view = _only(actual, categories), []
        for camera in cameras(merged(actual)[0]):
            expected, shape, look = (render(_only(x, categories), camera) for x in (actual, shaped, textured))
            by_view.append({"nc": normal_consistency(shape, expected)})
            if all(x.texture is not None or x.colours is not None for x in wanted):
                by_view[-1]["psnr_db"] = psnr(look.colours, expected.colours)
                by_view[-1] |= {"lpips": lpips(look.colours, expected.colours)} if lpips else {}
        scores[part] = {"cd_cm": 100 * chamfer(merged(_only(shaped, categories)), merged(wanted)), **means(by_view)}

    def garment_distance(garment: Surface) -> float:
        """A garment that was given another name is compared with all of the result's cloth."""
        return chamfer(merged(_only(shaped, [garment.category]) or _only(shaped, CLOTH)), merged([garment]))

    scores["cloth"]["garment_cd_cm"] = 100 * float(np.mean([garment_distance(x) for x in _only(actual, CLOTH)]))
    scores["cloth"] |= asdict(penetration(posed)) | ({"por": por_score(posed, segment)} if segment else {})
    return scores


def means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """Of the metrics that every row has."""
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0] if all(name in row for row in rows)}


def _only(surfaces: Sequence[Surface], categories: Sequence[Category]) -> list[Surface]:
    return [surface for surface in surfaces if surface.category in categories]


def _aligned(surfaces: list[Surface], truth: list[Surface]) -> list[Surface]:
    move = alignment(merged(_only(surfaces, [Category.BODY])), merged(_only(truth, [Category.BODY])))
    return [replace(surface, vertices=move(surface.vertices)) for surface in surfaces]
