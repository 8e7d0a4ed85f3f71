"""The five-finger sensing hand of Liu et al. (2022), palm down on a four-axis wrist.

The paper names no make, so every dimension is assumed from an adult right hand. The palm's frame has x towards the
fingers, y towards the thumb, and its origin in the middle of the underside.
"""

from functools import cache

import numpy as np

from polysense.assets.geometry.colliders import Collider, capsule
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import Part, assemble, decoration, ellipsoid, limb, revolve, slab
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link, Robot
from polysense.assets.robots.digits import Digit, tip_frame
from polysense.core.arrays import Vector
from polysense.core.transforms import pose, transform_points

DIGITS = (
    Digit("thumb", (-0.03, 0.012, 0.003), 2.92, (0.048, 0.027, 0.024)),
    Digit("index", (0.040, 0.032, 0.011), 0.55, (0.050, 0.029, 0.022)),
    Digit("middle", (0.046, 0.0105, 0.011), 0.16, (0.054, 0.031, 0.022)),
    Digit("ring", (0.043, -0.0115, 0.011), -0.25, (0.051, 0.029, 0.022)),
    Digit("little", (0.034, -0.033, 0.009), -0.72, (0.047, 0.028, 0.021)),
)
FINGER_RADIUS = 0.009  # m
KNUCKLE_LIMITS = ((-0.1, 1.7), (0.0, 1.8))  # rad, of the MCP and PIP joints
HIGHEST = 0.35  # m: the palm's greatest height above the table
# m in the palm's frame: a ring of six on its underside.
GAS_SENSORS = tuple(
    (0.008 + 0.012 * float(np.cos(turn)), 0.012 * float(np.sin(turn)), -0.001) for turn in np.arange(6) * np.pi / 3
)
MICROPHONE = (0.0, 0.0, 0.024)  # m: on the back of the hand

_SHELL = (0.9, 0.9, 0.88)
_JOINT = (0.2, 0.21, 0.24)
_PAD = (0.2, 0.55, 0.72)
_GOLD = (0.85, 0.65, 0.2)
_ALONG_Y = (np.pi / 2, 0.0, 0.0)
_MASSES = {"carriage": 0.1, "palm": 0.35, "proximal": 0.02, "tip": 0.02}  # kg


def _knuckle(radius: float) -> Part:
    width = FINGER_RADIUS + 0.0007
    profile = [(0.6 * radius, -width), (radius, -0.6 * width), (radius, 0.6 * width), (0.6 * radius, width)]
    return decoration(revolve(profile, _JOINT, sides=16).at(rpy=_ALONG_Y))


def _digit(digit: Digit) -> list[Link]:
    first = np.array([digit.lengths[0], 0, 0])
    second = np.array([digit.lengths[1], 0, 0])
    start = np.zeros(3)
    end = tip_frame(digit)[:3, 3]
    bone = limb((start, FINGER_RADIUS), (first, FINGER_RADIUS), paint=_SHELL, rings=8)
    proximal = assemble([bone, _knuckle(0.011)], [capsule(start, first, FINGER_RADIUS)])
    bone = limb((start, FINGER_RADIUS), (second, FINGER_RADIUS), paint=_SHELL, rings=8)
    pad = limb((second, FINGER_RADIUS), (end, FINGER_RADIUS), paint=_PAD, rings=12)
    tip = assemble(
        [bone, pad, _knuckle(0.0105), _knuckle(0.01).at(second)],
        [capsule(start, second, FINGER_RADIUS), capsule(second, end, FINGER_RADIUS)],
    )

    def joint(name: str, limits: tuple[float, float], gain: float) -> Joint:
        return Joint(
            f"{digit.name}_{name}",
            "revolute",
            (0, 1, 0),
            limits,
            effort=0.4 * gain,
            speed=2.5,
            gain=gain,
            damping=0.022,
            armature=2.2e-4,
            home=0.25,
        )

    return [
        Link(
            f"{digit.name}_proximal",
            "palm",
            pose(digit.root, (0, 0, digit.yaw)),
            joint("mcp", KNUCKLE_LIMITS[0], 1.2),
            Object("phalanx", proximal, MATERIALS["plastic"], odour={}),
            _MASSES["proximal"],
        ),
        Link(
            f"{digit.name}_tip",
            f"{digit.name}_proximal",
            pose(first),
            joint("pip", KNUCKLE_LIMITS[1], 0.9),
            Object("fingertip", tip, MATERIALS["rubber"], odour={}),
            _MASSES["tip"],
        ),
    ]


def _palm() -> Object:
    knuckles = [(np.multiply(digit.root, (0.88, 1, 0)) + np.array([0, 0, 0.012]), 0.012) for digit in DIGITS[1:]]
    heel = [((-0.04, side * 0.019, 0.013), 0.013) for side in (-1, 1)]
    ball = (np.add(DIGITS[0].root, (0.006, -0.004, 0.009)), 0.013)
    arm = pose((-0.046, 0, 0.018), (0, -np.pi / 2 + 0.3, 0))
    cuff = revolve([(0.019, 0.0), (0.019, 0.022)], _JOINT, sides=24)
    forearm = revolve([(0.02, 0.018), (0.024, 0.024), (0.031, 0.13), (0.028, 0.135)], _SHELL, sides=24)
    cans = [revolve([(0.0035, -0.0005), (0.0035, 0.003)], _GOLD, 12).at(place) for place in GAS_SENSORS]
    body = limb(*knuckles, *heel, ball, paint=_SHELL, rings=10)
    parts = [
        body,
        *(decoration(Part(transform_points(arm, part.points), part.paint)) for part in (cuff, forearm)),
        *(decoration(can) for can in cans),
        decoration(slab((0.05, 0.044, 0.003), 0.0014, _JOINT).at((0.0, 0, 0.0245))),
        decoration(ellipsoid((0.008, 0.008, 0.003), _GOLD, rings=6).at(np.add(MICROPHONE, (0, 0, 0.002)))),
    ]
    # A box collides far faster than the hull would, and the two share their flat underside.
    collider = Collider("box", np.array([0.046, 0.04, 0.012]), pose((-0.002, 0, 0.012)))
    return Object("palm", assemble(parts, [collider]), MATERIALS["plastic"], odour={})


@cache
def sensing_hand() -> Robot:
    """Build the hand. Its joints are the wrist's x, y, z and yaw, then two for each digit, thumb first."""
    hanging_mass = _MASSES["carriage"] + _MASSES["palm"] + len(DIGITS) * (_MASSES["proximal"] + _MASSES["tip"])

    def slide(
        name: str, parent: str, axis: Vector, limits: tuple[float, float], bias: float = 0, home: float = 0
    ) -> Link:
        joint = Joint(
            f"wrist_{name}",
            "prismatic",
            axis,
            limits,
            effort=10.0,
            speed=0.3,
            gain=600.0,
            damping=36.0,
            bias=bias,
            home=home,
        )
        return Link(f"carriage_{name}", parent, joint=joint, mass=_MASSES["carriage"])

    yaw = Joint(
        "wrist_yaw", "revolute", (0, 0, 1), (-1.6, 1.6), effort=1.0, speed=2.0, gain=4.0, damping=0.25, armature=4e-3
    )
    links = [
        Link("mount"),
        slide("x", "mount", (1, 0, 0), (-0.15, 0.15)),
        slide("y", "carriage_x", (0, 1, 0), (-0.15, 0.15)),
        slide("z", "carriage_y", (0, 0, 1), (0.04, HIGHEST), bias=9.81 * hanging_mass, home=0.32),
        Link("palm", "carriage_z", joint=yaw, solid=_palm(), mass=_MASSES["palm"]),
    ]
    return Robot("sensing_hand", (*links, *(link for digit in DIGITS for link in _digit(digit))))
