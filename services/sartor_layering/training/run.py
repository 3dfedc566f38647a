"""From a folder of scans to a network's weights."""

from collections.abc import Sequence
from pathlib import Path

import torch

from sartor.body.loading import load_body
from sartor.devices import chosen_device
from sartor.settings import Settings
from sartor_layering import weight_files
from sartor_layering.backbones.multilayer import BACKBONES, Multilayer
from sartor_layering.compass import Compass
from sartor_layering.network import LayeringNetwork
from sartor_layering.training.bearings import CompassCourse
from sartor_layering.training.loop import Budget, Course, train
from sartor_layering.training.ours import OurCourse
from sartor_layering.training.paper import PaperCourse
from sartor_layering.training.sets import read_set

OURS, COMPASS = "ours", "compass"


def train_layering(
    kind: str,
    data: Sequence[Path],
    work: Path,
    budget: Budget,
    settings: Settings,
    *,
    start: Path | None = None,
    batch_size: int | None = None,
    augment: bool = True,
    seed: int = 0,
) -> bytes:
    """`kind` is OURS, COMPASS or one of BACKBONES. The same `work` folder goes on from where a run stopped."""
    torch.manual_seed(seed)
    course: Course
    body = load_body(settings.cache) if kind == OURS else None
    examples = [example for folder in data for example in read_set(folder, body, work / "charts")]
    if kind == OURS:
        course = OurCourse(LayeringNetwork().to(chosen_device(settings)), examples, batch_size or 3)
    elif kind == COMPASS:
        course = CompassCourse(Compass().to(chosen_device(settings)), examples, batch_size or 24)
    else:
        network = Multilayer(BACKBONES[kind]()).to(chosen_device(settings))
        course = PaperCourse(network, examples, batch_size or 4, augment)
    if start:
        weight_files.loaded(course.network, start)
    train(course, budget, work / f"{kind}.checkpoint", seed)
    return weight_files.to_bytes(course.network)
