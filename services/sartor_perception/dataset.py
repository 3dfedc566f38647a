"""A folder of labelled photos: `photos/NAME.*`, `labels/NAME.png`, and `labels.json`, which groups the label values."""

import json
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.photo import Photo, read_photo
from sartor_perception.network import CLASSES, OCCLUDER, SCENERY

CLASS_OF_GROUP = {"background": SCENERY, "accessory": OCCLUDER, "skin": Category.BODY} | {c.label: c for c in Category}
# Any other group holds garments that span several of our categories, with no line drawn between them.
PARTS_OF_SUIT = [Category.OUTER, Category.PANTS, Category.SKIRT]
PARTS_OF_ONE_PIECE = [Category.TOP, Category.PANTS]


class LabelledPhotos:
    """Pixels are labelled by style, such as jeans. `allowed[style, class]` says which classes a style may be."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.photos = sorted((folder / "photos").glob("[!.]*"))
        labels = [folder / "labels.json", *map(self._labels_of, self.photos)]
        if not self.photos:
            raise BadInputError("BAD_DATA_SET", f"there is no photo in {folder / 'photos'}")
        if missing := [path for path in labels if not path.exists()]:
            raise BadInputError("BAD_DATA_SET", f"{missing[0]} is missing")
        groups: dict[str, dict[str, int]] = json.loads(labels[0].read_text())
        styles = [(group, name, value) for group, members in groups.items() for name, value in members.items()]
        self._style_of_value = np.full(256, -1)
        self.allowed = np.zeros((len(styles), CLASSES), dtype=bool)
        for style, (group, name, value) in enumerate(styles):
            self._style_of_value[value] = style
            parts = PARTS_OF_SUIT if name == "suit" else PARTS_OF_ONE_PIECE
            self.allowed[style, CLASS_OF_GROUP.get(group, parts)] = True

    def read(self, path: Path) -> tuple[Photo, UInt8[np.ndarray, "H W"]]:
        """One of `photos`, and the style of each of its pixels."""
        photo = read_photo(path.read_bytes())
        styles = self._style_of_value[np.asarray(Image.open(self._labels_of(path)))]
        if styles.shape != photo.pixels.shape[:2] or styles.min() < 0:
            message = f"{self._labels_of(path)} must have its photo's size, one channel, and only values of labels.json"
            raise BadInputError("BAD_DATA_SET", message)
        return photo, styles.astype(np.uint8)

    def _labels_of(self, photo: Path) -> Path:
        return self._folder / "labels" / f"{photo.stem}.png"
