"""Plays a clip on an outfit: the joints follow it, and morph targets carry the drape and contact of its poses."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from sartor.body.rig import BODY_JOINTS
from sartor.contact.finding import TUBES, ContactFinder
from sartor.contact.resolving import mobility_of, separated
from sartor.drape.creases import Creases
from sartor.errors import BadInputError
from sartor.formats.bvh import Clip
from sartor.garments.parameters import POCKETS
from sartor.geometry.mesh import Indices
from sartor.motion.animation import Animation, Corrections
from sartor.motion.retargeting import Motion, retarget
from sartor.outfit import Outfit
from sartor_fitting.arms import Arms, swung
from sartor_fitting.hanging import Hanging
from sartor_fitting.hoops import Hoop

MOST_SECONDS, MOST_KEYS = 60, 600
KEY_TURN = np.radians(12)  # of any joint, after which the contacts are solved again
ARM_KEYS_A_SECOND, ROOM_FOR_ARMS = 15, 0.0
ROUNDS, MEMORY = 4, 0.6  # of the contacts at each key, and how much of the key before they start from
MOST_TARGETS, TOLERANCE = 32, 0.0004  # for each layer, and the mean error in metres that fewer may leave


def animated(outfit: Outfit, clip: Clip, progress: Callable[[float], None]) -> Animation:
    if (seconds := (len(clip.rotations) - 1) * clip.frame_time) > MOST_SECONDS:
        raise BadInputError("MOTION_TOO_LONG", f"The clip lasts {seconds:.0f} s, and the limit is {MOST_SECONDS} s.")
    return played(outfit, retarget(clip, outfit.joints), progress)


def played(outfit: Outfit, motion: Motion, progress: Callable[[float], None] = lambda done: None) -> Animation:
    soles = min(layer.vertices[:, 1].min() for layer in outfit.layers)
    motion = replace(motion, rotations=_with_arms_clear(outfit, motion), translation=motion.translation - (0, soles, 0))
    keys = _keys(motion)
    morphs = _morphs(outfit, motion.rotations[keys], progress)
    ends = np.cumsum([len(layer.vertices) for layer in outfit.layers])
    return Animation(motion, keys, tuple(map(_compressed, np.split(morphs, ends[:-1], 1))))


def _with_arms_clear(outfit: Outfit, motion: Motion) -> Float[np.ndarray, "T J 3"]:
    arms, frames = Arms(outfit), np.arange(len(motion.rotations))
    keys = np.union1d(frames[:: max(round(1 / ARM_KEYS_A_SECOND / motion.frame_time), 1)], [*frames[:2], frames[-1]])
    swings = np.stack([arms.swings(motion.rotations[key], [ROOM_FOR_ARMS] * 2) for key in keys])
    swings = 1.1 * gaussian_filter1d(swings, 1.0, axis=0)  # smoothing lowers the peaks
    return swung(motion.rotations, make_interp_spline(keys, swings, min(len(keys) - 1, 1))(frames))


def _keys(motion: Motion) -> Indices:
    """The last frame before each one in which a joint has turned too far since the key before."""
    quaternions = Rotation.from_rotvec(motion.rotations[:, 1:BODY_JOINTS]).as_quat()
    turn = KEY_TURN
    while True:
        keys = [0]
        for frame in range(1, len(quaternions)):
            if np.abs((quaternions[frame] * quaternions[keys[-1]]).sum(1)).min() < np.cos(turn / 2):
                keys.append(max(frame - 1, keys[-1] + 1))
        if len(keys) < MOST_KEYS:
            return np.union1d(keys, len(quaternions) - 1)
        turn *= 1.3


def _morphs(
    outfit: Outfit, poses: Float[np.ndarray, "N J 3"], progress: Callable[[float], None]
) -> Float[np.ndarray, "N V 3"]:
    """Each pose starts from the last one's contacts, so that a leg stays inside the skirt that it pushes."""
    layers = [replace(x, parameters=x.parameters | dict.fromkeys(POCKETS.values(), 0.0)) for x in outfit.layers]
    finder, rest = ContactFinder(layers), np.vstack([x.vertices for x in layers]).astype(np.float64)
    mobility, weights = mobility_of(finder, layers[0]), sparse.csr_array(np.vstack([x.weights for x in layers]))
    hangings = [vars(Hanging.of(layer, outfit)).values() for layer in layers]
    hanging = Hanging(*map(np.concatenate, zip(*hangings, strict=True)))
    hoops = [(finder.layer == k, Hoop(outfit, k)) for k, x in enumerate(layers) if x.category in TUBES]
    creases = Creases(rest, finder.faces, finder.averaging, mobility > 0.05)
    morphs, pushes = np.empty((len(poses), *rest.shape), np.float32), np.zeros_like(rest)
    for number, rotations in enumerate(poses):
        transforms = replace(outfit, rotations=rotations, translation=np.zeros(3)).transforms
        skinning = (weights @ transforms.flatten(1).double().numpy()).reshape(-1, 3, 4)
        turn, unturn = skinning[..., :3], torch.linalg.inv(torch.from_numpy(skinning[..., :3])).numpy()
        skinned = np.einsum("vij,vj->vi", turn, rest) + skinning[..., 3]
        draped = creases.filled(skinned, turn) + hanging.sag(turn)
        for own, hoop in hoops:
            draped[own] += hoop.let_out(draped[own], draped[finder.layer == 0])
        start = draped + MEMORY * np.einsum("vij,vj->vi", turn, finder.averaging @ pushes)
        points = separated(finder, start, mobility, ROUNDS)
        morphs[number], pushes = (np.einsum("vij,vj->vi", unturn, points - x) for x in (skinned, draped))
        progress((number + 1) / len(poses))
    return morphs


def _compressed(morphs: Float[np.ndarray, "N V 3"]) -> Corrections:
    """The fewest principal components that are within the tolerance. Weights stay between -1 and 1."""
    rows = morphs.reshape(len(morphs), -1)
    energies, weights = (x[..., ::-1] for x in np.linalg.eigh(rows @ rows.T))
    left_out = np.cumsum(energies[::-1])[::-1] / (len(morphs) * morphs.shape[1])
    weights = weights[:, : np.clip((left_out > TOLERANCE**2).sum(), 1, MOST_TARGETS)]
    scales = np.abs(weights).max(0)
    return Corrections(((weights * scales).T @ rows).reshape(-1, *morphs.shape[1:]), weights / scales)
