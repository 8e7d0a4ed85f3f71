"""Small worlds that isolate one effect."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polysense import MATERIALS, Conditions, Joint, Link, Material, Object, Placement, Robot, Scene, Sensor, World, pose
from polysense.assets import primitives
from polysense.assets.objects.table import table
from polysense.sim.sensors.sensor import Probe

GRAVITY = 9.81  # m/s²
TOOL_MASS = 0.3  # kg
TOOL = 2  # the gantry's body number for its tool; placements follow

STAND = Robot("stand", (Link("stand"),))
TABLE = Placement(table(), fixed=True)
UNIT_SPHERE = primitives.sphere(0.5)


def made_of(material: str | Material, **changes: object) -> Material:
    """A material with some of its fields changed.

    Args:
        material: A built-in material's name, or a material.
        **changes: New values for its fields.
    """
    return replace(MATERIALS[material] if isinstance(material, str) else material, **changes)


def ball(radius: float, material: str | Material = "steel", **changes: object) -> Object:
    """A solid sphere, named `ball`.

    Args:
        radius: In m.
        material: A built-in material's name, or a material.
        **changes: New values for the material's fields.
    """
    return Object("ball", UNIT_SPHERE, made_of(material, **changes), 2 * radius)


def block(extents: tuple[float, float, float], material: str | Material = "steel", **changes: object) -> Object:
    """A solid box, named `block`.

    Args:
        extents: Its sides along x, y and z, in m.
        material: A built-in material's name, or a material.
        **changes: New values for the material's fields.
    """
    return Object("block", primitives.box(extents), made_of(material, **changes))


def gantry(tool: Object, height: float, gain: float = 400.0) -> Robot:
    """A robot that moves the link `tool` on prismatic joints along x and z. The tool's weight is compensated.

    Args:
        tool: The tool's solid.
        height: Of the tool above the ground when both joints are at zero, in m.
        gain: The vertical servo's stiffness, in N/m.
    """
    servo = {"damping": 30.0, "effort": 200.0, "speed": 1.0}
    slide = Joint("x", "prismatic", (1, 0, 0), (-1, 1), gain=3000.0, **servo)
    press = Joint("z", "prismatic", (0, 0, 1), (-1, 1), gain=gain, bias=GRAVITY * TOOL_MASS, **servo)
    links = (
        Link("stand"),
        Link("slide", "stand", pose((0, 0, height)), slide, mass=0.2),
        Link("tool", "slide", joint=press, solid=tool, mass=TOOL_MASS),
    )
    return Robot("gantry", links)


def world_of(
    robot: Robot,
    *placed: Placement,
    engine: str = "mujoco",
    gravity: float = GRAVITY,
    seed: int = 0,
    **conditions: object,
) -> World:
    """A world at the default control rate.

    Args:
        robot: Its robot, which may be just `STAND`.
        *placed: Its objects.
        engine: The physics engine's name.
        gravity: Downwards, in m/s².
        seed: Of the sensors' noise and of the wind.
        **conditions: Fields of `Conditions`: `air` and `lighting`.
    """
    return World(Scene(robot, placed, gravity=gravity), engine, conditions=Conditions(**conditions), seed=seed)


def ideal(sensor: Sensor, world: World) -> Probe:
    """A function that reads a sensor's ideal signal, before its transducer.

    Args:
        sensor: Any sensor.
        world: What it is attached to.
    """
    return sensor.attach(world, np.random.default_rng(0))


def run(world: World, seconds: float, targets: object, *probes: Probe) -> list[np.ndarray]:
    """Step a world, and read some probes after each step.

    Args:
        world: The world to step.
        seconds: For how long.
        targets: The joints' setpoints, in m or rad; or a function that gives them from the seconds since this call.
        *probes: Functions without arguments.

    Returns:
        A (steps, ...) array for each probe.
    """
    readings = []
    for step in range(round(seconds * world.rate)):
        setpoints = targets((step + 1) * world.dt) if callable(targets) else targets
        world.send(np.array(setpoints, dtype=float))
        readings.append([np.array(probe()) for probe in probes])
    return [np.array(column) for column in zip(*readings, strict=True)]


def skip_steps(world: World, steps: int) -> None:
    """Advance only the clock of a world in which nothing solid moves.

    Args:
        world: The world.
        steps: How many control periods pass.
    """
    world._tick += steps


def ramp(start: tuple[float, ...], end: tuple[float, ...], seconds: float) -> Callable[[float], np.ndarray]:
    """Targets for `run` that move at constant speed, and then stay.

    Args:
        start: The first setpoints, in m or rad.
        end: The last ones.
        seconds: How long the move takes.
    """
    return lambda time: np.add(start, np.subtract(end, start) * min(time / seconds, 1))
