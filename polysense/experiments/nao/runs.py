"""Explorations by the scripted agent, and their descriptors."""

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

OBJECTS, MICROPHONES = tuple(NAO_SET), range(4)
MOST_FAILURES = 20
HAPTIC_STREAMS = ("joints", "currents", "sound")


def explore(feeling: Any, seeing: Any, seed: int, **options: Any) -> Exploration | None:
    """One run, or None if it failed. The two environments differ only in their streams: the same episode is run in
    each, so that large pictures are drawn only while they are wanted."""
    log: dict[str, list[Any]] = {name: [] for name in (*HAPTIC_STREAMS, "targets", "phase")}
    observation, info = feeling.reset(seed=seed, options=options)
    agent: Any = agents.scripted(feeling, seed)
    actions = []
    while "is_success" not in info:
        actions.append(agent.act(observation))
        observation, *_, info = feeling.step(actions[-1])
        for name, value in (
            *observation.items(),
            ("targets", feeling.actions.targets(actions[-1])),
            ("phase", agent.phase),
        ):
            log[name].append(value)
    if not info["is_success"]:
        return None
    ends = np.arange(1, len(actions) + 1) * feeling.dt
    runs = [(name, [*steps]) for name, steps in groupby(range(len(ends)), log["phase"].__getitem__)]
    phases = [(name, steps[0] * feeling.dt, ends[steps[-1]]) for name, steps in runs]
    pictures = [seeing.reset(seed=seed, options=options)[0]["camera"]]
    for action in actions[: round(1 / seeing.dt)]:
        observation = seeing.step(action)[0]
    streams = {name: (ends, np.array(log[name])) for name in ("joints", "currents", "targets")}
    sound = np.concatenate(log["sound"])
    streams["sound"] = np.arange(1, len(sound) + 1) / feeling.specs["sound"].rate, sound
    return segment_exploration(
        phases, {**streams, "camera": (np.array([0.0, 1.0]), np.array([*pictures, observation["camera"]]))}
    )


@cache
def make_environments(variant: str, split: str, width: int = 1280) -> tuple[Any, Any]:
    settings = {"variant": variant, "split": split, "engine": "mujoco"}
    camera = {"camera": {"width": width, "height": width * 3 // 4, "rate": 1.0}}
    return (
        make_env("NaoExplore-v0", {**settings, "streams": HAPTIC_STREAMS}),
        make_env("NaoExplore-v0", {**settings, "streams": ["camera"], "sensors": camera}),
    )


@dataclass(frozen=True)
class Samples:
    """Descriptors, with each microphone's as `hardness_ch1` and so on. A failed run was made again."""

    descriptors: dict[str, Array]
    labels: Array
    uncontrolled: Array
    failures: int = 0

    def __len__(self) -> int:
        return len(self.labels)

    def only(self, names: tuple[str, ...]) -> "Samples":
        return Samples({name: self.descriptors[name] for name in names}, self.labels, self.uncontrolled)


def succeeded(both: tuple[Any, Any], seed: int, name: str) -> tuple[Exploration, int]:
    """The first run on an object that succeeds, and how many failed before it."""
    for failures in range(MOST_FAILURES):
        if found := explore(*both, seeding.derive(seed, name, failures), object=name):
            return found, failures
    raise PolysenseError(f"the robot failed {MOST_FAILURES} times running to explore the {name}")


def one_of_each(variant: str, split: str, seed: int, width: int) -> Samples:
    rows, failures = [], 0
    for name in OBJECTS:
        found, failed = succeeded(make_environments(variant, split, width), seed, name)
        failures += failed
        others = {f"{key}_ch{k}": each for k in MICROPHONES[1:] for key, each in describe_acoustics(found, k).items()}
        rows.append(describe(found) | others)
    return Samples(stacked(rows), np.array(OBJECTS), np.full(len(rows), variant == "uncontrolled"), failures)


def joined(parts: list[Samples]) -> Samples:
    return Samples(
        {name: np.concatenate([part.descriptors[name] for part in parts]) for name in parts[0].descriptors},
        np.concatenate([part.labels for part in parts]),
        np.concatenate([part.uncontrolled for part in parts]),
        sum(part.failures for part in parts),
    )
