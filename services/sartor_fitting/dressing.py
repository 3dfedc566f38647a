"""A try-on: garments of other outfits on a person, in that person's pose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sartor.body.rig import SIDES
from sartor.categories import CLOTH
from sartor.contact.finding import TUBES
from sartor.contact.resolving import untangled
from sartor.garments.parameters import POCKETS
from sartor.outfit import Layer, Outfit
from sartor_fitting.arms import Arms, swung
from sartor_fitting.grading import graded
from sartor_fitting.hanging import Hanging, kept_morph
from sartor_fitting.hoops import Hoop
from sartor_fitting.stacking import stacked
from sartor_fitting.wardrobe import Piece, chosen

ROUNDS = 8
PRESSED = 0.01  # metres by which a hand may press into new cloth


def tried_on(person: Outfit, batches: Sequence[Sequence[Piece]], tuck: bool) -> Outfit:
    """The body keeps its texture, and so its base layer wherever the old clothes hid it."""
    body, pieces = person.layers[0], chosen(person, batches, tuck)
    garments = [x.layer if x.source is person else graded(x.layer, x.source.layers[0], body) for x in pieces]
    garments, pocketed = _with_pockets(garments, pieces, person)
    outfit = replace(person, layers=(body, *garments))
    if not all(x.was_worn_with(Piece(body, person)) for x in pieces) or tuck:
        outfit = stacked(outfit)

    # An arm that touched the old clothes may touch the new ones as much, unless it has lost its pocket.
    before = Arms(person).overlaps(person.rotations)
    allowed = [PRESSED + (max(x, 0) if pocketed.get(side, True) else 0) for side, x in zip(SIDES, before, strict=True)]
    outfit = replace(outfit, rotations=swung(outfit.rotations, Arms(outfit).swings(outfit.rotations, allowed)))

    layers = [replace(body, morph=kept_morph(body, person.rotations, outfit.rotations))]
    for number, (piece, layer) in enumerate(zip(pieces, outfit.layers[1:], strict=True), 1):
        morph = kept_morph(piece.layer, piece.source.rotations, outfit.rotations)
        if piece.source is not person and layer.category in CLOTH:
            moves = Hanging.of(piece.layer, piece.source).sag(outfit.skinning(layer)[..., :3].numpy())
            if layer.category in TUBES and not np.allclose(piece.source.rotations, outfit.rotations):
                moves += Hoop(outfit, number).let_out(
                    outfit.posed(replace(layer, morph=morph)) + moves, outfit.posed(body)
                )
            morph = morph + outfit.unposed(layer, moves)
        layers.append(replace(layer, morph=morph.astype(np.float32)))
    return untangled(replace(outfit, layers=tuple(layers)), ROUNDS).grounded()


def _with_pockets(garments: list[Layer], pieces: list[Piece], person: Outfit) -> tuple[list[Layer], dict[str, bool]]:
    """Only the person's own clothes keep a hand in a pocket. Also tells, of each hand that had one, if it still has."""
    own = Piece(person.layers[0], person)
    undisturbed = all(x.was_worn_with(own) for x in pieces if x.category in CLOTH)
    if not undisturbed:
        garments = [
            replace(x, parameters={k: v for k, v in x.parameters.items() if k not in POCKETS.values()})
            for x in garments
        ]
    held = [side for side, name in POCKETS.items() if any(x.parameters.get(name) for x in person.layers)]
    return garments, dict.fromkeys(held, undisturbed)
