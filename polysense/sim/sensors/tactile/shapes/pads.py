"""Capacitive touch pads on an object: each is on while a robot's link lies on it, or all but does."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import override

from polysense.assets.geometry.sides import PADS, pad_points
from polysense.assets.rigid_object import Object
from polysense.core.arrays import Array, Record, inlined, kernel, strip_names
from polysense.core.errors import InputError, check_range
from polysense.core.simd import WIDTH, load, pad_to_width, reduce_any, store
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate_inverse, to_local, to_world, translation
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
    centres: Array  # (3, pads) float32 of a sphere round each pad, likewise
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
        electrodes = strip_names(_lay_electrodes(carrier, solid))
        bodies = [i for i, body in enumerate(layout.bodies) if body.is_robot and body.is_tangible and i != carrier]
        links = strip_names(_Links(np.array(bodies, np.int64), *pack_collider_sdfs(layout, bodies)))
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
    return _Electrodes(body, _as_simd_rows(points), _as_simd_rows(centres), radii, reach)


def _as_simd_rows(points: Array) -> Array:
    """From (..., n, 3) to (..., 3, n) float32, with repeats that fill the last SIMD vector."""
    count = points.shape[-2]
    padded = points[..., np.arange(pad_to_width(count)) % count, :]
    return np.ascontiguousarray(padded.swapaxes(-1, -2), np.float32)


@kernel
def _sense_links(
    electrode_fields: tuple[Any, ...], link_fields: tuple[Any, ...], poses: Array, near: float, was_touched: Array
) -> Array:
    """Which pads are on now, as (pads,) uint8."""
    electrodes = _Electrodes(*electrode_fields)
    links = _Links(*link_fields)
    touched = np.zeros_like(was_touched)
    to_link = np.empty((3, 4))
    centre_distances = np.empty(electrodes.centres.shape[1], np.float32)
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
        for i in range(0, len(centre_distances), WIDTH):
            centres = to_world(to_link, _load_points(electrodes.centres, i))
            store(centre_distances, i, signed_distance(sdf, links.sdf_values, centres))
        for pad in range(len(touched)):
            threshold = 2 * near if was_touched[pad] else near
            if not touched[pad] and centre_distances[pad] <= threshold + electrodes.radii[pad]:
                touched[pad] = _is_any_within(electrodes.points[pad], to_link, sdf, links.sdf_values, threshold)
    return touched


@inlined
def _load_points(rows: Array, first: int) -> tuple[Any, Any, Any]:
    stride = rows.shape[1]
    return load(rows, first), load(rows, stride + first), load(rows, 2 * stride + first)


@inlined
def _is_any_within(points: Array, to_link: Array, sdf: Record, sdf_values: Array, threshold: float) -> bool:
    """Whether any point of a pad is within `threshold` metres of a link."""
    for i in range(0, points.shape[1], WIDTH):
        if reduce_any(signed_distance(sdf, sdf_values, to_world(to_link, _load_points(points, i))) <= threshold):
            return True
    return False
