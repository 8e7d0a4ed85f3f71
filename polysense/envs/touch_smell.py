"""TouchSmell-v0: the sensing hand of Liu et al. (2022) feels and smells an object on a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from polysense.arrays import Array, kernel
from polysense.assets import sensing_hand as hand
from polysense.assets.families import FAMILIES
from polysense.envs.rig import OnTable, Outcome, Rig, Task
from polysense.signals.transducer import Transducer
from polysense.sim.motion import Encoders, Gyroscope
from polysense.sim.mounts import Mount
from polysense.sim.smell import GasSensors
from polysense.sim.smell.star_nose import STAR_NOSE_ELEMENTS, STAR_NOSE_TRANSDUCER
from polysense.sim.sound import AirMicrophones, ContactMicrophones
from polysense.sim.touch import Skin, fingertip_patch
from polysense.sim.vectors import dot, origin, plus, to_world
from polysense.sim.vision import Camera
from polysense.sim.world import World

CELL_ROWS = (3, 3, 3, 3, 2)
PAD_LENGTH = 0.016  # m
# The paper's cells give 15 mV/kPa after their amplifier. Its recordings at rest have 6 mV of noise, and its
# converter's step is 0.3 mV. The rest is assumed.
FORCE_CELLS = Transducer(noise=0.4, step=0.02, gain_spread=0.03, creep=0.04, creep_time=2.0, hysteresis=0.02)


@dataclass(frozen=True)
class GentleGrasp(Task):
    """Hold the object with the fingertips, firmly enough to feel it and no harder.

    A step earns up to 0.2 for having the fingertips near the object, and 0.2 for each that presses it with
    `light` to `hard` newtons. It loses up to 0.2 for each that presses harder, and up to 1 for leaning on
    anything else. Success is two or more such fingertips for `hold` seconds together. The episode ends early,
    in failure, if the object is knocked out of reach.
    """

    fingertips: tuple[str, ...]
    light: float = 0.3
    hard: float = 8.0
    hold: float = 2.0
    reach: float = 0.3  # m from the middle of the table

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        robot = world.scene.robot
        tips, centre = (
            np.array([robot.index(name) for name in self.fingertips]),
            world.scene.bulk(target).centre,
        )
        limits = float(self.light), float(self.hard), float(self.reach)
        held = longest = 0

        def judge() -> Outcome:
            nonlocal held, longest
            reward, holding, lost = _score(
                world.poses, world.forces, tips, len(robot.links), target, centre, limits
            )
            held = held + 1 if holding >= 2 else 0
            longest = max(longest, held)
            return Outcome(reward, lost, not lost and longest >= self.hold * world.rate)

        return judge


@kernel
def _score(
    poses: Array,
    forces: Array,
    tips: Array,
    links: int,
    target: int,
    centre: Array,
    limits: tuple[float, float, float],
) -> tuple[float, int, bool]:
    light, hard, reach = limits
    middle, reward, holding = to_world(poses[target], centre), 0.0, 0
    for tip in tips:
        force, apart = forces[tip, target], plus(origin(poses[tip]), middle, -1.0)
        reward += 0.2 * (1 - np.tanh(np.sqrt(dot(apart, apart)) / 0.2)) / len(tips)
        reward += 0.2 * (min(force / light, 1.0) - min(max(force / hard - 1, 0.0) * 2, 2.0))
        holding += light <= force <= hard
    leaning = forces[:links].sum() - forces[:links, target].sum()
    return reward - min(leaning / hard, 1.0), holding, np.hypot(middle[0], middle[1]) > reach


@cache
def touch_smell() -> Rig:
    tips = tuple(f"{digit.name}_tip" for digit in hand.DIGITS)
    pads = tuple(
        fingertip_patch(tip, hand.tip_frame(digit), hand.FINGER_RADIUS, PAD_LENGTH, CELL_ROWS)
        for tip, digit in zip(tips, hand.DIGITS, strict=True)
    )
    view = Camera((0.07, 0.42, 0.22), (-0.01, 0.0, 0.09), width=640, height=480, fov=42)
    camera = replace(view, width=256, height=192, rate=10.0)
    return Rig(
        robot=hand.sensing_hand(),
        sensors={
            "touch": Skin(pads, transducer=FORCE_CELLS),
            "smell": GasSensors(
                tuple(Mount("palm", place) for place in hand.GAS_SENSORS),
                STAR_NOSE_ELEMENTS,
                rate=10.0,
                transducer=STAR_NOSE_TRANSDUCER,
            ),
            "sound": ContactMicrophones((Mount("palm", hand.MICROPHONE),), transducer=Transducer(noise=3e-4)),
            "camera": replace(camera, transducer=Transducer(noise=0.7, shot_noise=0.01)),
            "joints": Encoders(transducer=Transducer(noise=5e-5)),
            "shear": Skin(pads, "shear", transducer=Transducer(noise=0.4)),
            "slip": Skin(pads, "slip"),
            "air_sound": AirMicrophones((Mount("mount", view.position),), transducer=Transducer(noise=2e-4)),
            "depth": replace(camera, output="depth"),
            "mask": replace(camera, output="mask"),
            "gyro": Gyroscope("palm"),
        },
        streams=("touch", "smell", "sound", "camera", "joints"),
        task=GentleGrasp(tips),
        objects=tuple(FAMILIES),
        arrange=OnTable(centre=(0.008, 0.0), scatter=0.008, tallest=0.22),
        sizes=(0.01, 0.6),
        view=view,
        agent="polysense.agents.hand_explorer:HandExplorer",
    )
