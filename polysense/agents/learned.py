"""A policy that `polysense train` has learnt. It runs on numpy alone, and its file holds no code.

It decides about ten times a second. It reads the last few decisions' features and its own targets, and says how far
to move each target; so exploring is a smooth walk. A weak pull towards the middle of
each range keeps that walk from the stops.
"""

import json
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import atomic_write, check_inside, read_arrays
from polysense.core.signals import features
from polysense.envs.env import RigEnv

FORMAT, VERSION, FILE = "polysense-policy", 1, "policy.npz"
DECISIONS, HISTORY, BANDS, SIDE = 10, 2, 8, 8
STRIDE = 0.2  # the most that a decision moves a target, where 2 is its whole range
CLIP = 10.0  # standard deviations


class Pilot:
    """Between a rig's streams and a network, for one episode. Actions beyond the joints' pass straight through."""

    def __init__(self, env: RigEnv, streams: list[str]) -> None:
        if absent := [name for name in streams if name not in env.specs]:
            raise InputError(f"this policy reads {', '.join(absent)}, which the environment does not give")
        self._env, self._specs = env, {name: env.specs[name] for name in streams}
        self.repeat, robot = max(round(env.rig.rate / DECISIONS), 1), env.rig.robot
        reach = np.subtract(robot.actions.high, robot.actions.low) / 2
        speeds = np.array([robot.joints[i].speed for i in robot.driven])
        self._stride = np.minimum(speeds * self.repeat * env.dt / reach, STRIDE)
        self._targets = robot.actions.action(robot.home[robot.driven])
        self._past: deque[Array] = deque(maxlen=HISTORY)
        self._heard: list[Mapping[str, Array]] = []

    def take(self, observation: Mapping[str, Array]) -> None:
        """Every step's, so that no sound is missed."""
        self._heard.append(observation)

    def inputs(self) -> Array:
        now, parts, actions = self._heard[-1], [], self._env.rig.robot.actions
        if (
            not self._past
            and "joints" in now
            and set(actions.names) <= set(names := self._env.specs["joints"].channels)
        ):
            self._targets = actions.action(now["joints"][[names.index(name) for name in actions.names]])
        for name, spec in self._specs.items():
            if spec.kind == "audio":
                sound = np.concatenate([each[name] for each in self._heard])
                parts.append(features.log_mel(sound, spec.rate, BANDS).ravel() / -features.QUIET)
            else:
                value = features.downsample_image(spec, now[name], SIDE) if features.is_picture(spec) else now[name]
                parts.append(features.scale_to_unit(spec, value).ravel())
        self._past.extend([np.concatenate(parts)] * (1 if self._past else HISTORY))
        self._heard = []
        return np.concatenate([*self._past, self._targets], dtype=np.float32)

    def action(self, outputs: Array) -> Array:
        outputs, count = outputs.clip(-1, 1), len(self._targets)
        self._targets = (self._targets + self._stride * (outputs[:count] - self._targets / 2)).clip(-1, 1)
        return np.concatenate([self._targets, outputs[count:]], dtype=np.float32)


@dataclass(frozen=True)
class LearnedPolicy:
    """`arrays` has Stable-Baselines3's weights by their own names, and the inputs' `mean` and `var`."""

    header: Mapping[str, Any]
    arrays: Mapping[str, Array]

    def save(self, path: Path) -> None:
        header = json.dumps({**self.header, "format": FORMAT, "version": VERSION})
        with atomic_write(path) as scratch, scratch.open("wb") as file:
            np.savez(file, header=header, **self.arrays)  # type: ignore[arg-type]

    def __call__(self, inputs: Array) -> Array:
        own = self.arrays
        if inputs.shape != own["mean"].shape:
            raise InputError(
                f"this policy was trained on {self.header['environment']}, whose streams differ from these"
            )
        x = ((inputs - own["mean"]) / np.sqrt(own["var"] + 1e-8)).clip(-CLIP, CLIP)
        for layer in ("mlp_extractor.policy_net.0", "mlp_extractor.policy_net.2"):
            x = np.tanh(own[f"{layer}.weight"] @ x + own[f"{layer}.bias"])
        return own["action_net.weight"] @ x + own["action_net.bias"]

    def agent(self) -> type:
        """Its class of agent, as `generate` and `evaluate` take."""
        policy = self

        class Learned:
            @staticmethod
            def reads(env: RigEnv) -> list[str]:
                return policy.header["streams"]

            def __init__(self, env: RigEnv, seed: int = 0) -> None:
                self._pilot, self._steps = Pilot(env, policy.header["streams"]), 0

            def act(self, observation: dict[str, Array]) -> Array:
                self._pilot.take(observation)
                if self._steps % self._pilot.repeat == 0:
                    self._action = self._pilot.action(policy(self._pilot.inputs()))
                self._steps += 1
                return self._action

        # A dataset's manifest names its agent, and must tell one stage of training from another.
        Learned.__qualname__ = f"Learned{zlib.crc32(self.arrays['action_net.weight'].tobytes()):08x}"
        return Learned


def load_policy(path: str | PathLike[str]) -> LearnedPolicy:
    """From the file, or the folder that `train` wrote."""
    file = check_inside(Path(path), Path(path) / FILE) if Path(path).is_dir() else Path(path)
    arrays = read_arrays(file, damaged := "is not a policy that `polysense train` wrote")
    try:
        header = json.loads(str(arrays.pop("header")))
        if header["format"] != FORMAT:
            raise ValueError
        if header["version"] <= VERSION:
            return LearnedPolicy(header, arrays)
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged, or {damaged}") from None
    raise InputError(f"{file} has policy format {header['version']}; upgrade polysense, which reads up to {VERSION}")
