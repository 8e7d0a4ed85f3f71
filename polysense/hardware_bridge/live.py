"""One output of a device, as the source of a stream. What is old or missing is marked invalid, never passed on."""

import math
from collections import deque

import numpy as np

from polysense.core.arrays import Array
from polysense.core.streams import Clock, Reading, Source, StreamSpec, missing_reading
from polysense.hardware_bridge.link import BufferedSample, Link

STALE_PERIODS = 2.5  # sampling periods after which, with the margin, a sample is stale
STALE_MARGIN = 0.04  # s, for the host's scheduling; assumed
MAX_AUDIO_BACKLOG = 0.15  # s of audio that may wait before it is skipped
MAX_AUDIO_JITTER = 0.05  # s by which a block of audio may miss its place, before that is a gap


class LiveSource(Source):
    """A stream that is read from a device's buffer at each control step.

    Args:
        link: The device's connection.
        output: Which of its outputs gives the stream.
        spec: The stream.
        control_rate: The environment's steps a second.
    """

    def __init__(self, link: Link, output: str, spec: StreamSpec, control_rate: float) -> None:
        self.spec = spec
        self._link = link
        self._output = output
        self._control_rate = control_rate
        self._block_size = spec.block(control_rate)
        self._period = max(link.device.period(output) or 0, 1 / spec.rate)
        self._max_age = MAX_AUDIO_BACKLOG if self._block_size > 1 else STALE_PERIODS * self._period + STALE_MARGIN
        link.checks[output] = self._convert
        link.max_ages[output] = self._max_age

    def __reduce__(self) -> tuple:
        return self._link.device.source, (self.spec.name, self.spec, self._control_rate)

    def describe(self) -> str:
        """Name the device, for a dataset's manifest."""
        return self._link.device.title

    @property
    def problem(self) -> str:  # type: ignore[override]
        """Why the last reading was invalid."""
        return f"{self._link.device.title}: {self._link.problem or 'no fresh sample'}"

    def _convert(self, value: Array) -> Array:
        spec = self.spec
        samples, remainder = divmod(value.size, math.prod(spec.shape))
        if remainder or not samples or (samples > 1 and self._block_size == 1):
            raise ValueError(f"it gives shape {value.shape}, and {spec.name} has {spec.shape}")
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError("it gave NaN or infinity")
        if value.dtype != spec.dtype or value.dtype.kind == "f":
            if "float" not in spec.dtype:
                value = value.round()
            value = value.clip(spec.low, spec.high).astype(spec.dtype)
        return value.reshape(-1, *spec.shape) if self._block_size > 1 else value.reshape(spec.shape)

    def reset(self) -> None:
        """Connect if need be, and wait for a new sample.

        Raises:
            DeviceError: None came within the device's `timeout`.
        """
        self._link.start(self, [self._output])
        blank = np.zeros(self.spec.observed_shape(self._control_rate), self.spec.dtype)
        self._last = Reading(blank, 0.0, False)
        self._last_number = -1
        self._last_taken = -math.inf  # on the host's clock
        self._next_due = 0.0  # on the episode's clock
        self._audio: deque[BufferedSample] = deque()

    def follow(self, clock: Clock) -> bool:
        """Keep the episode's clock.

        Args:
            clock: Its `origin` is the episode's time zero on the host's clock.

        Returns:
            True, so that the environment keeps real time.
        """
        self._clock = clock
        return True

    def read(self, time: float) -> Reading:
        """Give the observation for a control step.

        Args:
            time: Seconds since the episode began.

        Returns:
            The next sample, or the next block of a stream that is faster than control. It is invalid if it is stale.
        """
        with self._link.changed:
            unread = [sample for sample in self._link.buffers[self._output] if sample.number > self._last_number]
        if self._block_size > 1:
            return self._read_block(unread, time)
        return self._read_sample([sample for sample in unread if sample.time <= self._clock.origin + time], time)

    def _read_sample(self, unread: list[BufferedSample], time: float) -> Reading:
        """A sample is given once, in order; but one that two others have overtaken is skipped."""
        if unread and time >= self._next_due:
            keeping_up = self._last_number >= 0 and self._period * self._control_rate <= 1.01 and len(unread) == 2
            in_order = keeping_up and unread[1].time - unread[0].time > 0.5 * self._period
            sample = unread[0] if in_order else unread[-1]
            self._last_number = sample.number
            self._last_taken = sample.time
            # A device that is faster than its stream is decimated to the stream's rate.
            self._next_due = (math.floor(time * self.spec.rate + 1e-6) + 1) / self.spec.rate - 1e-6
            taken = sample.time - self._clock.origin
            self._last = Reading(sample.value, max(taken, self._last.time + 1e-6) if self._last.valid else taken)
        if self._clock.origin + time - self._last_taken > self._max_age + self._link.device.latency:
            return missing_reading(self._last, False)
        return self._last

    def _read_block(self, unread: list[BufferedSample], time: float) -> Reading:
        """Blocks follow each other without a gap or an overlap, unless one is invalid or the times say so."""
        queued = self._audio
        for chunk in unread:
            if queued:
                jitter = abs(chunk.time - len(chunk.value) / self.spec.rate - queued[-1].time)
                if chunk.number != self._last_number + 1 or jitter > MAX_AUDIO_JITTER:
                    queued.clear()
            queued.append(chunk)
            self._last_number = chunk.number
        oldest = time - self._max_age - self._link.device.latency if time else -3 / self._control_rate
        while queued and queued[0].time < self._clock.origin + oldest:
            queued.popleft()
        if not time or sum(len(chunk.value) for chunk in queued) < self._block_size:
            return missing_reading(self._last, True)
        parts = []
        wanted = self._block_size
        while wanted:
            chunk = queued.popleft()
            parts.append(chunk.value[:wanted])
            remainder = chunk.value[wanted:]
            if len(remainder):
                queued.appendleft(chunk._replace(value=remainder))
            wanted -= len(parts[-1])
        self._last = Reading(np.concatenate(parts), chunk.time - len(remainder) / self.spec.rate - self._clock.origin)
        return self._last

    def close(self) -> None:
        """Let go of the device, which closes once nothing else reads it."""
        self._link.stop(self)
