"""The UR5 (CB3). Lengths, masses, torques and speeds are from Universal Robots' ROS 2 description; shapes are ours.

Frames are the standard Denavit-Hartenberg ones: each link turns about its own z.
"""

import math

import numpy as np

from polysense.assets.geometry.colliders import capsule
from polysense.assets.materials import MATERIALS
from polysense.assets.primitives import Part, assemble, decoration, rod
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link
from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError
from polysense.core.transforms import pose

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
# Denavit-Hartenberg parameters: link offsets (m), link lengths (m) and link twists (rad).
D = (0.089159, 0.0, 0.0, 0.10915, 0.09465, 0.0823)
A = (0.0, -0.425, -0.39225, 0.0, 0.0, 0.0)
ALPHA = (math.pi / 2, 0.0, 0.0, math.pi / 2, -math.pi / 2, 0.0)
MASSES = (3.7, 8.393, 2.33, 1.219, 1.219, 0.1879)  # kg
TORQUES = (150.0, 150.0, 150.0, 28.0, 28.0, 28.0)  # N m
SPEED = math.pi  # rad/s
_METAL = (0.76, 0.77, 0.79)
_BLUE = (0.45, 0.66, 0.82)
_DARK = (0.3, 0.31, 0.33)
Tube = tuple[Vector, Vector, float]  # a cylinder's two ends and its radius, in metres


def _housing(start: Vector, end: Vector, radius: float) -> list[Part]:
    """A motor's housing, with its cap at `end`."""
    direction = np.subtract(end, start) / math.dist(start, end)
    return [rod(start, end, radius, _DARK), decoration(rod(end, end + 0.012 * direction, 0.94 * radius, _BLUE))]


def _solid(name: str, housings: list[Tube], tubes: list[Tube]) -> Object:
    parts = [*(part for each in housings for part in _housing(*each)), *(rod(*each, _METAL) for each in tubes)]
    # The links are long and round, so one capsule each collides as they would.
    start, end, radius = (tubes or housings)[0]
    inset = np.subtract(end, start) * min(radius / math.dist(start, end), 0.45) * (not tubes)
    return Object(name, assemble(parts, [capsule(start + inset, end - inset, radius)]), MATERIALS["aluminium"])


def ur5_links(parent: str, base: Array, home: Array) -> list[Link]:
    """Build the arm's six links and its `flange`.

    Args:
        parent: The name of the link that the arm stands on.
        base: (4, 4) the pose of the arm's base in that link.
        home: (6,) joint angles at reset, in rad.
    """
    shapes: list[tuple[list[Tube], list[Tube]]] = [
        ([((0, 0, 0.02), (0, 0, 0.15), 0.06), ((0, -0.07, D[0]), (0, 0, D[0]), 0.058)], []),
        ([((x, 0, 0.07), (x, 0, 0.195), 0.06) for x in (0, A[1])], [((0, 0, 0.136), (A[1], 0, 0.136), 0.044)]),
        (
            [((0, 0, 0.07), (0, 0, -0.03), 0.055), ((A[2], 0, 0.065), (A[2], 0, -0.035), 0.04)],
            [((0, 0, 0.016), (A[2], 0, 0.016), 0.036)],
        ),
        ([((0, -0.05, D[3]), (0, 0.05, D[3]), 0.04), ((0, 0, 0.065), (0, 0, D[3]), 0.038)], []),
        ([((0, 0.05, D[4]), (0, -0.05, D[4]), 0.04), ((0, 0, 0.05), (0, 0, D[4]), 0.038)], []),
        ([], [((0, 0, 0.05), (0, 0, D[5]), 0.036)]),
    ]
    links = []
    origin = base
    for i, name in enumerate(JOINTS):
        # Targets span one turn about home, and two at the last joint. The elbow would meet the arm past half a turn.
        reach = 2 * math.pi if name == "wrist_3" else math.pi
        middle = 0.0 if name in ("elbow", "wrist_3") else round(home[i] / (math.pi / 2)) * math.pi / 2
        limits = (middle - reach, middle + reach)
        joint = Joint(name, "revolute", (0, 0, 1), limits, effort=TORQUES[i], speed=SPEED, home=home[i])
        links.append(Link(f"{name}_link", parent, origin, joint, _solid(name, *shapes[i]), MASSES[i]))
        parent = links[-1].name
        origin = pose((A[i], 0, D[i]), (ALPHA[i], 0, 0))
    return [*links, Link("flange", parent, origin)]


def inverse_kinematics(flange: Array, shoulder: int = 1, wrist: int = -1, elbow: int = 1) -> Array:
    """Solve the inverse kinematics in closed form. A pose out of reach raises `InputError`.

    Args:
        flange: (4, 4) or (3, 4) the flange's pose in the base's frame.
        shoulder: 1 or -1. The three signs choose among the eight solutions.
        wrist: 1 or -1: the sign of the fifth joint.
        elbow: 1 or -1. By default the elbow is up, as for work on the ground.

    Returns:
        (6,) joint angles in rad, each within half a turn of zero.
    """
    (xx, yx, zx, px), (xy, yy, zy, py), (xz, yz, zz, pz) = flange[:3].tolist()
    # The wrist point, where the last two axes cross.
    wx = px - D[5] * zx
    wy = py - D[5] * zy
    wz = pz - D[5] * zz
    radius = math.hypot(wx, wy)
    if radius < D[3]:
        raise InputError(f"the UR5 cannot reach ({px:.3g}, {py:.3g}, {pz:.3g}): it is too near the base's axis")
    q1 = math.atan2(wy, wx) + math.pi / 2 + shoulder * math.acos(D[3] / radius)
    c1 = math.cos(q1)
    s1 = math.sin(q1)
    q5 = wrist * math.acos(min(max(zx * s1 - zy * c1, -1.0), 1.0))
    q6 = math.atan2(-wrist * (yx * s1 - yy * c1), wrist * (xx * s1 - xy * c1))
    # The fifth axis, in the plane that the three parallel joints move in.
    c6 = math.cos(q6)
    s6 = math.sin(q6)
    out = -(s6 * (xx * c1 + xy * s1) + c6 * (yx * c1 + yy * s1))
    up = -(s6 * xz + c6 * yz)
    x = wx * c1 + wy * s1 - D[4] * out
    z = wz - D[0] - D[4] * up
    cos_elbow = (x * x + z * z - A[1] ** 2 - A[2] ** 2) / (2 * A[1] * A[2])
    if abs(cos_elbow) > 1 + 1e-9:
        raise InputError(f"the UR5 cannot reach ({px:.3g}, {py:.3g}, {pz:.3g}) with its flange turned that way")
    q3 = elbow * math.acos(min(max(cos_elbow, -1.0), 1.0))
    q2 = math.atan2(z, x) - math.atan2(A[2] * math.sin(q3), A[1] + A[2] * math.cos(q3))
    q4 = math.atan2(out, -up) - q2 - q3
    return np.array([math.remainder(q, math.tau) for q in (q1, q2, q3, q4, q5, q6)])
