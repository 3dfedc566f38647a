"""three.js, which draws the page. It is downloaded once, by version and digest, and then works offline."""

import base64
import hashlib
import io
import logging
import os
import tarfile
import urllib.request
from pathlib import Path

from sartor.errors import MissingModelError
from sartor_cli.outputs import write_whole

VERSION = "0.188.0"
SHA512 = "GaivmqgAanchd5Jcw3qV2BY6HwWjkJsYDIuG7MHFNAiVFqrJJjgUtZR+wfCNNIfoWb7pFGcI5nywzfeyvCamYg=="
NPM = "https://registry.npmjs.org"
FILES = (
    "LICENSE",
    "build/three.core.js",
    "build/three.module.js",
    "examples/jsm/controls/OrbitControls.js",
    "examples/jsm/loaders/GLTFLoader.js",
    "examples/jsm/loaders/PLYLoader.js",
    "examples/jsm/utils/BufferGeometryUtils.js",
    "examples/jsm/utils/SkeletonUtils.js",
)


def fetch_three(cache: Path) -> dict[str, Path]:
    """Its files by their names in the package."""
    files = {name: cache / f"three-{VERSION}" / name for name in FILES}
    if all(path.exists() for path in files.values()):
        return files
    logging.getLogger(__name__).warning("Downloading three.js into %s", cache)
    url = f"{os.environ.get('NPM_CONFIG_REGISTRY', NPM).rstrip('/')}/three/-/three-{VERSION}.tgz"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            package = response.read()
    except OSError as error:
        message = f"Cannot download three.js for the viewer: run `sartor models pull` with a network ({error})."
        raise MissingModelError("MODEL_MISSING", message) from error
    if hashlib.sha512(package).digest() != base64.b64decode(SHA512):
        raise MissingModelError("MODEL_CORRUPT", f"{url} is not the published file.")
    with tarfile.open(fileobj=io.BytesIO(package)) as archive:
        write_whole(
            {path: file.read() for name, path in files.items() if (file := archive.extractfile(f"package/{name}"))}
        )
    return files
