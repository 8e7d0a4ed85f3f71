"""Capacitive pads on an object: each is on while skin lies on it, or all but does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.assets.geometry.sides import PADS, pad_points
from polysense.assets.robot import Robot
from polysense.core.arrays import Array, inlined, lean
from polysense.core.errors import InputError, check_range
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate, rotate_inverse, to_local, to_world
from polysense.sim.physics.world import World
from polysense.sim.sensors.mounts import OBJECT
from polysense.sim.sensors.sensor import Probe, Sensor

# A box with rounded edges stands for a capsule, a sphere or a plain box.
_SKIN = np.dtype([("body", "i8"), ("pose", "f8", (4, 4)), ("half", "f8", 3), ("radius", "f8")])


@dataclass(frozen=True)
class Pads(Sensor):
    """Four pads on each of an object's six sides, with the edges left bare. 1 is touched.

    A pad comes on when any of the robot's links is within `near` metres of it, and goes off when none is within
    twice that, as the two thresholds of a touch chip have it. The links' colliders must not be hulls.
    """

    on: str = OBJECT
    near: float = 0.0005

    def __post_init__(self) -> None:
        check_range("the pads' near, in metres", self.near, 0, 0.01)

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        for link in robot.links:
            if link.solid and any(piece.kind in ("hull", "plane") for piece in link.solid.shape.colliders):
                raise InputError(f"pads feel only capsules, spheres and boxes, and the link {link.name} is a mesh")
        return StreamSpec(name, (len(PADS),), "uint8", "touched", rate, 0, 1, "switches")

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        scene, body = world.scene, world.layout.index(self.on)
        if (solid := scene.solids[body]) is None:
            raise InputError(f"{self.on} has no surface to lay pads on")
        points = np.nan_to_num(pad_points(solid.shape) * solid.scale, nan=1e3)
        middles = np.median(points, axis=1)
        radii = np.linalg.norm(points - middles[:, None], axis=2).max(1)
        pads = np.ascontiguousarray(points.transpose(0, 2, 1), np.float32), middles, radii
        rows = [
            (
                link,
                piece.pose,
                *((piece.size, 0) if piece.kind == "box" else ((0, 0, piece.size[1:].sum()), piece.size[0])),
            )
            for link in range(len(scene.robot.links))
            if link != body
            for piece in scene.colliders(link)
        ]
        skin, touched = np.array(rows, _SKIN), np.zeros(len(PADS), np.uint8)

        def probe() -> Array:
            before = touched.copy()
            _touch(skin, world.poses, body, *pads, float(self.near), before, touched)
            return touched.copy()

        return probe


@inlined
def _outside(x: Any, y: Any, z: Any, a: Any, b: Any, c: Any) -> Any:
    """The square of a point's distance from the box with half extents a, b and c, in their own precision."""
    x, y, z = max(abs(x), a) - a, max(abs(y), b) - b, max(abs(z), c) - c
    return x * x + y * y + z * z


@lean
def _touch(
    skin: Array,
    poses: Array,
    body: int,
    points: Array,
    middles: Array,
    radii: Array,
    near: float,
    was: Array,
    now: Array,
) -> None:
    now[:] = 0
    f = np.float32
    for piece in skin:
        # The object's origin and axes, in the piece's frame.
        link, own = poses[piece.body], poses[body]
        ox, oy, oz = to_local(piece.pose, to_local(link, to_world(own, (0.0, 0.0, 0.0))))
        ux, uy, uz = rotate_inverse(piece.pose, rotate_inverse(link, rotate(own, (1.0, 0.0, 0.0))))
        vx, vy, vz = rotate_inverse(piece.pose, rotate_inverse(link, rotate(own, (0.0, 1.0, 0.0))))
        wx, wy, wz = rotate_inverse(piece.pose, rotate_inverse(link, rotate(own, (0.0, 0.0, 1.0))))
        a, b, c = f(piece.half[0]), f(piece.half[1]), f(piece.half[2])
        for pad in range(len(now)):
            reach, p, q, r = piece.radius + near * (1 + was[pad]), middles[pad, 0], middles[pad, 1], middles[pad, 2]
            x, y, z = ox + p * ux + q * vx + r * wx, oy + p * uy + q * vy + r * wy, oz + p * uz + q * vz + r * wz
            if now[pad] or _outside(x, y, z, a, b, c) > (reach + radii[pad]) ** 2:
                continue
            within, limit = 0, f(reach * reach)
            for i in range(points.shape[2]):
                s, t, u = points[pad, 0, i], points[pad, 1, i], points[pad, 2, i]
                d = f(ox) + s * f(ux) + t * f(vx) + u * f(wx)
                e = f(oy) + s * f(uy) + t * f(vy) + u * f(wy)
                g = f(oz) + s * f(uz) + t * f(vz) + u * f(wz)
                within += _outside(d, e, g, a, b, c) <= limit
            now[pad] = within > 0
