"""The contract between whatever makes a stream and whatever uses it.

Nothing here says whether a stream is simulated, replayed or real.
"""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive

TIME_TOLERANCE = 1e-9  # s: two times closer than this are the same tick


@dataclass(frozen=True)
class StreamSpec:
    """What one sample of a stream is, and how often one comes."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    unit: str
    rate: float  # samples a second
    low: float
    high: float
    kind: str = "series"  # how to show it: pressure, switches, gas, audio, image, depth, mask or series
    channels: tuple[str, ...] = ()  # names along the first axis of a sample
    rows: tuple[int, ...] = ()  # cells in each row, where a skin's cells are a list and not a grid
    # For a skin's grey pictures: kPa = (level - zero) x scale, and the metres between rows and between columns.
    scale: float = 1.0
    zero: float = 0.0
    pitch: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+", self.name, re.ASCII):
            raise InputError(f"a stream's name may hold only letters, digits and _, not {self.name!r}")
        if "\0" in str(self.unit):
            raise InputError(f"the unit of {self.name} holds a NUL, which a dataset could not store: {self.unit!r}")
        check_positive(f"the rate of {self.name}", self.rate)

    def block(self, control_rate: float) -> int:
        """Samples in one observation: more than one if the stream is faster than control."""
        ratio = self.rate / control_rate
        if ratio > 1 and abs(ratio - round(ratio)) > 1e-9:
            raise InputError(
                f"{self.name} runs at {self.rate:g} Hz, which is not a whole multiple "
                f"of the control rate, {control_rate:g} Hz"
            )
        return max(1, round(ratio))

    def observed_shape(self, control_rate: float) -> tuple[int, ...]:
        """The shape of one observation."""
        block = self.block(control_rate)
        return (block, *self.shape) if block > 1 else self.shape


class Reading(NamedTuple):
    """One observation of a stream. Nobody may write to `value`."""

    value: Array
    time: float  # when its newest sample was taken, in seconds from the episode's start
    valid: bool = True


class Clock(Protocol):
    origin: float  # the episode's time zero, on the host's monotonic clock


class Source(ABC):
    """Where a stream comes from: a simulated sensor, a recording or a device."""

    spec: StreamSpec
    origin: str = "real"  # or "simulated"; datasets keep it
    problem: str | None = None  # why its reading is invalid, if it can say

    def follow(self, clock: Clock) -> bool:
        """A live source keeps the clock and gives True, and the loop then keeps real time."""
        return False

    def reset(self) -> None:  # noqa: B027
        """An episode begins: time is zero again."""

    @abstractmethod
    def read(self, time: float) -> Reading:
        """The newest observation at `time`. Called once at reset and once a control step."""

    def ended(self, time: float) -> bool:
        """Whether nothing follows `time`, as at the end of a recording."""
        return False

    def close(self) -> None:  # noqa: B027
        """Let go of any device."""


class SourceMaker(ABC):
    """What can become a source once it is told the stream: a device, or an imported recording."""

    @abstractmethod
    def source(self, name: str, spec: StreamSpec | None, control_rate: float) -> Source:
        """`spec` is the rig's own for that name, if it has one."""


@dataclass(frozen=True)
class ActionSpec:
    """The targets that an actuator takes, in its own units."""

    names: tuple[str, ...]
    units: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "_middle", np.add(self.high, self.low) / 2)
        object.__setattr__(self, "_reach", np.subtract(self.high, self.low) / 2)

    def targets(self, action: object) -> Array:
        """The targets that an action in [-1, 1] means. Values outside are clipped."""
        try:
            values = np.asarray(action, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"an action must be {len(self.names)} numbers, not {action!r}") from None
        if values.shape != (len(self.names),):
            raise InputError(f"an action must have shape ({len(self.names)},), not {values.shape}")
        listed = values.tolist()
        if not (math.isfinite(sum(listed)) and max(map(abs, listed), default=0) <= 1):
            bad = [name for name, value in zip(self.names, values, strict=True) if not np.isfinite(value)]
            if bad:
                raise InputError(f"an action must be finite, but is NaN or infinite for {', '.join(bad)}")
            values = values.clip(-1.0, 1.0)
        return self._middle + self._reach * values  # type: ignore[attr-defined]

    def with_signals(self, names: tuple[str, ...]) -> "ActionSpec":
        """These targets, followed by plain numbers from -1 to 1."""
        count = len(names)
        return ActionSpec(
            self.names + names, self.units + ("",) * count, self.low + (-1.0,) * count, self.high + (1.0,) * count
        )

    def action(self, targets: Array) -> Array:
        """The action that asks for `targets`."""
        scaled = (targets - self._middle) / self._reach  # type: ignore[attr-defined]
        return np.minimum(np.maximum(scaled, -1.0), 1.0).astype(np.float32)


class Actuator(ABC):
    """Where actions go: simulated servos or real ones."""

    spec: ActionSpec

    @abstractmethod
    def send(self, targets: Array) -> None:
        """Move towards `targets`, which are within the spec's limits, for one control period."""


class RealMotors(Actuator):
    """What an environment asks of real motors. `joints` makes the source of their positions."""

    joints: SourceMaker
    armed: bool

    @abstractmethod
    def fit(self, robot: Any, dt: float) -> None:
        """Take the rig's joints, limits and control period, or refuse them."""

    @abstractmethod
    def reset(self) -> None:
        """Stop, and connect if need be. Nothing moves."""

    @abstractmethod
    def measured(self) -> Array:
        """Where the driven joints are."""

    @abstractmethod
    def halt(self, cause: str | None = None) -> None:
        """Stop. With a cause, they are also disarmed."""

    @abstractmethod
    def close(self) -> None: ...


def missing_reading(last: Reading, is_block: bool) -> Reading:
    """What stands in for a sample that did not come: the last value again, or silence for a block."""
    return Reading(np.zeros_like(last.value) if is_block else last.value, last.time, False)
