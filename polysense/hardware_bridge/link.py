"""A device's connection: the thread that polls and reconnects it, and the buffers that its samples wait in."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, PolysenseError
from polysense.hardware_bridge.clock import ClockMap

if TYPE_CHECKING:
    from polysense.hardware_bridge.device import Device

RETRY_PERIOD = 0.25  # s between tries at opening a device
JOIN_TIMEOUT = 5.0  # s to wait for a device to close
MAX_BUFFERED_SAMPLES = 256  # of each output
MAX_BUFFERED_BYTES = 2**26  # of each output


class BufferedSample(NamedTuple):
    """A sample that has passed its output's check.

    Attributes:
        number: Its place among the output's samples, from 0.
        time: When it was taken, in s on the host's monotonic clock.
        value: The sample, or a block of audio.
    """

    number: int
    time: float
    value: Array


class Reader(Protocol):
    """What fills a link's buffers: a thread of this process, or the process of a drive."""

    def start(self) -> None:
        """Begin reading, unless it has begun."""

    def stop(self) -> None:
        """Close the device, since its link has no more users."""


class Link:
    """A device's buffered samples, shared by all who read it.

    Args:
        device: The driver.
        clock: Gives the host's time in s.

    Attributes:
        buffers: By output, its newest samples, oldest first.
        changed: Guards `buffers`, and is notified of each sample and each failure.
        checks: By output, a function that converts a value for its stream or raises `ValueError`.
        max_ages: By output, the seconds beyond the device's `latency` after which a sample is stale.
        counts: How many samples were `garbled` or `lost`, and how often the device was `opened`.
        problem: What last went wrong, until samples come again.
        fatal: An error that trying again cannot mend, such as a missing library.
        stop_state: For a drive that has its own process, the device's reason not to move, if it has one.
        reader: What fills the buffers.
        users: Whatever keeps the device open.
    """

    def __init__(self, device: "Device", clock: Callable[[], float] = time.monotonic) -> None:
        self.device = device
        self.clock = clock
        self.buffers: dict[str, deque[BufferedSample]] = {}
        self.changed = threading.Condition()
        self.checks: dict[str, Callable[[Array], Array]] = {}
        self.max_ages: dict[str, float] = {}
        self.counts: Counter[str] = Counter()
        self.problem: str | None = None
        self.fatal: PolysenseError | None = None
        self.stop_state: str | None = None
        self.reader: Reader = Poller(self)
        self.users: set[object] = set()

    def start(self, user: object, outputs: Iterable[str] = ()) -> None:
        """Connect if need be, and wait for a new sample of each of some outputs.

        Args:
            user: Keeps the device open until it is given to `stop`.
            outputs: The outputs to wait for.

        Raises:
            DeviceError: An output did not come within the device's `timeout`.
            PolysenseError: The driver lacks its library, or has a wrong setting.
        """
        self.users.add(user)
        self.reader.start()
        started = self.clock()
        for output in outputs:
            self._wait_for_sample(output, started)

    def _wait_for_sample(self, output: str, started: float) -> None:
        device = self.device
        period = device.period(output) or 0.0

        def has_arrived() -> bool:
            newest = self.newest(output)
            return newest is not None and newest.time >= started - period - device.latency

        with self.changed:
            self.changed.wait_for(lambda: self.fatal or has_arrived(), device.timeout + device.boot_time + 2 * period)
            if self.fatal:
                raise self.fatal
            if not has_arrived():
                raise DeviceError(f"{device.title} gave no {output}: {self.problem or 'it is silent'}")

    def stop(self, user: object) -> None:
        """Let go of the device, and close it if nothing else uses it.

        Args:
            user: What was given to `start`.
        """
        self.users.discard(user)
        if not self.users:
            self.reader.stop()

    def newest(self, output: str) -> BufferedSample | None:
        """Give an output's newest sample, or None before its first."""
        buffer = self.buffers.get(output)
        return buffer[-1] if buffer else None

    def age(self, output: str) -> float:
        """Give the seconds since an output's newest sample was taken, or infinity before its first."""
        newest = self.newest(output)
        return math.inf if newest is None else self.clock() - newest.time

    def store(self, output: str, value: Any, taken: float) -> BufferedSample | None:
        """Check a sample, and add it to its output's buffer.

        Args:
            output: The output's name.
            value: The sample, which is copied.
            taken: When it was taken, in s on the host's clock.

        Returns:
            The sample as stored, or None if it failed its check. `problem` then says why.
        """
        try:
            value = self.checks.get(output, np.asarray)(np.array(value))
        except ValueError as error:
            self.counts["garbled"] += 1
            self.problem = str(error)
            return None
        with self.changed:
            last = self.newest(output)
            if last is None:
                capacity = min(MAX_BUFFERED_SAMPLES, MAX_BUFFERED_BYTES // (value.nbytes + 1) + 2)
                sample = BufferedSample(0, taken, value)
                self.buffers[output] = deque([sample], maxlen=capacity)
            else:
                sample = BufferedSample(last.number + 1, max(taken, last.time + 1e-6), value)
                self.buffers[output].append(sample)
            self.problem = None
            self.changed.notify_all()
        return sample


class Poller:
    """Polls a device in a thread, and opens it again after any error or silence.

    Args:
        link: Where its samples go.
    """

    def __init__(self, link: Link) -> None:
        self.link = link
        self._is_open = False
        self._thread: threading.Thread | None = None
        self._stopping = threading.Event()

    def start(self) -> None:
        """Start the thread, unless it is running."""
        if self._thread is None or self.link.fatal:
            self.stop()
            self.link.fatal = None
            self._stopping = threading.Event()
            self._thread = threading.Thread(target=self._run, args=(self._stopping,), daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """End the thread, which closes the device."""
        if self._thread is not None:
            self._stopping.set()
            self._thread.join(JOIN_TIMEOUT)
            self._thread = None

    def _run(self, stopping: threading.Event) -> None:
        while not stopping.is_set() and not self.link.fatal:
            if not self.step():
                stopping.wait(RETRY_PERIOD)
        if self._is_open:
            self._close()

    def step(self) -> bool:
        """Open the device if it is closed, and otherwise poll it once.

        Returns:
            Whether that worked. If not, the device is closed, and the link's `problem` says why.
        """
        link = self.link
        try:
            if self._is_open:
                self._poll()
            else:
                self._open()
        except Exception as error:
            link.problem = " ".join(str(error).split()) or type(error).__name__
            if isinstance(error, PolysenseError) and not isinstance(error, DeviceError):
                link.fatal = error
            self.handle_error(link.problem)
            self._close()
            with link.changed:
                link.changed.notify_all()
            return False
        return True

    def _open(self) -> None:
        device = self.link.device
        device.open()
        self._is_open = True
        self._clock_map = ClockMap()
        self._patience = max(device.patience, *(3 * (device.period(output) or 0) for output in device.outputs))
        self._deadline = self.link.clock() + device.boot_time + self._patience
        self.link.counts["opened"] += 1
        self.handle_open()

    def _close(self) -> None:
        self._is_open = False
        with suppress(Exception):  # it may never have opened, or may be gone
            self.link.device.close()

    def _poll(self) -> None:
        link = self.link
        device = link.device
        samples = list(device.poll())
        now = link.clock()
        device_times = [taken for _, _, taken in samples if taken is not None]
        if not all(map(math.isfinite, device_times)):
            raise DeviceError("its clock gave NaN or infinity")
        offset = 0.0
        if device_times and not device.uses_host_clock:
            # The newest of a batch waited least, so it is the one to learn the clock from.
            offset = self._clock_map(max(device_times), now) - max(device_times)
        stored = []
        rejection = None
        for output, value, taken in samples:
            if value is not None:
                sample = link.store(output, value, (now if taken is None else taken + offset) - device.latency)
                if sample is None:
                    rejection = link.problem
                    continue
                stored.append((output, sample))
                # A backlog that never clears, or a clock that has slipped, is mended by opening the device again.
                if now - sample.time - device.latency > link.max_ages.get(output, math.inf):
                    link.problem = "its samples are stale when they arrive"
                    continue
            self._deadline = now + self._patience
        self.handle_samples(stored, rejection)
        if now > self._deadline:
            raise DeviceError(link.problem if samples else f"it said nothing for {self._patience:g} s")

    def handle_open(self) -> None:
        """A hook that is called just after the device has opened."""

    def handle_samples(self, stored: list[tuple[str, BufferedSample]], rejection: str | None) -> None:
        """A hook that is called after each poll.

        Args:
            stored: The new samples, each with its output's name.
            rejection: Why a sample failed its check, if one did.
        """

    def handle_error(self, problem: str) -> None:
        """A hook that is called after a failure, before the device is closed.

        Args:
            problem: What went wrong.
        """
