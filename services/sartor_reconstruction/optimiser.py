"""The one optimiser, for any surfaces under any loss terms."""

from collections.abc import Iterator, Sequence
from itertools import chain

import torch
from torch import Tensor

from sartor.gradients import gradients_of, known
from sartor.rendering.topology import Topology
from sartor.threads import in_parallel
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Descent, Progress
from sartor_reconstruction.losses import Term
from sartor_reconstruction.surfaces.surface import Figure, Mesh, Surface


def optimise(
    surfaces: Sequence[Surface],
    terms: Sequence[Term],
    descent: Descent,
    progress: Progress,
    others: Sequence[Tensor] = (),
    checkpoints: Checkpoints | None = None,
) -> None:
    """`others` are parameters of the terms themselves."""

    def gradients() -> Iterator[list[Tensor]]:
        """The graph is cut at the meshes, so that the surfaces go forwards and backwards side by side."""
        figure = None
        while True:
            traced = in_parallel(lambda surface: surface.mesh(), surfaces)
            meshes = [Mesh(_leaf(x.posed), x.faces, _leaf(x.anchors), x.strain) for x in traced]
            if figure and all(x.faces is y.faces for x, y in zip(meshes, figure.meshes, strict=True)):
                topology = figure.topology
            else:
                topology = Topology.stacking([x.faces for x in meshes], [len(x.posed) for x in meshes])
            figure = Figure(meshes, torch.cat([mesh.posed for mesh in meshes]), topology)
            leaves = [*(x.posed for x in meshes), *(x.anchors for x in meshes), *others]
            found, count = gradients_of(torch.stack([term(figure) for term in terms]).sum(), leaves), len(meshes)
            own = in_parallel(_pulled_back, surfaces, traced, found[:count], found[count : 2 * count])
            yield [*found[2 * count :], *chain(*own)]

    descent.follow(
        [*others, *(x for surface in surfaces for x in surface.parameters)], gradients(), progress, checkpoints
    )


def _leaf(values: Tensor) -> Tensor:
    return values.detach().requires_grad_()


def _pulled_back(surface: Surface, mesh: Mesh, on_posed: Tensor, on_anchors: Tensor) -> list[Tensor]:
    if not surface.parameters:
        return []
    zero = mesh.strain.new_zeros(())
    return gradients_of(
        mesh.strain + known(zero, mesh.posed, on_posed) + known(zero, mesh.anchors, on_anchors), surface.parameters
    )
