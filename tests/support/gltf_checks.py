"""Reading a GLB as other programs do, without the product's reader."""

import json
import subprocess
from pathlib import Path

import numpy as np
from pygltflib import GLTF2
from scipy.spatial.transform import Rotation, Slerp

VALIDATOR = Path(__file__).parent / "validate_gltf.js"
KINDS = {5121: "u1", 5125: "<u4", 5126: "<f4"}


def validation_errors(path):
    report = subprocess.run(["node", VALIDATOR, path], capture_output=True, text=True, check=True)
    return [issue for issue in json.loads(report.stdout) if issue["severity"] == 0]


class Player:
    """Skins a file's meshes by the glTF specification."""

    def __init__(self, data):
        self.gltf = GLTF2.load_from_bytes(data)

    def rows(self, number):
        accessor = self.gltf.accessors[number]
        view = self.gltf.bufferViews[accessor.bufferView]
        data = self.gltf.binary_blob()[view.byteOffset :][: view.byteLength]
        return np.frombuffer(data, KINDS[accessor.componentType]).reshape(accessor.count, -1).astype(float)

    def meshes(self, time=None):
        """Vertices and faces by category, at a time of the animation or else in the default pose."""
        played, world, meshes = self._played(time) if time is not None else {}, {}, {}
        parents = {child: number for number, node in enumerate(self.gltf.nodes) for child in node.children}
        [skin] = self.gltf.skins
        for joint in skin.joints:
            node, local = self.gltf.nodes[joint], np.eye(4)
            local[:3, :3] = Rotation.from_quat(played.get((joint, "rotation"), node.rotation)).as_matrix()
            local[:3, 3] = played.get((joint, "translation"), node.translation)
            world[joint] = world.get(parents.get(joint), np.eye(4)) @ local
        bones = np.stack(list(world.values())) @ self.rows(skin.inverseBindMatrices).reshape(-1, 4, 4).mT
        for number, node in enumerate(self.gltf.nodes):
            if node.mesh is not None:
                mesh = self.gltf.meshes[node.mesh]
                [primitive] = mesh.primitives
                shares = zip(played.get((number, "weights"), mesh.weights), primitive.targets, strict=True)
                rest = self.rows(primitive.attributes.POSITION) + sum(w * self.rows(x["POSITION"]) for w, x in shares)
                own = bones[self.rows(primitive.attributes.JOINTS_0).astype(int)]
                matrices = np.einsum("vk,vkij->vij", self.rows(primitive.attributes.WEIGHTS_0), own)
                vertices = np.einsum("vij,vj->vi", matrices[:, :3, :3], rest) + matrices[:, :3, 3]
                meshes[node.extras["category"]] = vertices, self.rows(primitive.indices).astype(int).reshape(-1, 3)
        return meshes

    def _played(self, time):
        [animation], values = self.gltf.animations, {}
        for channel in animation.channels:
            sampler = animation.samplers[channel.sampler]
            times = self.rows(sampler.input)[:, 0]
            keys, now = self.rows(sampler.output).reshape(len(times), -1), min(time, times[-1])
            if channel.target.path == "rotation":
                value = Slerp(times, Rotation.from_quat(keys))(now).as_quat()
            else:
                value = [np.interp(now, times, column) for column in keys.T]
            values[channel.target.node, channel.target.path] = value
        return values
