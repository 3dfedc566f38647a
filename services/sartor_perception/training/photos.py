"""Labelled photos, as pictures to train on."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Bool

from sartor.errors import BadInputError
from sartor_perception.dataset import LabelledPhotos
from sartor_perception.network import CLASSES, SCENERY
from sartor_perception.training.batches import BACKDROP, OWN_STYLES, Picture

LONGEST_SIDE = 896

log = logging.getLogger(__name__)


def allowed_classes(data: LabelledPhotos) -> Bool[np.ndarray, "styles classes"]:
    return np.vstack([*(np.isin(range(CLASSES), classes) for classes in OWN_STYLES), data.allowed])


def photo_pictures(data: LabelledPhotos) -> list[Picture]:
    def picture(path: Path) -> Picture:
        photo, styles = data.read(path)
        size = [round(side * min(1, LONGEST_SIDE / max(photo.size))) for side in photo.size]
        styles = np.where(data.allowed[:, SCENERY][styles], BACKDROP, styles + len(OWN_STYLES)).astype(np.uint8)
        if not styles.any():
            log.warning("left out %s: nobody is labelled in it", path)
        pixels = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)
        return np.dstack([pixels, cv2.resize(styles, size, interpolation=cv2.INTER_NEAREST_EXACT)])

    with ThreadPoolExecutor() as pool:
        pictures = [x for x in pool.map(picture, data.photos) if x[..., 3].any()]
    if not pictures:
        raise BadInputError("BAD_DATA_SET", "nobody is labelled in any photo")
    return pictures
