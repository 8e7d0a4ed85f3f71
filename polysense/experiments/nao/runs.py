"""Explorations by the scripted agent, and their descriptors."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from polysense import agents
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.datasets.generation.job import make_env
from polysense.recognition.nao.descriptors import describe, describe_acoustics, stacked
from polysense.recognition.nao.exploration import Exploration, segment_exploration

OBJECTS = tuple(NAO_SET)
VARIANTS = ("controlled", "uncontrolled")
MICROPHONES = range(4)
HAPTIC_STREAMS = ("joints", "currents", "sound")
IMAGE_TIME = 1.0  # s at which the object is photographed; the background is at 0 s
MAX_ATTEMPTS = 20  # at one object


@dataclass(frozen=True)
class Samples:
    """The descriptors of some successful runs.

    Attributes:
        descriptors: (runs, features) by property. Those of the other microphones are `hardness_ch1` and so on.
        labels: (runs,) object names.
        uncontrolled: (runs,) whether each was under the uncontrolled condition.
        failures: How many runs failed, and were made again.
    """

    descriptors: dict[str, Array]
    labels: Array
    uncontrolled: Array
    failures: int = 0

    def __len__(self) -> int:
        return len(self.labels)

    def select(self, names: tuple[str, ...]) -> "Samples":
        """Keep some of the descriptors.

        Args:
            names: Their names.

        Returns:
            The same runs, with only those.
        """
        return Samples({name: self.descriptors[name] for name in names}, self.labels, self.uncontrolled)


def concatenate_samples(parts: list[Samples]) -> Samples:
    """Join sets of runs end to end.

    Args:
        parts: Sets with the same descriptors.

    Returns:
        One set.
    """
    descriptors = {name: np.concatenate([part.descriptors[name] for part in parts]) for name in parts[0].descriptors}
    labels = np.concatenate([part.labels for part in parts])
    uncontrolled = np.concatenate([part.uncontrolled for part in parts])
    return Samples(descriptors, labels, uncontrolled, sum(part.failures for part in parts))


@cache
def make_environments(variant: str, split: str | None, image_width: int = 1280) -> tuple[Any, Any]:
    """Make the two environments that `explore` needs, once in each process.

    Args:
        variant: One of `VARIANTS`.
        split: The split that object instances are drawn from, or None for any.
        image_width: Pixels.

    Returns:
        An environment with the haptic streams, and one with the camera alone.
    """
    settings = {"variant": variant, "split": split, "engine": "mujoco"}
    camera = {"width": image_width, "height": image_width * 3 // 4, "rate": 1 / IMAGE_TIME}
    haptic_env = make_env("NaoExplore-v0", {**settings, "streams": HAPTIC_STREAMS})
    visual_env = make_env("NaoExplore-v0", {**settings, "streams": ["camera"], "sensors": {"camera": camera}})
    return haptic_env, visual_env


def explore(haptic_env: Any, visual_env: Any, seed: int, **options: Any) -> Exploration | None:
    """Explore one object with the scripted agent.

    The start of the episode is replayed in a second environment, so that large images are rendered only while they
    are wanted.

    Args:
        haptic_env: An environment with the `HAPTIC_STREAMS`.
        visual_env: The same but for its streams, with the camera.
        seed: Of the episode.
        **options: For `reset`, such as `object`.

    Returns:
        The exploration, or None if the robot failed.
    """
    observation, info = haptic_env.reset(seed=seed, options=options)
    agent: Any = agents.scripted(haptic_env, seed)
    actions = []
    phases = []
    log = defaultdict(list)
    while "is_success" not in info:
        action = agent.act(observation)
        observation, *_, info = haptic_env.step(action)
        actions.append(action)
        phases.append(agent.phase)
        log["targets"].append(haptic_env.actions.targets(action))
        for name in HAPTIC_STREAMS:
            log[name].append(observation[name])
    if not info["is_success"]:
        return None

    step_times = np.arange(1, len(actions) + 1) * haptic_env.dt
    streams = {name: (step_times, np.array(log[name])) for name in ("joints", "currents", "targets")}
    sound = np.concatenate(log["sound"])
    streams["sound"] = (np.arange(1, len(sound) + 1) / haptic_env.specs["sound"].rate, sound)
    streams["camera"] = (np.array([0.0, IMAGE_TIME]), _replay_images(visual_env, seed, options, actions))
    return segment_exploration(_find_phase_spans(phases, haptic_env.dt), streams)


def _find_phase_spans(phases: list[str], dt: float) -> list[tuple[str, float, float]]:
    """From each step's phase, each phase's name, start and end in s."""
    spans = []
    first_step = 0
    for name, steps in groupby(phases):
        end_step = first_step + len(list(steps))
        spans.append((name, first_step * dt, end_step * dt))
        first_step = end_step
    return spans


def _replay_images(env: Any, seed: int, options: dict[str, Any], actions: list[Array]) -> Array:
    """The camera's image of the background, and of the object."""
    observation, _ = env.reset(seed=seed, options=options)
    background = observation["camera"]
    for action in actions[: round(IMAGE_TIME / env.dt)]:
        observation, *_ = env.step(action)
    return np.array([background, observation["camera"]])


def explore_until_success(environments: tuple[Any, Any], seed: int, name: str) -> tuple[Exploration, int]:
    """Explore new instances of an object until a run succeeds.

    Args:
        environments: From `make_environments`.
        seed: Of the attempts.
        name: One of `OBJECTS`.

    Returns:
        That run, and how many failed before it.

    Raises:
        PolysenseError: If `MAX_ATTEMPTS` all fail.
    """
    for failures in range(MAX_ATTEMPTS):
        exploration = explore(*environments, seeding.derive(seed, name, failures), object=name)
        if exploration is not None:
            return exploration, failures
    raise PolysenseError(f"the robot failed {MAX_ATTEMPTS} times running to explore the {name}")


def explore_every_object(variant: str, split: str, seed: int, image_width: int) -> Samples:
    """Make one successful run on each object, and describe it.

    Args:
        variant: One of `VARIANTS`.
        split: The split that object instances are drawn from.
        seed: Of the runs.
        image_width: Pixels.

    Returns:
        A sample for each of `OBJECTS`.
    """
    rows = []
    total_failures = 0
    for name in OBJECTS:
        exploration, failures = explore_until_success(make_environments(variant, split, image_width), seed, name)
        total_failures += failures
        descriptors = dict(describe(exploration))
        for channel in MICROPHONES[1:]:
            for key, values in describe_acoustics(exploration, channel).items():
                descriptors[f"{key}_ch{channel}"] = values
        rows.append(descriptors)
    return Samples(stacked(rows), np.array(OBJECTS), np.full(len(rows), variant == "uncontrolled"), total_failures)
