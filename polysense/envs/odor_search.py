"""OdorSearch-v0: a small sniffer finds an odour's source, in wind, among pillars.

It is written with public names only, so it also serves as an example of a rig of your own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import polysense as ps

ARENA = 2.0, 1.3  # m from the middle, along the wind and across it
RADIUS, NOSE_HEIGHT = 0.08, 0.1
PILLARS, PILLAR_RADIUS, PILLAR_HEIGHT = 4, 0.11, 0.4


@dataclass(frozen=True)
class WindVane(ps.Sensor):
    """The open air's mean wind along x and y, in m/s. Gusts and the flow round obstacles do not move it."""

    def spec(self, name: str, robot: ps.Robot, rate: float) -> ps.StreamSpec:
        return ps.StreamSpec(name, (2,), "float32", "m/s", rate, -30, 30, channels=("x", "y"))

    def attach(self, world: ps.World, rng: np.random.Generator) -> Callable[[], np.ndarray]:
        return lambda: np.array(world.conditions.air.wind[:2], dtype=float)


@dataclass(frozen=True)
class FindSource(ps.Task):
    """Come within `near` metres of the source, which earns 10. Each metre gained earns 1; a second costs 0.05."""

    near: float = 0.25

    def attach(self, world: ps.World, target: int) -> Callable[[], ps.Outcome]:
        body = world.scene.robot.index("body")

        def distance() -> float:
            return math.dist(world.poses[body, :2, 3].tolist(), world.poses[target, :2, 3].tolist())

        last = distance()

        def judge() -> ps.Outcome:
            nonlocal last
            gained = last - (last := distance())
            found = last < self.near
            return ps.Outcome(gained - 0.05 * world.dt + 10 * found, found, found)

        return judge


@cache
def _pillar() -> ps.Object:
    return ps.Object(
        "pillar", ps.cylinder(PILLAR_RADIUS, PILLAR_HEIGHT), replace(ps.MATERIALS["concrete"], friction=0.2)
    )


def arena(robot: ps.Robot, source: ps.Object, rng: np.random.Generator) -> ps.Scene:
    """The source lies upwind, the sniffer starts downwind, and pillars stand between, with room to pass."""
    lying = ps.resting_pose(source, (rng.uniform(-1.7, -1.2), rng.uniform(-0.8, 0.8)), rng.uniform(-np.pi, np.pi))
    spots = np.column_stack([np.linspace(-0.7, 1.1, PILLARS), rng.uniform(-0.9, 0.9, PILLARS)])
    pillars = [ps.Placement(_pillar(), ps.pose((x, y, PILLAR_HEIGHT / 2)), fixed=True) for x, y in spots]
    placed = ps.Placement(source, lying), *pillars, ps.Placement(ps.table(4.6), fixed=True)
    return ps.Scene(robot, placed, joints=np.array([1.7, rng.uniform(-0.9, 0.9)]))


def _sniffer() -> ps.Robot:
    """A puck that glides any way, as one on omnidirectional wheels does. Its joints are its place."""
    shell = replace(ps.MATERIALS["plastic"], friction=0.1, colour=(0.85, 0.25, 0.15), odour={})
    drive = {"effort": 6.0, "speed": 0.35, "gain": 150.0, "damping": 20.0}
    x = ps.Joint("x", "prismatic", (1, 0, 0), (-ARENA[0], ARENA[0]), home=1.7, **drive)
    y = ps.Joint("y", "prismatic", (0, 1, 0), (-ARENA[1], ARENA[1]), **drive)
    body, snout = (
        ps.Object("body", ps.cylinder(RADIUS, 0.05), shell),
        ps.Object("snout", ps.cylinder(0.012, 0.04), ps.MATERIALS["steel"]),
    )
    links = (
        ps.Link("origin"),
        ps.Link("carriage", "origin", ps.pose((0, 0, 0.035)), x, mass=0.1),
        ps.Link("body", "carriage", joint=y, solid=body, mass=0.8),
        ps.Link("snout", "body", ps.pose((0, 0, NOSE_HEIGHT - 0.055)), solid=snout),
    )
    return ps.Robot("sniffer", links)


@cache
def odor_search() -> ps.Rig:
    robot = _sniffer()
    view = ps.Camera((2.3, -3.3, 3.0), (0.15, -0.1, 0), width=640, height=480, fov=42)
    # Thin-film elements in a draught; the hand's, at ten seconds, would smear the puffs together. Assumed.
    quick = replace(ps.STAR_NOSE_TRANSDUCER, fall_time=0.2, rise_time=0.6)
    return ps.Rig(
        robot=robot,
        sensors={
            "smell": ps.GasSensors((ps.Mount("snout", (0, 0, 0.02)),), transducer=quick),
            "wind": WindVane(transducer=ps.Transducer(noise=0.1)),
            "joints": ps.Encoders(transducer=ps.Transducer(noise=0.002)),
            "bumper": ps.Skin((ps.wrap_skin(robot, "body", (0, 0, 1), (1, 12), facing=(-1, 0, 0)),)),
            "camera": replace(view, width=320, height=240, rate=2.0),
        },
        streams=("smell", "wind", "joints", "bumper"),
        task=FindSource(),
        objects=(
            ps.Object(
                "dish", ps.cylinder(0.06, 0.03), ps.MATERIALS["ceramic"], odour={"acetone": 40.0}, tint=(1, 0.85, 0.1)
            ),
        ),
        arrange=arena,
        sizes=(0.01, 0.3),
        rate=10.0,
        substeps=10,
        duration=90.0,
        conditions=ps.Conditions(ps.Air(wind=(0.6, 0.0, 0.0), turbulence=0.12)),
        view=view,
        agent="polysense.agents.cast_and_surge:CastAndSurge",
    )
