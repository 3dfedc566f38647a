"""Where each prior comes from."""

from pathlib import Path

from sartor.errors import MissingModelError
from sartor.guidance.queries import Model
from sartor.hub import fetch_chosen, loading
from sartor.settings import NO_CLOTH_DIFFUSION, Settings
from sartor_guidance.compact import CompactPrior
from sartor_guidance.prior import Prior

SHIPPED = Path(__file__).parent / "weights"


def configured(settings: Settings) -> list[Model]:
    return [model for model in Model if settings.cloth_diffusion or not model.full]


def load_prior(model: Model, settings: Settings) -> Prior:
    if model not in configured(settings):
        raise MissingModelError("MODEL_MISSING", NO_CLOTH_DIFFUSION)
    kind = "cloth" if model.cloth else "human"
    if model.full:
        return _full(settings, _chosen(f"{kind}_diffusion", settings))
    folder = getattr(settings, f"compact_{kind}_diffusion") or SHIPPED / kind
    if not (folder / "config.json").is_file():  # diffusers would take it for a name on the hub
        raise MissingModelError("MODEL_MISSING", f"{folder} holds no model: `sartor train {kind}-diffusion` makes one")
    with loading(folder, f"`sartor train {kind}-diffusion` makes it again"):
        return CompactPrior(folder)


def untrained_prior(settings: Settings, *, full: bool) -> Prior:
    return _full(settings, None) if full else CompactPrior(None)


def pull(settings: Settings) -> None:
    if settings.cloth_diffusion:
        for setting in ("stable_diffusion", "human_diffusion", "cloth_diffusion"):
            _chosen(setting, settings)


def _full(settings: Settings, control: Path | None) -> Prior:
    from sartor_guidance.full import FullPrior  # transformers is slow to import

    base = _chosen("stable_diffusion", settings)
    with loading(f"{base} with {control}", "see the full priors in docs/guidance.md"):
        return FullPrior(base, control)


def _chosen(setting: str, settings: Settings) -> Path:
    return fetch_chosen(getattr(settings, setting), f"SARTOR_{setting.upper()}", settings.cache)
