"""The one optimiser, for any surfaces under any loss terms."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from sartor.rendering.topology import Topology
from sartor_reconstruction.checkpoints import Checkpoints
from sartor_reconstruction.descent import Descent, Progress
from sartor_reconstruction.losses import Term
from sartor_reconstruction.surfaces.surface import Figure, Surface


def optimise(
    surfaces: Sequence[Surface],
    terms: Sequence[Term],
    descent: Descent,
    progress: Progress,
    others: Sequence[Tensor] = (),
    checkpoints: Checkpoints | None = None,
) -> None:
    """`others` are parameters of the terms themselves."""

    def losses() -> Iterator[Tensor]:
        figure = None
        while True:
            meshes = [surface.mesh() for surface in surfaces]
            if figure and all(x.faces is y.faces for x, y in zip(meshes, figure.meshes, strict=True)):
                topology = figure.topology
            else:
                topology = Topology.stacking([x.faces for x in meshes], [len(x.posed) for x in meshes])
            figure = Figure(meshes, torch.cat([mesh.posed for mesh in meshes]), topology)
            yield torch.stack([*(term(figure) for term in terms), *(mesh.strain for mesh in meshes)]).sum()

    descent.run([*others, *(x for surface in surfaces for x in surface.parameters)], losses(), progress, checkpoints)
