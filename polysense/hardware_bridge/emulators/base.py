"""What every device emulator has: a driver that can reach it, and ways to break."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.device import Device

LOOPBACK = "127.0.0.1"
MAX_EVENTS = 10_000


class Snapshot(NamedTuple):
    """The simulated rig after one control step.

    Attributes:
        observation: Each stream's value.
        new: The streams that have a new sample.
        clock: The time in s, on the devices' own clock.
    """

    observation: Mapping[str, Array]
    new: set[str]
    clock: float


class Emulator(ABC):
    """One device, on a socket or a pseudo-terminal.

    Attributes:
        states: What it can be told to be. `mend` works; `stall` sends nothing, but still obeys; `garble` sends
            garbage; `unplug` cannot be reached.
        state: The one that it is in.
        streams: The rig's streams that it serves.
    """

    states: ClassVar[tuple[str, ...]] = ("mend", "stall", "garble", "unplug")
    state = "unplug"
    streams: tuple[str, ...]

    @abstractmethod
    def make_driver(self) -> Device:
        """Make a driver that is set up to read it, once it is plugged in."""

    @abstractmethod
    def plug(self) -> None:
        """Start listening, at the same address as before."""

    @abstractmethod
    def unplug(self) -> None:
        """Drop every client, and stop listening."""

    @abstractmethod
    def publish(self, snapshot: Snapshot) -> None:
        """Send what is new. It is called after each step, while `is_sending`.

        Args:
            snapshot: The rig's streams.
        """

    def observe(self, snapshot: Snapshot) -> None:  # noqa: B027
        """Follow the rig. It is called after each step, whatever its state, and before `publish`.

        Args:
            snapshot: The rig's streams.
        """

    @property
    def is_sending(self) -> bool:
        """Whether it is neither stalled nor unplugged."""
        return self.state not in ("stall", "unplug")

    def set_state(self, state: str) -> None:
        """Break it, or mend it.

        Args:
            state: One of `states`.
        """
        if state == "unplug" and self.state != "unplug":
            self.unplug()
        elif state != "unplug" and self.state == "unplug":
            self.plug()
        self.state = state

    def garble_bytes(self, data: bytes) -> bytes:
        """Give bytes as they arrive: if it is garbled, with one in eight changed."""
        if self.state != "garble" or not data:
            return data
        garbled = np.frombuffer(data, np.uint8).copy()
        garbled[sum(data) % min(8, len(data)) :: 8] ^= 0xD5
        return garbled.tobytes()

    def garble_values(self, values: Array) -> Array:
        """Give numbers as they arrive: if it is garbled, as NaN."""
        return values * np.nan if self.state == "garble" else values


class MotorEvent(NamedTuple):
    """A command, as the device saw it.

    Attributes:
        time: When it came, in s on the host's monotonic clock.
        kind: `move` or `stop`.
    """

    time: float
    kind: str


class MotorEmulator(Emulator, ABC):
    """A device whose clients move the simulated robot. In the state `stop` it has stopped itself.

    Args:
        joints: For each of its driver's joints, the index among the rig's driven ones.

    Attributes:
        events: The last commands that it received, oldest first.
    """

    states: ClassVar[tuple[str, ...]] = (*Emulator.states, "stop")

    def __init__(self, joints: list[int]) -> None:
        self.joints = joints
        self.events: deque[MotorEvent] = deque(maxlen=MAX_EVENTS)

    def log_event(self, kind: str) -> None:
        """Note that a command of the kind `move` or `stop` has just come."""
        self.events.append(MotorEvent(time.monotonic(), kind))

    def serve(self) -> None:
        """Answer its clients, without waiting. It is called about once a millisecond, unless it is unplugged."""

    @abstractmethod
    def steer(self, targets: Array, dt: float) -> None:
        """Move its joints' targets as the device would. It is called before each step, whatever its state.

        Args:
            targets: (driven joints,) the simulated servos' targets in rad, which it changes in place.
            dt: The step, in s.
        """
