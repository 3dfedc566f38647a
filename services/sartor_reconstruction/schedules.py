"""What each preset does."""

from dataclasses import dataclass, replace

from sartor.categories import Category
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor_reconstruction.descent import Descent

NONE = Descent(0)
EVERY_LAYER = frozenset(Category)


@dataclass(frozen=True)
class Schedule:
    template: Descent  # of the template surfaces
    dmtet: Descent  # then of DMTet, from where those ended
    texture: Descent  # of the neural texture
    free: frozenset[Category]  # the layers that become DMTet
    size: int  # pixels
    contact_rounds: int
    coarse_steps: int = 0  # of the template surfaces, at half that size
    template_every: int = 4  # steps between the template losses
    hoods: bool = True  # a garment whose hood is up becomes DMTet too
    moves_body: bool = True  # as a template surface
    levels: int = 10  # of DMTet's hash grid
    # Weights against the silhouette loss.
    cloth_template: float = 0.1
    body_template: float = 0.1
    normals: float = 1.5
    # The SDS terms, as shares of their usual weights.
    cloth_prior: float = 0.0
    human_prior: float = 0.0
    full_priors: bool = False

    @property
    def guided(self) -> bool:
        return bool(self.cloth_prior or self.human_prior)


_S4 = Descent(4000, adam_rate=1e-3)
SCHEDULES = {
    Preset.PREVIEW: Schedule(
        Descent(14), NONE, NONE, frozenset(), 448, 6, hoods=False, moves_body=False, cloth_template=0
    ),
    Preset.STANDARD: Schedule(Descent(64), Descent(16), NONE, frozenset({Category.HAIR, Category.SHOES}), 768, 12, 24),
    Preset.PAPER: Schedule(
        NONE,
        _S4,
        _S4,
        EVERY_LAYER,
        768,
        12,
        template_every=1,
        levels=16,
        cloth_prior=1,
        human_prior=1,
        full_priors=True,
    ),
}
# With `Geometry.DMTET`: its descent, and the neural texture's.
ALL_DMTET = {
    Preset.PREVIEW: (Descent(12), Descent(8, 1e-2)),
    Preset.STANDARD: (Descent(32), Descent(16, 1e-2)),
    Preset.PAPER: (_S4, _S4),
}


def schedule_of(options: ReconstructionOptions) -> Schedule:
    schedule = SCHEDULES[options.preset]
    if options.geometry is Geometry.DMTET:
        dmtet, texture = ALL_DMTET[options.preset]
        return replace(schedule, dmtet=dmtet, texture=texture, free=EVERY_LAYER, hoods=True)
    return replace(schedule, free=frozenset(), hoods=False) if options.geometry is Geometry.TEMPLATE else schedule
