"""A six-axis force sensor: by Newton and Euler, what all that lies beyond it does to it.

wrench = contacts on the links beyond + their weight - the rate of change of their momentum
"""

from dataclasses import dataclass

import numpy as np

from polysense.arrays import Array, kernel
from polysense.assets.robot import Robot
from polysense.errors import check_positive
from polysense.sim.kinematics import velocity_at
from polysense.sim.sensor import Probe, Sensor
from polysense.sim.vectors import cross, origin, plus, row, to_world, turn, unturn
from polysense.sim.world import World
from polysense.streams import StreamSpec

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
            [(i, scene.masses[i], scene.bulk(i).centre, scene.bulk(i).gyration * scene.masses[i]) for i in own], CARRIED
        )
        fixed = link, beyond, carried, world.paths, world.twists, float(scene.gravity), world.dt
        return lambda: _wrench(world.contacts, *fixed)


@kernel
def _wrench(
    contacts: Array, link: int, beyond: Array, carried: Array, paths: Array, twists: Array, gravity: float, dt: float
) -> Array:
    force = torque = zero = (0.0, 0.0, 0.0)
    share, here = 1 / (len(paths) - 1), paths[-1, link]
    for c in contacts:
        if beyond[c.a]:
            push = plus(c.friction, c.normal, c.force)
            force = plus(force, push, share)
            torque = plus(torque, cross(plus(c.position, origin(paths[c.substep, link]), -1.0), push), share)
    for part in carried:
        push = (0.0, 0.0, -part.mass * gravity)
        for moment, sign in ((0, 1 / dt), (len(paths) - 1, -1 / dt)):
            pose, twist = paths[moment, part.body], twists[moment, part.body]
            push = plus(push, velocity_at(pose, twist, to_world(pose, part.centre)), sign * part.mass)
            spin, spinning = unturn(pose, (twist[3], twist[4], twist[5])), zero
            for k in range(3):
                spinning = plus(spinning, row(part.inertia, k), spin[k])
            torque = plus(torque, turn(pose, spinning), sign)
        lever = plus(to_world(paths[-1, part.body], part.centre), origin(here), -1.0)
        force, torque = plus(force, push, 1.0), plus(torque, cross(lever, push), 1.0)
    return np.array((*unturn(here, force), *unturn(here, torque)))
