"""Writes an outfit as one glTF 2.0 binary. docs/outfit.md is the contract."""

import io
import json
import struct
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from scipy.spatial.transform import Rotation

from sartor import __version__
from sartor.body import rig
from sartor.categories import Category
from sartor.geometry.mesh import Points, vertex_normals
from sartor.motion.animation import Animation, Corrections
from sartor.outfit import Layer, Outfit

FORMAT_VERSION = 1
ABOUT_A_LAYER = ("style", "parameters", "seen_share", "guessed")
JPEG_QUALITY = 92
COMPONENT_TYPES = {"uint8": 5121, "uint32": 5125, "float32": 5126}
SHAPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
VERTEX_BUFFER, INDEX_BUFFER = 34962, 34963
LINEAR, LINEAR_MIPMAP_LINEAR, CLAMP_TO_EDGE = 9729, 9987, 33071
SAMPLER = {"magFilter": LINEAR, "minFilter": LINEAR_MIPMAP_LINEAR, "wrapS": CLAMP_TO_EDGE, "wrapT": CLAMP_TO_EDGE}


class _Document:
    def __init__(self) -> None:
        self.tree: dict[str, Any] = {}
        self._binary = bytearray()

    def add(self, kind: str, **item: Any) -> int:
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def view(self, data: bytes, **usage: int) -> int:
        index = self.add("bufferViews", buffer=0, byteOffset=len(self._binary), byteLength=len(data), **usage)
        self._binary += data + bytes(-len(data) % 4)
        return index

    def accessor(self, rows: np.ndarray, dtype: str = "float32", **usage: int) -> int:
        rows = rows.astype(dtype)
        return self.add(
            "accessors",
            bufferView=self.view(rows.tobytes(), **usage),
            componentType=COMPONENT_TYPES[dtype],
            count=len(rows),
            type=SHAPES[rows.shape[1]],
            min=rows.min(0).tolist(),
            max=rows.max(0).tolist(),
        )

    def to_bytes(self, nodes: list[int], extras: dict[str, Any]) -> bytes:
        """`nodes` are the scene's roots beside the skeleton's."""
        self.tree["scene"] = self.add("scenes", nodes=[0, *nodes])
        self.tree["asset"] = {"version": "2.0", "generator": f"Sartor {__version__}", "extras": extras}
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self._binary)}]}, allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self._binary), b"BIN")
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks) + len(self._binary)) + chunks + self._binary


def write_glb(outfit: Outfit, animation: Animation | None = None) -> bytes:
    """With an animation, the file still stands in the outfit's own pose until it is played."""
    document = _Document()
    _add_skeleton(document, outfit.joints, outfit.rotations, outfit.translation)
    corrections = animation.corrections if animation else [None] * len(outfit.layers)
    layers = [_add_layer(document, *pair) for pair in zip(outfit.layers, corrections, strict=True)]
    if animation:
        _add_animation(document, animation, outfit.joints, layers)
    extras = {
        "format_version": FORMAT_VERSION,
        "height_m": outfit.height_m,
        "height_source": outfit.height_source,
        "photo_size": outfit.camera.size,
        "layers": [
            {"category": x.category.label, **{name: getattr(x, name) for name in ABOUT_A_LAYER}} for x in outfit.layers
        ],
    }
    return document.to_bytes([*layers, _add_camera(document, outfit)], extras)


def write_garment_glb(layer: Layer, joints: Points) -> bytes:
    """One layer at rest, on the skeleton alone."""
    document = _Document()
    _add_skeleton(document, joints, np.zeros_like(joints), np.zeros(3))
    node = _add_layer(document, replace(layer, morph=np.zeros_like(layer.morph)), None)
    return document.to_bytes([node], {"format_version": FORMAT_VERSION, "garment": layer.category.label})


def jpeg_of(texture: UInt8[np.ndarray, "H W 3"]) -> bytes:
    jpeg = io.BytesIO()
    Image.fromarray(texture).save(jpeg, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return jpeg.getvalue()


def _add_skeleton(document: _Document, joints: Points, rotations: Points, translation: Float[np.ndarray, "3"]) -> None:
    for joint, (name, parent) in enumerate(zip(rig.JOINT_NAMES, rig.PARENTS, strict=True)):
        offset = joints[joint] - (joints[parent] if parent >= 0 else -translation)
        rotation = Rotation.from_rotvec(rotations[joint]).as_quat()
        document.add("nodes", name=name, translation=offset.tolist(), rotation=rotation.tolist())
        if parent >= 0:
            document.tree["nodes"][parent].setdefault("children", []).append(joint)
    inverse_bind = np.tile(np.eye(4), (len(joints), 1, 1))
    inverse_bind[:, 3, :3] = -joints  # column-major
    matrices = document.accessor(inverse_bind.reshape(-1, 16))
    document.add("skins", joints=list(range(len(joints))), skeleton=0, inverseBindMatrices=matrices)


def _add_layer(document: _Document, layer: Layer, corrections: Corrections | None) -> int:
    # glTF has one UV a vertex, so vertices on seams are written twice.
    corners = np.c_[layer.faces.ravel(), layer.uv.reshape(-1, 2)]
    order = np.lexsort(corners.T[::-1])
    distinct = np.r_[True, np.diff(corners[order], axis=0).any(1)]
    corners, indices = corners[order[distinct]], np.empty_like(order)
    indices[order] = distinct.cumsum() - 1
    vertex = corners[:, 0].astype(int)
    joints = np.argsort(-layer.weights, axis=1)[:, : rig.INFLUENCES]
    weights = np.take_along_axis(layer.weights, joints, axis=1)
    normals = vertex_normals(layer.vertices, layer.faces)

    def attribute(values: np.ndarray, dtype: str = "float32") -> int:
        return document.accessor(values[vertex], dtype, target=VERTEX_BUFFER)

    if corrections:  # viewers need normals on all targets or on none
        targets = [{"POSITION": attribute(x)} for x in (layer.morph, *corrections.targets)]
    else:
        bent = vertex_normals(layer.vertices + layer.morph, layer.faces) - normals
        targets = [{"POSITION": attribute(layer.morph), "NORMAL": attribute(bent)}]
    primitive = {
        "attributes": {
            "POSITION": attribute(layer.vertices),
            "NORMAL": attribute(normals),
            "TEXCOORD_0": document.accessor(corners[:, 1:], target=VERTEX_BUFFER),
            "JOINTS_0": attribute(joints * (weights > 0), "uint8"),
            "WEIGHTS_0": attribute(weights),
        },
        "targets": targets,
        "indices": document.accessor(indices.reshape(-1, 1), "uint32", target=INDEX_BUFFER),
        "material": _add_material(document, layer),
    }
    name = layer.category.label
    names = {"contact": 1.0} | {f"motion_{number}": 0.0 for number in range(1, len(targets))}
    mesh = document.add(
        "meshes", name=name, primitives=[primitive], weights=[*names.values()], extras={"targetNames": [*names]}
    )
    return document.add("nodes", name=name, mesh=mesh, skin=0, extras={"category": name, "style": layer.style})


def _add_material(document: _Document, layer: Layer) -> int:
    surface: dict[str, Any] = {"metallicFactor": 0.0, "roughnessFactor": 0.9}
    if layer.texture is not None:
        image = document.add("images", bufferView=document.view(jpeg_of(layer.texture)), mimeType="image/jpeg")
        surface["baseColorTexture"] = {"index": document.add("textures", source=image, sampler=0)}
        document.tree["samplers"] = [SAMPLER]
    two_sided = layer.category is not Category.BODY
    return document.add("materials", name=layer.category.label, pbrMetallicRoughness=surface, doubleSided=two_sided)


def _add_animation(document: _Document, animation: Animation, joints: Points, layers: list[int]) -> None:
    motion = animation.motion
    frames, keys = (
        document.accessor(x[:, None] * motion.frame_time) for x in (np.arange(len(motion.rotations)), animation.keys)
    )
    quaternions = Rotation.from_rotvec(motion.rotations).as_quat()
    # Not every importer takes the short way between a quaternion and one near its negative.
    quaternions[1:] *= np.where((quaternions[1:] * quaternions[:-1]).sum(2, keepdims=True) < 0, -1, 1).cumprod(0)
    tracks = [(0, "translation", frames, motion.translation + joints[0])]
    for joint, turns in enumerate(quaternions.swapaxes(0, 1)):
        moves = np.ptp(turns, axis=0).any()
        tracks.append((joint, "rotation", frames if moves else keys, turns if moves else turns[animation.keys]))
    for node, corrections in zip(layers, animation.corrections, strict=True):
        tracks.append((node, "weights", keys, np.pad(corrections.weights, ((0, 0), (1, 0))).reshape(-1, 1)))
    document.add(
        "animations",
        name="motion",
        samplers=[{"input": times, "output": document.accessor(values)} for _, _, times, values in tracks],
        channels=[{"sampler": k, "target": {"node": node, "path": path}} for k, (node, path, *_) in enumerate(tracks)],
    )


def _add_camera(document: _Document, outfit: Outfit) -> int:
    camera = outfit.camera
    width, height = camera.size
    lens = {"yfov": 2 * np.arctan(height / 2 / camera.focal), "aspectRatio": width / height, "znear": 0.05}
    return document.add(
        "nodes",
        name="photo",
        camera=document.add("cameras", type="perspective", perspective=lens),
        translation=camera.position.tolist(),
        rotation=Rotation.from_matrix(camera.to_world[:3, :3]).as_quat().tolist(),
    )
