"""One output of a device, as the source of a stream. What is old or missing is marked invalid, never passed on."""

import math
from collections import deque

import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import Clock, Reading, Source, StreamSpec, missing_reading
from polysense.hardware_bridge.device import Held, Link

GRACE = 0.04  # s beyond two and a half periods, after which a sample is stale
BACKLOG = 0.15  # s of sound that may wait before it is skipped
BROKEN = 0.05  # s by which a run of sound may miss its place, before that is a gap


class LiveSource(Source):
    def __init__(self, link: Link, output: str, spec: StreamSpec, control_rate: float) -> None:
        self.spec, self._link, self._output = spec, link, output
        self._block, self._period = spec.block(control_rate), max(link.device.period(output) or 0, 1 / spec.rate)
        self._dt, link.checks[output] = 1 / control_rate, self._checked

    def describe(self) -> str:
        return self._link.device.title

    def __reduce__(self) -> tuple:
        return self._link.device.source, (self.spec.name, self.spec, 1 / self._dt)

    @property
    def problem(self) -> str:  # type: ignore[override]
        return f"{self._link.device.title}: {self._link.problem or 'no fresh sample'}"

    def _checked(self, value: Array) -> Array:
        spec, size = self.spec, math.prod(self.spec.shape)
        if value.size % size or (value.size != size and self._block == 1) or not value.size:
            raise ValueError(f"it gives shape {value.shape}, and {spec.name} has {spec.shape}")
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError("it gave NaN or infinity")
        if value.dtype != spec.dtype or value.dtype.kind == "f":
            value = (value if "float" in spec.dtype else value.round()).clip(spec.low, spec.high).astype(spec.dtype)
        return value.reshape(-1, *spec.shape) if self._block > 1 else value.reshape(spec.shape)

    def reset(self) -> None:
        self._link.start(self, [self._output])
        blank = np.zeros(self.spec.observed_shape(1 / self._dt), self.spec.dtype)
        self._last, self._number, self._due = Reading(blank, 0.0, False), -1, 0.0
        self._runs: deque[Held] = deque()

    def follow(self, clock: Clock) -> bool:
        self._clock = clock
        return True

    def read(self, time: float) -> Reading:
        now = self._clock.origin + time
        with self._link.changed:
            new = [each for each in self._link.buffers[self._output] if each.number > self._number]
        return self._sound(new, time) if self._block > 1 else self._sample([e for e in new if e.time <= now], time)

    def _sample(self, new: list[Held], time: float) -> Reading:
        """A sample is given once, in order; but one that two others have overtaken is skipped."""
        if new and time >= self._due:
            keeping_up = self._number >= 0 and self._period <= 1.01 * self._dt and len(new) == 2
            held = new[0 if keeping_up and new[1].time - new[0].time > 0.5 * self._period else -1]
            self._number, self._taken = held.number, held.time
            # A device that is faster than its stream is thinned to the stream's rate.
            self._due = (math.floor(time * self.spec.rate + 1e-6) + 1) / self.spec.rate - 1e-6
            taken = held.time - self._clock.origin
            self._last = Reading(held.value, max(taken, self._last.time + 1e-6) if self._last.valid else taken)
        limit = 2.5 * self._period + GRACE + self._link.device.latency
        fresh = self._number >= 0 and self._clock.origin + time - self._taken <= limit
        return self._last if fresh else missing_reading(self._last, False)

    def _sound(self, new: list[Held], time: float) -> Reading:
        """Blocks follow each other without a gap or an overlap, unless one is invalid or the times say so."""
        runs, rate, block, oldest = self._runs, self.spec.rate, self._block, self._clock.origin + time - BACKLOG
        oldest -= self._link.device.latency
        for run in new:
            if runs and (
                run.number != self._number + 1 or abs(run.time - len(run.value) / rate - runs[-1].time) > BROKEN
            ):
                runs.clear()
            runs.append(run)
            self._number = run.number
        while runs and runs[0].time < (oldest if time else self._clock.origin - 3 * self._dt):
            runs.popleft()
        if not time or sum(len(run.value) for run in runs) < block:
            return missing_reading(self._last, True)
        parts, wanted = [], block
        while wanted:
            number, end, values = runs.popleft()
            parts.append(values[:wanted])
            if left := max(len(values) - wanted, 0):
                runs.appendleft(Held(number, end, values[wanted:]))
            wanted -= len(parts[-1])
        self._last = Reading(np.concatenate(parts), end - left / rate - self._clock.origin)
        return self._last

    def close(self) -> None:
        self._link.stop(self)
