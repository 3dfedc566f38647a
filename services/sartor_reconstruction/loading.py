"""A reconstructor with the models that the settings name. The pipeline itself imports none of them."""

from functools import cache, partial

from sartor.devices import chosen_device
from sartor.guidance.queries import Guide
from sartor.settings import Settings
from sartor_reconstruction.distillation import Distillation
from sartor_reconstruction.pipeline import Reconstructor
from sartor_reconstruction.texture.baking import Perceptual


def reconstructor_of(settings: Settings, guide: Guide) -> Reconstructor:
    @cache
    def perceptual() -> Perceptual:
        from sartor_reconstruction.texture.perceptual import load_perceptual  # slow to import

        return load_perceptual(settings)

    return Reconstructor(chosen_device(settings), partial(Distillation, guide), perceptual)
