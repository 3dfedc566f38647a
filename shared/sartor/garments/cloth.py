"""Shapes the blanks to one body as cloth would lie: over hollows, and falling from what sticks out."""

from dataclasses import replace

import numpy as np

from sartor.body import rig
from sartor.body.model import BodyModel, Shape, shaped
from sartor.body.rig import JOINT, SIDES
from sartor.garments import blanks
from sartor.garments.parameters import ARMPIT, CROTCH, HIP, KNEE, WAIST
from sartor.garments.shell import Shell
from sartor.geometry.mesh import (
    Edges,
    Points,
    Scalars,
    edges_within,
    ramp,
    smoothed,
    unique_edges,
    unit,
    vertex_normals,
)
from sartor.geometry.sections import Axis, Sections

GAP = 0.005  # between the skin and the tightest cloth
FLARE_DEPTH = 1.35  # hips are wider than deep, and a full skirt is round
UP = np.array([0.0, 1, 0])
HEIGHTS = np.arange(0.0, 1.5, 0.02)


def gown(body: BodyModel, shape: Shape) -> Shell:
    """What tops, outerwear, dresses and skirts are cut from."""
    blank, suit, joints = blanks.gown(body), shaped(body.suit_basis, shape), shaped(body.joint_basis, shape)
    standard, weights = blank.on(body.suit_basis[0]), blank.blend @ body.suit_weights
    reach, height = blanks.reach(body, standard, weights), standard[:, 1]
    edges = unique_edges(blank.faces)[0]
    points = _taut(blank.on(suit), blank, edges)
    on_arm = ramp(blanks.arm_share(weights), 0.3, 0.9)

    axis = _trunk_axis(joints)
    hull = Sections.of(suit, edges_within(body.suit_faces, blanks.arm_share(body.suit_weights) < 0.3), axis, HEIGHTS)
    skirted = np.where(HEIGHTS[:, None] < WAIST, hull.support, -1.0)
    fitted = replace(hull, support=np.maximum(hull.support, replace(hull, support=skirted).hanging(0.04).support))
    on_trunk = (1 - on_arm) * ramp(height, ARMPIT + 0.12, ARMPIT) * ramp(reach, 0.0, -0.05)
    points += _out_to(points, axis, fitted.bridged(2), on_trunk)
    drape = _out_to(points, axis, fitted.hanging(0.03), on_trunk)

    sleeve_drape = np.zeros_like(points)
    for side in SIDES:
        arm = Axis(joints[JOINT[f"{side}_upper_arm"]], -blanks.arm_direction(joints, side))
        own = rig.share(body.suit_weights, f"{side}_upper_arm") > 0.7
        sleeve = Sections.of(suit, edges_within(body.suit_faces, own), arm, np.arange(-0.44, -0.11, 0.02))
        on_sleeve = rig.share(weights, f"{side}_upper_arm") * ramp(reach, 0.08, 0.16)
        points += _out_to(points, arm, sleeve.bridged(3), on_sleeve)
        sleeve_drape += _out_to(points, arm, sleeve.hanging(0.03), on_sleeve)

    points = smoothed(points, edges, 2, 0.5 * (reach < 0.2) * (height < ARMPIT + 0.1) * (height > HIP - 0.1))
    normals = unit(smoothed(vertex_normals(points, blank.faces), edges, 12))
    # Cloth rests on what faces up, and has no room in the armpit.
    free = (1 - 0.7 * ramp(normals[:, 1], 0.2, 0.8)) * (1 - 0.8 * ramp(-normals[:, 1], 0.3, 0.8) * (reach < 0.2))
    fall = np.logaddexp(0, (WAIST - 0.02 - height) / 0.02) * 0.02
    outward = axis.outward(axis.coordinates(points)[1]) * (1, 1, FLARE_DEPTH)
    eases = {
        "ease": normals * (free * (1 - on_arm))[:, None],
        "drape": drape,
        "flare": outward * (fall * (1 - on_arm))[:, None],
        "sleeve_ease": normals * (free * on_arm)[:, None],
        "sleeve_drape": sleeve_drape,
    }
    eases = {name: smoothed(move, edges, 4) for name, move in eases.items()}
    weights = blanks.softened(blank, blanks.tube_weights(standard, weights))
    return Shell(points, eases, weights, np.c_[standard, reach], blank.faces)


def trousers(body: BodyModel, shape: Shape) -> Shell:
    blank, suit, joints = blanks.trousers(body), shaped(body.suit_basis, shape), shaped(body.joint_basis, shape)
    standard, edges = blank.on(body.suit_basis[0]), unique_edges(blank.faces)[0]
    height = standard[:, 1]
    points = _taut(blank.on(suit), blank, edges)
    axis = _trunk_axis(joints)
    seat = Sections.of(suit, edges_within(body.suit_faces, blanks.arm_share(body.suit_weights) < 0.3), axis, HEIGHTS)
    points += _out_to(points, axis, seat.bridged(1), ramp(height, CROTCH, HIP + 0.03))

    drape, flare = np.zeros_like(points), np.zeros_like(points)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        hip, ankle = joints[JOINT[f"{side}_upper_leg"]], joints[JOINT[f"{side}_foot"]]
        leg = Axis(ankle, unit(hip + np.array([0, 0, 0.01]) - ankle))
        own = (sign * body.suit_basis[0, :, 0] > 0) & (body.suit_basis[0, :, 1] < CROTCH)
        sections = Sections.of(suit, edges_within(body.suit_faces, own), leg, np.arange(0.06, 0.7, 0.02))
        on_leg = (sign * standard[:, 0] > 0) * ramp(height, CROTCH, CROTCH - 0.1)
        points += _out_to(points, leg, sections.bridged(3), on_leg)
        drape += _out_to(points, leg, sections.hanging(0.03), on_leg)
        flare += leg.outward(leg.coordinates(points)[1]) * (on_leg * np.maximum(KNEE + 0.15 - height, 0))[:, None]

    points = smoothed(points, edges, 6, ramp(np.abs(height - CROTCH - 0.03), 0.12, 0.04))
    normals = unit(smoothed(vertex_normals(points, blank.faces), edges, 8))
    between_legs = ramp(np.abs(standard[:, 0]), 0.08, 0.02) * ramp(height, HIP, CROTCH)
    ease = normals * ramp(height, WAIST + 0.06, HIP)[:, None]
    eases = {"ease": ease, "drape": drape, "flare": flare}
    eases = {name: smoothed(move * (1 - np.outer(between_legs, (0.9, 0, 0))), edges, 4) for name, move in eases.items()}
    weights = blanks.softened(blank, blank.blend @ body.suit_weights)
    return Shell(points, eases, weights, np.c_[standard, np.full(len(points), -1.0)], blank.faces)


def _trunk_axis(joints: Points) -> Axis:
    return Axis(joints[JOINT["hips"]] * (0, 0, 1), UP)


def _taut(points: Points, blank: blanks.Blank, edges: Edges) -> Points:
    """Lifts the blank off the skin, and further out of its creases."""
    normals = unit(smoothed(vertex_normals(points, blank.faces), edges, 3))
    lift = np.maximum(((smoothed(points, edges, 8) - points) * normals).sum(1), 0)
    return points + normals * (GAP + smoothed(lift, edges, 3))[:, None]


def _out_to(points: Points, axis: Axis, sections: Sections, strength: Scalars) -> Points:
    """The move, straight out from the axis, that takes points inside the sections to their surface."""
    level, angle, radius = axis.coordinates(points)
    return axis.outward(angle) * (strength * np.maximum(sections.radius(level, angle) + GAP - radius, 0))[:, None]
