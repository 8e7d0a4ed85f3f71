"""Observation wrappers. Each keeps `specs` true of what it gives, so all but `History` can go in any order."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.signals import features
from polysense.core.streams import StreamSpec

MAX_SIZE = 4096  # of bands, of pixels along a side, and of stacked observations


class _Transform(NamedTuple):
    spec: StreamSpec  # of the stream afterwards
    function: Callable[[Array], Array]


class _TransformStreams(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Applies a transform to each of some streams, and leaves the others as they are."""

    def __init__(self, env: gym.Env, transforms: Mapping[str, _Transform]) -> None:
        gym.ObservationWrapper.__init__(self, env)
        self._transforms = transforms
        self.specs = dict(env.get_wrapper_attr("specs"))
        spaces = dict(env.observation_space)  # type: ignore[call-overload]
        for name, (spec, function) in transforms.items():
            self.specs[name] = spec
            example = function(spaces[name].low.clip(0, 1))
            spaces[name] = gym.spaces.Box(spec.low, spec.high, example.shape, np.dtype(spec.dtype).type)
        self.observation_space = gym.spaces.Dict(spaces)

    @override
    def observation(self, observation: dict[str, Array]) -> dict[str, Array]:
        """Transform the streams, in a new dict."""
        return observation | {name: function(observation[name]) for name, (_, function) in self._transforms.items()}


def _get_specs(env: gym.Env) -> Mapping[str, StreamSpec]:
    if env.has_wrapper_attr("stack_size"):
        raise InputError("History must be the last of these wrappers")
    return env.get_wrapper_attr("specs")


def _check_size(name: str, value: Any) -> None:
    if not isinstance(value, int | np.integer):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    check_range(name, value, 1, MAX_SIZE)


class LogMel(_TransformStreams):
    """Turns each step's block of audio into a log-mel spectrum, (channels, bands) in dB.

    Args:
        env: A polysense environment.
        bands: The number of mel bands.
    """

    def __init__(self, env: gym.Env, bands: int = 32) -> None:
        _check_size("bands", bands)
        gym.utils.RecordConstructorArgs.__init__(self, bands=bands)
        transforms = {}
        for name, spec in _get_specs(env).items():
            if spec.kind == "audio":
                spectrum = replace(
                    spec, kind="series", unit="dB", dtype="float32", low=features.QUIET, high=features.LOUD
                )
                transforms[name] = _Transform(spectrum, partial(features.log_mel, rate=spec.rate, bands=bands))
        super().__init__(env, transforms)


class SmallImages(_TransformStreams):
    """Resizes camera images and tactile images to small squares.

    Args:
        env: A polysense environment.
        side: Pixels along the side of each.
    """

    def __init__(self, env: gym.Env, side: int = 64) -> None:
        _check_size("side", side)
        gym.utils.RecordConstructorArgs.__init__(self, side=side)
        transforms = {}
        for name, spec in _get_specs(env).items():
            if features.is_picture(spec):
                transforms[name] = _Transform(spec, partial(features.downsample_image, spec, side=side))
        super().__init__(env, transforms)


class Scaled(_TransformStreams):
    """Normalises every stream to float32 in [-1, 1]. Colour images stay uint8, as Stable-Baselines3 wants them.

    Args:
        env: A polysense environment.
    """

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        transforms = {}
        for name, spec in _get_specs(env).items():
            already_scaled = (spec.low, spec.high, spec.unit) == (-1, 1, "")
            if spec.kind != "image" and not already_scaled:
                scaled = replace(spec, unit="", dtype="float32", low=-1, high=1)
                transforms[name] = _Transform(scaled, partial(features.scale_to_unit, spec))
        super().__init__(env, transforms)


class History(gym.wrappers.FrameStackObservation):
    """Stacks each stream's last few observations, oldest first. It must be the last of these wrappers.

    Args:
        env: A polysense environment.
        stack_size: The number of observations.
        padding_type: What stands for those before the episode: by default the reset's observation, or else `zero`.
    """

    def __init__(self, env: gym.Env, stack_size: int = 4, *, padding_type: str = "reset") -> None:
        _check_size("stack_size", stack_size)
        super().__init__(env, stack_size, padding_type=padding_type)
