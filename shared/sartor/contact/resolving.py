"""Moves layers out of one another, smoothly and as little as it can."""

from dataclasses import replace

import numpy as np

from sartor.body import rig
from sartor.contact import kernels
from sartor.contact.finding import ContactFinder
from sartor.geometry.mesh import Points, Scalars
from sartor.outfit import Layer, Outfit

SWEEPS = 6  # between searches for contacts
FLESH = 0.1  # how readily the body gives way, against 1 for cloth


def untangled(outfit: Outfit, rounds: int = 10) -> Outfit:
    """Frees the rest pose and then the photo's pose, whose corrections go into each layer's morph."""
    finder = ContactFinder(outfit.layers)
    outfit = nested(outfit, rounds, finder)
    mobility = mobility_of(finder, outfit.layers[0])
    posed = np.vstack([outfit.posed(layer) for layer in outfit.layers])
    moves = separated(finder, posed, mobility, rounds) - posed
    layers = (
        replace(x, morph=x.morph + outfit.unposed(x, moves[finder.layer == k])) for k, x in enumerate(outfit.layers)
    )
    return replace(outfit, layers=tuple(layers))


def mobility_of(finder: ContactFinder, body: Layer) -> Scalars:
    mobility = np.ones(len(finder.layer))
    mobility[finder.layer == 0] = FLESH * (1 - rig.share(body.weights, "head", "left_hand", "right_hand"))
    return mobility


def nested(outfit: Outfit, rounds: int, finder: ContactFinder | None = None) -> Outfit:
    """Frees the rest pose alone. The body does not move."""
    finder = finder or ContactFinder(outfit.layers)
    rest = separated(finder, np.vstack([x.vertices for x in outfit.layers]), (finder.layer > 0).astype(float), rounds)
    layers = (replace(x, vertices=rest[finder.layer == k].astype(np.float32)) for k, x in enumerate(outfit.layers))
    return replace(outfit, layers=tuple(layers))


def separated(finder: ContactFinder, start: Points, mobility: Scalars, rounds: int) -> Points:
    """Projects onto the contacts, and in between spreads each push over its neighbours, less as it settles."""
    start, neighbours = start.astype(np.float64), finder.averaging
    points = start.copy()
    for number in range(rounds):
        if number % 4 == 0:
            finder.look_across_limbs(points)
        contacts = finder.contacts(points)
        rates = 0.7 * min(1.0, (rounds - 1 - number) / 3) * (mobility > 0)
        for _ in range(SWEEPS):
            kernels.spread(points, start, rates, neighbours.indptr, neighbours.indices)
            for _ in range(2):
                kernels.project(points, mobility, contacts.ends, contacts.shares, contacts.normal, contacts.gap)
    return points
