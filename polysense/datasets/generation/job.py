"""One job's environment, and how it turns an episode's number into a file."""

import dataclasses
import difflib
import math
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from polysense import agents
from polysense.core import limits, seeding
from polysense.core.errors import InputError, pick
from polysense.core.settings import describe
from polysense.datasets import layout
from polysense.datasets.recorder import Recorder
from polysense.envs.config import ARGUMENTS
from polysense.envs.env import RigEnv


def make_env(name: str, arguments: Mapping[str, Any]) -> RigEnv:
    """The environment called `TouchSmell-v0`, `polysense/TouchSmell-v0` or `module:Id`, unwrapped."""
    module, _, short = name.rpartition(":")
    if module:
        try:
            import_module(module)
        except ModuleNotFoundError as error:
            raise InputError(f"cannot import {module!r} for the environment {name}: {error}") from None
    ours = [key for key, spec in gym.registry.items() if "rig" in spec.kwargs]
    known = {key.rpartition("/")[2]: key for key in ours} | {key: key for key in ours}
    if short.lower() not in map(str.lower, known):
        nearest = difflib.get_close_matches(short, [key for key in known if "/" not in key], 10, 0)
        raise InputError(f"unknown environment {short!r}; choose from: {', '.join(nearest)}")
    arguments = {pick("setting", key, ARGUMENTS): value for key, value in arguments.items()}
    env = gym.make(known[pick("environment", short, known)], disable_env_checker=True, **arguments).unwrapped
    assert isinstance(env, RigEnv)
    return env


def with_agent_streams(env: RigEnv, name: str, arguments: Mapping[str, Any], policy: agents.Policy | None) -> RigEnv:
    """`env`, or one like it that also has the streams that the agent reads."""
    reads = getattr(agents.resolve_policy(env, policy), "reads", lambda env: ())(env)
    extra = [each for each in reads if each not in env.specs]
    return make_env(name, {**arguments, "streams": [*env.specs, *extra]}) if extra else env


class Failure(NamedTuple):
    number: int
    cause: str
    trace: str


@dataclass
class Job:
    """Episode n of a job depends on its settings, its seed and n, and on nothing else."""

    environment: str
    arguments: Mapping[str, Any]
    seed: int
    folder: Path
    policy: agents.Policy | None = None

    def __getstate__(self) -> dict[str, Any]:
        settings = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return {**settings, "spec": None if ":" in self.environment else gym.spec(self.full_name)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A worker has not run the script or notebook that may have registered the environment.
        if spec := state.pop("spec"):
            gym.registry.setdefault(spec.id, spec)
        vars(self).update(state)

    @property
    def full_name(self) -> str:
        return self.stored.spec.id if self.stored.spec else self.environment

    @cached_property
    def stored(self) -> RigEnv:
        """The environment as it was asked for: its streams are the ones to keep."""
        return make_env(self.environment, self.arguments)

    @cached_property
    def env(self) -> RigEnv:
        """The same, with the streams that the agent reads on too, so that `streams=` changes no episode."""
        stored = self.stored
        if not stored.simulated:
            raise InputError("there is nothing to generate: every stream has another source")
        if stored.live:
            raise InputError("generate would give a real stream a simulated label; use record, which takes yours")
        limits.STORED_STEPS.check("each episode", stored.steps or 0)
        return with_agent_streams(stored, self.environment, self.arguments, self.policy)

    def most_bytes(self) -> float:
        """Of an episode that runs its whole time, without any ground truth."""
        env = self.stored
        each = sum(
            s.rate * (math.prod(s.shape) * np.dtype(s.dtype).itemsize + 16 / s.block(env.rig.rate))
            for s in env.specs.values()
        )
        return 16_000 + ((env.steps or 0) + 1) * (env.dt * each + 4 * len(env.actions.names) + 16)

    def manifest(self) -> dict[str, Any]:
        """Everything that decides the data, with defaults filled in."""
        env, kept = self.env, self.stored.specs
        sources = self.stored.sources
        packages = "polysense", env.engine
        return {
            "environment": self.full_name,
            "seed": self.seed,
            "arguments": describe(
                {
                    "engine": env.engine,
                    "streams": sorted(kept),
                    "objects": [e if isinstance(e, list) else e.name for e in env.catalogue.entries.values()],
                    "split": env.catalogue.split,
                    "noise": env.noise,
                    "truth": sorted(env.truth),
                    "duration": (env.steps or 0) / env.rig.rate,
                    "faults": env.setup.faults,
                    "air": env.setup.air,
                    "lighting": env.setup.lighting,
                    "randomize": env.ranges,
                    "profile": env.profile,
                    "sensors": {name: sensor for name, sensor in env.setup.sensors.items() if name in env.specs},
                    "sources": {name: sources[name] for name in sources if name in env.specs},
                }
            ),
            "rig": describe(
                {
                    "task": env.rig.task,
                    "arrange": env.rig.arrange,
                    "robot": env.rig.robot,
                    "agent": agents.resolve_policy(env, self.policy),
                }
            ),
            "versions": {package: metadata.version(package) for package in packages},
            "control_rate": env.rig.rate,
            "actions": dataclasses.asdict(env.actions),
            "streams": {
                name: {**dataclasses.asdict(spec), "origin": sources[name].origin if name in sources else "simulated"}
                for name, spec in kept.items()
            },
        }

    def __call__(self, number: int) -> Failure | None:
        """Simulate and store one episode, or say why it broke. Wrong settings and a full disk are raised."""
        try:
            recorder, row = self._simulated(number)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:
            return Failure(number, f"{type(error).__name__}: {error}", traceback.format_exc())
        assert self.env.world is not None
        recorder.save(layout.episode_path(self.folder, number), row, self.env.world.scene.names)
        return None

    def _simulated(self, number: int) -> tuple[Recorder, dict[str, Any]]:
        """Objects take turns, so that classes stay balanced."""
        env, seed = self.env, seeding.derive("episode", self.seed, number)
        observation, info = env.reset(seed=seed, options=env.catalogue.turn(number))
        agent, recorder = agents.scripted(env, seed, self.policy), Recorder(self.stored.specs, self.folder)
        earned, steps = 0.0, 0
        recorder.observe(observation, info)
        while "is_success" not in info:
            action = agent.act(observation)
            observation, reward, terminated, truncated, info = env.step(action)
            recorder.act(action, reward, terminated, truncated, getattr(agent, "phase", None))
            recorder.observe(observation, info)
            earned, steps = earned + reward, steps + 1
        # With a real source, the label is that recording's own, if it has one.
        label, instance = info.get("object", "unlabelled"), info.get("instance")
        row = {
            "episode": number,
            "seed": seed,
            "label": label,
            "instance": instance,
            "split": env.catalogue.split
            or (instance is not None and env.catalogue.split_of(label, instance))
            or seeding.split_of(seed),
            "steps": steps,
            "return": earned,
            "success": info["is_success"],
            **env.object.properties(),
            **env.facts,
            **({"simulated_object": info["simulated_object"]} if instance is None else {}),
            **{f"randomized.{path}": value for path, value in info.get("randomized", {}).items()},
        }
        return recorder, row
