"""A UR5: its state through RTDE, and its motion through URScript.

Each command is a program of a short `speedj` and then a `stopj`, and the next command replaces it. So the arm brakes
by itself if this computer dies. `speedj` alone only returns when its time is up, which is no controlled stop.
"""

import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, check_positive, check_range
from polysense.hardware_bridge.device import Sample
from polysense.hardware_bridge.drivers.conversion import Baseline, Numbers
from polysense.hardware_bridge.drivers.rtde import RtdeReceiver
from polysense.hardware_bridge.motors.drive import Drive

VARIABLES = {
    "timestamp": "DOUBLE",
    "actual_q": "VECTOR6D",
    "actual_TCP_pose": "VECTOR6D",
    "actual_TCP_force": "VECTOR6D",
    "robot_mode": "INT32",
    "safety_mode": "INT32",
}
RATE = 125.0  # Hz: a CB3's control rate
SCRIPT_PORT = 30_003
DASHBOARD_PORT = 29_999
# The modes' numbers, and the version that first answers the question, are from Universal Robots' client library.
ROBOT_MODE_RUNNING = 7
SAFETY_MODE_NORMAL = 1
SAFETY_MODE_REDUCED = 2
SAFETY_MODE_PROTECTIVE_STOP = 3
SAFETY_MODE_EMERGENCY_STOP = 7
SAFETY_STOPS = {
    SAFETY_MODE_PROTECTIVE_STOP: "is in a protective stop",
    4: "is in recovery mode",
    5: "is in a safeguard stop",
    6: "is in a system emergency stop",
    SAFETY_MODE_EMERGENCY_STOP: "is in an emergency stop",
    8: "has a safety violation",
    9: "has a safety fault",
}
REMOTE_CONTROL_QUESTION = b"is in remote control\n"
REMOTE_CONTROL_VERSION = (5, 6)
# These are assumed.
DASHBOARD_PERIOD = 0.25  # s between questions
POSITION_GAIN = 8.0  # rad/s of velocity for each rad of error
COMMAND_MARGIN = 0.04  # s by which a `speedj` outlasts its control period, so that a late step does not brake the arm
SETPOINT_ACCELERATION = 0.8  # of the arm's acceleration; the rest is for catching up
SOCKET_TIMEOUT = 0.1  # s
FRESH_AGE = 0.05  # s: with feedback older than this, the connection may be holding commands back


@dataclass(eq=False)
class UR5(Drive):
    """A Universal Robots UR5. It gives `joints` in rad, and `wrist_force` in N and N m along the tool's axes.

    The force is the controller's own estimate, so set the payload on the pendant. An e-Series must be in Remote mode.

    Attributes:
        host: The controller's address.
        force: Newtons on the tool above which the motors stop.
        acceleration: Rad/s² of the leading joint, in speeding up and in braking.
        zero: The force estimate's offset: six values in N and N m, along the base's axes. Without it, that is measured
            when the arm is first opened, when nothing may touch the tool.
        settle: Seconds to measure it over.
    """

    outputs = ("joints", "wrist_force")
    names = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
    lead = 0.1
    host: str
    force: float = 60.0
    acceleration: float = 8.0
    zero: Numbers | None = None
    settle: float = 0.1

    def __post_init__(self) -> None:
        self.check_settings()
        self._offset = Baseline("the UR5's zero", self.zero, 6, round(self.settle * RATE))
        self._script = _ScriptPort()
        self._connections = ExitStack()
        self._last_targets: Array | None = None
        self._stop_state: str | None = None

    def check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range."""
        check_positive("the UR5's force", self.force)
        check_positive("the UR5's acceleration", self.acceleration)
        check_range("the UR5's settle", self.settle, 0)

    @property
    def max_acceleration(self) -> float:
        """Rad/s² for its setpoints: a little less than `acceleration`."""
        return SETPOINT_ACCELERATION * self.acceleration

    def open(self) -> None:
        """Subscribe to its state. The script port is not touched until it is commanded or stopped."""
        self._receiver = RtdeReceiver(self.host)
        self._connections.callback(self._receiver.close)
        self._receiver.start(VARIABLES, RATE)
        self._timestamp = -np.inf
        self._dashboard: _Dashboard | None = None
        if self._receiver.version >= REMOTE_CONTROL_VERSION:
            # The dashboard server can be switched off. Local mode then shows as a following error.
            with suppress(OSError):
                self._dashboard = _Dashboard(self.host)
                self._connections.callback(self._dashboard.close)

    def poll(self) -> Iterator[Sample]:
        """Read the states that have come.

        Yields:
            The newest joints and force, and the greatest load among them all.
        """
        states = self._receiver.receive(0.02)
        self._script.drain()
        is_local = self._dashboard is not None and self._dashboard.is_local()
        if is_local:
            self._script.abort()  # one that was made in Local mode may go on being ignored
        if not states or states[-1]["timestamp"] == self._timestamp:
            return
        if not all(np.isfinite(value).all() for state in states for value in state.values()):
            raise DeviceError("it gave NaN or infinity")
        stop_state = next(filter(None, map(_describe_stop, states)), None)
        self._stop_state = stop_state or ("is in Local mode, and ignores scripts" if is_local else None)
        state = states[-1]
        self._timestamp = state["timestamp"]
        wrenches = np.array([each["actual_TCP_force"] for each in states])
        for wrench in wrenches:
            offset = self._offset.update(wrench)
        if offset is None:  # no joints either, so that nothing moves before the force is guarded
            yield Sample("joints", None)
            return
        wrenches -= offset
        to_tool = -np.array(state["actual_TCP_pose"][3:])
        yield Sample("joints", state["actual_q"], self._timestamp)
        yield Sample("wrist_force", _rotate(wrenches[-1].reshape(2, 3), to_tool), self._timestamp)
        yield Sample("load", np.linalg.norm(wrenches[:, :3], axis=1).max() / self.force, self._timestamp)

    def get_stop_state(self) -> str | None:
        """Name the safety stop, the robot mode or the Local mode that keeps it from moving, if any."""
        return self._stop_state

    def command(self, targets: Array, dt: float) -> None:
        """Send the setpoints' velocity, corrected for the position error.

        Args:
            targets: (6,) joint angles in rad.
            dt: Seconds in which to reach them.
        """
        if self._stop_state:  # it would run as soon as someone cleared the stop
            raise DeviceError(f"it {self._stop_state}")
        previous = targets if self._last_targets is None else self._last_targets
        self._last_targets = targets
        error = previous - self.link.buffers["joints"][-1].value
        velocities = ((targets - previous) / dt + POSITION_GAIN * error).clip(-self.fastest, self.fastest)
        if not np.isfinite(velocities).all():
            raise DeviceError("its velocities would be NaN or infinite")
        listed = ", ".join(f"{velocity:.5f}" for velocity in velocities)
        speedj = f"speedj([{listed}], {self.acceleration:f}, {dt + COMMAND_MARGIN:.3f})"
        self._script.send(self.host, f"def polysense():\n  {speedj}\n  stopj({self.acceleration:f})\nend\n")

    def halt(self) -> None:
        """Brake at `acceleration`."""
        self._last_targets = None
        stop = f"stopj({self.acceleration:f})\n"
        if self._script.is_connected:
            with suppress(OSError):
                self._script.send(self.host, stop)
                if self.link.age("joints") < FRESH_AGE + self.latency:
                    return
            # TCP would deliver the commands that it still holds when the cable is back, ahead of the stop.
            self._script.abort()
        self._script.send(self.host, stop)

    def close(self) -> None:
        """Disconnect, in a way that lets the last script run."""
        self._script.close()
        self._connections.close()


def _describe_stop(state: dict[str, Any]) -> str | None:
    if state["safety_mode"] not in (SAFETY_MODE_NORMAL, SAFETY_MODE_REDUCED):
        return SAFETY_STOPS.get(state["safety_mode"], f"is stopped in safety mode {state['safety_mode']}")
    if state["robot_mode"] != ROBOT_MODE_RUNNING:
        return f"is not running (robot mode {state['robot_mode']}); power it on and release its brakes"
    return None


def _rotate(vectors: Array, rotation_vector: Array) -> Array:
    """Rodrigues' formula. Importing SciPy's would triple the time that a new process takes to stop the arm."""
    angle = np.linalg.norm(rotation_vector)
    crossed = np.cross(rotation_vector, vectors)
    crossed_twice = np.cross(rotation_vector, crossed)
    return vectors + np.sinc(angle / np.pi) * crossed + np.sinc(angle / (2 * np.pi)) ** 2 / 2 * crossed_twice


class _ScriptPort:
    """The controller streams its state to this port. Closing with that unread can discard the last script."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._lock = threading.RLock()

    @property
    def is_connected(self) -> bool:
        return self._socket is not None

    def send(self, host: str, script: str) -> None:
        with self._lock:
            if self._socket is None:
                self._socket = socket.create_connection((host, SCRIPT_PORT), SOCKET_TIMEOUT)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                self._socket.sendall(script.encode())
            except OSError:
                self.abort()  # half a script may have gone
                raise

    def drain(self) -> None:
        with self._lock:
            if self._socket is None or not select.select([self._socket], [], [], 0)[0]:
                return
            with suppress(OSError):
                if self._socket.recv(2**20):
                    return
            self.abort()
            raise DeviceError("its script connection has closed")

    def abort(self) -> None:
        """Close at once, and drop whatever is not yet delivered."""
        with self._lock:
            if self._socket is not None:
                with suppress(OSError):
                    self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self._socket.close()
                self._socket = None

    def close(self) -> None:
        with self._lock:
            if self._socket is None:
                return
            deadline = time.monotonic() + SOCKET_TIMEOUT
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
                while self._socket.recv(2**20) and time.monotonic() < deadline:
                    pass
            self.abort()


class _Dashboard:
    """An e-Series in Local mode ignores scripts without a word, and only its dashboard server tells."""

    def __init__(self, host: str) -> None:
        self._socket = socket.create_connection((host, DASHBOARD_PORT), SOCKET_TIMEOUT)
        self._partial_line = b""
        self._is_local: bool | None = None
        self._next_question = 0.0
        deadline = time.monotonic() + 5 * SOCKET_TIMEOUT
        try:
            while self._is_local is None and time.monotonic() < deadline:
                self.is_local(SOCKET_TIMEOUT)
        except OSError:
            self.close()
            raise

    def is_local(self, timeout: float = 0.0) -> bool:
        if time.monotonic() >= self._next_question:
            self._next_question = time.monotonic() + DASHBOARD_PERIOD
            self._socket.sendall(REMOTE_CONTROL_QUESTION)
        if select.select([self._socket], [], [], timeout)[0]:
            data = self._socket.recv(4096)
            if not data:
                raise ConnectionError("its dashboard connection has closed")
            *lines, self._partial_line = (self._partial_line + data).split(b"\n")
            for line in lines:  # the first is a greeting
                self._is_local = {b"true": False, b"false": True}.get(line.strip(), self._is_local)
        return bool(self._is_local)

    def close(self) -> None:
        self._socket.close()
