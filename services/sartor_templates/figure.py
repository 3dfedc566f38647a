"""The unknowns of a body fit as one vector, and what follows from them."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial.transform import Rotation
from torch import Tensor

from sartor.body import pose, rig
from sartor.body.model import KEYPOINT_JOINTS, SHAPES, BodyModel
from sartor.geometry.rotations import matrix_of
from sartor.outfit import Layer, Outfit
from sartor.rendering.camera import Camera

SIZES = (3 * rig.BODY_JOINTS, SHAPES, 3, 2, 2)


@dataclass(frozen=True)
class Figure:
    """The camera stays at the origin. The figure stands upright in its own frame, which `tilt` turns."""

    body: BodyModel
    vector: Float[Tensor, "*B P"]

    @property
    def angles(self) -> Float[Tensor, "*B A 3"]:
        return self.vector.split(SIZES, -1)[0].unflatten(-1, (-1, 3))

    @property
    def shape(self) -> Float[Tensor, "*B S"]:
        return self.vector.split(SIZES, -1)[1]

    @property
    def place(self) -> Float[Tensor, "*B 3"]:
        """Of the hips: the tangents of their direction from the camera, and the logarithm of their depth."""
        return self.vector.split(SIZES, -1)[2]

    @property
    def tilt(self) -> Float[Tensor, "*B 2"]:
        """How far the camera looks down, and rolls."""
        return self.vector.split(SIZES, -1)[3]

    @property
    def grips(self) -> Float[Tensor, "*B 2"]:
        return self.vector.split(SIZES, -1)[4]

    def shaped(self, basis: Float[np.ndarray, "C N 3"]) -> Float[Tensor, "*B N 3"]:
        rows = torch.from_numpy(basis).to(self.vector)
        return rows[0] + torch.tensordot(self.shape, rows[1:], 1)

    def upright_transforms(self) -> Float[Tensor, "*B J 3 4"]:
        """Skinning, with the hips at the origin."""
        joints = self.shaped(self.body.joint_basis)
        return rig.skinning_transforms(joints, pose.rotations(self.angles, self.grips), -joints[..., 0, :])

    def keypoints(self, transforms: Float[Tensor, "*B J 3 4"]) -> Float[Tensor, "*B K 3"]:
        carriers = [rig.JOINT[joint] for joint in KEYPOINT_JOINTS.values()]
        return rig.apply(transforms[..., carriers, :, :], self.shaped(self.body.keypoint_basis))

    def to_camera(self) -> Float[Tensor, "*B 3 4"]:
        pitch, roll = self.tilt.unbind(-1)
        turn = matrix_of(torch.stack([pitch, torch.zeros_like(roll), roll], -1))
        x, y, log_depth = self.place.unbind(-1)
        hips = torch.stack([x, y, -torch.ones_like(x)], -1) * log_depth.exp()[..., None]
        return torch.cat([turn, hips[..., None]], -1)

    def wearing(self, layers: tuple[Layer, ...], camera: Camera) -> Outfit:
        """The figure upright and facing +Z, with the camera moved to see it as before."""
        angles = self.angles.detach().cpu().clone()
        heading = np.eye(4)
        heading[:3, :3] = Rotation.from_euler("y", float(angles[0, 1])).as_matrix()
        angles[0, 1] = 0
        to_camera = np.vstack([self.to_camera().detach().cpu().numpy(), (0, 0, 0, 1)]) @ heading
        joints = self.shaped(self.body.joint_basis).detach().cpu().numpy()
        placed = Camera(np.linalg.inv(to_camera), camera.focal, camera.centre, camera.size)
        return Outfit(layers, joints, pose.rotations(angles, self.grips.detach().cpu()).numpy(), -joints[0], placed)
