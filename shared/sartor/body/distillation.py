"""Builds our body model from another: linear shapes at one height, a smooth torso, keypoints and a suit."""

from abc import ABC, abstractmethod

import numpy as np
from jaxtyping import Float, Int

from sartor.body import rig
from sartor.body.model import HEIGHT, KEYPOINT_JOINTS, SHAPES, BodyModel
from sartor.body.rig import JOINT, JOINT_NAMES, SIDES, Weights
from sartor.geometry.mesh import Faces, Points, blurred, components, ramp, unique_edges, vertex_areas
from sartor.geometry.remeshing import remesh

SAMPLES = 192
SUIT_SPACING = 0.016
NEGLIGIBLE_VARIANCE = 1e-9  # as a share of the first component's

VertexSets = Float[np.ndarray, "N V 3"]
JointSets = Float[np.ndarray, "N J 3"]
Landmarks = dict[str, Float[np.ndarray, "N 3"]]


class Source(ABC):
    """Someone else's model of bodies, on our rig and in our axes."""

    name: str
    faces: Faces
    weights: Weights

    @abstractmethod
    def adults(self, count: int, random: np.random.Generator) -> tuple[VertexSets, JointSets]:
        """Random bodies in our rest pose, of any height."""

    @abstractmethod
    def landmarks(self, vertex_basis: VertexSets, joint_basis: JointSets) -> Landmarks:
        """COCO's keypoints, with each foot's `heel`, `big_toe` and `small_toe`."""

    @abstractmethod
    def uv(self, mean: Points) -> Float[np.ndarray, "F 3 2"]:
        """Texture coordinates of each face's corners."""


def distil(source: Source) -> BodyModel:
    faces, weights = source.faces, source.weights
    vertices, joints = source.adults(SAMPLES, np.random.default_rng(0))
    floor = vertices[..., 1].min(1)[:, None, None] * (0, 1, 0)
    scale = HEIGHT / np.ptp(vertices[..., 1], axis=1)[:, None, None]
    vertex_basis, joint_basis = _principal_shapes((vertices - floor) * scale, (joints - floor) * scale, faces)
    keypoint_basis = _keypoints(source.landmarks(vertex_basis, joint_basis), joint_basis)
    vertex_basis = _mannequin(vertex_basis, joint_basis[0], faces, weights)
    covered = rig.share(weights, "head", "left_hand", "right_hand", "left_foot", "right_foot") < 0.5
    suit, suit_faces = remesh(vertex_basis[0], faces[covered[faces].all(1)], SUIT_SPACING)
    return BodyModel(
        source=source.name,
        vertex_basis=vertex_basis.astype(np.float32),
        joint_basis=joint_basis.astype(np.float32),
        keypoint_basis=keypoint_basis.astype(np.float32),
        faces=faces,
        uv=source.uv(vertex_basis[0]).astype(np.float32),
        weights=weights,
        suit_basis=np.stack([suit @ row for row in vertex_basis]).astype(np.float32),
        suit_faces=suit_faces,
        suit_weights=(suit @ weights).astype(np.float32),
    )


def merged_weights(
    kept: list[int], parents: list[int], bones: Int[np.ndarray, "V I"], shares: Float[np.ndarray, "V I"]
) -> Weights:
    """`kept` is the source's bone for each of our joints. Any other gives its weight to its nearest kept ancestor."""
    joint_of: list[int] = []
    for bone, parent in enumerate(parents):
        joint_of.append(kept.index(bone) if bone in kept else joint_of[parent])
    weights = np.zeros((len(bones), len(JOINT_NAMES)))
    np.add.at(weights, (np.arange(len(bones))[:, None], np.array(joint_of)[bones]), shares)
    return rig.limited(weights)


def _principal_shapes(
    vertices: VertexSets, joints: JointSets, faces: Faces
) -> tuple[Float[np.ndarray, "B V 3"], Float[np.ndarray, "B J 3"]]:
    """Weighted by area, or the dense face and fingers would take most components."""
    mean = vertices.mean(0)
    spread = ((vertices - mean) * np.sqrt(vertex_areas(mean, faces))[:, None]).reshape(SAMPLES, -1)
    variances, mixes = (x[..., : -SHAPES - 1 : -1].T for x in np.linalg.eigh(spread @ spread.T))
    mixes[variances < NEGLIGIBLE_VARIANCE * variances[0]] = 0  # a source with fewer shapes leaves only noise here
    mixes *= np.sign(mixes[:, :1]) / np.sqrt(SAMPLES)  # an eigenvector's sign differs between libraries
    mixes = np.vstack([np.full(SAMPLES, 1 / SAMPLES), mixes])
    return np.tensordot(mixes, vertices, 1), np.tensordot(mixes, joints, 1)


def _keypoints(landmarks: Landmarks, joint_basis: JointSets) -> Float[np.ndarray, "N K 3"]:
    named = {name: basis.copy() for name, basis in landmarks.items()}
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
