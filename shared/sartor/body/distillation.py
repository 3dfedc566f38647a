"""Builds our body model from Anny: adults only, a smooth torso, straight arms and a humanoid rig."""

from tempfile import TemporaryDirectory

import anny
import numpy as np
import torch
from anny.paths import set_anny_cache_path
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.body import rig
from sartor.body.model import HEIGHT, KEYPOINT_JOINTS, SHAPES, BodyModel
from sartor.body.rig import JOINT, JOINT_NAMES, PARENTS, SIDES, Weights
from sartor.geometry.mesh import Faces, Points, blurred, components, ramp, unique_edges, unit, vertex_areas
from sartor.geometry.remeshing import remesh

SAMPLES = 192
SUIT_SPACING = 0.016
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


def distil() -> BodyModel:
    with TemporaryDirectory() as folder:  # Anny's own cache is 790 MB, and is not needed again
        set_anny_cache_path(folder)
        source = anny.Anny(skinning_method="lbs")
    random = np.random.default_rng(0)
    faces, weights = source.faces.numpy().astype(np.int64), _merged_weights(source)
    vertices, joints = _adults(source, random)
    for sample in range(SAMPLES):
        vertices[sample], joints[sample] = _reproportioned(vertices[sample], joints[sample], weights, random)
    floor = vertices[..., 1].min(1)[:, None, None] * (0, 1, 0)
    scale = HEIGHT / np.ptp(vertices[..., 1], axis=1)[:, None, None]
    vertex_basis, joint_basis = _principal_shapes((vertices - floor) * scale, (joints - floor) * scale, faces)
    keypoint_basis = _keypoints(source, vertex_basis, joint_basis)
    vertex_basis = _mannequin(vertex_basis, joint_basis[0], faces, weights)
    covered = rig.share(weights, "head", "left_hand", "right_hand", "left_foot", "right_foot") < 0.5
    suit, suit_faces = remesh(vertex_basis[0], faces[covered[faces].all(1)], SUIT_SPACING)
    uv = source.texture_coordinates[source.face_texture_coordinate_indices].numpy() * (1, -1) + (0, 1)
    return BodyModel(
        vertex_basis=vertex_basis.astype(np.float32),
        joint_basis=joint_basis.astype(np.float32),
        keypoint_basis=keypoint_basis.astype(np.float32),
        faces=faces,
        uv=uv.astype(np.float32),
        weights=weights,
        suit_basis=np.stack([suit @ row for row in vertex_basis]).astype(np.float32),
        suit_faces=suit_faces,
        suit_weights=(suit @ weights).astype(np.float32),
    )


def _adults(
    source: anny.Anny, random: np.random.Generator
) -> tuple[Float[np.ndarray, "N V 3"], Float[np.ndarray, "N J 3"]]:
    bones = [source.bone_labels.index(ANNY_BONES[name]) for name in JOINT_NAMES]
    vertices, joints = [], []
    for _ in range(SAMPLES):
        phenotype = {name: random.uniform(*span) for name, span in PHENOTYPE_RANGES.items()}
        with torch.no_grad():
            body = source(phenotype_kwargs=phenotype | {"gender": random.beta(0.4, 0.4)})
        vertices.append(body["rest_vertices"][0].numpy() @ Y_UP)
        joints.append(body["rest_bone_heads"][0, bones].numpy() @ Y_UP)
    return np.stack(vertices), np.stack(joints)


def _merged_weights(source: anny.Anny) -> Weights:
    """A bone that our rig lacks gives its weight to its nearest ancestor that we have."""
    ours = {bone: JOINT[name] for name, bone in ANNY_BONES.items()}
    joint_of: list[int] = []
    for bone, parent in zip(source.bone_labels, source.bone_parents, strict=True):
        joint_of.append(ours[bone] if bone in ours else joint_of[parent])
    weights = np.zeros((len(source.template_vertices), len(JOINT_NAMES)))
    where = np.arange(len(weights))[:, None], np.array(joint_of)[source.vertex_bone_indices.numpy()]
    np.add.at(weights, where, source.vertex_bone_weights.numpy())
    return rig.limited(weights)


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


def _principal_shapes(
    vertices: Float[np.ndarray, "N V 3"], joints: Float[np.ndarray, "N J 3"], faces: Faces
) -> tuple[Float[np.ndarray, "B V 3"], Float[np.ndarray, "B J 3"]]:
    """Weighted by area, or the dense face and fingers would take most components."""
    mean = vertices.mean(0)
    spread = ((vertices - mean) * np.sqrt(vertex_areas(mean, faces))[:, None]).reshape(SAMPLES, -1)
    mixes = np.linalg.eigh(spread @ spread.T)[1][:, : -SHAPES - 1 : -1].T
    mixes *= np.sign(mixes[:, :1]) / np.sqrt(SAMPLES)  # an eigenvector's sign differs between libraries
    mixes = np.vstack([np.full(SAMPLES, 1 / SAMPLES), mixes])
    return np.tensordot(mixes, vertices, 1), np.tensordot(mixes, joints, 1)


def _keypoints(
    source: anny.Anny, vertex_basis: Float[np.ndarray, "B V 3"], joint_basis: Float[np.ndarray, "B J 3"]
) -> Float[np.ndarray, "B K 3"]:
    coco = anny.KeypointsRegressor.coco(source)
    named = dict(zip(coco.labels, (coco.regression_weights.numpy() @ vertex_basis).swapaxes(0, 1), strict=True))
    for side in SIDES:
        named[f"{side}_toe"] = 0.7 * named[f"{side}_big_toe"] + 0.3 * named[f"{side}_small_toe"]
        named |= {f"{side}_{x}": joint_basis[:, JOINT[f"{side}_{x}_1"]] for x in ("index", "little")}
        for name, lift in (("ear", 0.009), ("shoulder", 0.008), ("ankle", 0.01), ("toe", 0.01), ("heel", 0.008)):
            named[f"{side}_{name}"][0, 1] += lift  # to where BlazePose finds them on synthetic people
    return np.stack([named[name] for name in KEYPOINT_JOINTS], 1)


def _mannequin(
    basis: Float[np.ndarray, "B V 3"], joints: Points, faces: Faces, weights: Weights
) -> Float[np.ndarray, "B V 3"]:
    """Smooths anatomy off the torso and hips of every shape, then gives back the bulk that smoothing took."""
    height, edges = basis[0, :, 1], unique_edges(faces)[0]
    piece = components(edges, len(height))
    torso = (
        (1 - rig.share(weights, "left_upper_arm", "right_upper_arm"))
        * ramp(height, joints[JOINT["hips"], 1] - 0.2, joints[JOINT["hips"], 1] - 0.12)
        * ramp(height, joints[JOINT["neck"], 1] - 0.06, joints[JOINT["neck"], 1] - 0.14)
        * (piece == np.bincount(piece).argmax())
    )
    by_vertex = basis.swapaxes(0, 1).reshape(len(height), -1)
    smooth = blurred(by_vertex, basis[0], faces, 0.02)
    smooth += blurred(by_vertex - smooth, basis[0], faces, 0.03)
    return basis + torso[:, None] * (smooth - by_vertex).reshape(len(height), -1, 3).swapaxes(0, 1)
