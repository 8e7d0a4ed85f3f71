"""Wrappers of observations. Each keeps `specs` true of what it gives, so they can go in any order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.signals import features
from polysense.core.streams import StreamSpec


class _Converting(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """`changes` has, for some streams, the new spec and the function that gives its observation."""

    def __init__(self, env: gym.Env, changes: Mapping[str, tuple[StreamSpec, Callable[[Array], Array]]]) -> None:
        gym.ObservationWrapper.__init__(self, env)
        self.specs = {**env.get_wrapper_attr("specs"), **{name: spec for name, (spec, _) in changes.items()}}
        self._functions, spaces = {name: each for name, (_, each) in changes.items()}, dict(env.observation_space)  # type: ignore[call-overload]
        for name, (spec, function) in changes.items():
            shape = function(spaces[name].low.clip(0, 1)).shape
            spaces[name] = gym.spaces.Box(spec.low, spec.high, shape, np.dtype(spec.dtype).type)
        self.observation_space = gym.spaces.Dict(spaces)

    def observation(self, observation: dict[str, Array]) -> dict[str, Array]:
        return observation | {name: function(observation[name]) for name, function in self._functions.items()}


def _specs(env: gym.Env) -> Mapping[str, StreamSpec]:
    if env.has_wrapper_attr("stack_size"):
        raise InputError("History must be the last of these wrappers")
    return env.get_wrapper_attr("specs")


def _whole(name: str, value: Any) -> None:
    if not isinstance(value, int | np.integer):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    check_range(name, value, 1, 4096)


class LogMel(_Converting):
    """Each step's block of sound becomes (channels, bands), in dB."""

    def __init__(self, env: gym.Env, bands: int = 32) -> None:
        _whole("bands", bands)
        gym.utils.RecordConstructorArgs.__init__(self, bands=bands)
        loud = {"kind": "series", "unit": "dB", "dtype": "float32", "low": features.QUIET, "high": features.LOUD}
        changes = {
            name: (replace(spec, **loud), partial(features.log_mel, rate=spec.rate, bands=bands))  # type: ignore[arg-type]
            for name, spec in _specs(env).items()
            if spec.kind == "audio"
        }
        super().__init__(env, changes)


class SmallImages(_Converting):
    """Cameras' and skins' pictures become `side` pixels square."""

    def __init__(self, env: gym.Env, side: int = 64) -> None:
        _whole("side", side)
        gym.utils.RecordConstructorArgs.__init__(self, side=side)
        pictures = {name: spec for name, spec in _specs(env).items() if features.is_picture(spec)}
        super().__init__(
            env, {n: (spec, partial(features.downsample_image, spec, side=side)) for n, spec in pictures.items()}
        )


class Scaled(_Converting):
    """Everything becomes float32 within [-1, 1]; but colour pictures stay uint8, as Stable-Baselines3 wants them."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        plain = {"unit": "", "dtype": "float32", "low": -1, "high": 1}
        changes = {
            name: (replace(spec, **plain), partial(features.scale_to_unit, spec))  # type: ignore[arg-type]
            for name, spec in _specs(env).items()
            if spec.kind != "image" and (spec.low, spec.high, spec.unit) != (-1, 1, "")
        }
        super().__init__(env, changes)


class History(gym.wrappers.FrameStackObservation):
    """Each stream's last `stack_size` observations, oldest first. The reset's fills in for those before it."""

    def __init__(self, env: gym.Env, stack_size: int = 4, *, padding_type: str = "reset") -> None:
        _whole("stack_size", stack_size)
        super().__init__(env, stack_size, padding_type=padding_type)
