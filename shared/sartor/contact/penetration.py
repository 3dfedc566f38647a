"""The penetration loss, over contacts that are looked for again every few steps."""

import torch
from jaxtyping import Float
from torch import Tensor

from sartor.contact.finding import GAP, ContactFinder
from sartor.geometry.mesh import vertex_areas

DEEP = 0.01  # past this depth the push stops growing, so one bad contact cannot throw a layer


class Penetration:
    def __init__(self, finder: ContactFinder, every: int, facing_gap: float = GAP) -> None:
        self._finder, self._every, self._facing_gap, self._calls = finder, every, facing_gap, 0

    def loss(self, points: Float[Tensor, "V 3"]) -> Float[Tensor, ""]:
        """The squared depth, integrated over the area."""
        if self._calls % self._every == 0:
            self._search(points)
        self._calls += 1
        ends = points.index_select(0, self._ends).view(-1, 4, 3)
        depth = (self._gap - (ends * self._directions).sum((1, 2))).relu()
        return (self._areas * depth.clamp(max=DEEP) * (2 * depth - depth.clamp(max=DEEP))).sum()

    def _search(self, points: Float[Tensor, "V 3"]) -> None:
        array = points.detach().cpu().numpy()
        if self._calls % (3 * self._every) == 0:
            self._finder.look_across_limbs(array)
        contacts = self._finder.contacts(array, slack=0.006, facing_gap=self._facing_gap)
        self._ends = torch.from_numpy(contacts.ends.ravel()).to(points.device)
        self._directions = points.new_tensor(contacts.shares[..., None] * contacts.normal[:, None])
        self._gap = points.new_tensor(contacts.gap)
        self._areas = points.new_tensor(vertex_areas(array, self._finder.faces)[contacts.ends[:, 0]])
