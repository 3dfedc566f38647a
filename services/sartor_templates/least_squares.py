"""Levenberg-Marquardt, over residuals that are worked out for a batch of vectors at once."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor

SETTLED = 1e-3  # a step that takes less than this share off the error is the last

Residuals = Callable[[Float[Tensor, "N P"]], Float[Tensor, "N R"]]


def solve(residuals: Residuals, vector: Float[Tensor, "P"], steps: int) -> Float[Tensor, "P"]:
    damping = 10.0
    for _ in range(steps):
        values, jacobian = linearised(residuals, vector)
        curvature, slope = jacobian.T @ jacobian, jacobian.T @ values
        dampings = damping * torch.tensor([0.2, 1, 5, 25.0]).double()
        damped = curvature + dampings[:, None, None] * torch.eye(len(vector))
        trials = torch.cat([vector - torch.linalg.solve(damped, slope.expand(4, -1)), vector[None]])
        errors = residuals(trials).square().sum(-1)
        best = int(errors.argmin())
        vector, damping = trials[best], float(dampings[best]) if best < 4 else 100 * damping
        if best < 4 and errors[4] - errors[best] < SETTLED * errors[4]:
            break
    return vector


def linearised(residuals: Residuals, vector: Float[Tensor, "P"]) -> tuple[Float[Tensor, "R"], Float[Tensor, "R P"]]:
    """Differences in one batch are far quicker than autograd's Jacobian."""
    step = 1e-6
    values = residuals(vector.double() + step * torch.eye(len(vector) + 1).double()[:, 1:].to(vector.device))
    return values[0], (values[1:] - values[0]).T / step


def robust(residuals: Tensor, scale: float) -> Tensor:
    """Squares to a loss that is quadratic within `scale` and linear beyond."""
    return residuals * (2 / (1 + (1 + (residuals / scale) ** 2).sqrt())).sqrt()
