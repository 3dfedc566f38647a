"""The contents of an SMPL+H file, made from our own body, as no real one may be shared.

It differs from our body as SMPL+H does: a T-pose with bent elbows, shorter legs, feet and hip joints closer together,
the origin in the chest, 52 joints in another order, and landmarks at fixed vertex numbers.
"""

import numpy as np
import torch
from scipy.spatial import KDTree

from sartor.body import rig
from sartor.body.model import KEYPOINT
from sartor.body.rig import JOINT, SIDES
from sartor.geometry.cutting import largest_pieces
from sartor.geometry.mesh import compacted

BODY_BONES = [
    "hips", "left_upper_leg", "right_upper_leg", "spine", "left_lower_leg", "right_lower_leg", "chest", "left_foot",
    "right_foot", "upper_chest", "left_toe", "right_toe", "neck", "left_shoulder", "right_shoulder", "head",
    "left_upper_arm", "right_upper_arm", "left_lower_arm", "right_lower_arm", "left_hand", "right_hand",
]  # fmt: skip
FINGERS = ("index", "middle", "little", "ring", "thumb")
BONES = BODY_BONES + [f"{side}_{finger}_{k}" for side in SIDES for finger in FINGERS for k in (1, 2, 3)]
LANDMARKS = {
    332: "nose", 2800: "left_eye", 6260: "right_eye", 583: "left_ear", 4071: "right_ear", 3387: "left_heel",
    6787: "right_heel", 3216: "left_toe", 3226: "left_toe", 6617: "right_toe", 6624: "right_toe",
}  # fmt: skip
T_POSE = {  # rotation vectors of the left side, in degrees
    "shoulder": (0, 0, 10), "upper_arm": (0, 0, 37), "lower_arm": (0, -9, -9),
    "upper_leg": (0, 0, -3), "foot": (0, 0, 3),
}  # fmt: skip
LEG_SHORTENING, SIZE, ORIGIN = 0.045, 1.04, (0.002, 1.2, 0.04)
BUMP_AT, BUMP_HEIGHT = (0.0, 1.1, 0.2), 0.012  # on the belly, as anatomy for the mannequin to lose


def smplh_arrays(body, shapes=10):
    used, faces = _skin(body)
    basis, joints = body.vertex_basis[: shapes + 1, used].astype(float), body.joint_basis[0].astype(float)
    weights = body.weights[used].astype(float)
    basis[0, :, 2] += BUMP_HEIGHT * np.exp(-((from_bump(basis[0]) / 0.015) ** 2))

    turns = np.zeros_like(joints)
    for name, degrees in T_POSE.items():
        turns[JOINT[f"left_{name}"]], turns[JOINT[f"right_{name}"]] = degrees, np.multiply(degrees, (1, -1, -1))
    transforms = rig.skinning_transforms(*map(torch.from_numpy, (joints, np.radians(turns), np.zeros(3)))).numpy()
    skinning = np.tensordot(weights, transforms, 1)
    basis = np.einsum("vij,bvj->bvi", skinning[..., :3], basis)
    basis[0] += skinning[..., 3]
    joints = np.einsum("kij,kj->ki", transforms[..., :3], joints) + transforms[..., 3]

    places = dict(zip(rig.JOINT_NAMES, joints, strict=True))
    shares = dict(zip(rig.JOINT_NAMES, weights.T, strict=True))
    parents = {name: rig.JOINT_NAMES[parent] for name, parent in zip(rig.JOINT_NAMES, rig.PARENTS, strict=True)}
    for side in SIDES:
        foot, toe = f"{side}_foot", f"{side}_toe"
        places[f"{side}_upper_leg"] = places[f"{side}_upper_leg"] * (0.7, 1, 1)
        places[toe], parents[toe] = np.add(places[foot], (0, -0.05, 0.12)), foot
        shares[toe] = shares[foot] * (basis[0, :, 2] > 0.12)
        shares[foot] = shares[foot] - shares[toe]
    regressor = np.stack([_regressor(basis[0], places[bone]) for bone in BONES])
    basis[0, :, 1] -= np.interp(basis[0, :, 1], (0, 0.8, 1.4), (0, LEG_SHORTENING, 0))
    return {
        "v_template": SIZE * basis[0] - ORIGIN,
        "f": faces.astype(np.uint32),
        "shapedirs": SIZE * basis[1:].transpose(1, 2, 0),
        "posedirs": np.zeros((len(used), 3, 9 * (len(BONES) - 1)), np.float32),
        "J_regressor": regressor,
        "kintree_table": np.array([[2**32 - 1] + [BONES.index(parents[x]) for x in BONES[1:]], range(len(BONES))]),
        "weights": np.stack([shares[bone] for bone in BONES], 1),
    }


def from_bump(vertices):
    """Each vertex's distance from the middle of the bump."""
    middle = vertices[np.linalg.norm((vertices - BUMP_AT) * (1, 1, 0.2), axis=1).argmin()]
    return np.linalg.norm(vertices - middle, axis=1)


def _skin(body):
    """Which of the body's vertices the file holds, in its order, and its faces."""
    used, faces = compacted(largest_pieces(body.faces))
    order, taken = np.arange(len(used)), set()
    tree = KDTree(body.vertex_basis[0, used])
    for number, keypoint in LANDMARKS.items():
        vertex = next(x for x in tree.query(body.keypoint_basis[0, KEYPOINT[keypoint]], 2)[1] if x not in taken)
        taken.add(vertex)
        now_at = np.flatnonzero(order == vertex)[0]
        order[[number, now_at]] = order[[now_at, number]]
    return used[order], np.argsort(order)[faces]


def _regressor(vertices, joint):
    """Weights that sum to one and give the joint from the skin around it."""
    near, row = np.linalg.norm(vertices - joint, axis=1).argsort()[:300], np.zeros(len(vertices))
    row[near] = np.linalg.lstsq(np.c_[vertices[near], np.ones(len(near))].T, np.r_[joint, 1])[0]
    return row
