"""A UR5: its state through RTDE, and its motion through URScript.

Each command is a `speedj` that lasts a few control periods, so the arm stops by itself if this process dies.
"""

import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.robots import ur5
from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, check_positive
from polysense.core.extras import require_module
from polysense.hardware_bridge.device import Sample
from polysense.hardware_bridge.motors import Drive

VARIABLES = ["timestamp", "actual_q", "actual_TCP_pose", "actual_TCP_force"]
RATE, SCRIPT_PORT = 125.0, 30_003
CATCHING_UP = 8.0  # of its error, each second


@dataclass(eq=False)
class UR5(Drive):
    """A force on the tool of more than `force` newtons stops it. `wrist_force` is the controller's own estimate."""

    outputs, names, lead = ("joints", "wrist_force"), ur5.JOINTS, 0.1
    host: str
    force: float = 60.0
    acceleration: float = 8.0  # rad/s²

    def __post_init__(self) -> None:
        check_positive("the UR5's force", self.force)
        check_positive("the UR5's acceleration", self.acceleration)
        self._script: socket.socket | None = None
        self._last: Array | None = None

    def open(self) -> None:
        self._state = require_module("rtde_receive", "hardware").RTDEReceiveInterface(self.host, RATE, VARIABLES)
        self._stamp = self._state.getTimestamp()

    def poll(self) -> Iterator[Sample]:
        time.sleep(0.25 / RATE)
        if not self._state.isConnected():
            raise DeviceError("its RTDE connection has closed")
        # The library goes on giving the last state that it heard, so only the time says that one is new.
        if (stamp := self._state.getTimestamp()) != self._stamp:
            self._stamp, wrench = stamp, np.reshape(self._state.getActualTCPForce(), (2, 3))
            yield Sample("joints", self._state.getActualQ(), stamp)
            # It comes along the base's axes.
            yield Sample(
                "wrist_force", wrench @ Rotation.from_rotvec(self._state.getActualTCPPose()[3:]).as_matrix(), stamp
            )
            yield Sample("load", np.linalg.norm(wrench[0]) / self.force, stamp)

    def _say(self, line: str) -> None:
        if self._script is None:
            self._script = socket.create_connection((self.host, SCRIPT_PORT), timeout=0.1)
            self._script.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._script.sendall(f"{line}\n".encode())

    def command(self, targets: Array, dt: float) -> None:
        last, self._last = targets if self._last is None else self._last, targets
        speeds = (targets - last) / dt + CATCHING_UP * (last - self.link.buffers["joints"][-1].value)
        listed = ", ".join(f"{each:.5f}" for each in speeds.clip(-self.fastest, self.fastest))
        self._say(f"speedj([{listed}], {self.acceleration:g}, {3 * dt:.3f})")

    def halt(self) -> None:
        self._last = None
        self._say(f"stopj({self.acceleration:g})")

    def close(self) -> None:
        script, self._script = self._script, None
        if script:
            script.close()
        self._state.disconnect()
