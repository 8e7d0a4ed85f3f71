"""Faults in a signal. They work on any source: simulated, replayed or real."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import TIME_TOLERANCE, Reading, StreamSpec, missing_reading

Filter = Callable[[Reading, float], Reading]  # from a source's reading and the time, to what is observed


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Something wrong from `start` until `stop`, in seconds of the episode."""

    start: float = 0.0
    stop: float = math.inf

    def __post_init__(self) -> None:
        check_range("a fault's start", self.start, 0)
        if self.stop != math.inf:
            check_range("a fault's stop", self.stop, self.start)

    def active(self, time: float) -> bool:
        return self.start <= time + TIME_TOLERANCE < self.stop


@dataclass(frozen=True)
class SignalFault(Fault, ABC):
    """A fault in one stream."""

    stream: str

    @abstractmethod
    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        """Its filter for one episode, which is called at every step."""


class _Distortion(SignalFault):
    """A change to the value of each new sample."""

    @abstractmethod
    def distorter(self, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]: ...

    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        distort, seen, shown = self.distorter(spec, rng), None, np.zeros(0)

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal seen, shown
            if reading.valid and reading.time != seen:
                seen, shown = reading.time, distort(reading.value) if self.active(time) else reading.value
            return reading if seen is None or (is_block and not reading.valid) else reading._replace(value=shown)

        return apply

    def _picture_axes(self, spec: StreamSpec) -> tuple[int, int]:
        if spec.kind in ("image", "depth", "mask"):
            return 0, 1
        if spec.kind == "pressure" and len(spec.shape) == 3:
            return 1, 2
        raise InputError(f"{type(self).__name__.lower()} needs a picture or a grid of skin, and {spec.name} is neither")


@dataclass(frozen=True)
class Blur(_Distortion):
    """A box filter, `size` pixels a side."""

    size: float = 20

    def distorter(self, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        import cv2

        check_range("a blur's size", self.size, 1, 1000)
        box = (round(self.size),) * 2
        if self._picture_axes(spec) == (0, 1):
            return lambda value: cv2.blur(value, box)
        return lambda value: np.stack([cv2.blur(patch, box) for patch in value])


@dataclass(frozen=True)
class Occlusion(_Distortion):
    """A black rectangle over `share` of the picture, in a place drawn for the episode."""

    share: float = 0.3

    def distorter(self, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        check_range("an occlusion's share", self.share, 0, 1)
        kept, where = np.ones(spec.shape, bool), [slice(None)] * len(spec.shape)
        for axis in self._picture_axes(spec):
            side = round(spec.shape[axis] * math.sqrt(self.share))
            first = rng.integers(spec.shape[axis] - side + 1)
            where[axis] = slice(first, first + side)
        kept[tuple(where)] = False
        return lambda value: value * kept


@dataclass(frozen=True)
class DeadCells(_Distortion):
    """`share` of the cells, channels or pixels, drawn for the episode, read zero."""

    share: float = 0.2

    def distorter(self, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        check_range("the share of dead cells", self.share, 0, 1)
        shape = (*spec.shape[:2], 1) if spec.kind == "image" else spec.shape
        alive = rng.permutation(math.prod(shape)).reshape(shape) >= round(self.share * math.prod(shape))
        return lambda value: value * alive


@dataclass(frozen=True)
class Noise(_Distortion):
    """Extra white noise, with the standard deviation `level` in the stream's unit."""

    level: float

    def distorter(self, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        check_range("the level of noise", self.level, 0)
        return Instrument(Transducer(noise=self.level), spec, rng)


@dataclass(frozen=True)
class Delay(SignalFault):
    """Samples arrive `seconds` late, rounded up to a control step. They keep their true times."""

    seconds: float = 0.1

    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        check_range("a delay in seconds", self.seconds, 0)
        waiting: deque[tuple[float, Reading]] = deque()
        shown: Reading | None = None

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal shown
            waiting.append((time, reading))
            shown = missing_reading(shown or _blank(reading), is_block)
            while waiting and (not self.active(time) or waiting[0][0] + self.seconds <= time + TIME_TOLERANCE):
                shown = waiting.popleft()[1]
            return shown

        return apply


@dataclass(frozen=True)
class Dropout(SignalFault):
    """Each sample, or block of samples, is lost with this `probability`."""

    probability: float = 1.0

    def attach(self, spec: StreamSpec, is_block: bool, rng: np.random.Generator) -> Filter:
        check_range("a dropout's probability", self.probability, 0, 1)
        seen, lost = None, False
        shown: Reading | None = None

        def apply(reading: Reading, time: float) -> Reading:
            nonlocal seen, lost, shown
            if reading.time != seen:
                seen, lost = reading.time, self.active(time) and rng.random() < self.probability
            shown = missing_reading(shown or _blank(reading), is_block) if lost or not reading.valid else reading
            return shown

        return apply


def _blank(like: Reading) -> Reading:
    return Reading(np.zeros_like(like.value), 0.0, False)
