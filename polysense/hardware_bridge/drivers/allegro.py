"""An Allegro Hand v4, over CAN. The hand takes only torques, so its position loop runs here, once for each report."""

import struct
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polysense.assets.robots import allegro
from polysense.core.arrays import Array
from polysense.core.errors import check_range
from polysense.core.extras import require_module
from polysense.hardware_bridge.device import Sample
from polysense.hardware_bridge.motors import Drive

# Message numbers, from the maker's ROS driver. On the wire each is four times this, plus the hand's own number.
SERVO_ON, SERVO_OFF, TORQUES, POSITIONS, PERIODS = 0x40, 0x41, 0x60, 0x20, 0x81
COUNT, PWM = np.radians(333.3 / 65_536), 1200.0  # rad in a count, and units of drive in a newton metre
MOST_PWM = np.array([375, 675, 450, 285] * 3 + [525, 405, 270, 270])
FOUR = struct.Struct("<4h")


@dataclass(eq=False)
class Allegro(Drive):
    """`channel` and `interface` are python-can's. `effort` is the share that it may use of the maker's limits on
    torque. When it is stopped it holds its posture, and when it is closed it goes limp."""

    outputs, names, lead = ("joints",), allegro.JOINTS, 0.3
    channel: str = "can0"
    interface: str = "socketcan"
    number: int = 0
    cycle: int = 3  # ms between reports
    gain: float = 3.0  # N m for each radian
    damping: float = 0.1
    effort: float = 1.0

    def __post_init__(self) -> None:
        check_range("the hand's effort", self.effort, 0, 1)
        check_range("the hand's cycle in ms", self.cycle, 1, 50)
        self._targets: Array | None = None

    def _send(self, message: int, data: bytes = b"") -> None:
        self._bus.send(self._can.Message(arbitration_id=4 * message + self.number, data=data, is_extended_id=False))

    def open(self) -> None:
        self._can, self._targets, self._on = require_module("can", "hardware"), None, False
        quick = {"sleep_after_open": 0} if self.interface == "slcan" else {}
        self._bus = self._can.Bus(self.channel, self.interface, bitrate=1_000_000, ignore_config=True, **quick)
        self._send(PERIODS, struct.pack("<3h", self.cycle, 0, 0))
        self._angles, self._speeds, self._heard = np.zeros(16), np.zeros(16), set()  # type: ignore[var-annotated]
        self._before: tuple[float, Array] | None = None

    def poll(self) -> Iterator[Sample]:
        while (frame := self._bus.recv(0.05)) is not None:
            message, number = divmod(frame.arbitration_id, 4)
            if number == self.number and 0 <= (digit := message - POSITIONS) < 4 and len(frame.data) == FOUR.size:
                self._angles[4 * digit :][:4] = np.multiply(FOUR.unpack(frame.data), COUNT)
                self._heard = {*self._heard, digit} if digit else {0}
                if len(self._heard) == 4:
                    self._heard = set()
                    self._control()
                    yield Sample("joints", self._angles)
            if not self._heard:
                return

    def _control(self) -> None:
        now = time.monotonic()
        if self._before:
            dt = max(now - self._before[0], self.cycle / 1000)
            self._speeds += min(dt / 0.02, 1) * ((self._angles - self._before[1]) / dt - self._speeds)
        self._before = now, self._angles.copy()
        if (targets := self._targets) is not None:
            drive = PWM * (self.gain * (targets - self._angles) - self.damping * self._speeds)
            self._drive(drive.clip(-self.effort * MOST_PWM, self.effort * MOST_PWM))
            if not self._on:  # only now, or it would use whatever torques it last had
                self._send(SERVO_ON)
                self._on = True

    def _drive(self, drive: Array) -> None:
        for digit, own in enumerate(drive.round().astype(int).reshape(4, 4)):
            self._send(TORQUES + digit, FOUR.pack(*own))

    def command(self, targets: Array, dt: float) -> None:
        self._targets = targets

    def halt(self) -> None:
        if self.link.age("joints") < 0.05:
            self._targets = self._angles.copy()
        else:  # with no feedback, its last torques would drive it on
            self._targets, self._on = None, False
            self._send(SERVO_OFF)

    def close(self) -> None:
        try:
            if self._on:
                self._send(SERVO_OFF)
            self._send(PERIODS, bytes(6))
        finally:
            self._bus.shutdown()
