"""What every device of a twin has: a driver that can reach it, and ways to break."""

import os
import select
import tty
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.device import Device

STATES = ("mend", "stall", "garble", "unplug")
LOOPBACK = "127.0.0.1"


class Moment(NamedTuple):
    observation: Mapping[str, Array]
    new: set[str]  # the streams that have a new sample
    clock: float  # s, on the devices' own clock


class Server(ABC):
    """Serves its `streams`. `device` is a driver that is set up to read them. One with motors also steers."""

    streams: tuple[str, ...]
    device: Device
    state = "unplug"

    @abstractmethod
    def plug(self) -> None:
        """Start listening, at the same address as before."""

    @abstractmethod
    def unplug(self) -> None: ...

    @abstractmethod
    def publish(self, moment: Moment) -> None:
        """Called after each step, unless it is stalled or unplugged."""

    def steer(self, targets: Array, dt: float) -> None:  # noqa: B027
        """Called before each step, whatever its state."""

    def become(self, state: str) -> None:
        if (state == "unplug") != (self.state == "unplug"):
            self.unplug() if state == "unplug" else self.plug()
        self.state = state

    def spoilt(self, data: bytes) -> bytes:
        """The bytes as they arrive: if it is garbled, with one in eight changed."""
        if self.state != "garble":
            return data
        found = np.frombuffer(data, np.uint8).copy()
        found[np.random.default_rng().integers(min(8, len(found))) :: 8] ^= 0xD5
        return found.tobytes()


class SerialServer(Server, ABC):
    """A pseudo-terminal, with a link to it that outlasts unplugging."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def plug(self) -> None:
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(os.ttyname(self._far))

    def unplug(self) -> None:
        self.path.unlink(missing_ok=True)
        os.close(self._near)
        os.close(self._far)

    def write(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # nobody is listening
            os.write(self._near, self.spoilt(data))

    def read(self) -> bytes:
        return os.read(self._near, 65_536) if select.select([self._near], [], [], 0)[0] else b""
