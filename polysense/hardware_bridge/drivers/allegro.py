"""An Allegro Hand over CAN. The hand takes only torques, so its position loop runs here, once for each report.

It has no known timeout: it keeps its last torques until it is sent others, or is switched off.
"""

import struct
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, check_range, pick
from polysense.core.extras import require_module
from polysense.hardware_bridge.device import Sample
from polysense.hardware_bridge.motors.drive import Drive

# From the maker's ROS driver. On the wire, a message's ID is four times its number, plus the hand's own number.
POSITIONS = 0x20  # and the next three, one for each digit
SERVO_ON = 0x40
SERVO_OFF = 0x41
TORQUES = 0x60  # and the next three
HAND_INFO = 0x80  # asked for with a remote frame
PERIODS = 0x81
STATUS_SERVO_ON = 0x01
STATUS_OVERHEATED = 0x02
STATUS_LINK_FAULT = 0x04
BITRATE = 1_000_000  # bit/s
RADIANS_PER_COUNT = np.radians(333.3 / 65_536)
PWM_PER_TORQUE_V4 = 1200.0  # for each N m
PWM_PER_TORQUE_OTHER = 800.0  # for each N m
MAX_PWM = np.array([375, 675, 450, 285] * 3 + [525, 405, 270, 270])
DIGIT_PAYLOAD = struct.Struct("<4h")
SIDES = ("right", "left")
# These are assumed.
INFO_PERIOD = 0.02  # s between requests for the hand's status
INFO_TIMEOUT = 0.5  # s to wait for the first
SERVO_ON_TIME = 0.2  # s within which its status must show that it has been switched on
REPORT_WAIT = 0.005  # s that one poll waits for a frame
IDLE_TIME = 0.0002  # s without a frame that shows the queue to be empty; an slcan adapter's replies are not frames
MAX_QUEUE_TIME = 0.03  # s that a report may have waited in the queue, and still be used
MIN_SILENCE = 0.05  # s without a report, or three cycles if longer, after which the torque is cut
VELOCITY_FILTER = 0.02  # s: the time constant of the velocity estimate
SEND_TIMEOUT = 0.02  # s


class _HandInfo(NamedTuple):
    version: int
    side: str
    status: int


@dataclass(eq=False)
class Allegro(Drive):
    """Wonik Robotics' Allegro Hand. It gives `joints` in rad.

    Between episodes it holds its posture. After a fault, and when it is opened or closed, it goes limp.

    Attributes:
        channel: python-can's channel, such as `can0`, or a serial port for slcan.
        interface: python-can's interface. For an slcan adapter that resets when its port opens, give `boot_time` too.
        number: The hand's device ID, from 0 to 3.
        cycle: Milliseconds between its position reports.
        gain: N m for each rad of position error.
        damping: N m for each rad/s.
        effort: The fraction of the maker's torque limits that it may use.
        side: `right` or `left`. A hand of the other side is read, but not moved.
    """

    outputs = ("joints",)
    names = tuple(f"{digit}_{joint}" for digit in ("index", "middle", "ring", "thumb") for joint in range(4))
    compliant = names
    lead = 0.3
    uses_host_clock = True
    channel: str = "can0"
    interface: str = "socketcan"
    number: int = 0
    cycle: int = 3
    gain: float = 3.0
    damping: float = 0.1
    effort: float = 1.0
    side: str = "right"

    def __post_init__(self) -> None:
        self.check_settings()
        self.side = pick("side of the hand", self.side, SIDES)
        self._lock = threading.RLock()  # so that no torque can follow a stop from another thread
        self._bus: Any = None
        self._info: _HandInfo | None = None
        self._targets: Array | None = None
        self._switched_on_at: float | None = None
        self._has_switched_off = False

    def check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range."""
        check_range("the hand's number", self.number, 0, 3)
        check_range("the hand's cycle in ms", self.cycle, 1, 50)
        check_range("the hand's gain", self.gain, 0)
        check_range("the hand's damping", self.damping, 0)
        check_range("the hand's effort", self.effort, 0, 1)

    def _send(self, message: int, data: bytes = b"", is_remote: bool = False) -> None:
        with self._lock:
            if self._bus is None:
                raise DeviceError("its bus is closed")
            identifier = 4 * message + self.number
            frame = self._can.Message(
                arbitration_id=identifier, data=data, is_extended_id=False, is_remote_frame=is_remote
            )
            self._bus.send(frame, SEND_TIMEOUT)

    def open(self) -> None:
        """Switch it off, whatever an earlier program left it doing; ask what it is; and start its reports."""
        self._can = require_module("can", "allegro")
        options = {"sleep_after_open": self.boot_time} if self.interface == "slcan" else {}
        self._bus = self._can.Bus(self.channel, self.interface, bitrate=BITRATE, ignore_config=True, **options)
        self.disable()
        self._info = None
        self._angles = np.zeros(16)
        self._digits_heard = 0
        self._velocities = np.zeros(16)
        self._last_report: tuple[float, Array] | None = None
        self._last_empty = -np.inf  # whatever is queued now is of unknown age
        self._next_request = 0.0
        deadline = self.link.clock() + INFO_TIMEOUT
        while self._info is None:
            if self.link.clock() > deadline:
                raise DeviceError("no hand answers on its bus")
            self._request_info()
            self._drain()
        self._send(PERIODS, struct.pack("<3h", round(self.cycle), 0, 0))

    def _request_info(self) -> None:
        if self.link.clock() >= self._next_request:
            self._next_request = self.link.clock() + INFO_PERIOD
            self._send(HAND_INFO, is_remote=True)

    def poll(self) -> Iterator[Sample]:
        """Empty the queue, and run the position loop on the newest report.

        Yields:
            That report, timed at the earliest moment at which it can have arrived.
        """
        self._request_info()
        earliest = self._last_empty
        angles = self._drain()
        now = self.link.clock()
        if angles is not None and now - earliest < MAX_QUEUE_TIME:
            self._control(angles, now)
            yield Sample("joints", angles, earliest)
        elif self._switched_on_at is not None and not self._has_fresh_report():
            self._switch_off()  # with no feedback, its last torques would drive it on

    def _has_fresh_report(self) -> bool:
        max_age = max(MIN_SILENCE, 3 * self.cycle / 1000)
        return self._last_report is not None and self.link.clock() - self._last_report[0] < max_age

    def _drain(self) -> Array | None:
        """The newest angles, if all four digits have reported and the queue could be emptied in time."""
        is_whole = False
        wait = REPORT_WAIT
        deadline = self.link.clock() + MAX_QUEUE_TIME
        while (asked := self.link.clock()) < deadline:
            frame = self._bus.recv(wait)
            if frame is None:
                self._last_empty = asked
                return self._angles.copy() if is_whole else None
            wait = IDLE_TIME
            is_whole |= self._parse(frame)
        return None

    def _parse(self, frame: Any) -> bool:
        """Whether the frame completes a report."""
        message, number = divmod(frame.arbitration_id, 4)
        if number != self.number or frame.is_extended_id or frame.is_remote_frame or frame.is_error_frame:
            return False
        if message == HAND_INFO and len(frame.data) >= 7:
            self._info = _HandInfo(frame.data[1], SIDES[frame.data[4] != 0], frame.data[6])
            switched_on_at = self._switched_on_at
            should_be_on = switched_on_at is not None and self._last_empty - switched_on_at > SERVO_ON_TIME
            self._has_switched_off = should_be_on and not self._info.status & STATUS_SERVO_ON
        digit = message - POSITIONS
        if not 0 <= digit < 4 or len(frame.data) != DIGIT_PAYLOAD.size:
            return False
        self._angles[4 * digit : 4 * digit + 4] = np.multiply(DIGIT_PAYLOAD.unpack(frame.data), RADIANS_PER_COUNT)
        self._digits_heard |= 1 << digit
        if self._digits_heard != 0b1111:
            return False
        self._digits_heard = 0
        return True

    def _control(self, angles: Array, now: float) -> None:
        assert self._info is not None
        if self._last_report is not None:
            last_time, last_angles = self._last_report
            dt = max(now - last_time, self.cycle / 1000)
            self._velocities += min(dt / VELOCITY_FILTER, 1) * ((angles - last_angles) / dt - self._velocities)
        self._last_report = (now, angles)
        with self._lock:
            if self._targets is None:
                return
            torques = self.gain * (self._targets - angles) - self.damping * self._velocities
            pwm = torques * (PWM_PER_TORQUE_V4 if self._info.version == 4 else PWM_PER_TORQUE_OTHER)
            self._send_pwm(pwm.clip(-self.effort * MAX_PWM, self.effort * MAX_PWM))
            if self._switched_on_at is None:  # only now, or it would use whatever torques it last had
                self._switched_on_at = now
                self._send(SERVO_ON)

    def _send_pwm(self, pwm: Array) -> None:
        for digit, values in enumerate(pwm.round().astype(int).reshape(4, 4).tolist()):
            self._send(TORQUES + digit, DIGIT_PAYLOAD.pack(*values))

    def _switch_off(self) -> None:
        with self._lock:
            self._send(SERVO_OFF)
            self._switched_on_at = None
            self._send_pwm(np.zeros(16))

    def get_stop_state(self) -> str | None:
        """Name the fault that the hand reports, or its being of the wrong side, if either is so."""
        if self._info is None:
            return None
        if self._info.status & STATUS_OVERHEATED:
            return "has overheated"
        if self._info.status & STATUS_LINK_FAULT:
            return "has an internal communication fault"
        if self._info.side != self.side:
            return f'is a {self._info.side} hand; give side="{self._info.side}" if the rig\'s is too'
        return "has switched its motors off" if self._has_switched_off else None

    def command(self, targets: Array, dt: float) -> None:
        """Give the position loop its next setpoint.

        Args:
            targets: (16,) joint angles in rad.
            dt: Not used, since the loop goes for them at once.
        """
        with self._lock:
            self._targets = targets

    def halt(self) -> None:
        """Hold the present posture, or go limp if that is not known."""
        with self._lock:
            if self._targets is not None and self._last_report is not None and self._has_fresh_report():
                self._targets = self._last_report[1]
            else:
                self.disable()

    def disable(self) -> None:
        """Switch the motors off, and zero the torques that the hand keeps."""
        with self._lock:
            self._targets = None
            self._switch_off()

    def close(self) -> None:
        """Go limp, end the reports and release the bus."""
        with self._lock:
            if self._bus is None:
                return
            try:
                self.disable()
                self._send(PERIODS, bytes(6))
            finally:
                bus = self._bus
                self._bus = None
                bus.shutdown()
