"""What each preset does."""

from dataclasses import dataclass, replace

from sartor.categories import Category
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor_reconstruction.optimiser import Descent

NONE = Descent(0)
EVERY_LAYER = frozenset(Category)


@dataclass(frozen=True)
class Schedule:
    template: Descent  # of the template surfaces
    dmtet: Descent  # then of DMTet, from where those ended
    texture: Descent  # of the neural texture, where every layer is DMTet
    free: frozenset[Category]  # the layers that become DMTet
    size: int  # pixels
    contact_rounds: int
    levels: int = 10  # of DMTet's hash grid
    # Weights against the silhouette loss.
    cloth_template: float = 0.1
    body_template: float = 0.1
    normals: float = 1.5
    # The SDS terms, as shares of their usual weights.
    cloth_prior: float = 0.0
    human_prior: float = 0.0
    full_priors: bool = False


_S4 = Descent(4000, adam_rate=1e-3)
SCHEDULES = {
    Preset.PREVIEW: Schedule(Descent(16), Descent(12), Descent(10, 3e-3), frozenset(), 448, 6),
    Preset.STANDARD: Schedule(Descent(64), Descent(36), Descent(24, 3e-3), frozenset(), 768, 12),
    Preset.PAPER: Schedule(NONE, _S4, _S4, EVERY_LAYER, 768, 12, 16, cloth_prior=1, human_prior=1, full_priors=True),
}


def schedule_of(options: ReconstructionOptions) -> Schedule:
    schedule = SCHEDULES[options.preset]
    if options.geometry is None:
        return schedule
    return replace(schedule, free=EVERY_LAYER if options.geometry is Geometry.DMTET else frozenset())
