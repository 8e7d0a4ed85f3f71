"""A device: anything that can be opened, polled and closed. A driver says how; this does the rest.

Each device has a thread of its own, which polls it, maps its clock, and opens it again after any error or silence.
"""

import math
import threading
import time
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError, PolysenseError, check_range
from polysense.core.streams import Source, SourceMaker, StreamSpec
from polysense.hardware_bridge.clock import ClockMap

RETRY = 0.25  # s between tries at opening
MOST_SAMPLES, MOST_BYTES = 256, 2**26  # that wait in an output's buffer


class Sample(NamedTuple):
    """One sample of an output; or for sound, a run of them. `time` is that of the last, on the device's clock."""

    output: str
    value: Any  # None says only that it is alive, as while it measures a baseline
    time: float | None = None  # None if it has no clock, and then the sample is timed as it arrives


class Held(NamedTuple):
    number: int  # counts up from the first
    time: float  # on the host's clock
    value: Array


@dataclass(eq=False, kw_only=True)
class Device(SourceMaker):
    """The base of every driver. `outputs` names what it gives; with just one, it can stand for a stream of any name."""

    outputs: ClassVar[tuple[str, ...]] = ("value",)
    latency: float = 0.0  # s that even its quickest sample takes to arrive
    patience: float = 1.0  # s of silence, or three of its periods if longer, after which it is opened again
    timeout: float = 10.0  # s to wait for it at a reset

    @abstractmethod
    def open(self) -> None:
        """Connect. It must move nothing."""

    @abstractmethod
    def poll(self) -> Iterable[Sample]:
        """Whatever has come, waiting a tenth of a second at most. Raise anything if the device is gone."""

    def close(self) -> None:
        """Disconnect, even if `open` failed half way."""

    def period(self, output: str) -> float | None:
        """Seconds between an output's samples, if it is not the stream's own."""
        return None

    def spec(self, name: str, output: str) -> StreamSpec | None:
        """Its stream, for a name that the rig has no sensor for."""
        return None

    def fit(self, output: str, spec: StreamSpec) -> None:
        """It is told which stream an output is to be, before it is opened."""

    @cached_property
    def link(self) -> "Link":
        for name in ("latency", "patience", "timeout"):
            check_range(f"a device's {name}", getattr(self, name), 0)
        return Link(self)

    def source(self, name: str, spec: StreamSpec | None, control_rate: float) -> Source:
        if len(self.outputs) > 1 and name not in self.outputs:
            raise InputError(f"{self.title} gives {' and '.join(self.outputs)}, so it cannot be the source of {name}")
        from polysense.hardware_bridge.live import LiveSource

        output = name if name in self.outputs else self.outputs[0]
        if (spec := spec or self.spec(name, output)) is None:
            raise InputError(f"the rig has no stream {name!r}, and {self.title} does not say what its own would be")
        self.fit(output, spec)
        return LiveSource(self.link, output, spec, control_rate)

    @property
    def title(self) -> str:
        """Its class and address, for messages."""
        own = [each.name for each in fields(self) if not each.kw_only]
        return f"{type(self).__name__}({getattr(self, own[0])!r})" if own else type(self).__name__

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings, and is not connected."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(**state)  # type: ignore[misc]


class Link:
    """A device at work. `problem` says what last went wrong, until samples come again. `counts` has how many samples
    were `garbled` or `lost`, and how often it was `opened`."""

    def __init__(self, device: Device) -> None:
        self.device, self.changed = device, threading.Condition()
        self.buffers: dict[str, deque[Held]] = {}
        self.checks: dict[str, Callable[[Array], Array]] = {}  # each fits a value to its stream, or raises
        self.counts: Counter[str] = Counter()
        self.problem: str | None = None
        self._users: set[object] = set()
        self._thread: threading.Thread | None = None
        self._fatal: PolysenseError | None = None

    def start(self, user: object, outputs: Iterable[str]) -> None:
        """Connect if need be, and wait for a new sample of each output."""
        self._users.add(user)
        if self._thread is None or not self._thread.is_alive():
            self._stopping, self._fatal = threading.Event(), None
            self._thread = threading.Thread(target=self._run, args=(self._stopping,), daemon=True)
            self._thread.start()
        since = time.monotonic()
        for output in outputs:
            period = self.device.period(output) or 0

            def arrived(output: str = output, period: float = period) -> bool:
                return bool(self._fatal) or self.age(output) < time.monotonic() - since + period + self.device.latency

            with self.changed:
                if not self.changed.wait_for(arrived, self.device.timeout + 2 * period) or self._fatal:
                    raise self._fatal or DeviceError(
                        f"{self.device.title} gave no {output}: {self.problem or 'it is silent'}"
                    )

    def stop(self, user: object) -> None:
        self._users.discard(user)
        if not self._users and self._thread:
            self._stopping.set()
            self._thread.join(5)
            self._thread = None

    def newest(self, output: str) -> Held | None:
        return buffer[-1] if (buffer := self.buffers.get(output)) else None

    def age(self, output: str) -> float:
        return time.monotonic() - held.time if (held := self.newest(output)) else math.inf

    def _run(self, stopping: threading.Event) -> None:
        device = self.device
        while not stopping.is_set():
            try:
                device.open()
                self.counts["opened"] += 1
                self._listen(stopping)
            except Exception as error:
                self.problem = " ".join(str(error).split()) or type(error).__name__
                # A missing library or a wrong setting will not mend itself.
                if isinstance(error, PolysenseError) and not isinstance(error, DeviceError):
                    self._fatal = error
                    stopping.set()
            finally:
                with suppress(Exception):
                    device.close()
                with self.changed:
                    self.changed.notify_all()
            stopping.wait(RETRY)

    def _listen(self, stopping: threading.Event) -> None:
        device, clock, heard = self.device, ClockMap(), time.monotonic()
        patience = max(device.patience, *(3 * (device.period(each) or 0) for each in device.outputs))
        while not stopping.is_set():
            samples, now = list(device.poll()), time.monotonic()
            # The newest of a batch waited least, so it is the one to learn the clock from.
            newest = max((each.time for each in samples if each.time is not None), default=None)
            shift = 0.0 if newest is None else clock(newest, now) - newest
            for output, value, taken in samples:
                if value is None or self._keep(
                    output, value, (now if taken is None else taken + shift) - device.latency
                ):
                    heard = now
            if now - heard > patience:
                raise DeviceError(self.problem if samples and self.problem else f"it said nothing for {patience:g} s")

    def _keep(self, output: str, value: Any, taken: float) -> bool:
        try:
            value = self.checks.get(output, np.asarray)(np.array(value))
        except ValueError as error:
            self.counts["garbled"] += 1
            self.problem = str(error)
            return False
        with self.changed:
            buffer = self.buffers.setdefault(
                output, deque(maxlen=min(MOST_SAMPLES, MOST_BYTES // (value.nbytes + 1) + 2))
            )
            number, last = buffer[-1][:2] if buffer else (-1, -math.inf)
            buffer.append(Held(number + 1, max(taken, last + 1e-6), value))
            self.problem = None
            self.changed.notify_all()
        return True
