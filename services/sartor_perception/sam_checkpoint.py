"""Segment Anything from a checkpoint in Meta's own format, through the `segment-anything` package."""

from pathlib import Path
from pickle import UnpicklingError

import torch

from sartor.devices import fast_precision
from sartor.errors import MissingModelError
from sartor_perception.models import import_extra
from sartor_perception.sam import Image, MaskLogits, PromptBoxes, PromptLabels, PromptPoints, Sam

ENCODER_OF_WIDTH = {768: "vit_b", 1024: "vit_l", 1280: "vit_h"}
FIX = "set SARTOR_SAM_CHECKPOINT to a ViT-B, ViT-L or ViT-H checkpoint of the first SAM, such as sam_vit_b_01ec64.pth"


class CheckpointSam(Sam):
    def __init__(self, path: Path, device: torch.device) -> None:
        if not path.is_file():
            raise MissingModelError("MODEL_MISSING", f"there is no file {path}: {FIX}")
        builders = import_extra("segment_anything", "segment-anything", "SARTOR_SAM_CHECKPOINT").sam_model_registry
        try:
            weights = torch.load(path, map_location="cpu", weights_only=True)
            model = builders[ENCODER_OF_WIDTH[weights["image_encoder.pos_embed"].shape[-1]]]()
            model.load_state_dict(weights)
        except (EOFError, LookupError, OSError, RuntimeError, TypeError, UnpicklingError) as error:
            raise MissingModelError("MODEL_CORRUPT", f"cannot load {path}: {FIX} ({error!r:.200})") from error
        self.device, self._model = device, model.to(device)

    def segment(self, image: Image, points: PromptPoints, labels: PromptLabels, boxes: PromptBoxes) -> MaskLogits:
        with fast_precision(self.device):
            embedding = self._model.image_encoder(image)
        sparse, dense = self._model.prompt_encoder(points=(points, labels), boxes=boxes, masks=None)
        logits, _ = self._model.mask_decoder(
            image_embeddings=embedding.float(),
            image_pe=self._model.prompt_encoder.get_dense_pe(),
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=False,
        )
        return logits[:, 0]
