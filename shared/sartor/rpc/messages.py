"""The library's types as API messages, and back."""

from sartor.categories import Category
from sartor.errors import BadInputError
from sartor.options import Geometry, Preset, ReconstructionOptions
from sartor.v1 import types_pb2

MIN_HEIGHT_M = 0.5
MAX_HEIGHT_M = 2.5
MAX_INT32 = 2**31 - 1

_CATEGORIES = {types_pb2.Category.Value(f"CATEGORY_{category.name}"): category for category in Category}
_PRESETS = {types_pb2.Preset.Value(f"PRESET_{preset.name}"): preset for preset in Preset}
_GEOMETRIES = {types_pb2.Geometry.Value(f"GEOMETRY_{x.name if x else 'UNSPECIFIED'}"): x for x in (None, *Geometry)}


def category_to_message(category: Category) -> types_pb2.Category.ValueType:
    return next(number for number, known in _CATEGORIES.items() if known == category)


def category_from_message(number: int) -> Category:
    if number not in _CATEGORIES:
        raise _invalid(f"{number} is not a category.")
    return _CATEGORIES[types_pb2.Category.ValueType(number)]


def category_named(label: str) -> Category:
    if label.upper() not in Category.__members__:
        raise _invalid(f"{label[:40]!r} is not one of the categories {', '.join(x.label for x in Category)}.")
    return Category[label.upper()]


def options_to_message(options: ReconstructionOptions) -> types_pb2.ReconstructionOptions:
    _check(options)
    return types_pb2.ReconstructionOptions(
        preset=next(number for number, known in _PRESETS.items() if known == options.preset),
        height_m=options.height_m,
        only=[category_to_message(category) for category in options.only],
        person=options.person,
        seed=options.seed,
        geometry=next(number for number, known in _GEOMETRIES.items() if known == options.geometry),
    )


def options_from_message(message: types_pb2.ReconstructionOptions) -> ReconstructionOptions:
    """Messages that ask for the same thing give equal options."""
    preset = _PRESETS.get(message.preset or types_pb2.PRESET_STANDARD)
    if preset is None:
        raise _invalid(f"{message.preset} is not a preset.")
    if message.geometry not in _GEOMETRIES:
        raise _invalid(f"{message.geometry} is not a geometry.")
    options = ReconstructionOptions(
        preset=preset,
        height_m=message.height_m if message.HasField("height_m") else None,
        only=tuple(sorted({category_from_message(number) for number in message.only})),
        person=message.person,
        seed=message.seed,
        geometry=_GEOMETRIES[message.geometry],
    )
    _check(options)
    return options


def _check(options: ReconstructionOptions) -> None:
    if options.height_m is not None and not MIN_HEIGHT_M <= options.height_m <= MAX_HEIGHT_M:
        raise _invalid(f"The height must be from {MIN_HEIGHT_M} to {MAX_HEIGHT_M} m, not {options.height_m:g} m.")
    if Category.BODY in options.only:
        raise _invalid("The body is always kept: `only` names the layers to keep beside it.")
    if (options.preset, options.geometry) == (Preset.PAPER, Geometry.TEMPLATE):
        raise _invalid("The `paper` preset fits DMTet, so it cannot be given the `template` geometry.")
    for name, value in (("person", options.person), ("seed", options.seed)):
        if not 0 <= value <= MAX_INT32:
            raise _invalid(f"`{name}` must be from 0 to {MAX_INT32}, not {value}.")


def _invalid(message: str) -> BadInputError:
    return BadInputError("INVALID_OPTION", message)
