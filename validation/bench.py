"""Small worlds that isolate one effect."""

from dataclasses import replace

import numpy as np

from polysense import MATERIALS, Conditions, Joint, Link, Material, Object, Placement, Robot, Scene, Sensor, World, pose
from polysense.assets import primitives
from polysense.assets.objects.table import table
from polysense.sim.sensors.sensor import Probe

STAND = Robot("stand", (Link("stand"),))
TABLE = Placement(table(), fixed=True)
UNIT_SPHERE = primitives.sphere(0.5)


def made_of(material: str | Material, **changes: object) -> Material:
    return replace(MATERIALS[material] if isinstance(material, str) else material, **changes)


def ball(radius: float, material: str | Material = "steel", **changes: object) -> Object:
    return Object("ball", UNIT_SPHERE, made_of(material, **changes), 2 * radius)


def block(extents: tuple[float, float, float], material: str | Material = "steel", **changes: object) -> Object:
    return Object("block", primitives.box(extents), made_of(material, **changes))


def gantry(tool: Object, height: float, gain: float = 400.0) -> Robot:
    """A tool, the link `tool`, on slides along x and z, `height` above the ground at zero. It weighs nothing."""
    servo = {"gain": gain, "damping": 30.0, "effort": 200.0, "speed": 1.0}
    slide = Joint("x", "prismatic", (1, 0, 0), (-1, 1), **{**servo, "gain": 3000.0})
    press = Joint("z", "prismatic", (0, 0, 1), (-1, 1), bias=9.81 * 0.3, **servo)
    links = Link("stand"), Link("slide", "stand", pose((0, 0, height)), slide, mass=0.2)
    return Robot("gantry", (*links, Link("tool", "slide", joint=press, solid=tool, mass=0.3)))


TOOL = 2  # the gantry's body number for its tool; placements follow


def world_of(
    robot: Robot, *placed: Placement, engine: str = "mujoco", gravity: float = 9.81, seed: int = 0, **conditions: object
) -> World:
    return World(Scene(robot, placed, gravity=gravity), engine, conditions=Conditions(**conditions), seed=seed)


def ideal(sensor: Sensor, world: World) -> Probe:
    return sensor.attach(world, np.random.default_rng(0))


def run(world: World, seconds: float, targets: object, *probes: Probe) -> list[np.ndarray]:
    """Each probe's readings, one a step. `targets` are fixed, or a function of the time since the call."""
    readings = []
    for step in range(round(seconds * world.rate)):
        world.send(np.array(targets((step + 1) * world.dt) if callable(targets) else targets, dtype=float))
        readings.append([np.array(probe()) for probe in probes])
    return [np.array(column) for column in zip(*readings, strict=True)]


def ramp(start: tuple[float, ...], end: tuple[float, ...], seconds: float):
    """Targets that move steadily from `start` to `end`, and stay there."""
    return lambda time: np.add(start, np.subtract(end, start) * min(time / seconds, 1))
