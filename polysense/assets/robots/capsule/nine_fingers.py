"""The nine-finger hand of the capsule paper, hanging from a four-axis wrist. The paper gives no dimension, so all
are assumed.

The fingers, A to I, stand in a ring. In a finger's frame x points out of the ring and z up, its links hang along -z,
and a positive angle closes it. Each link has a flat pad on its inner face.
"""

import colorsys
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import Part, assemble, decoration, ellipsoid, revolve, rod, slab
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link, Robot
from polysense.core.arrays import Array, Vector
from polysense.core.transforms import pose

FINGERS = "ABCDEFGHI"
BEARINGS = 2 * np.pi * np.arange(9) / 9  # rad: each finger's azimuth
RING = 0.052  # m from the axis to each finger's base joint
LINK = 0.03  # m: a link's length
WIDTH = 0.016  # m, of a link
THICKNESS = 0.01  # m, of a link
BARE = 0.002  # m without skin on each side of a joint
HANG = 0.05  # m from the knuckles down to the last joints, when the last links are kept upright
PAD_DEPTH = HANG + LINK / 2  # m from the knuckles down to the middle of the last pads
OPEN = 0.073  # m from the axis to the last pads
SHUT = 0.018  # m from the axis to the last pads
GAIN = 6.0  # N m/rad: the proportional gain of a finger's joints
HOME = (-0.2, 0.0, 0.2)  # m: the wrist's x, y and z at reset
MARKER_RADIUS = 0.004  # m
_SHELL = (0.82, 0.82, 0.84)
_JOINT = (0.25, 0.25, 0.27)
_SKIN = (0.62, 0.6, 0.58)
_BODY = replace(MATERIALS["silicone"], gloss=0.0)


class Marker(NamedTuple):
    """A coloured motion-capture marker.

    Attributes:
        link: The name of the link that carries it.
        position: Its centre in that link, in metres.
        hue: From 0 to 1. Each marker has its own.
    """

    link: str
    position: Vector
    hue: float


_PLACES = [("palm", (0.05 * np.cos(turn), 0.05 * np.sin(turn), 0.032)) for turn in (0.3, 2.4, 4.5)]
_PLACES += [(f"{finger}_3", (0.014, 0.0, z)) for finger in FINGERS for z in (0.004, -0.024)]
# Three on the palm, and then an upper and a lower one on the back of each fingertip. Neighbours are far apart in hue.
MARKERS = tuple(Marker(link, at, 8 * i % len(_PLACES) / len(_PLACES)) for i, (link, at) in enumerate(_PLACES))


def pad_frame() -> Array:
    """Give the pose (4, 4) of a pad's centre in its link, with z out of the pad and x towards the fingertip."""
    return pose((-THICKNESS / 2, 0, -LINK / 2), (np.pi, np.pi / 2, 0))


def finger_angles(radii: Array) -> Array:
    """Solve a finger's inverse kinematics, keeping its last pad upright.

    Args:
        radii: (...) the pad's distance from the hand's axis, in metres.

    Returns:
        (..., 3) joint angles in rad.
    """
    out = radii + THICKNESS / 2 - RING
    bend = np.arccos((out**2 + HANG**2) / (2 * LINK**2) - 1)
    first = np.arctan2(-out, HANG) - bend / 2
    return np.stack([first, bend, -first - bend], -1)


def pad_radii(angles: Array, along: Array | float = LINK / 2) -> Array:
    """Compute by forward kinematics how far a finger's last pad is from the hand's axis.

    Args:
        angles: (..., 3) joint angles in rad.
        along: The point's distance along the pad from its joint, in metres.

    Returns:
        (...) in metres.
    """
    tilts = np.cumsum(angles, -1)
    last = tilts[..., 2]
    return RING - LINK * np.sin(tilts[..., :2]).sum(-1) - along * np.sin(last) - np.cos(last) * THICKNESS / 2


def _markers(link: str, foot: Array) -> list[Part]:
    """Coloured balls, on stalks that start where `foot` takes each."""
    own = [each for each in MARKERS if each.link == link]
    balls = [ellipsoid(MARKER_RADIUS, colorsys.hsv_to_rgb(each.hue, 1, 1), 8).at(each.position) for each in own]
    return [*balls, *(rod(each.position * foot, each.position, 0.001, _JOINT, 6) for each in own)]


def _phalanx(name: str) -> Object:
    """Its body stops short of each joint, as its skin does. Only a fingertip has a `name`."""
    length = LINK - BARE * (1 if name else 2)
    size = np.array([THICKNESS, WIDTH, length])
    middle = (0, 0, -BARE - length / 2)
    trim = [
        rod((0.001, -0.0085, 0), (0.001, 0.0085, 0), 0.0045, _JOINT, 12),
        slab((0.001, WIDTH - 0.001, length - 0.001), paint=_SKIN).at((-THICKNESS / 2 + 3e-4, 0, middle[2])),
        *_markers(name, np.array([0.3, 1, 0.9])),
    ]
    shape = assemble(
        [slab(size, paint=_SHELL).at(middle), *map(decoration, trim)], [Collider("box", size / 2, pose(middle))]
    )
    return Object("phalanx", shape, _BODY)


@cache
def nine_fingers() -> Robot:
    """Build the hand. Its joints are the wrist's x, y, z and yaw, then three for each finger."""
    disc = revolve([(0.06, 0.004), (0.06, 0.016), (0.045, 0.024)], _SHELL, 36)
    trim = [rod((0, 0, 0.02), (0, 0, 0.045), 0.02, _JOINT), rod((0, 0, 0.045), (0, 0, 0.2), 0.012, _SHELL)]
    trim += _markers("palm", np.array([1, 1, 0.5]))
    under = Collider("box", np.array([0.042, 0.042, 0.006]), pose((0, 0, 0.01)))
    palm = Object("palm", assemble([disc, *map(decoration, trim)], [under]), _BODY)
    links = [Link("mount")]
    for i, (name, limits) in enumerate({"x": (-0.22, 0.22), "y": (-0.22, 0.22), "z": (0.081, 0.26)}.items()):
        slide = Joint(
            f"wrist_{name}", "prismatic", (i == 0, i == 1, i == 2), limits, effort=60.0, speed=0.5, home=HOME[i]
        )
        links.append(Link(f"carriage_{name}", links[-1].name, joint=slide, mass=0.2))
    yaw = Joint("wrist_yaw", "revolute", (0, 0, 1), (-1.6, 1.6), effort=3.0, speed=3.0)
    links.append(Link("palm", links[-1].name, joint=yaw, solid=palm, mass=0.3))
    plain = _phalanx("")
    opened = finger_angles(np.array(OPEN))
    for finger, bearing in zip(FINGERS, BEARINGS, strict=True):
        parent = "palm"
        origin = pose(rpy=(0, 0, bearing)) @ pose((RING, 0, 0))
        for i, limits in enumerate([(-1.0, 0.6), (0.0, 1.4), (-1.1, 0.6)]):
            name = f"{finger}_{i + 1}"
            joint = Joint(
                name,
                "revolute",
                (0, 1, 0),
                limits,
                effort=1.0,
                speed=3.0,
                gain=GAIN,
                damping=0.13,
                armature=2e-3,
                home=opened[i],
            )
            links.append(Link(name, parent, origin, joint, _phalanx(name) if i == 2 else plain, 0.008))
            parent = name
            origin = pose((0, 0, -LINK))
    return Robot("nine_fingers", tuple(links))
