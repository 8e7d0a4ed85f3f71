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
from polysense.recognition.star_nose.samples import Samples, concatenate_samples, draw_samples, select_samples
from polysense.sim.physics.scene import Placement, Scene

CLASSES = tuple("worn_clothes" if name == "clothes" else name for name in FAMILIES)
CATEGORIES = {
    "human": ("arm", "leg", "hair"),
    "olfactory interference": ("worn_clothes",),
    "tactile interference": ("mouse",),
    "soft": ("orange", "towel"),
    "rigid": ("stone", "can", "mug", "carton"),
}
UNKNOWN_OBJECTS = tuple(NAO_SET)
STREAMS = ("touch", "smell", "joints")
GASES = ("acetone", "ammonia")
CONCENTRATIONS = (50, 100, 150, 200)  # ppm
COATINGS = ("water", "mud")
EPISODES_PER_JOB = 55

FINGER_PATHS = (0.041, 0.013, -0.015, -0.047)  # m: the y at which each finger meets an arm's side
SHARD_COUNTS = range(len(FINGER_PATHS) + 1)
SHARD_SIZE = (0.014, 0.026, 0.055)  # m
ARM_X = 0.004  # m
ARM_HALF_WIDTH = 0.043  # m, at scale 1
SHARD_OFFSET = 0.008  # m from the arm's side to a shard's centre
BLOCKING_MARGIN = 0.05  # N by which a blocked finger presses on debris more than on the arm


class Plan(NamedTuple):
    """A set of episodes to simulate.

    Attributes:
        split: The split that object instances are drawn from.
        episodes: How many.
        objects: The classes, which take turns.
        fault: A hazard, as the environment's `faults` takes it.
        shards: How many shards of concrete stand between an arm and the fingers. None is the usual scene.
    """

    split: str
    episodes: int
    objects: tuple[str, ...] = CLASSES
    fault: str | None = None
    shards: int | None = None


@dataclass(frozen=True)
class SampleSet:
    """Labelled samples of touch and smell.

    Attributes:
        samples: (samples, frames, ...) by sense.
        labels: (samples,) class names.
        episodes: (samples,) the number of the episode that each was drawn from.
        blocked: (samples,) how many fingers debris kept from the object.
    """

    samples: Samples
    labels: Array
    episodes: Array
    blocked: Array

    def select(self, rows: Array | slice) -> "SampleSet":
        """Keep some of the samples.

        Args:
            rows: A mask, indices or a slice.

        Returns:
            A set of those.
        """
        return SampleSet(select_samples(self.samples, rows), self.labels[rows], self.episodes[rows], self.blocked[rows])

    def subsample(self, limit: int) -> "SampleSet":
        """Keep evenly spaced samples.

        Args:
            limit: The most to keep.

        Returns:
            A set of those.
        """
        return self.select(slice(None, None, len(self.labels) // limit + 1))


def concatenate_sets(parts: list[SampleSet]) -> SampleSet:
    """Join sets of samples end to end.

    Args:
        parts: The sets. Their episodes keep their numbers.

    Returns:
        One set.
    """
    return SampleSet(
        samples=concatenate_samples([part.samples for part in parts]),
        labels=np.concatenate([part.labels for part in parts]),
        episodes=np.concatenate([part.episodes for part in parts]),
        blocked=np.concatenate([part.blocked for part in parts]),
    )


def plan_dataset(episodes: int, hazard_episodes: int) -> dict[Any, Plan]:
    """Plan the dataset, split by instance four to one as in the paper, and a test set for each hazard.

    Args:
        episodes: For training and test together.
        hazard_episodes: At each level of a hazard.

    Returns:
        The plans, by `train`, `test`, (gas, ppm), coating, (`debris`, shards) and `strangers` for unknown objects.
    """
    plans: dict[Any, Plan] = {}
    for split, share in (("train", 0.8), ("test", 0.2)):
        plans[split] = Plan(split, round(episodes * share / len(CLASSES)) * len(CLASSES))
    for gas in GASES:
        for ppm in CONCENTRATIONS:
            plans[gas, ppm] = Plan("test", hazard_episodes, ("arm", "leg"), f"gas:gas={gas},ppm={ppm}")
    for coating in COATINGS:
        plans[coating] = Plan("test", 3 * hazard_episodes, fault=f"coat:substance={coating}")
    for count in SHARD_COUNTS:
        plans["debris", count] = Plan("test", hazard_episodes, ("arm",), shards=count)
    plans["strangers"] = Plan("test", 2 * hazard_episodes, UNKNOWN_OBJECTS)
    return plans


def simulate_plans(
    plans: Mapping[Any, Plan], samples_per_episode: int, seed: int, workers: int
) -> dict[Any, SampleSet]:
    """Simulate every episode of every plan.

    Args:
        plans: By any key. The key seeds a plan's episodes, so no two plans share one.
        samples_per_episode: How many samples to draw from each.
        seed: Of the whole dataset.
        workers: How many processes to use.

    Returns:
        Each plan's samples, by its key.
    """
    jobs = {}
    for name, plan in plans.items():
        plan_seed = seeding.derive("star nose", seed, str(name))
        for first in range(0, plan.episodes, EPISODES_PER_JOB):
            numbers = range(first, min(first + EPISODES_PER_JOB, plan.episodes))
            jobs[name, first] = partial(_simulate_episodes, plan, plan_seed, numbers, samples_per_episode)
    done = run_all("Touching", jobs, workers)
    return {name: concatenate_sets([part for key, part in done.items() if key[0] == name]) for name in plans}


def record_episode(env: RigEnv, seed: int, on_step: Callable[[Any], None], **options: Any) -> dict[str, Array]:
    """Run one scripted episode.

    Args:
        env: The environment.
        seed: Of the episode.
        on_step: Called with the agent after each step.
        **options: For `reset`, such as `object`.

    Returns:
        (steps + 1, ...) by stream.
    """
    observation, info = env.reset(seed=seed, options=options)
    agent = agents.scripted(env, seed)
    observations = [observation]
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        observations.append(observation)
        on_step(agent)
    return {name: np.array([step[name] for step in observations]) for name in observation}


@cache
def _make_shard() -> Object:
    return Object("debris", box(SHARD_SIZE), MATERIALS["concrete"])


def _arrange_behind_debris(count: int, robot: Robot, arm: Object, rng: np.random.Generator) -> Scene:
    """An arm across the hand's grasp, with shards of concrete standing between it and `count` fingers."""
    arm_pose = resting_pose(arm, (ARM_X, 0), np.pi / 2 + np.pi * rng.integers(2))
    shard_x = ARM_X + ARM_HALF_WIDTH * arm.scale + SHARD_OFFSET
    paths = FINGER_PATHS[:: rng.choice([-1, 1])]  # blocked from one side of the hand, or from the other
    shards = [Placement(_make_shard(), pose((shard_x, y, SHARD_SIZE[2] / 2))) for y in paths[:count]]
    return Scene(robot, (Placement(arm, arm_pose), *shards, Placement(table(), fixed=True)))


def _record_with_blocking(env: RigEnv, seed: int, label: str, shards: int) -> tuple[dict[str, Array], int]:
    """One episode's streams, and how many fingertips pressed on the debris more than on the object while holding."""
    robot = env.rig.robot
    tips = [robot.index(name) for name in robot.link_names if name.endswith("_tip")]
    forces = [np.zeros((len(tips), shards + 2))]  # N on the object, on each shard, and on the table

    def record_forces(agent: Any) -> None:
        if shards and agent.phase == "hold" and env.world:
            forces.append(env.world.forces[tips, len(robot.links) :])

    streams = record_episode(env, seed, record_forces, object=label)
    mean_forces = np.mean(forces, axis=0)
    on_object = mean_forces[:, 0]
    on_debris = mean_forces[:, 1:-1].sum(axis=1)
    return streams, int((on_debris > on_object + BLOCKING_MARGIN).sum())


def _simulate_episodes(plan: Plan, seed: int, numbers: range, samples_per_episode: int) -> SampleSet:
    rig = touch_smell()
    if plan.shards is not None:
        rig = replace(rig, arrange=partial(_arrange_behind_debris, plan.shards))
    env = RigEnv(rig, plan.objects, STREAMS, "mujoco", split=plan.split, faults=[plan.fault] if plan.fault else [])

    parts = []
    for number in numbers:
        label = plan.objects[number % len(plan.objects)]
        streams, blocked = _record_with_blocking(env, seeding.derive(seed, number), label, plan.shards or 0)
        del streams["joints"]  # only the agent needs them
        samples = draw_samples(streams, samples_per_episode, seeding.generator(seed, number, "frames"))
        columns = [np.repeat(value, samples_per_episode) for value in (label, number, blocked)]
        parts.append(SampleSet(samples, *columns))
    return concatenate_sets(parts)
