"""A six-axis force sensor: by Newton and Euler, what all that lies beyond it does to it.

wrench = contacts on the links beyond + their weight - the rate of change of their momentum
"""

from dataclasses import dataclass

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array, kernel
from polysense.core.errors import check_positive
from polysense.core.streams import StreamSpec
from polysense.core.vectors import add_scaled, cross, rotate, rotate_inverse, row, to_world, translation
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.state import velocity_at

CARRIED = np.dtype([("body", "i8"), ("mass", "f8"), ("centre", "f8", 3), ("inertia", "f8", (3, 3))])
AXES = ("fx", "fy", "fz", "tx", "ty", "tz")


@dataclass(frozen=True)
class ForceTorque(Sensor):
    """Between the link that it is `on` and that link's parent: N, then N m, in the link's frame and about its origin,
    averaged over a control period. A `compensated` one leaves out the links' own weight and inertia, as a
    calibrated one's driver does."""

    on: str
    compensated: bool = True
    full_scale: float = 300.0

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        robot.index(self.on)
        check_positive("a force sensor's full_scale", self.full_scale)
        return StreamSpec(name, (6,), "float32", "N or N m", rate, -self.full_scale, self.full_scale, channels=AXES)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        scene, link = world.scene, world.scene.robot.index(self.on)
        beyond = np.arange(len(scene.solids)) == link
        for body in range(link + 1, len(scene.robot.links)):
            beyond[body] = beyond[world.nodes["parent"][body]]
        own = () if self.compensated else np.flatnonzero(beyond).tolist()
        carried = np.array(
            [(i, scene.masses[i], scene.inertial(i).centre, scene.inertial(i).gyration * scene.masses[i]) for i in own],
            CARRIED,
        )
        fixed = link, beyond, carried, world.substep_poses, world.twists, float(scene.gravity), world.dt
        return lambda: _wrench(world.contacts, *fixed)


@kernel
def _wrench(
    contacts: Array, link: int, beyond: Array, carried: Array, paths: Array, twists: Array, gravity: float, dt: float
) -> Array:
    force = torque = zero = (0.0, 0.0, 0.0)
    share, here = 1 / (len(paths) - 1), paths[-1, link]
    for c in contacts:
        if beyond[c.a]:
            push = add_scaled(c.friction, c.normal, c.force)
            force = add_scaled(force, push, share)
            torque = add_scaled(
                torque, cross(add_scaled(c.position, translation(paths[c.substep, link]), -1.0), push), share
            )
    for part in carried:
        push = (0.0, 0.0, -part.mass * gravity)
        for moment, sign in ((0, 1 / dt), (len(paths) - 1, -1 / dt)):
            pose, twist = paths[moment, part.body], twists[moment, part.body]
            push = add_scaled(push, velocity_at(pose, twist, to_world(pose, part.centre)), sign * part.mass)
            spin, spinning = rotate_inverse(pose, (twist[3], twist[4], twist[5])), zero
            for k in range(3):
                spinning = add_scaled(spinning, row(part.inertia, k), spin[k])
            torque = add_scaled(torque, rotate(pose, spinning), sign)
        lever = add_scaled(to_world(paths[-1, part.body], part.centre), translation(here), -1.0)
        force, torque = add_scaled(force, push, 1.0), add_scaled(torque, cross(lever, push), 1.0)
    return np.array((*rotate_inverse(here, force), *rotate_inverse(here, torque)))
