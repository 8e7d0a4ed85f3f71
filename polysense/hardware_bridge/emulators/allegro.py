"""An emulator of an Allegro Hand v4, behind an slcan adapter."""

import struct
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.drivers import allegro
from polysense.hardware_bridge.emulators.base import MotorEmulator, Snapshot
from polysense.hardware_bridge.emulators.transports import PseudoTerminal

TEMPERATURE = 35  # °C; assumed
MAX_LINE = 64  # bytes


class AllegroEmulator(MotorEmulator):
    """A right hand that keeps its last torques for as long as it is on, whether or not anyone is listening.

    Reports come at the period that is asked for, and queue until they are read; their angles change once a step. A
    torque becomes the target at which the simulated servo would give it. In the state `stop` it has overheated.

    Args:
        path: Where the adapter's port is made.
        joints: For each of its 16 joints, the index among the rig's driven ones.
        gains: (16,) the simulated servos' stiffness, in N m/rad.
        dt: The rig's control period, in s.

    Attributes:
        is_on: Whether its motors are switched on.
        torques: (16,) the last that it was sent, in N m.
    """

    streams = ()

    def __init__(self, path: Path, joints: list[int], gains: Array, dt: float) -> None:
        super().__init__(joints)
        self.is_on = False
        self.torques = np.zeros(16)
        self._terminal = PseudoTerminal(path)
        self._gains = gains
        self._dt = dt
        self._angles = np.zeros(16)
        self._was_on = False
        self._partial_line = b""
        self._is_channel_open = False
        self._report_period = 0.0  # s; 0 for no reports
        self._last_report = 0.0

    def make_driver(self) -> allegro.Allegro:
        """Make a driver whose loop runs once a step, and leaves the damping to the simulated servos."""
        return allegro.Allegro(str(self._terminal.path), "slcan", cycle=round(1000 * self._dt), damping=0.0)

    def plug(self) -> None:
        """Make the adapter's port. The hand has its own power, so it has forgotten nothing."""
        self._terminal.open()
        self._is_channel_open = False
        self._partial_line = b""

    def unplug(self) -> None:
        """Remove the adapter's port."""
        self._terminal.close()

    def serve(self) -> None:
        """Obey the lines that have come, and report if that is due between two steps."""
        *lines, partial = (self._partial_line + self._terminal.read()).split(b"\r")
        self._partial_line = partial[-MAX_LINE:]
        for line in lines:
            with suppress(ValueError, struct.error):
                self._obey_line(line.decode())
        if self._report_period < self._dt:
            self._report(self._report_period)

    def _obey_line(self, line: str) -> None:
        if line[:1] in ("t", "r") and self._is_channel_open:
            self._terminal.write(b"z\r")
            message, number = divmod(int(line[1:4], 16), 4)
            if number == 0:
                self._obey_frame(message, bytes.fromhex(line[5:]), is_remote=line[0] == "r")
            return
        self._terminal.write(b"\r")
        if line in ("O", "C"):
            self._is_channel_open = line == "O"

    def _obey_frame(self, message: int, data: bytes, is_remote: bool) -> None:
        digit = message - allegro.TORQUES
        if is_remote and message == allegro.HAND_INFO:
            status = allegro.STATUS_SERVO_ON * self.is_on + allegro.STATUS_OVERHEATED * (self.state == "stop")
            self._send_frame(message, bytes([0, 4, 0, 1, 0, TEMPERATURE, status, 0]))
        elif message == allegro.PERIODS:
            self._report_period = struct.unpack_from("<h", data)[0] / 1000
        elif message in (allegro.SERVO_ON, allegro.SERVO_OFF):
            self.is_on = message == allegro.SERVO_ON
            self.log_event("move" if self.is_on else "stop")
        elif 0 <= digit < 4:
            pwm = np.array(allegro.DIGIT_PAYLOAD.unpack(data))
            self.torques[4 * digit : 4 * digit + 4] = pwm / allegro.PWM_PER_TORQUE_V4
            if pwm.any():
                self.log_event("move")

    def _send_frame(self, message: int, data: bytes) -> None:
        if self.is_sending and self._is_channel_open:
            self._terminal.write(self.garble_bytes(f"t{4 * message:03X}{len(data)}{data.hex().upper()}\r".encode()))

    def _report(self, min_interval: float) -> None:
        if self._report_period <= 0 or time.monotonic() - self._last_report < min_interval:
            return
        self._last_report = time.monotonic()
        counts = (self._angles / allegro.RADIANS_PER_COUNT).round().astype(int).reshape(4, 4)
        for digit in range(4):
            self._send_frame(allegro.POSITIONS + digit, allegro.DIGIT_PAYLOAD.pack(*counts[digit]))

    def observe(self, snapshot: Snapshot) -> None:
        """Keep the fingers' angles, which a held torque acts from even while nothing is reported."""
        self._angles = snapshot.observation["joints"][self.joints].astype(float)

    def publish(self, snapshot: Snapshot) -> None:
        """Report, if that is due."""
        self._report(self._report_period - self._dt)

    def steer(self, targets: Array, dt: float) -> None:
        """Apply its torques if it is on. Otherwise the friction of its gears holds it where it is."""
        if self.is_on:
            targets[self.joints] = self._angles + self.torques / self._gains
        elif self._was_on:
            targets[self.joints] = self._angles
        self._was_on = self.is_on
