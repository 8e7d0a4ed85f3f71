"""A six-axis force/torque sensor. By the Newton-Euler equations, it bears all that acts on the bodies beyond it:

wrench = their contacts with other bodies + their weight - the rate of change of their momentum
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, Record, Vector, inlined, kernel, strip_names
from polysense.core.errors import check_positive
from polysense.core.streams import StreamSpec
from polysense.core.vectors import add_scaled, cross, rotate, rotate_inverse, to_world, translation, vector
from polysense.sim.layout import Articulation, Layout
from polysense.sim.sensors.mounts import resolve_body_name
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import State, velocity_at

AXES = ("fx", "fy", "fz", "tx", "ty", "tz")
_INERTIAL = np.dtype(
    [
        ("body", "i8"),
        ("mass", "f8"),  # kg
        ("centre", "f8", 3),  # m: its centre of mass, in its own frame
        ("inertia", "f8", (3, 3)),  # kg m² about that centre
    ]
)


class _Payload(NamedTuple):
    """What lies beyond the sensor."""

    sensor_body: int
    is_beyond: Array  # (bodies,) booleans
    inertials: Array  # an `_INERTIAL` record for each body whose weight and inertia are felt
    gravity: Vector  # m/s², in the world


@dataclass(frozen=True)
class ForceTorque(Sensor):
    """The wrench that a body and all that hangs from it put on its parent, or on the world, averaged over a period.

    It is a force in N and then a torque in N m, in the body's frame and about its origin.

    Attributes:
        on: The body's name.
        compensated: Whether to leave out those bodies' own weight and inertia, as a calibrated sensor's driver does.
        full_scale: Where each axis saturates, in N or N m.
    """

    on: str
    compensated: bool = True
    full_scale: float = 300.0

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream of six axes."""
        resolve_body_name(robot, self.on)
        check_positive("a force sensor's full_scale", self.full_scale)
        return StreamSpec(name, (6,), "float32", "N or N m", rate, -self.full_scale, self.full_scale, channels=AXES)

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Sum the wrench from the state's contacts and twists."""
        layout = world.layout
        body = layout.index(self.on)
        is_beyond = layout.subtree(body)
        felt_bodies = [] if self.compensated else np.flatnonzero(is_beyond).tolist()
        inertials = np.array([_describe_inertia(layout, each) for each in felt_bodies], _INERTIAL)
        x, y, z = map(float, layout.gravity)
        payload = strip_names(_Payload(body, is_beyond, inertials, (x, y, z)))
        return lambda: _compute_wrench(payload, world.contacts, world.substep_poses, world.twists, world.dt)


def _describe_inertia(layout: Layout, body: int) -> tuple[int, float, Array, Array]:
    mass = layout.masses[body]
    inertial = layout.inertial(body)
    return body, mass, inertial.centre, inertial.gyration * mass


@kernel
def _compute_wrench(
    payload_fields: tuple[Any, ...], contacts: Array, substep_poses: Array, twists: Array, dt: float
) -> Array:
    payload = _Payload(*payload_fields)
    zero = (0.0, 0.0, 0.0)
    force = torque = zero
    substeps = len(substep_poses) - 1
    for contact in contacts:
        if payload.is_beyond[contact.a] == payload.is_beyond[contact.b]:  # not the payload's, or internal to it
            continue
        weight = (1.0 if payload.is_beyond[contact.a] else -1.0) / substeps
        force_on_a = add_scaled(contact.friction, contact.normal, contact.force)
        lever = add_scaled(contact.position, translation(substep_poses[contact.substep, payload.sensor_body]), -1.0)
        force = add_scaled(force, force_on_a, weight)
        torque = add_scaled(torque, cross(lever, force_on_a), weight)

    sensor_pose = substep_poses[-1, payload.sensor_body]
    for inertial in payload.inertials:
        body = inertial.body
        linear_before, angular_before = _compute_momentum(inertial, substep_poses[0, body], twists[0, body])
        linear_after, angular_after = _compute_momentum(inertial, substep_poses[-1, body], twists[-1, body])
        gravity_force = add_scaled(zero, payload.gravity, inertial.mass)
        body_force = add_scaled(gravity_force, add_scaled(linear_after, linear_before, -1.0), -1 / dt)
        lever = add_scaled(to_world(substep_poses[-1, body], inertial.centre), translation(sensor_pose), -1.0)
        force = add_scaled(force, body_force, 1.0)
        torque = add_scaled(torque, cross(lever, body_force), 1.0)
        torque = add_scaled(torque, add_scaled(angular_after, angular_before, -1.0), -1 / dt)
    return np.array((*rotate_inverse(sensor_pose, force), *rotate_inverse(sensor_pose, torque)))


@inlined
def _compute_momentum(inertial: Record, pose: Array, twist: Array) -> tuple[Vector, Vector]:
    """A body's linear momentum, and its angular momentum about its centre of mass, both in the world."""
    velocity = velocity_at(pose, twist, to_world(pose, inertial.centre))
    angular_velocity = rotate_inverse(pose, vector(twist[3:]))
    angular_momentum = rotate(inertial.inertia, angular_velocity)  # a plain product of matrix and vector
    return add_scaled((0.0, 0.0, 0.0), velocity, inertial.mass), rotate(pose, angular_momentum)
