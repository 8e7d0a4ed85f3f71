"""A NAO T14: head, torso and two arms with three-fingered hands.

Offsets, limits, speeds, efforts, masses and inertias are those of the V50 model in ros-naoqi/nao_robot. Servo
gains, rotor inertias, the fingers' masses and every shape are ours. x is forward, y left and z up; at zero the
arms point forward.
"""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from polysense.assets.geometry.inertia import Inertial
from polysense.assets.robot import Joint, Link, Mimic, Robot
from polysense.assets.robots.nao import shells
from polysense.core.arrays import Vector
from polysense.core.transforms import pose

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
TORSO_HEIGHT = 0.09  # m from the desk to the torso's frame
LOWER_CAMERA, LOWER_CAMERA_PITCH, FIELD_OF_VIEW = (0.05071, 0.0, 0.01774), 0.6929, 47.6
ENCODER_STEP = 2 * np.pi / 4096


class Drive(NamedTuple):
    """A motor with its gears. No torque constant is published: `strength` is N m for each ampere at the joint,
    estimated from the motor's no-load speed and its gear ratio."""

    speed: float
    effort: float
    strength: float
    gain: float
    damping: float
    armature: float


class Segment(NamedTuple):
    """A joint and the link that it moves, on the left. Inertias are in 1e-6 kg m², and the centre in mm."""

    link: str
    offset: Vector
    axis: Vector
    limits: tuple[float, float]
    home: float
    drive: Drive
    mass: float
    centre: Vector
    inertias: Vector


def _large(speed: float, effort: float, gear: float) -> Drive:
    return Drive(speed, effort, 0.0185 * gear, 12.0, 0.3, 0.002)


_WIDE, _FAST, _SLOW = (-2.08567, 2.08567), _large(8.268, 1.547, 150.27), _large(7.194, 1.532, 173.22)
_NONE = (0, 0, 0)
# fmt: off
HEAD = {
    "HeadYaw": Segment("neck", (0, 0, 0.1265), Z, _WIDE, 0, _FAST, 0.07842, (-0.01, 0, -27.42), (16, 17, 5.5)),
    "HeadPitch": Segment("head", _NONE, Y, (-0.67195, 0.51487), 0.12, _SLOW, 0.60533, (-1.12, 0, 52.58),
                         (958, 817, 985)),
}
ARM = {
    "ShoulderPitch": Segment("shoulder", (0, 0.098, 0.1), Y, _WIDE, 0.95, _large(8.268, 1.329, 150.27), 0.09304,
                             (-1.65, -26.63, 0.14), (18.3, 13.9, 20.2)),
    "ShoulderRoll": Segment("upper_arm", _NONE, Z, (-0.31416, 1.32645), 0.35, _large(7.194, 1.783, 173.22), 0.15777,
                            (24.55, 5.63, 3.3), (87.2, 274.7, 241.8)),
    "ElbowYaw": Segment("elbow", (0.105, 0.015, 0), X, _WIDE, -1.6, _FAST, 0.06483, (-27.44, 0, -0.14),
                        (5.6, 26.6, 27.6)),
    "ElbowRoll": Segment("forearm", _NONE, Z, (-1.54462, -0.03491), -1.0, _SLOW, 0.07761, (25.56, 2.81, 0.76),
                         (24.7, 38.4, 36)),
    "WristYaw": Segment("hand", (0.05595, 0, 0), X, (-1.82387, 1.82387), 0.0,
                        Drive(24.623, 0.4075, 0.0235 * 50.61, 3.0, 0.05, 4e-4), 0.18533, (34.34, -0.88, 3.08),
                        (68.7, 135.8, 133.2)),
}
HAND = Drive(8.33, 0.292, 0.0235 * 36.24, 0.7, 0.006, 1e-4)  # gain, damping and armature are each knuckle's
# Each digit's root in the hand, its turn there, and its phalanges. Tendons draw them to the Hand value; 1 is open.
DIGITS = {
    "finger1": ((0.06907, 0.01157, -0.00304), (1.8862, 0.97666, 0.26407), 3),
    "finger2": ((0.06907, -0.01157, -0.00304), (1.25539, 0.97666, -0.26407), 3),
    "thumb": ((0.04895, 0, -0.02638), (-1.5708, 0.0473, 0), 2),
}
# fmt: on
ARM_JOINTS = tuple(f"{side}{name}" for side in "LR" for name in (*ARM, "Hand"))
BODY = (*HEAD, *ARM_JOINTS)  # the order of NAOqi's "Body"
STRENGTHS = tuple(each.drive.strength for each in HEAD.values()) + 2 * (
    *(each.drive.strength for each in ARM.values()),
    HAND.strength,
)


def _joint(name: str, axis: Vector, limits: tuple[float, float], home: float, drive: Drive) -> Joint:
    servo = drive.effort, drive.speed, drive.gain, drive.damping, drive.armature
    return Joint(name, "revolute", axis, limits, *servo, home=home)


def _spread(mass: float, centre: Vector, inertias: Vector, side: int = 1) -> Inertial:
    return Inertial(0.0, np.multiply(centre, (1e-3, 1e-3 * side, 1e-3)), np.diag(inertias) * 1e-6 / mass)


def _chain(segments: dict[str, Segment], letter: str = "", prefix: str = "") -> list[Link]:
    links, parent, side = [], "torso", -1 if letter == "R" else 1
    for name, each in segments.items():
        flip = 1 if each.axis == Y else side  # turns about x and z are mirrored
        low, high = sorted(flip * limit for limit in each.limits)
        joint = _joint(letter + name, each.axis, (low, high), flip * each.home, each.drive)
        solid = shells.shell(each.link, side)
        origin, spread = (
            pose(np.multiply(each.offset, (1, side, 1))),
            _spread(each.mass, each.centre, each.inertias, side),
        )
        links.append(Link(prefix + each.link, parent, origin, joint, solid, each.mass, spread))
        parent = links[-1].name
    return links


def _digits(letter: str, prefix: str) -> list[Link]:
    links: list[Link] = []
    for digit, (root, turn, count) in DIGITS.items():
        parent, origin = f"{prefix}hand", pose(root, turn)
        for i in range(1, count + 1):
            leader = f"{letter}Hand"
            joint = _joint(leader, Z, (0, 1), 0.66, HAND)
            if links:
                joint = replace(
                    joint,
                    name=f"{letter}{digit.capitalize()}{i}",
                    mimic=Mimic(leader, elastic=True),
                    gain=HAND.gain * count / 3,
                )
            links.append(Link(f"{prefix}{digit}_{i}", parent, origin, joint, shells.phalanx(), 0.003))
            parent, origin = links[-1].name, pose((shells.PHALANX, 0, 0), (0, 0, -0.9999))
    return links


@cache
def nao() -> Robot:
    """Its actions are the fourteen joints of `BODY`."""
    spread = _spread(1.04956, (-4.13, 0, 43.42), (3084, 2884, 1592))
    links = [
        Link("torso", None, pose((0, 0, TORSO_HEIGHT)), None, shells.shell("torso", 1), 1.04956, spread),
        *_chain(HEAD),
    ]
    for letter, prefix in (("L", "left_"), ("R", "right_")):
        links += _chain(ARM, letter, prefix) + _digits(letter, prefix)
    return Robot("nao", tuple(links))
