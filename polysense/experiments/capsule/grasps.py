"""Episodes of the nine-finger hand: its prints, what it measures, and how its grip does."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from polysense.agents.skin_grasper import SkinGrasper
from polysense.assets.objects.capsule.solids import SOLIDS
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.settings import replace_settings
from polysense.core.transforms import transform_points
from polysense.envs.capsule.skin_grasp import skin_grasp
from polysense.envs.env import RigEnv
from polysense.recognition.tactile_images import Prints

CLASSES = tuple(SOLIDS)
PRINTED = 3.5  # s at which a picture is taken; the hand is then starting to lift
EACH = 8  # pictures from one instance
COARSE = 24  # resolution of the skin that the agent steers by, which gives the same forces in far less time
GRIPS = (0.4, 0.7, 1.0, 1.25, 1.5, 2.5)  # N on each finger


@cache
def environment(split: str, engine: str = "mujoco", printed: bool = False) -> RigEnv:
    """Its cameras look once. If `printed`, the stream `print` is the whole skin, at one moment."""
    rig = skin_grasp()
    sensors: dict[str, Any] = {name: {"rate": 0.1} for name in rig.sensors if name.startswith("camera")}
    sensors |= {"print": replace_settings(rig.sensors["skin"], {"rate": 1 / PRINTED})} if printed else {}
    streams = [name for name in {**rig.sensors, **sensors} if name != "gyro"]
    return RigEnv(rig, None, streams, engine, sensors={**sensors, "skin": {"resolution": COARSE}}, split=split)


def _windows(env: RigEnv, grey: Array, side: int) -> Array:
    prints = Prints(env.specs["print"])
    return np.reshape([prints.window(each, side) for each in grey[prints.forces(grey) > 0.1]], (-1, side, side))


def printed(split: str, seed: int, numbers: range, side: int) -> tuple[Array, Array]:
    """`EACH` windows for each number, all from one grasp of one instance at a random force, and their labels."""
    env, found = environment(split, printed=True), []
    for number in numbers:
        rng, windows = seeding.generator(seed, split, number), np.zeros(0)
        while not len(windows):
            observation = env.reset(seed=int(rng.integers(2**62)), options={"object": CLASSES[number % len(CLASSES)]})[
                0
            ]
            agent = SkinGrasper(env, grip=float(np.exp(rng.uniform(np.log(0.4), np.log(2.5)))))
            for _ in range(round(PRINTED / env.dt)):
                observation = env.step(agent.act(observation))[0]
            windows = _windows(env, observation["print"], side)
        found.append(np.resize(rng.permutation(windows), (EACH, side, side)))
    return np.concatenate(found).astype(np.float32), np.repeat([CLASSES[n % len(CLASSES)] for n in numbers], EACH)


class Lifted(NamedTuple):
    label: str
    info: dict[str, Any]  # the last
    truth: dict[str, float]
    found: dict[str, float]  # NaN where it measured nothing
    misplaced: float  # m between the carved centre and the true one
    windows: Array


def lift_object(engine: str, grip: float | None, seed: int, number: int, side: int = 0) -> Lifted:
    """One whole episode on a test instance, which `number` decides. With a `side`, it keeps its prints."""
    env, label = environment("test", engine, side > 0), CLASSES[number % len(CLASSES)]
    observation, info = env.reset(seed=seeding.derive("lift", seed, number), options={"object": label})
    assert env.world is not None
    thing, agent, windows = env.object, SkinGrasper(env, grip=grip), np.zeros((0, side, side))
    centre = transform_points(env.world.poses[env.world.scene.body(0)], thing.inertial.centre)
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        if side and env.world.tick == round(PRINTED / env.dt):
            windows = _windows(env, observation["print"], side)
    seen, volume = agent.findings, thing.inertial.amount
    assert seen.carving is not None
    truth = {
        "volume": volume,
        "stiffness": thing.stiffness,
        "weight": thing.kilograms,
        "density": thing.kilograms / volume,
    }
    found = (seen.carving.volume, seen.stiffness, seen.mass, seen.density)
    measured = {name: each or np.nan for name, each in zip(truth, found, strict=True)}
    return Lifted(label, info, truth, measured, float(np.linalg.norm(seen.carving.centre - centre)), windows)


def _many(engine: str, grip: float | None, seed: int, count: int, side: int) -> list[Lifted]:
    return [lift_object(engine, grip, seed, number, side) for number in range(count)]


def jobs(engines: Sequence[str], counts: Sequence[int], seed: int, side: int) -> dict[Any, Any]:
    """By feel on each engine; and each fixed grip on the first, with the same objects."""
    by_feel = {(e, None): partial(_many, e, None, seed, n, side) for e, n in zip(engines, counts, strict=True)}
    return by_feel | {(engines[0], grip): partial(_many, engines[0], grip, seed, counts[0], 0) for grip in GRIPS}
