"""ShapeHandling-v0: two hands turn one of the padded shapes of Miralles et al. (2022)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.assets.objects.table import table
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots.shapes.human_hands import HEIGHT, human_hands
from polysense.core.arrays import Array, lean
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import Outcome, Rig, Task
from polysense.sim.conditions import Conditions, Lighting
from polysense.sim.physics.scene import Cradle, Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.mounts import OBJECT
from polysense.sim.sensors.proprioception import Encoders, Gyroscope, Orientation
from polysense.sim.sensors.tactile.shapes.pads import Pads
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

CAMERA = Camera(
    (0, -0.35, HEIGHT), (0, 0, HEIGHT), width=299, height=299, fov=25, show_robot=False, transducer=PIXEL_NOISE
)


@dataclass(frozen=True)
class KeepTurning(Task):
    """Turn the object in the hands. Each radian earns 1, up to `fastest` a second, while two links touch it.

    Letting it fall costs 10 and ends the episode. Success is to have had it in two links for `share` of the time.
    """

    fastest: float = 2.0
    share: float = 0.8

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        links, floor, held = len(world.scene.robot.links), world.poses[target, 2, 3] - 0.15, 0

        def judge() -> Outcome:
            nonlocal held
            touching, speed = _handled(world.forces, world.twists, links, target)
            held += touching >= 2
            if world.poses[target, 2, 3] < floor:
                return Outcome(-10.0, True, False)
            return Outcome(
                (touching >= 2) * min(speed, self.fastest) * world.dt, False, held >= self.share * world.tick
            )

        return judge


@lean
def _handled(forces: Array, twists: Array, links: int, target: int) -> tuple[int, float]:
    touching, spin = 0, twists[-1, target]
    for link in range(links):
        touching += forces[link, target] > 0
    return touching, np.sqrt(spin[3] ** 2 + spin[4] ** 2 + spin[5] ** 2)


def between_the_hands(robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
    """The object lies any way up in a cradle, which stands for the palms."""
    lying = np.eye(4)
    lying[:3, :3] = Rotation.from_quat(rng.standard_normal(4)).as_matrix()
    lying[:3, 3] = (0, 0, HEIGHT) - lying[:3, :3] @ thing.inertial.centre
    return Scene(robot, (Placement(thing, lying, cradle=Cradle()), Placement(table(), fixed=True)))


@cache
def shape_handling() -> Rig:
    light = Lighting(0.6, 0.4, -2.0, 0.7, (1, 1, 1), background=(0.8, 0.8, 0.8), shadows=False)
    return Rig(
        robot=human_hands(),
        sensors={
            "pads": Pads(),
            "orientation": Orientation(),
            "camera": CAMERA,
            "gyro": Gyroscope(OBJECT),
            "joints": Encoders(),
            "mask": replace(CAMERA, output="mask", transducer=Transducer()),
        },
        streams=("pads", "orientation", "camera", "joints"),
        task=KeepTurning(),
        objects=PAPER_SHAPES,
        arrange=between_the_hands,
        sizes=(0.04, 0.11),
        rate=40.0,
        conditions=Conditions(lighting=light),
        view=Camera((0.05, -0.5, HEIGHT + 0.25), (0, 0, HEIGHT), width=640, height=480, fov=32),
        agent="polysense.agents.shapes:Handler",
    )
