"""Capacitive touch pads on an object: each is on while a robot's link lies on it, or all but does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from typing_extensions import override

from polysense.assets.geometry.sides import PADS, pad_points
from polysense.assets.rigid_object import Object
from polysense.core.arrays import Array, Record, inlined, kernel
from polysense.core.errors import InputError, check_range
from polysense.core.simd import WIDTH, load, pad_to_width, reduce_any
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate_inverse, row, to_local, to_world, translation
from polysense.sim.layout import Articulation
from polysense.sim.sensors.mounts import OBJECT, check_body_names
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.surfaces import pack_collider_sdfs, signed_distance
from polysense.sim.state import State

MAX_NEAR = 0.01  # m
_NOWHERE = 1e3  # m: where a sample point is put if it has no place on the surface


class _Electrodes(NamedTuple):
    """The pads, in metres in the frame of the body that they lie on."""

    body: int
    points: Array  # (pads, 3, samples) float32, in whole SIMD vectors
    centres: Array  # (pads, 3) of a sphere round each pad
    radii: Array  # (pads,)
    reach: float  # the radius of a sphere about the body's origin that holds them all


class _Links(NamedTuple):
    """The bodies that switch pads on."""

    bodies: Array  # their indices
    sdfs: Array  # `SDF` records, by body index
    sdf_values: Array


@dataclass(frozen=True)
class Pads(Sensor):
    """Capacitive switches, four on each of an object's six sides, with the edges left bare. 1 is touched.

    A pad comes on when the collision geometry of any robot's link is within `near` of it, and goes off when none is
    within twice that, as the two thresholds of a touch chip have it.

    Attributes:
        on: The name of the body that they lie on.
        near: The sensing distance, in metres.
    """

    on: str = OBJECT
    near: float = 0.0005

    def __post_init__(self) -> None:
        check_range("the pads' near, in metres", self.near, 0, MAX_NEAR)

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream of 24 switches."""
        check_body_names(robot, [self.on])
        return StreamSpec(name, (len(PADS),), "uint8", "touched", rate, 0, 1, "switches")

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Read the switches, which all start off."""
        layout = world.layout
        carrier = layout.index(self.on)
        solid = layout.solids[carrier]
        if solid is None:
            raise InputError(f"{self.on} has no surface to lay pads on")
        electrodes = _lay_electrodes(carrier, solid)
        bodies = [i for i, body in enumerate(layout.bodies) if body.is_robot and body.is_tangible and i != carrier]
        links = _Links(np.array(bodies, np.int64), *pack_collider_sdfs(layout, bodies))
        near = float(self.near)
        touched = np.zeros(len(PADS), np.uint8)

        def probe() -> Array:
            nonlocal touched
            touched = _sense_links(electrodes, links, world.poses, near, touched)
            return touched.copy()

        return probe


def _lay_electrodes(body: int, solid: Object) -> _Electrodes:
    on_surface = pad_points(solid.shape) * solid.scale
    points = np.nan_to_num(on_surface, nan=_NOWHERE)
    centres = np.median(points, axis=1)
    radii = np.linalg.norm(points - centres[:, None], axis=2).max(1)
    reach = float(np.linalg.norm(solid.corners, axis=1).max())
    samples = points.shape[1]
    padded = points[:, np.arange(pad_to_width(samples)) % samples]
    return _Electrodes(body, np.ascontiguousarray(padded.transpose(0, 2, 1), np.float32), centres, radii, reach)


@kernel
def _sense_links(electrodes: _Electrodes, links: _Links, poses: Array, near: float, was_touched: Array) -> Array:
    """Which pads are on now, as (pads,) uint8."""
    touched = np.zeros_like(was_touched)
    to_link = np.empty((3, 4))
    pose = poses[electrodes.body]
    for link in links.bodies:
        sdf = links.sdfs[link]
        origin = to_local(poses[link], translation(pose))
        if signed_distance(sdf, links.sdf_values, origin) > electrodes.reach + 2 * near:
            continue
        to_link[0, 3], to_link[1, 3], to_link[2, 3] = origin
        for k in range(3):
            axis = (pose[0, k], pose[1, k], pose[2, k])
            to_link[0, k], to_link[1, k], to_link[2, k] = rotate_inverse(poses[link], axis)
        for pad in range(len(touched)):
            threshold = 2 * near if was_touched[pad] else near
            if not touched[pad]:
                touched[pad] = _is_within(electrodes, pad, to_link, sdf, links.sdf_values, threshold)
    return touched


@inlined
def _is_within(
    electrodes: _Electrodes, pad: int, to_link: Array, sdf: Record, sdf_values: Array, threshold: float
) -> bool:
    """Whether any point of a pad is within `threshold` metres of a link."""
    centre = to_world(to_link, row(electrodes.centres, pad))
    if signed_distance(sdf, sdf_values, centre) > threshold + electrodes.radii[pad]:
        return False
    points = electrodes.points[pad]
    samples = points.shape[1]
    for i in range(0, samples, WIDTH):
        point = (load(points, i), load(points, samples + i), load(points, 2 * samples + i))
        if reduce_any(signed_distance(sdf, sdf_values, to_world(to_link, point)) <= threshold):
            return True
    return False
