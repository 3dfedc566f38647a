"""Reads joint rotations as the anatomical angles of `body.pose`."""

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from sartor.body import pose
from sartor.body.rig import BODY_JOINTS
from sartor.geometry.mesh import unit


def anatomical_angles(rotations: Float[np.ndarray, "J 3"]) -> Float[np.ndarray, "A 3"]:
    """The inverse of `pose.rotations`, leaving out the fingers."""
    one_radian_each = torch.eye(3)[:, None].expand(-1, BODY_JOINTS, -1)
    bend, along, lift = unit(pose.rotations(one_radian_each)[:, :BODY_JOINTS].numpy())
    whole = Rotation.from_rotvec(rotations[:BODY_JOINTS])
    quaternions = whole.as_quat(canonical=True)
    twist = 2 * np.arctan2((quaternions[:, :3] * along).sum(1), quaternions[:, 3])
    untwist = Rotation.from_rotvec(-twist[:, None] * along)
    swing = np.vstack([(untwist * whole)[0].as_rotvec(), (whole * untwist)[1:].as_rotvec()])
    return np.stack([(swing * bend).sum(1), twist, (swing * lift).sum(1)], 1)
