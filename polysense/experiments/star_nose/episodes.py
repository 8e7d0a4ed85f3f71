"""The sensing hand's episodes: plain, and under each of the paper's hazards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from polysense import agents
from polysense.assets.materials import MATERIALS
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.assets.objects.table import table
from polysense.assets.primitives import box
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.transforms import pose
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.touch_smell import touch_smell
from polysense.experiments.jobs import run_all
from polysense.recognition.star_nose import samples
from polysense.sim.physics.scene import Placement, Scene

CLASSES = tuple("worn_clothes" if name == "clothes" else name for name in FAMILIES)
CATEGORIES = {
    "human": ("arm", "leg", "hair"),
    "olfactory interference": ("worn_clothes",),
    "tactile interference": ("mouse",),
    "soft": ("orange", "towel"),
    "rigid": ("stone", "can", "mug", "carton"),
}
GASES, LEVELS = ("acetone", "ammonia"), (50, 100, 150, 200)
COATS = ("water", "mud")
STRANGERS = tuple(NAO_SET)
BATCH = 55  # episodes in a job
FINGER_PATHS = (0.041, 0.013, -0.015, -0.047)  # m: the y at which each finger meets an arm's side


class Plan(NamedTuple):
    """`episodes` of the `objects` in turn."""

    split: str
    episodes: int
    objects: tuple[str, ...] = CLASSES
    fault: str | None = None
    shards: int | None = None


@dataclass(frozen=True)
class Touches:
    """A row for each sample. `blocked` counts the fingers that debris kept from the object."""

    samples: samples.Samples
    labels: Array
    episodes: Array
    blocked: Array

    def only(self, chosen: Array | slice) -> "Touches":
        return Touches(
            samples.select_samples(self.samples, chosen),
            self.labels[chosen],
            self.episodes[chosen],
            self.blocked[chosen],
        )


@cache
def _shard() -> Object:
    return Object("debris", box((0.014, 0.026, 0.055)), MATERIALS["concrete"])


def behind_debris(count: int, robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
    """An arm across the hand's grasp, with shards of concrete standing between it and some fingers."""
    lying = resting_pose(thing, (0.004, 0), np.pi / 2 + np.pi * rng.integers(2))
    side = 0.004 + 0.043 * thing.scale + 0.008
    shards = [Placement(_shard(), pose((side, y, 0.0275))) for y in FINGER_PATHS[:: rng.choice([-1, 1])][:count]]
    return Scene(robot, (Placement(thing, lying), *shards, Placement(table(), fixed=True)))


def recorded(env: RigEnv, seed: int, watch: Callable[[Any], Any] = id, **options: Any) -> dict[str, Array]:
    """Every stream of one scripted episode, with a row for each step. `watch` is given the agent after each."""
    observation, info = env.reset(seed=seed, options=options)
    agent, seen = agents.scripted(env, seed), [observation]
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        seen.append(observation)
        watch(agent)
    return {name: np.array([each[name] for each in seen]) for name in observation}


def _touched(plan: Plan, seed: int, numbers: range, each: int) -> Touches:
    rig = touch_smell() if plan.shards is None else replace(touch_smell(), arrange=partial(behind_debris, plan.shards))
    settings = {"split": plan.split, "faults": [plan.fault] if plan.fault else []}
    env = RigEnv(rig, plan.objects, ["touch", "smell", "joints"], "mujoco", **settings)  # type: ignore[arg-type]
    tips, first = (
        [rig.robot.index(name) for name in rig.robot.link_names if name.endswith("_tip")],
        len(rig.robot.links),
    )
    parts, labels, blocked = [], [], []
    for number in numbers:
        labels.append(plan.objects[number % len(plan.objects)])
        loads = [np.zeros((len(tips), 2 + (plan.shards or 0)))]

        def watch(agent: Any, loads: list[Array] = loads) -> None:
            if plan.shards and agent.phase == "hold" and env.world:
                loads.append(env.world.forces[tips, first:])

        streams = recorded(env, seeding.derive(seed, number), watch, object=labels[-1])
        load = np.mean(loads, 0)
        blocked.append(int((load[:, 1:-1].sum(1) > load[:, 0] + 0.05).sum()))
        del streams["joints"]
        parts.append(samples.draw_samples(streams, each, seeding.generator(seed, number, "frames")))
    return Touches(
        samples.concatenate_samples(parts), *(np.repeat(column, each) for column in (labels, numbers, blocked))
    )


def simulate_plans(plans: Mapping[Any, Plan], each: int, seed: int, workers: int) -> dict[Any, Touches]:
    """`each` samples from every episode of every plan. No two plans share an episode."""
    jobs = {
        (name, first): partial(
            _touched, plan, seeding.derive("star nose", seed, str(name)), range(plan.episodes)[first:][:BATCH], each
        )
        for name, plan in plans.items()
        for first in range(0, plan.episodes, BATCH)
    }
    done = run_all("Touching", jobs, workers)
    return {name: together([part for key, part in done.items() if key[0] == name]) for name in plans}


def together(parts: list[Touches]) -> Touches:
    columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("labels", "episodes", "blocked"))
    return Touches(samples.concatenate_samples([part.samples for part in parts]), *columns)


def plans_for(episodes: int, few: int) -> dict[Any, Plan]:
    """The data set, split by instance four to one as in the paper, and `few` test episodes a hazard."""
    plans: dict[Any, Plan] = {
        split: Plan(split, round(episodes * share / len(CLASSES)) * len(CLASSES))
        for split, share in (("train", 0.8), ("test", 0.2))
    }
    for gas in GASES:
        plans |= {(gas, ppm): Plan("test", few, ("arm", "leg"), f"gas:gas={gas},ppm={ppm}") for ppm in LEVELS}
    plans |= {coat: Plan("test", 3 * few, fault=f"coat:substance={coat}") for coat in COATS}
    plans |= {("debris", count): Plan("test", few, ("arm",), shards=count) for count in range(5)}
    return {**plans, "strangers": Plan("test", 2 * few, STRANGERS)}
