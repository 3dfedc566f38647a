"""Reads back an outfit that `glb.write_glb` wrote."""

import io
import json
import struct
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from sartor.body import rig
from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.formats.glb import COMPONENT_TYPES, FORMAT_VERSION, SHAPES
from sartor.options import HeightSource
from sartor.outfit import Layer, Outfit
from sartor.rendering.camera import Camera

DTYPES = {number: name for name, number in COMPONENT_TYPES.items()} | {5123: "uint16"}
WIDTHS = {name: width for width, name in SHAPES.items()}
LARGEST = 10.0  # metres
MOST_VERTICES, MOST_TEXELS = 500_000, 4096**2  # of a layer
CATEGORIES = {category.label: category for category in Category}


def read_glb(data: bytes) -> Outfit:
    if data[:4] != b"glTF":
        raise _refusal("it is not a GLB file")
    try:
        return _Document(data).outfit()
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        OSError,
        struct.error,
        Image.DecompressionBombError,
    ) as error:
        raise _refusal(f"it is damaged ({type(error).__name__}: {error})") from None


def animation_seconds(data: bytes) -> float:
    """Of a file that `read_glb` accepts; 0 if it has no animation."""
    tree = _Document(data).tree
    try:
        return float(tree["accessors"][tree["animations"][0]["samplers"][0]["input"]]["max"][0])
    except (LookupError, TypeError, ValueError):
        return 0.0


def _refusal(cause: str) -> BadInputError:
    return BadInputError("BAD_OUTFIT", f"This is not a Sartor outfit: {cause}.")


class _Document:
    def __init__(self, data: bytes) -> None:
        total, text_length = struct.unpack_from("<II", data, 8)
        if total != len(data):
            raise _refusal(f"it declares {total} bytes and holds {len(data)}")
        self.tree, self._binary = json.loads(data[20 : 20 + text_length]), memoryview(data)[28 + text_length :]

    def outfit(self) -> Outfit:
        extras, nodes = self.tree["asset"].get("extras", {}), self.tree.get("nodes", [])
        if "format_version" not in extras:
            raise _refusal("another program made it")
        if extras["format_version"] != FORMAT_VERSION:
            raise _refusal(f"its format version is {extras['format_version']}, and this release reads {FORMAT_VERSION}")
        if "garment" in extras:
            raise _refusal("it is a garment alone, which has no body to be fitted from")
        skin = self.tree["skins"][0]
        bones = [nodes[joint] for joint in skin["joints"]]
        if tuple(bone["name"] for bone in bones) != rig.JOINT_NAMES:
            raise _refusal("its skeleton is not Sartor's")
        joints = -self._rows(skin["inverseBindMatrices"]).reshape(len(bones), 16)[:, 12:15]
        rotations = Rotation.from_quat([bone["rotation"] for bone in bones]).as_rotvec()
        meshes = [node for node in nodes if "mesh" in node]
        if len(meshes) > len(Category):
            raise _refusal("it has more layers than there are categories")
        layers = tuple(self._layer(node, about) for node, about in zip(meshes, extras["layers"], strict=True))
        if layers[0].category is not Category.BODY:
            raise _refusal("its first layer is not the body")
        if len({layer.category for layer in layers}) < len(layers):
            raise _refusal("it has two layers of one category")
        if not all(len(x.faces) and np.abs(x.vertices).max() + np.abs(x.morph).max() < LARGEST for x in layers):
            raise _refusal("a layer is empty, or far larger than a person")
        camera = self._camera([node for node in nodes if "camera" in node].pop(), *extras["photo_size"])
        translation = np.array(bones[0]["translation"]) - joints[0]
        return Outfit(
            layers, joints, rotations, translation, camera, HeightSource(extras.get("height_source", "guessed"))
        )

    def _layer(self, node: dict[str, Any], about: dict[str, Any]) -> Layer:
        if (label := node["extras"]["category"]) not in CATEGORIES:
            raise _refusal(f"{label!r} is not one of the categories {', '.join(CATEGORIES)}")
        (primitive,) = self.tree["meshes"][node["mesh"]]["primitives"]
        names = ("POSITION", "JOINTS_0", "WEIGHTS_0", "TEXCOORD_0")
        position, bones, shares, uv = (self._rows(primitive["attributes"][name]) for name in names)
        morph, corners = (
            self._rows(primitive["targets"][0]["POSITION"]),
            self._rows(primitive["indices"]).reshape(-1, 3),
        )
        # The writer splits a vertex on a seam into neighbouring rows that differ in UV alone.
        first = np.r_[True, np.diff(np.c_[position, morph, shares], axis=0).any(1)]
        weights = np.zeros((first.sum(), len(rig.JOINT_NAMES)), np.float32)
        np.add.at(weights, (np.arange(len(weights))[:, None], bones[first]), shares[first])
        return Layer(
            CATEGORIES[label],
            str(about["style"]),
            {name: float(value) for name, value in about["parameters"].items()},
            position[first],
            morph[first],
            weights,
            (first.cumsum() - 1)[corners],
            uv[corners],
            self._texture(primitive["material"]),
            float(about.get("seen_share", 0)),
        )

    def _texture(self, material: int) -> np.ndarray | None:
        if not (slot := self.tree["materials"][material]["pbrMetallicRoughness"].get("baseColorTexture")):
            return None
        image = self.tree["images"][self.tree["textures"][slot["index"]]["source"]]
        texture = Image.open(io.BytesIO(self._view(image["bufferView"])), formats=("JPEG", "PNG"))
        if texture.width * texture.height > MOST_TEXELS:
            raise _refusal(f"a texture has over {MOST_TEXELS:,} pixels")
        return np.array(texture.convert("RGB"))

    def _camera(self, node: dict[str, Any], width: int, height: int) -> Camera:
        to_world = np.eye(4)
        to_world[:3] = np.c_[Rotation.from_quat(node["rotation"]).as_matrix(), node["translation"]]
        field_of_view = self.tree["cameras"][node["camera"]]["perspective"]["yfov"]
        return Camera.centred(to_world, float(height / 2 / np.tan(field_of_view / 2)), width, height)

    def _view(self, number: int) -> memoryview:
        view = self.tree["bufferViews"][number]
        return self._binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _rows(self, number: int) -> np.ndarray:
        accessor = self.tree["accessors"][number]
        kind, shape = np.dtype(DTYPES[accessor["componentType"]]), (accessor["count"], WIDTHS[accessor["type"]])
        if shape[0] > MOST_VERTICES * (6 if accessor["type"] == "SCALAR" else 1):
            raise _refusal(f"a layer has over {MOST_VERTICES:,} vertices or {2 * MOST_VERTICES:,} triangles")
        stride = self.tree["bufferViews"][accessor["bufferView"]].get("byteStride", kind.itemsize * shape[1])
        view, offset = self._view(accessor["bufferView"]), accessor.get("byteOffset", 0)
        rows: np.ndarray = np.ndarray(shape, kind, view, offset, (stride, kind.itemsize)).copy()
        if not np.isfinite(rows).all():
            raise _refusal("it holds numbers that are not finite")
        return rows
