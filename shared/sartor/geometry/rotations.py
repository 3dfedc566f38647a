"""Differentiable rotations with no branch on their values, so a GPU is never waited for. Quaternions are x, y, z, w."""

import torch
from jaxtyping import Float
from torch import Tensor

TINY = 1e-12  # keeps the gradient finite at no rotation


def matrix_of(vector: Float[Tensor, "*B 3"]) -> Float[Tensor, "*B 3 3"]:
    angle, identity = _length(vector)[..., None], torch.eye(3, dtype=vector.dtype, device=vector.device)
    axis = vector[..., None, :] / angle
    across = torch.linalg.cross(*torch.broadcast_tensors(identity, axis))
    return angle.cos() * identity + angle.sin() * across + 2 * (angle / 2).sin().square() * axis.mT * axis


def quaternion_of(vector: Float[Tensor, "*B 3"]) -> Float[Tensor, "*B 4"]:
    angle = _length(vector)
    return torch.cat([vector * ((angle / 2).sin() / angle), (angle / 2).cos()], -1)


def product_as_vector(first: Float[Tensor, "*B 4"], second: Float[Tensor, "*B 4"]) -> Float[Tensor, "*B 3"]:
    """The second and then the first, the shorter way round."""
    (u, a), (v, b) = first.split(3, -1), second.split(3, -1)
    axis, cosine = a * v + b * u + torch.linalg.cross(u, v), a * b - (u * v).sum(-1, keepdim=True)
    sine = _length(axis)
    return axis * (2 * torch.atan2(sine, cosine.abs()).copysign(cosine) / sine)


def _length(vector: Float[Tensor, "*B 3"]) -> Float[Tensor, "*B 1"]:
    return (vector.square().sum(-1, keepdim=True) + TINY).sqrt()
