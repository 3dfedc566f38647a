"""Captions of cloth images by BLIP."""

import re

import torch
from PIL import Image
from transformers import BlipForConditionalGeneration, BlipProcessor

from sartor.devices import chosen_device
from sartor.hub import loading
from sartor.settings import Settings

OPENING = "a photo of"
# BLIP imagines a wearer at times. Such a caption is dropped for the garment's attributes.
_NOT_ONLY_CLOTH = re.compile(
    r"\b(naked|nud|bare|topless|shirtless|undress|skin\b|breast|nipple|torso|body\b|sex|lingerie|underwear|bra\b|"
    r"panties|bikini|wom[ae]n|m[ae]n\b|girl|boy|child|kid|baby|lady|person|people)",
    re.IGNORECASE,
)


class Blip:
    def __init__(self, name: str, settings: Settings) -> None:
        with loading(f"SARTOR_BLIP={name}", "name a BLIP captioning model, or its folder"):
            self._processor = BlipProcessor.from_pretrained(name, cache_dir=settings.cache / "hub")
            self._model = BlipForConditionalGeneration.from_pretrained(name, cache_dir=settings.cache / "hub")
        self._model.to(chosen_device(settings)).eval()

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> str | None:
        inputs = self._processor(image, OPENING, return_tensors="pt").to(self._model.device)
        (tokens,) = self._model.generate(**inputs, max_new_tokens=24)
        caption = self._processor.decode(tokens, skip_special_tokens=True)  # type: ignore[no-untyped-call]
        return permitted(caption.removeprefix(OPENING).strip())


def permitted(caption: str) -> str | None:
    return None if not caption or _NOT_ONLY_CLOTH.search(caption) else caption
