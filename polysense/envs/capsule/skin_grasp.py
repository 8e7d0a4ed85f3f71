"""SkinGrasp-v0: the nine-finger hand of the capsule paper looks at an object, grasps it and lifts it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from polysense.assets.materials import MATERIALS, PRESS_RADIUS
from polysense.assets.objects.capsule.solids import SOLIDS
from polysense.assets.objects.table import table
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.assets.shape import Shape, Surface
from polysense.core.errors import check_positive
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import Outcome, Rig, Task
from polysense.sim.conditions import Conditions, Lighting
from polysense.sim.physics.scene import Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.proprioception import Encoders, ForceTorque, Gyroscope
from polysense.sim.sensors.sensor import Sensor
from polysense.sim.sensors.tactile.images import SkinImages, Strip
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

SCREEN = (0.36, 0.62, 0.45)  # the colour of the table and of the backdrop, against which objects are seen
_SHADE = (0.7 * SCREEN[0], 0.7 * SCREEN[1], 0.7 * SCREEN[2])
SCATTER = 0.03  # m
SIDE_CAMERAS, DISTANCE = 5, 0.55
GEL = replace(MATERIALS["silicone"], youngs=2.5e5)


@dataclass(frozen=True)
class Lift(Task):
    """Have the object `height` metres up for the last `hold` seconds, and never crush it. A finger crushes it by
    pressing harder than its material's strength over a fingertip's area.

    Each second aloft earns 1, less 0.01 for each newton of grip. Crushing costs 5, and ends the episode.
    """

    height: float = 0.04
    hold: float = 0.8

    def __post_init__(self) -> None:
        check_positive("a lift's height", self.height)
        check_positive("a lift's hold", self.hold)

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        scene = world.scene
        links, start = len(scene.robot.links), world.poses.item(target, 2, 3)
        breaking = scene.placement(target).object.material.strength * np.pi * PRESS_RADIUS**2
        held, grip, hardest = 0, 0.0, 0.0

        def judge() -> Outcome:
            nonlocal held, grip, hardest
            forces = world.forces[target, :links].tolist()
            total, hardest = sum(forces), max(hardest, *forces)
            aloft, crushed = world.poses.item(target, 2, 3) > start + self.height, bool(hardest > breaking)
            held = held + 1 if aloft else 0
            grip += (total - grip) / max(held, 1)
            facts = {"crushed": crushed, "grip": grip, "most_force": hardest}
            reward = aloft * (1 - 0.01 * total) * world.dt - 5 * crushed
            return Outcome(reward, crushed, not crushed and held >= self.hold * world.rate, facts)

        return judge


@cache
def _stage() -> Object:
    plain = table(1.6)
    look = Surface(plain.shape.look[0].vertices, plain.shape.look[0].faces)
    shape = Shape([look], colliders=plain.shape.colliders)
    return replace(plain, shape=shape, material=replace(plain.material, colour=SCREEN, gloss=0.0))


def _on_stage(robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
    x, y = rng.uniform(-SCATTER, SCATTER, 2)
    lying = resting_pose(thing, (x, y), rng.uniform(-np.pi, np.pi), 0.1)
    return Scene(robot, (Placement(thing, lying), Placement(_stage(), fixed=True)))


@cache
def skin_grasp() -> Rig:
    frame = tuple(map(tuple, hand.pad_frame().tolist()))
    strips = tuple(Strip(tuple(f"{f}_{i}" for i in (1, 2, 3)), (hand.LINK, hand.WIDTH), frame) for f in hand.FINGERS)
    # The side cameras are about level with an object's top, where they see no false roof on it.
    bearings = 0.3 + 2 * np.pi * np.arange(SIDE_CAMERAS) / SIDE_CAMERAS
    places = [(float(DISTANCE * np.cos(turn)), float(DISTANCE * np.sin(turn)), 0.065) for turn in bearings]
    lens = {"width": 400, "height": 300, "fov": 30.0, "rate": 2.0, "transducer": PIXEL_NOISE}
    cameras = [Camera(place, (0, 0, 0.1), **lens) for place in places]  # type: ignore[arg-type]
    cameras.append(Camera((0, 0, 0.7), (0, 0, 0), up=(0, 1, 0), **lens))  # type: ignore[arg-type]
    sensors: dict[str, Sensor] = {
        "skin": SkinImages(strips, bare=hand.BARE, material=GEL, transducer=Transducer(noise=50, shot_noise=1)),
        "gyro": Gyroscope(tuple(strip.links[-1] for strip in strips)),
        "wrist_force": ForceTorque("palm", transducer=Transducer(noise=0.01, gain_spread=0.01)),
        "joints": Encoders(transducer=Transducer(noise=2e-5)),
    }
    return Rig(
        robot=hand.nine_fingers(),
        sensors=sensors | {f"camera_{i}": camera for i, camera in enumerate(cameras)},
        task=Lift(),
        objects=tuple(SOLIDS),
        arrange=_on_stage,
        sizes=(0.035, 0.13),
        duration=7.0,
        conditions=Conditions(lighting=Lighting(0.5, 0.55, colour=(1, 1, 1), background=_SHADE, shadows=False)),
        view=Camera((0.3, -0.22, 0.17), (0, 0, 0.085), width=640, height=480, fov=36),
        agent="polysense.agents.skin_grasper:SkinGrasper",
    )
