"""Emulators of the boards on serial ports."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers, packets
from polysense.hardware_bridge.emulators.base import Emulator, Snapshot
from polysense.hardware_bridge.emulators.transports import PseudoTerminal

BOOT_TIME = 1.5  # s: about 1 s in an Arduino's bootloader, and the rest assumed for its sketch to start
CLEAN_AIR = (5e5, 2e6, 2e5, 7e3, 8e3, 7e3)  # ohms, about as in the recordings of Liu et al. (2022)


class BoardEmulator(Emulator, ABC):
    """A board that resets when its port opens, as an Arduino Uno does. Its clock and its sequence then start anew.

    Args:
        path: Where its port is made.
        streams: The streams that it serves. The first sets its rate.

    Attributes:
        boot_time: Seconds of silence after each reset.
    """

    def __init__(self, path: Path, streams: tuple[str, ...]) -> None:
        self.streams = streams
        self.boot_time = BOOT_TIME
        self.terminal = PseudoTerminal(path)
        self._reset_at: float | None = None
        self._sequence = 0

    def plug(self) -> None:
        """Make its port."""
        self._reset_at = None
        self.terminal.open()

    def unplug(self) -> None:
        """Remove its port."""
        self.terminal.close()

    def publish(self, snapshot: Snapshot) -> None:
        """Send a new sample, if its port has been open for long enough.

        Args:
            snapshot: The rig's streams.
        """
        self.terminal.read()
        if not self.terminal.has_client:
            self._reset_at = None
            return
        if self._reset_at is None:
            self._reset_at = snapshot.clock
            self._sequence = 0
        uptime = snapshot.clock - self._reset_at - self.boot_time
        if uptime >= 0 and self.streams[0] in snapshot.new:
            self._sequence += 1
            self.terminal.write(self.garble_bytes(self.encode(snapshot, self._sequence, uptime)))

    @abstractmethod
    def encode(self, snapshot: Snapshot, sequence: int, uptime: float) -> bytes:
        """Write one sample as the board would.

        Args:
            snapshot: The rig's streams.
            sequence: The sample's number since the board started.
            uptime: Seconds since the board started.

        Returns:
            The bytes to send.
        """


class ShapeEmulator(BoardEmulator):
    """The padded shape.

    Args:
        path: Where its port is made.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, ("pads", "orientation"))

    def make_driver(self) -> drivers.PaddedShape:
        """Make a driver for its port."""
        return drivers.PaddedShape(str(self.terminal.path))

    def encode(self, snapshot: Snapshot, sequence: int, uptime: float) -> bytes:
        """Pack the pads and the orientation into one packet."""
        payload = packets.encode_shape(snapshot.observation["pads"], snapshot.observation["orientation"])
        return packets.encode_packet(packets.SHAPE, sequence, uptime, payload)


class GasEmulator(BoardEmulator):
    """The gas reader.

    Args:
        path: Where its port is made.
        spec: The stream of R/R0 that it serves.
    """

    def __init__(self, path: Path, spec: StreamSpec) -> None:
        super().__init__(path, (spec.name,))
        self._rate = spec.rate
        self._clean_air = np.resize(CLEAN_AIR, spec.shape)

    def make_driver(self) -> drivers.GasReader:
        """Make a driver for its port that knows its resistances in clean air."""
        baseline = self._clean_air.tolist()
        return drivers.GasReader(str(self.terminal.path), sensors=len(baseline), rate=self._rate, baseline=baseline)

    def encode(self, snapshot: Snapshot, sequence: int, uptime: float) -> bytes:
        """Pack each sensor's resistance in ohms."""
        ohms = snapshot.observation[self.streams[0]] * self._clean_air
        return packets.encode_packet(packets.GAS, sequence, uptime, ohms.astype("<f4").tobytes())


class LinesEmulator(BoardEmulator):
    """A board that prints a line of numbers for each sample.

    Args:
        path: Where its port is made.
        spec: The stream that it serves.
    """

    def __init__(self, path: Path, spec: StreamSpec) -> None:
        super().__init__(path, (spec.name,))

    def make_driver(self) -> drivers.Lines:
        """Make a driver for its port that reads the time from the first column."""
        return drivers.Lines(str(self.terminal.path), time_column=0)

    def encode(self, snapshot: Snapshot, sequence: int, uptime: float) -> bytes:
        """Print the milliseconds, and then the values."""
        values = ",".join(f"{value:.7g}" for value in snapshot.observation[self.streams[0]].ravel())
        return f"{1000 * uptime:.2f},{values}\r\n".encode()
