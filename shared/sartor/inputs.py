"""The files that a client sends."""

import io
import re
import zipfile
from pathlib import Path

from sartor.errors import BadInputError
from sartor.formats.materials import material_files, textures_of

Source = Path | bytes

_SCAN_STARTS = (b"ply", b"glTF", b"PK\x03\x04")
PHOTO_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|II\*\0|MM\0\*|GIF8|BM....\0{4}|....ftyp(?:avi|hei|mif)", re.DOTALL
)
_SCAN_SUFFIXES = (".ply", ".obj", ".glb", ".xyz", ".pts", ".asc", ".csv", ".txt")
_TEXTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")


def open_input(source: Source) -> io.BufferedIOBase:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        return source.open("rb")
    except OSError as error:
        raise BadInputError("UNREADABLE_FILE", f"Cannot read the file: {error.strerror}.") from error


def is_scan(source: Source, name: str = "") -> bool:
    """A scan in text has no signature, so it is told by its name."""
    name = source.name if isinstance(source, Path) else name
    with open_input(source) as file:
        head = file.read(12)
    return head.startswith(_SCAN_STARTS) or (name.lower().endswith(_SCAN_SUFFIXES) and not PHOTO_START.match(head))


def with_textures(source: Source) -> Source:
    """An OBJ and the textures that it names in its own folder, as one ZIP. Any other input is left as it is."""
    if not (isinstance(source, Path) and source.suffix.lower() == ".obj"):
        return source
    folder = source.resolve().parent

    def found(names: list[str], suffixes: tuple[str, ...]) -> list[Path]:
        # Exporters also write the full path that a file had on their own machine.
        paths = (Path(name.replace("\\", "/").replace("\0", "")) for name in names)
        tried = {(folder / x).resolve() for path in paths for x in (path, path.name)}
        return sorted(x for x in tried if x.is_relative_to(folder) and x.suffix.lower() in suffixes and x.is_file())

    with open_input(source) as file:
        materials = found(material_files(file.read(65536)), (".mtl",))
    textures = found([name for x in materials for name in textures_of(x.read_bytes()).values()], _TEXTURE_SUFFIXES)
    if not textures:
        return source
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w", strict_timestamps=False) as archive:
        for name, path in ({x.name: x for x in (*materials, *textures)} | {"scan.obj": source}).items():
            archive.write(path, name)
    return bundle.getvalue()
