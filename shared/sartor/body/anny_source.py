"""Anny as the source of the body: adults only, in more varied proportions, with straight arms."""

from tempfile import TemporaryDirectory

import anny
import numpy as np
import torch
from anny.paths import set_anny_cache_path
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.body import rig
from sartor.body.distillation import JointSets, Landmarks, Source, VertexSets, merged_weights
from sartor.body.model import ANNY
from sartor.body.rig import JOINT, JOINT_NAMES, PARENTS, SIDES, Weights
from sartor.geometry.mesh import Points, unit

Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
PHENOTYPE_RANGES = {
    "gender": (0, 1),
    "age": (2 / 3, 0.95),  # Anny's young adult is at 2/3
    "muscle": (0.2, 0.8),
    "weight": (0, 1),
    "height": (0.25, 0.55),
    "proportions": (0, 0.8),
}
ANNY_BONES = {
    "hips": "root", "spine": "spine04", "chest": "spine02", "upper_chest": "spine01", "neck": "neck01", "head": "head",
    **{
        f"{side}_{ours}": f"{theirs}.{side[0].upper()}"
        for side in SIDES
        for ours, theirs in {
            "shoulder": "clavicle", "upper_arm": "upperarm01", "lower_arm": "lowerarm01", "hand": "wrist",
            "upper_leg": "upperleg01", "lower_leg": "lowerleg01", "foot": "foot",
            **{f"{name}_{k}": f"finger{n}-{k}" for n, name in enumerate(rig.FINGERS, 1) for k in (1, 2, 3)},
        }.items()
    },
}  # fmt: skip
# Standard deviations of log length and log girth. Anny's own phenotypes vary proportions too little.
PROPORTIONS = {
    "hips": (0.03, 0.07), "spine": (0.05, 0.09), "chest": (0.04, 0.07), "upper_chest": (0.04, 0.05),
    "neck": (0.08, 0.05), "head": (0.03, 0.03), "upper_arm": (0.04, 0.1), "lower_arm": (0.04, 0.07),
    "upper_leg": (0.04, 0.08), "lower_leg": (0.04, 0.08),
}  # fmt: skip


class AnnySource(Source):
    name = ANNY

    def __init__(self) -> None:
        with TemporaryDirectory() as folder:  # Anny's own cache is 790 MB, and is not needed again
            set_anny_cache_path(folder)
            self._model = model = anny.Anny(skinning_method="lbs")
        self._bones = [model.bone_labels.index(ANNY_BONES[name]) for name in JOINT_NAMES]
        self.faces = model.faces.numpy().astype(np.int64)
        self.weights = merged_weights(
            self._bones, list(model.bone_parents), model.vertex_bone_indices.numpy(), model.vertex_bone_weights.numpy()
        )

    def adults(self, count: int, random: np.random.Generator) -> tuple[VertexSets, JointSets]:
        bodies = [self._adult(random) for _ in range(count)]
        vertices, joints = (np.stack(parts) for parts in zip(*bodies, strict=True))
        for number, body in enumerate(bodies):
            vertices[number], joints[number] = _reproportioned(*body, self.weights, random)
        return vertices, joints

    def landmarks(self, vertex_basis: VertexSets, joint_basis: JointSets) -> Landmarks:
        coco = anny.KeypointsRegressor.coco(self._model)
        return dict(zip(coco.labels, (coco.regression_weights.numpy() @ vertex_basis).swapaxes(0, 1), strict=True))

    def uv(self, mean: Points) -> Float[np.ndarray, "F 3 2"]:
        return self._model.texture_coordinates[self._model.face_texture_coordinate_indices].numpy() * (1, -1) + (0, 1)

    def _adult(self, random: np.random.Generator) -> tuple[Points, Points]:
        phenotype = {name: random.uniform(*span) for name, span in PHENOTYPE_RANGES.items()}
        with torch.no_grad():
            body = self._model(phenotype_kwargs=phenotype | {"gender": random.beta(0.4, 0.4)})
        return body["rest_vertices"][0].numpy() @ Y_UP, body["rest_bone_heads"][0, self._bones].numpy() @ Y_UP


def _reproportioned(
    vertices: Points, joints: Points, weights: Weights, random: np.random.Generator
) -> tuple[Points, Points]:
    """Stretches each bone a little, both sides alike, straightens the elbows and narrows the stance to fit a skirt."""
    factors = {name: np.exp(random.normal(0, spread)) for name, spread in PROPORTIONS.items()}
    linear, moved = np.tile(np.eye(3), (len(joints), 1, 1)), joints.copy()
    for joint, name in enumerate(JOINT_NAMES):
        length, girth = factors.get(name.removeprefix("left_").removeprefix("right_"), (1, 1))
        along = unit(joints[joint + 1] - joints[joint]) if name.endswith("arm") else np.array([0.0, 1, 0])
        linear[joint] = girth * np.eye(3) + (length - girth) * np.outer(along, along)
    for end in ("hand", "foot"):
        linear[rig.limb(f"left_{end}") + rig.limb(f"right_{end}")] *= random.normal(0.94, 0.04)
    for side in SIDES:
        upper, lower = np.diff(joints[[JOINT[f"{side}_{x}"] for x in ("upper_arm", "lower_arm", "hand")]], axis=0)
        forearm = rig.limb(f"{side}_lower_arm")
        linear[forearm] = Rotation.align_vectors(upper, lower)[0].as_matrix() @ linear[forearm]
        leg = [JOINT[f"{side}_upper_leg"], JOINT[f"{side}_lower_leg"]]
        linear[leg] = Rotation.from_euler("z", -3 if side == "left" else 3, degrees=True).as_matrix() @ linear[leg]
    for joint, parent in enumerate(PARENTS[1:], 1):
        moved[joint] = moved[parent] + linear[parent] @ (joints[joint] - joints[parent])
    transforms = np.concatenate([linear, moved[..., None] - linear @ joints[..., None]], -1)
    skinning = rig.blend(torch.from_numpy(weights).double(), torch.from_numpy(transforms))
    return rig.apply(skinning, torch.from_numpy(vertices)).numpy(), moved
