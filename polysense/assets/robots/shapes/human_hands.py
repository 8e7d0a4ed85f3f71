"""A person's two hands, facing each other across the point where they hold something.

Each wrist swings, tilts and rolls about that point, then reaches and shifts. In a hand's own frame the point is
the origin, the hand comes along +x, the fingers are above and the thumb is below. Dimensions are assumed from an
adult's.
"""

from functools import cache

import numpy as np

from polysense.assets.geometry.colliders import Collider, capsule
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import Part, assemble, decoration, ellipsoid, limb
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link, Robot
from polysense.assets.robots.digits import Digit, tip_frame
from polysense.core.arrays import Array, Vector
from polysense.core.transforms import pose, transform_points

HEIGHT = 0.3  # m from the table to the point
HANDS = {"left": 0.0, "right": np.pi}  # rad: the direction of each, from +x
# Of the right hand. The thumb is upside down, so that it curls up to meet the fingers.
DIGITS = (
    Digit("thumb", (-0.088, 0.018, -0.02), -0.17, (0.05, 0.033, 0.026)),
    Digit("index", (-0.075, 0.018, 0.027), -0.08, (0.046, 0.027, 0.022)),
    Digit("middle", (-0.073, -0.003, 0.029), -0.06, (0.049, 0.03, 0.022)),
    Digit("ring", (-0.076, -0.022, 0.028), -0.06, (0.046, 0.028, 0.022)),
    Digit("little", (-0.081, -0.04, 0.025), -0.06, (0.037, 0.021, 0.02)),
)
RADII = (0.0105, 0.0085, 0.0088, 0.0083, 0.0075)  # m, of each digit
WRIST = {"swing": 1.05, "tilt": 1.05, "roll": 1.7}  # rad each way
RETREAT = 0.045  # m that a hand can draw back
SHIFT = 0.03  # m that it can move to each side
KNUCKLES = ((-1.5, 1.2), (-0.1, 1.9))  # rad: limits of the MCP and PIP joints
OPEN = (-0.9, 0.5)  # rad: their angles at reset
_NAIL = (0.93, 0.78, 0.72)


def _flesh(name: str, parts: list[Part], colliders: list[Collider]) -> Object:
    painted = [Part(part.points, part.paint or MATERIALS["flesh"].colour, part.decoration) for part in parts]
    return Object(name, assemble(painted, colliders), MATERIALS["flesh"], odour={})


@cache
def _phalanges(digit: Digit, radius: float) -> tuple[Object, Object]:
    start = np.zeros(3)
    first, second, _ = np.outer(digit.lengths, (1, 0, 0))
    frame = tip_frame(digit)
    bone = limb((start, 1.25 * radius), (first, radius), rings=8)
    nail = ellipsoid((0.8 * radius, 0.62 * radius, 0.3 * radius), rings=6).at((-0.1 * radius, 0, 0.75 * radius))
    bones = [limb((a, radius), (b, radius), rings=8) for a, b in ((start, second), (second, frame[:3, 3]))]
    tip = [*bones, decoration(Part(transform_points(frame, nail.points), _NAIL))]
    return (
        _flesh("phalanx", [bone], [capsule(start, first, radius)]),
        _flesh("fingertip", tip, [capsule(start, second, radius), capsule(second, frame[:3, 3], radius)]),
    )


def _palm(mirror: Array) -> Object:
    knuckles = [(digit.root * mirror, 1.3 * radius) for digit, radius in zip(DIGITS, RADII, strict=True)]
    wrist = (np.array([-0.145, -0.006, 0.0]) * mirror, (0.02, 0.028, 0.019))
    elbow = (np.array([-0.24, -0.012, -0.025]) * mirror, (0.02, 0.036, 0.03))
    web = (np.array([-0.098, 0.02, 0.012]) * mirror, 0.011)
    parts = [limb(wrist, *knuckles[1:], rings=8), limb(wrist, knuckles[0], web, rings=8), limb(wrist, elbow, rings=8)]
    collider = Collider(
        "box", np.array([0.043, 0.038, 0.012]), pose(np.array([-0.109, -0.008, 0.014]) * mirror, (0, -0.37, 0))
    )
    return _flesh("palm", parts, [collider])


def _hand(side: str) -> list[Link]:
    mirror = np.array([1, -1 if side == "left" else 1, 1])

    def hinge(name: str, axis: Vector) -> Joint:
        return Joint(
            f"{side}_{name}",
            "revolute",
            axis,
            (-WRIST[name], WRIST[name]),
            effort=4.0,
            speed=9.0,
            gain=25.0,
            damping=0.8,
            armature=0.008,
        )

    def slide(name: str, axis: Vector, limits: tuple[float, float], home: float) -> Joint:
        return Joint(
            f"{side}_{name}", "prismatic", axis, limits, effort=20.0, speed=0.6, gain=1000.0, damping=25.0, home=home
        )

    links = [
        Link(f"{side}_swing", "body", pose(rpy=(0, 0, HANDS[side])), hinge("swing", (0, 0, 1))),
        Link(f"{side}_tilt", f"{side}_swing", joint=hinge("tilt", (0, 1, 0))),
        Link(f"{side}_roll", f"{side}_tilt", joint=hinge("roll", (1, 0, 0))),
        Link(f"{side}_reach", f"{side}_roll", joint=slide("reach", (1, 0, 0), (-RETREAT, 0.01), -0.025)),
        Link(
            f"{side}_palm",
            f"{side}_reach",
            np.eye(4),
            slide("shift", (0, 1, 0), (-SHIFT, SHIFT), 0),
            _palm(mirror),
            0.2,
        ),
    ]
    for digit, radius in zip(DIGITS, RADII, strict=True):
        name = f"{side}_{digit.name}"
        thumb = digit.name == "thumb"
        gain_scale = 2.2 if thumb else 1.0  # it stands against all the fingers
        mcp, pip = (
            Joint(
                f"{name}_{joint}",
                "revolute",
                (0, 1, 0),
                limits,
                effort=0.5,
                speed=12.0,
                gain=gain * gain_scale,
                damping=0.011,
                armature=1e-4,
                home=home,
            )
            for joint, limits, gain, home in zip(("mcp", "pip"), KNUCKLES, (0.35, 0.3), OPEN, strict=True)
        )
        proximal, tip = _phalanges(digit, radius)
        root = pose(digit.root * mirror, (np.pi * thumb, 0, digit.yaw * mirror[1]))
        links.append(Link(f"{name}_proximal", f"{side}_palm", root, mcp, proximal, 0.012))
        links.append(Link(f"{name}_tip", f"{name}_proximal", pose((digit.lengths[0], 0, 0)), pip, tip, 0.008))
    return links


@cache
def human_hands() -> Robot:
    """Build both hands, left first: swing, tilt, roll, reach and shift, then two joints a digit, thumb first."""
    return Robot(
        "human_hands", (Link("body", origin=pose((0, 0, HEIGHT))), *(link for side in HANDS for link in _hand(side)))
    )
