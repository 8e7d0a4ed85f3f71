"""Faults in a signal. They work on any source: simulated, replayed or real."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import TIME_TOLERANCE, Reading, StreamSpec, missing_reading

Filter = Callable[[Reading, float], Reading]  # from a source's reading and the time, to what is observed
_Distort = Callable[[Array], Array]  # from a sample, or a block of them, to its faulty value


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Something that is wrong for part of an episode.

    Attributes:
        start: When it begins, in seconds from the episode's start.
        stop: When it ends, likewise. By default it never does.
    """

    start: float = 0.0
    stop: float = math.inf

    def __post_init__(self) -> None:
        check_range("a fault's start", self.start, 0)
        if self.stop != math.inf:
            check_range("a fault's stop", self.stop, self.start)

    def active(self, time: float) -> bool:
        """Return whether the fault is in effect.

        Args:
            time: Seconds from the episode's start.
        """
        return self.start <= time + TIME_TOLERANCE < self.stop


@dataclass(frozen=True)
class SignalFault(Fault, ABC):
    """A fault in one stream, applied after its transducer.

    Attributes:
        stream: The stream's name.
    """

    stream: str

    @abstractmethod
    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        """Make the fault's filter for one episode.

        Args:
            spec: The stream's spec.
            is_block: Whether an observation is a block of samples.
            rng: The fault's own random generator.

        Returns:
            A function that is called at every step, whether or not the fault is active, with the reading and the time.
        """


class _Distortion(SignalFault):
    """A change to the value of each new sample."""

    @abstractmethod
    def _make_distortion(self, spec: StreamSpec, rng: np.random.Generator) -> _Distort:
        """Check the settings, draw what is fixed for the episode, and return the change."""

    @override
    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        """Distort each sample once, so that a value which is held between samples stays the same."""
        distort = self._make_distortion(spec, rng)
        last_time: float | None = None
        last_value = np.zeros(0)

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal last_time, last_value
            if reading.valid and reading.time != last_time:
                last_time = reading.time
                last_value = distort(reading.value) if self.active(time) else reading.value
            is_missing_block = is_block and not reading.valid
            if last_time is None or is_missing_block:
                return reading
            return reading._replace(value=last_value)

        return apply

    def _find_image_axes(self, spec: StreamSpec) -> tuple[int, int]:
        """Return the axes of a sample's rows and columns."""
        if spec.kind in ("image", "depth", "mask"):
            return 0, 1
        if spec.kind == "pressure" and len(spec.shape) == 3:  # (patches, rows, columns)
            return 1, 2
        raise InputError(
            f"{type(self).__name__.lower()} needs an image or a grid of taxels, and {spec.name} is neither"
        )


@dataclass(frozen=True)
class Blur(_Distortion):
    """A box filter over an image, or over each grid of taxels.

    Attributes:
        size: The side of the box, in pixels or taxels.
    """

    size: float = 20

    @override
    def _make_distortion(self, spec: StreamSpec, rng: np.random.Generator) -> _Distort:
        from polysense.core.images import box_blur  # here, since it loads numba

        check_range("a blur's size", self.size, 1, 1000)
        side = round(self.size)
        if self._find_image_axes(spec) == (0, 1):
            return lambda image: box_blur(image, side, side)
        return lambda patches: np.stack([box_blur(patch, side, side) for patch in patches])


@dataclass(frozen=True)
class Occlusion(_Distortion):
    """A rectangle of zeros over an image or each grid of taxels, in a place drawn for the episode.

    Attributes:
        share: The fraction of the area that is hidden, from 0 to 1.
    """

    share: float = 0.3

    @override
    def _make_distortion(self, spec: StreamSpec, rng: np.random.Generator) -> _Distort:
        check_range("an occlusion's share", self.share, 0, 1)
        rectangle = [slice(None)] * len(spec.shape)
        for axis in self._find_image_axes(spec):
            side = round(spec.shape[axis] * math.sqrt(self.share))
            first = rng.integers(spec.shape[axis] - side + 1)
            rectangle[axis] = slice(first, first + side)
        visible = np.ones(spec.shape, bool)
        visible[tuple(rectangle)] = False
        return lambda value: value * visible


@dataclass(frozen=True)
class DeadCells(_Distortion):
    """Dead taxels, channels or pixels, which read zero. They are drawn for the episode.

    Attributes:
        share: The fraction that is dead, from 0 to 1.
    """

    share: float = 0.2

    @override
    def _make_distortion(self, spec: StreamSpec, rng: np.random.Generator) -> _Distort:
        check_range("the share of dead cells", self.share, 0, 1)
        shape = (*spec.shape[:2], 1) if spec.kind == "image" else spec.shape  # a pixel's colours die together
        count = math.prod(shape)
        alive = rng.permutation(count).reshape(shape) >= round(self.share * count)
        return lambda value: value * alive


@dataclass(frozen=True)
class Noise(_Distortion):
    """Additive white noise, on top of the transducer's own.

    Attributes:
        level: Its standard deviation, in the stream's unit.
    """

    level: float

    @override
    def _make_distortion(self, spec: StreamSpec, rng: np.random.Generator) -> _Distort:
        check_range("the level of noise", self.level, 0)
        return Instrument(Transducer(noise=self.level), spec, rng)


@dataclass(frozen=True)
class Delay(SignalFault):
    """Latency: samples arrive late, and keep their true timestamps.

    Attributes:
        seconds: How late, which is rounded up to a control step.
    """

    seconds: float = 0.1

    @override
    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        """Queue the readings. Until one is due, the observation is invalid."""
        check_range("a delay in seconds", self.seconds, 0)
        queue: deque[tuple[float, Reading]] = deque()  # each reading, after the time at which it is due
        observed: Reading | None = None

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal observed
            queue.append((time + self.seconds, reading))
            observed = _stand_in(observed, reading, is_block)
            while queue and (not self.active(time) or queue[0][0] <= time + TIME_TOLERANCE):
                _, observed = queue.popleft()
            return observed

        return apply


@dataclass(frozen=True)
class Dropout(SignalFault):
    """Lost samples. They are marked invalid: the last value is held, or a block is silent.

    Attributes:
        probability: The chance that each sample, or block of samples, is lost.
    """

    probability: float = 1.0

    @override
    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        """Draw once for each sample, however many steps it is held for."""
        check_range("a dropout's probability", self.probability, 0, 1)
        last_time: float | None = None
        is_lost = False
        observed: Reading | None = None

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal last_time, is_lost, observed
            if reading.time != last_time:
                last_time = reading.time
                is_lost = self.active(time) and rng.random() < self.probability
            arrived = reading.valid and not is_lost
            observed = reading if arrived else _stand_in(observed, reading, is_block)
            return observed

        return apply


def _stand_in(last: Reading | None, missed: Reading, is_block: bool) -> Reading:
    """Return what is observed in place of `missed`: zeros, if nothing has been observed yet."""
    if last is None:
        last = Reading(np.zeros_like(missed.value), 0.0, valid=False)
    return missing_reading(last, is_block)
