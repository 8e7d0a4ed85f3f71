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

X = (1, 0, 0)
Y = (0, 1, 0)
Z = (0, 0, 1)
TORSO_HEIGHT = 0.09  # m from the desk to the torso's frame
LOWER_CAMERA = (0.05071, 0.0, 0.01774)  # m in the head's frame
LOWER_CAMERA_PITCH = 0.6929  # rad
FIELD_OF_VIEW = 47.6  # degrees
ENCODER_STEP = 2 * np.pi / 4096  # rad


class Drive(NamedTuple):
    """A geared motor and its servo, as seen at the joint.

    Attributes:
        speed: The velocity limit, in rad/s.
        effort: The torque limit, in N m.
        torque_constant: In N m/A. None is published: it is estimated from the motor's no-load speed and its gear
            ratio.
        gain: The proportional gain, in N m/rad.
        damping: The derivative gain, in N m s/rad.
        armature: The reflected rotor inertia, in kg m².
    """

    speed: float
    effort: float
    torque_constant: float
    gain: float
    damping: float
    armature: float


class Segment(NamedTuple):
    """A joint and the link that it moves, on the robot's left.

    Attributes:
        link: The link's name, without its side.
        offset: The joint's position in the parent link, in metres.
        axis: The joint's axis.
        limits: The joint's range, in rad.
        home: The joint's angle at reset, in rad.
        drive: The joint's motor.
        mass: The link's mass, in kg.
        centre: The link's centre of mass, in mm.
        inertias: The diagonal of the link's inertia tensor, in 1e-6 kg m².
    """

    link: str
    offset: Vector
    axis: Vector
    limits: tuple[float, float]
    home: float
    drive: Drive
    mass: float
    centre: Vector
    inertias: Vector


def _large_motor(speed: float, effort: float, gear: float) -> Drive:
    return Drive(speed, effort, 0.0185 * gear, 12.0, 0.3, 0.002)


_WIDE = (-2.08567, 2.08567)
_FAST = _large_motor(8.268, 1.547, 150.27)
_SLOW = _large_motor(7.194, 1.532, 173.22)
_NONE = (0, 0, 0)
# fmt: off
HEAD = {
    "HeadYaw": Segment("neck", (0, 0, 0.1265), Z, _WIDE, 0, _FAST, 0.07842, (-0.01, 0, -27.42), (16, 17, 5.5)),
    "HeadPitch": Segment("head", _NONE, Y, (-0.67195, 0.51487), 0.12, _SLOW, 0.60533, (-1.12, 0, 52.58),
                         (958, 817, 985)),
}
ARM = {
    "ShoulderPitch": Segment("shoulder", (0, 0.098, 0.1), Y, _WIDE, 0.95, _large_motor(8.268, 1.329, 150.27), 0.09304,
                             (-1.65, -26.63, 0.14), (18.3, 13.9, 20.2)),
    "ShoulderRoll": Segment("upper_arm", _NONE, Z, (-0.31416, 1.32645), 0.35, _large_motor(7.194, 1.783, 173.22),
                            0.15777, (24.55, 5.63, 3.3), (87.2, 274.7, 241.8)),
    "ElbowYaw": Segment("elbow", (0.105, 0.015, 0), X, _WIDE, -1.6, _FAST, 0.06483, (-27.44, 0, -0.14),
                        (5.6, 26.6, 27.6)),
    "ElbowRoll": Segment("forearm", _NONE, Z, (-1.54462, -0.03491), -1.0, _SLOW, 0.07761, (25.56, 2.81, 0.76),
                         (24.7, 38.4, 36)),
    "WristYaw": Segment("hand", (0.05595, 0, 0), X, (-1.82387, 1.82387), 0.0,
                        Drive(24.623, 0.4075, 0.0235 * 50.61, 3.0, 0.05, 4e-4), 0.18533, (34.34, -0.88, 3.08),
                        (68.7, 135.8, 133.2)),
}
HAND = Drive(8.33, 0.292, 0.0235 * 36.24, 0.7, 0.006, 1e-4)  # gain, damping and armature are each knuckle's
# Each digit's root in the hand, its roll, pitch and yaw there, and its number of phalanges.
# Tendons draw them to the Hand value; 1 is open.
DIGITS = {
    "finger1": ((0.06907, 0.01157, -0.00304), (1.8862, 0.97666, 0.26407), 3),
    "finger2": ((0.06907, -0.01157, -0.00304), (1.25539, 0.97666, -0.26407), 3),
    "thumb": ((0.04895, 0, -0.02638), (-1.5708, 0.0473, 0), 2),
}
# fmt: on
ARM_JOINTS = tuple(f"{side}{name}" for side in "LR" for name in (*ARM, "Hand"))
BODY = (*HEAD, *ARM_JOINTS)  # the order of NAOqi's "Body"
# N m/A: the torque constant of each joint of `BODY`.
STRENGTHS = tuple(each.drive.torque_constant for each in HEAD.values()) + 2 * (
    *(each.drive.torque_constant for each in ARM.values()),
    HAND.torque_constant,
)


def _make_joint(name: str, axis: Vector, limits: tuple[float, float], home: float, drive: Drive) -> Joint:
    return Joint(
        name,
        "revolute",
        axis,
        limits,
        effort=drive.effort,
        speed=drive.speed,
        gain=drive.gain,
        damping=drive.damping,
        armature=drive.armature,
        home=home,
    )


def _make_inertial(mass: float, centre: Vector, inertias: Vector, side: int = 1) -> Inertial:
    return Inertial(0.0, np.multiply(centre, (1e-3, 1e-3 * side, 1e-3)), np.diag(inertias) * 1e-6 / mass)


def _build_chain(segments: dict[str, Segment], letter: str = "", prefix: str = "") -> list[Link]:
    links = []
    parent = "torso"
    side = -1 if letter == "R" else 1
    for name, segment in segments.items():
        flip = 1 if segment.axis == Y else side  # turns about x and z are mirrored
        low, high = sorted(flip * limit for limit in segment.limits)
        joint = _make_joint(letter + name, segment.axis, (low, high), flip * segment.home, segment.drive)
        solid = shells.shell(segment.link, side)
        origin = pose(np.multiply(segment.offset, (1, side, 1)))
        inertial = _make_inertial(segment.mass, segment.centre, segment.inertias, side)
        links.append(Link(prefix + segment.link, parent, origin, joint, solid, segment.mass, inertial))
        parent = links[-1].name
    return links


def _build_fingers(letter: str, prefix: str) -> list[Link]:
    links: list[Link] = []
    for digit, (root, rpy, count) in DIGITS.items():
        parent = f"{prefix}hand"
        origin = pose(root, rpy)
        for i in range(1, count + 1):
            leader = f"{letter}Hand"
            joint = _make_joint(leader, Z, (0, 1), 0.66, HAND)
            if links:
                joint = replace(
                    joint,
                    name=f"{letter}{digit.capitalize()}{i}",
                    mimic=Mimic(leader, elastic=True),
                    gain=HAND.gain * count / 3,
                )
            links.append(Link(f"{prefix}{digit}_{i}", parent, origin, joint, shells.phalanx(), 0.003))
            parent = links[-1].name
            origin = pose((shells.PHALANX, 0, 0), (0, 0, -0.9999))
    return links


@cache
def nao() -> Robot:
    """Build the robot. Its actions are the fourteen joints of `BODY`."""
    inertial = _make_inertial(1.04956, (-4.13, 0, 43.42), (3084, 2884, 1592))
    links = [
        Link("torso", None, pose((0, 0, TORSO_HEIGHT)), None, shells.shell("torso", 1), 1.04956, inertial),
        *_build_chain(HEAD),
    ]
    for letter, prefix in (("L", "left_"), ("R", "right_")):
        links += _build_chain(ARM, letter, prefix) + _build_fingers(letter, prefix)
    return Robot("nao", tuple(links))
