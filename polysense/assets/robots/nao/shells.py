"""The NAO's covers, drawn from photographs. Each is in its link's frame; `side` is 1 for left and -1 for right."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from polysense.assets.geometry.colliders import Collider, capsule
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import Part, assemble, decoration, ellipsoid, limb, revolve, slab
from polysense.assets.rigid_object import Object
from polysense.core.arrays import Vector
from polysense.core.transforms import pose

WHITE = (0.95, 0.95, 0.95)
GREY = (0.5, 0.53, 0.58)
DARK = (0.08, 0.08, 0.1)
GLOW = (0.55, 0.8, 1.0)
PHALANX = 0.01436  # m between a finger's joints
FINGER_RADIUS = 0.0065  # m; assumed
WALL = 0.002  # m: a cover's thickness; assumed
COVER = replace(MATERIALS["plastic"], name="ABS", youngs=2.2e9, friction=0.4, gloss=0.6, odour={})
FINGER = replace(COVER, friction=1.0)  # its pads are rubber
_FORWARD = (0, np.pi / 2, 0)
_SIDEWAYS = (np.pi / 2, 0, 0)
LinkGeometry = tuple[list[Part], list[Collider]]


def _disc(radius: float, height: float, paint: Vector, at: Vector, rpy: Vector) -> Part:
    profile = [(0.85 * radius, -height), (radius, -0.6 * height), (radius, 0.6 * height), (0.85 * radius, height)]
    return revolve(profile, paint, sides=20).at(at, rpy)


def _with_decoration(main: Part, *trim: Part) -> list[Part]:
    return [main, *map(decoration, trim)]


def _torso(side: int) -> LinkGeometry:
    chest = [((0, y, 0.085), (0.046, 0.04, 0.03)) for y in (-0.036, 0.036)]
    body = limb(*chest, ((0.003, 0, 0.04), (0.058, 0.058, 0.05)), ((0, 0, -0.01), (0.044, 0.045, 0.03)), paint=WHITE)
    plates = [
        limb(
            ((0.046, 0, 0.078), (0.01, 0.016, 0.009)),
            ((0.041, s * 0.036, 0.046), (0.012, 0.011, 0.017)),
            paint=GREY,
            rings=8,
        )
        for s in (-1, 1)
    ]
    trim = [
        _disc(0.0125, 0.003, GLOW, (0.0595, 0, 0.047), _FORWARD),
        _disc(0.0098, 0.003, GREY, (0.0605, 0, 0.047), _FORWARD),
        *(
            ellipsoid((0.002, 0.004, 0.004), DARK, 4).at((x, s * y, z))
            for s in (-1, 1)
            for x, y, z in ((0.0545, 0.028, 0.06), (0.0525, 0.036, 0.042))
        ),
        revolve([(0.036, -0.06), (0.033, -0.02)], GREY, 24),
        limb(((0, 0, -0.0895), (0.066, 0.075, 0.0005)), ((0, 0, -0.066), (0.05, 0.056, 0.014)), paint=WHITE),
    ]
    return _with_decoration(body, *plates, *trim), [
        Collider("box", np.array([0.052, 0.06, 0.1]), pose((0.003, 0, 0.012)))
    ]


def _neck(side: int) -> LinkGeometry:
    return [revolve([(0.02, -0.022), (0.017, 0.012)], GREY, 16)], []


def _head(side: int) -> LinkGeometry:
    temples = [((0, y, 0.055), (0.043, 0.008, 0.041)) for y in (-0.058, 0.058)]
    skull = limb(
        *temples,
        ((0, 0, 0.058), (0.059, 0.052, 0.052)),
        ((0.022, 0, 0.024), (0.025, 0.028, 0.016)),
        paint=WHITE,
        rings=16,
    )
    trim = [
        ellipsoid((0.053, 0.034, 0.036), GREY).at((0.004, 0, 0.0785)),
        ellipsoid(0.003, DARK, 4).at((0.0575, 0, 0.0636)),
    ]
    trim.append(ellipsoid((0.002, 0.004, 0.0025), DARK, 4).at((0.0465, 0, 0.0177)))
    for s in (-1, 1):
        facing = (0, np.pi / 2 + 0.15, s * 0.3)
        trim += [
            _disc(0.0105, 0.003, GLOW, (0.0515, s * 0.027, 0.046), facing),
            _disc(0.0055, 0.003, DARK, (0.0525, s * 0.0273, 0.046), facing),
        ]
        trim += [
            _disc(r, 0.004, c, (0, s * y, 0.055), _SIDEWAYS) for r, c, y in ((0.03, GLOW, 0.063), (0.026, GREY, 0.0645))
        ]
    return _with_decoration(skull, *trim), [Collider("sphere", np.array([0.052]), pose((0, 0, 0.058)))]


def _shoulder(side: int) -> LinkGeometry:
    return [_disc(0.023, 0.016, GREY, (0, -0.012 * side, 0), _SIDEWAYS)], []


def _upper_arm(side: int) -> LinkGeometry:
    end = (0.075, 0.014 * side, 0)
    arm = limb(((0.005, 0.008 * side, 0), 0.025), ((0.035, 0.013 * side, 0), 0.027), (end, 0.022), paint=WHITE)
    pad = ellipsoid((0.03, 0.029, 0.031), WHITE).at((-0.004, 0.004 * side, 0))
    badge = ellipsoid((0.024, 0.022, 0.027), GREY).at((-0.011, 0.01 * side, 0.006))
    return _with_decoration(arm, pad, badge), [capsule((0.005, 0.008 * side, 0), end, 0.025)]


def _elbow(side: int) -> LinkGeometry:
    return _with_decoration(ellipsoid(0.02, GREY, 8), _disc(0.013, 0.0205, WHITE, (0, 0, 0), (0, 0, 0))), []


def _forearm(side: int) -> LinkGeometry:
    arm = limb(((0.016, 0, 0), (0.014, 0.019, 0.021)), ((0.047, 0, 0), (0.008, 0.027, 0.027)), paint=WHITE)
    return [arm], [capsule((0, 0, 0), (0.035, 0, 0), 0.022)]


def _hand(side: int) -> LinkGeometry:
    cuff = ((0.008, 0, 0), (0.008, 0.027, 0.027))
    hand = limb(
        cuff, ((0.04, 0, -0.004), (0.016, 0.024, 0.025)), ((0.066, 0, 0.007), (0.016, 0.021, 0.011)), paint=WHITE
    )
    back = ellipsoid((0.027, 0.017, 0.009), GREY).at((0.043, 0, 0.0165), (0, 0.16, 0))
    return _with_decoration(hand, back), [capsule((0.005, 0, 0), (0.042, 0, -0.001), 0.025)]


_BUILDERS: dict[str, Callable[[int], LinkGeometry]] = {
    build.__name__[1:]: build for build in (_torso, _neck, _head, _shoulder, _upper_arm, _elbow, _forearm, _hand)
}


@cache
def shell(link: str, side: int) -> Object:
    """Build a link's cover, as a hollow shell.

    Args:
        link: The link's name without its side, such as `forearm`.
        side: 1 for left, and -1 for right.
    """
    return Object(link, assemble(*_BUILDERS[link](side)), COVER, wall_thickness=WALL)


@cache
def phalanx() -> Object:
    """Build one link of a finger. It flexes towards its -y."""
    start = (0, 0, 0)
    end = (PHALANX, 0, 0)
    bone = limb((start, FINGER_RADIUS), (end, FINGER_RADIUS), paint=WHITE, rings=6)
    pad = slab((0.012, 0.003, 0.007), 0.001, GREY).at((PHALANX * 0.7, -0.0053, 0))
    return Object("phalanx", assemble(_with_decoration(bone, pad), [capsule(start, end, FINGER_RADIUS)]), FINGER)
