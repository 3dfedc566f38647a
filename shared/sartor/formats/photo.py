"""Reads a photo as people bring it: any orientation, colour space and bit depth that Pillow decodes."""

import io
import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from sartor.errors import BadInputError
from sartor.inputs import PHOTO_START

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")  # others, such as EPS, would start a program
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1")
MAX_PIXELS = 64_000_000
STRIP = 64  # rows
BACKDROP = (255, 255, 255)  # takes the place of transparent pixels
FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)


@dataclass(frozen=True)
class Photo:
    pixels: UInt8[np.ndarray, "H W 3"]  # upright sRGB
    focal_length: float | None = None  # pixels
    alpha: UInt8[np.ndarray, "H W"] | None = None  # only where some pixel is transparent

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


def read_photo(data: bytes) -> Photo:
    image = _decode(data)
    colour, alpha = _to_srgb(image), _alpha(image)
    if alpha is not None:
        colour = Image.composite(colour, Image.new("RGB", image.size, BACKDROP), alpha)
    return Photo(_array_of(colour), _focal_length(image), None if alpha is None else np.array(alpha))


def _array_of(image: Image.Image) -> UInt8[np.ndarray, "H W 3"]:
    """In strips, which stay in the cache: at once, it takes three copies of a large photo."""
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, STRIP):
        pixels[top : top + STRIP] = np.asarray(image.crop((0, top, image.width, min(top + STRIP, image.height))))
    return pixels


def _decode(data: bytes) -> Image.Image:
    if not data:
        raise BadInputError("EMPTY_PHOTO", "the file is empty")
    formats = (*FORMATS, _heif()) if data[4:12] in HEIC_BRANDS and b"avif" not in data[:32] else FORMATS
    too_large = BadInputError("PHOTO_TOO_LARGE", f"the photo has more than {MAX_PIXELS // 10**6} megapixels")
    try:
        image = Image.open(io.BytesIO(data), formats=formats)
        if image.width * image.height > MAX_PIXELS:
            raise too_large
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        if PHOTO_START.match(data):
            raise BadInputError("DAMAGED_PHOTO", "the image's header is truncated or damaged") from error
        message = f"the file is not an image in one of {', '.join(FORMATS)} or HEIC"
        raise BadInputError("NOT_AN_IMAGE", message) from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # the decoders raise them all
        raise BadInputError("DAMAGED_PHOTO", f"the image is truncated or damaged: {error}") from error
    return image


def _heif() -> str:
    try:
        import pi_heif
    except ImportError:
        message = "the photo is HEIC: save it as JPEG, or install `sartor[heic]` where the services run"
        raise BadInputError("HEIC_NOT_INSTALLED", message) from None
    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return "HEIF"


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if not profile:
        return image if image.mode == "RGB" else image.convert("RGB")
    opaque = image.convert({"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB"))
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), opaque.mode, "RGB")
    except ImageCms.PyCMSError:  # viewers too ignore a profile that is broken or is for other channels
        return opaque.convert("RGB")
    return transform.apply(opaque)


def _alpha(image: Image.Image) -> Image.Image | None:
    if not image.has_transparency_data:
        return None
    alpha = image.convert("RGBA").getchannel("A")
    return None if alpha.getextrema() == (255, 255) else alpha


def _focal_length(image: Image.Image) -> float | None:
    millimetres = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not isinstance(millimetres, int) or millimetres <= 0:  # cameras write 0 for unknown
        return None
    return millimetres / FULL_FRAME_DIAGONAL_MM * math.hypot(*image.size)
