"""The penetration loss, over contacts that are looked for again every few steps."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import huber_loss

from sartor.contact.finding import GAP, ContactFinder
from sartor.geometry.mesh import vertex_areas
from sartor.gradients import SparseMap, rows_of

DEEP = 0.01  # past this depth the push stops growing, so one bad contact cannot throw a layer


class Penetration:
    def __init__(self, finder: ContactFinder, every: int, facing_gap: float = GAP) -> None:
        self._finder, self._every, self._facing_gap, self._calls = finder, every, facing_gap, 0

    def loss(self, points: Float[Tensor, "V 3"]) -> Float[Tensor, ""]:
        """The squared depth, integrated over the area."""
        if self._calls % self._every == 0:
            self._search(points)
        self._calls += 1
        depth = (self._gap - self._heights(points.reshape(-1))).relu()
        return self._areas @ huber_loss(depth, torch.zeros_like(depth), "none", DEEP)

    def _search(self, points: Float[Tensor, "V 3"]) -> None:
        array = points.detach().cpu().numpy()
        if self._calls % (3 * self._every) == 0:
            self._finder.look_across_limbs(array)
        contacts = self._finder.contacts(array, slack=0.006, facing_gap=self._facing_gap)
        slopes, columns = (
            contacts.shares[..., None] * contacts.normal[:, None],
            3 * contacts.ends[..., None] + np.arange(3),
        )
        self._heights = SparseMap(rows_of(slopes.reshape(-1, 12), columns, array.size), points.device)
        self._gap = points.new_tensor(contacts.gap)
        self._areas = points.new_tensor(2 * vertex_areas(array, self._finder.faces)[contacts.ends[:, 0]])
