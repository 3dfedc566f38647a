"""One picture, saved in the ways that people bring photos."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

# `sartor sample`'s figure, stored on its side as a phone would. The encoders are GPL, so the tests have none.
HEIC = Path(__file__).with_name("figure.heic")
TURNS = {
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: np.rot90,
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}
# Display P3's red, green and blue in XYZ under D50. Its tone curve is sRGB's.
P3 = {b"rXYZ": (0.5151, 0.2412, -0.0011), b"gXYZ": (0.2920, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}


def encode(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def turned(image, orientation, kind="JPEG"):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(
        Image.fromarray(TURNS[orientation](np.array(image))),
        kind,
        exif=exif,
        **{"quality": 92} if kind == "JPEG" else {},
    )


def in_display_p3(image):
    srgb = ImageCms.createProfile("sRGB")
    profile = bytearray(ImageCms.ImageCmsProfile(srgb).tobytes())
    for tag, colour in P3.items():
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(x * 65536) for x in colour))
    converted = ImageCms.profileToProfile(image, srgb, io.BytesIO(profile))
    assert np.abs(np.array(converted, int) - np.array(image)).max() > 10
    return encode(converted, "JPEG", quality=95, subsampling=0, icc_profile=bytes(profile))


SAVED_AS = {
    "opaque alpha": lambda x: encode(x.convert("RGBA")),
    "palette": lambda x: encode(x.quantize()),
    "16 bits": lambda x: cv2.imencode(".png", np.array(x, np.uint16)[..., ::-1] * 257)[1].tobytes(),
    "webp": lambda x: encode(x, "WEBP", quality=92),
    "avif": lambda x: encode(x, "AVIF", quality=90, speed=10),
    "tiff": lambda x: encode(x, "TIFF", compression="tiff_lzw"),
    "cmyk": lambda x: encode(x.convert("CMYK"), "JPEG", quality=92),
    "display p3": in_display_p3,
    "progressive": lambda x: encode(x, "JPEG", quality=92, progressive=True),
}
