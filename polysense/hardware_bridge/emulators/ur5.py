"""An emulator of a UR5's controller: RTDE's outputs, the script port and one question of the dashboard server."""

import socket
import struct
import time
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.robots import ur5 as ur5_model
from polysense.core.arrays import Array
from polysense.hardware_bridge.drivers import rtde, ur5
from polysense.hardware_bridge.emulators.base import MotorEmulator, Snapshot
from polysense.hardware_bridge.emulators.transports import TcpServer
from polysense.hardware_bridge.emulators.urscript import ArmController, take_programs

CB3_VERSION = (3, 15, 0, 0)
E_SERIES_VERSION = (5, 11, 0, 0)
ROBOT_MODE_POWER_OFF = 3
FORCE_OFFSET = np.array([4.0, -3.0, 12.0, 0.3, -0.2, 0.1])  # N and N m along the base's axes; assumed
STATE_PACKET_SIZE = 1060  # bytes, on the script port; only its length and time are filled in
TYPES = {**ur5.VARIABLES, "actual_qd": "VECTOR6D"}


class UR5Emulator(MotorEmulator):
    """A CB3, whose RTDE outputs come once a step and whose force estimate has an offset.

    In the state `stop` it is in a protective stop, and in `estop` an emergency stop. It brakes, and drops the scripts
    that come meanwhile; one that comes after `mend` runs. In `local` it is an e-Series in Local mode, which ignores
    scripts. A program that ends at speed causes a protective stop.

    Args:
        host: The address to listen on, at the controller's fixed ports.
        joints: For each of its six joints, the index among the rig's driven ones.

    Attributes:
        controller: What runs its programs.
    """

    states = (*MotorEmulator.states, "estop", "local")
    streams = ("wrist_force",)

    def __init__(self, host: str, joints: list[int]) -> None:
        super().__init__(joints)
        self.controller = ArmController()
        self._rtde = TcpServer(host, rtde.PORT)
        self._script = TcpServer(host, ur5.SCRIPT_PORT)
        self._dashboard = TcpServer(host, ur5.DASHBOARD_PORT)
        self._version = CB3_VERSION
        self._recipes: dict[socket.socket, list[str]] = {}
        self._started: set[socket.socket] = set()
        self._next_state_packet = 0.0

    def make_driver(self) -> ur5.UR5:
        """Make a driver for its address."""
        return ur5.UR5(self._rtde.host)

    def plug(self) -> None:
        """Listen on its three ports."""
        for server in (self._rtde, self._script, self._dashboard):
            server.open()

    def unplug(self) -> None:
        """Close its ports. The program that is running goes on."""
        for server in (self._rtde, self._script, self._dashboard):
            server.close()

    def set_state(self, state: str) -> None:
        """Break it, or mend it. Its first `local` makes it an e-Series, which its clients must connect to anew."""
        super().set_state(state)
        if state == "local" and self._version != E_SERIES_VERSION:
            self._version = E_SERIES_VERSION
            for client in list(self._rtde.clients):
                self._rtde.drop(client)

    def serve(self) -> None:
        """Take scripts; and unless it is stalled, answer requests and stream its state to the script port."""
        self._script.serve(self._take_scripts)
        if not self.is_sending:
            return
        self._rtde.serve(self._answer_rtde)
        self._dashboard.serve(self._answer_dashboard, b"Connected: Universal Robots Dashboard Server\n")
        now = time.monotonic()
        if now >= self._next_state_packet:
            self._next_state_packet = now + 1 / ur5.RATE
            packet = struct.pack(">id", STATE_PACKET_SIZE, now).ljust(STATE_PACKET_SIZE, b"\0")
            for client in list(self._script.clients):
                self._script.send(client, packet)

    def _take_scripts(self, client: socket.socket, buffer: bytearray) -> None:
        for program in take_programs(buffer):
            if program:
                self.log_event("stop" if program[0].name == "stopj" else "move")
            if self.state not in ("stop", "estop", "local"):
                self.controller.run(program)

    def _answer_dashboard(self, client: socket.socket, buffer: bytearray) -> None:
        *lines, buffer[:] = buffer.split(b"\n")
        for line in lines:
            if line + b"\n" == ur5.REMOTE_CONTROL_QUESTION and self._version == E_SERIES_VERSION:
                self._dashboard.send(client, b"false\n" if self.state == "local" else b"true\n")
            else:
                self._dashboard.send(client, b"could not understand: '" + line + b"'\n")

    def _answer_rtde(self, client: socket.socket, buffer: bytearray) -> None:
        for kind, payload in rtde.split_packages(buffer):
            reply = b"\x01"  # accepted; or the recipe's number
            if kind == rtde.GET_CONTROLLER_VERSION:
                reply = struct.pack(">4I", *self._version)
            elif kind == rtde.SETUP_OUTPUTS:
                names = [name for name in payload[8:].decode().split(",") if name]
                self._recipes[client] = names
                reply += ",".join(TYPES.get(name, "NOT_FOUND") for name in names).encode()
            elif kind == rtde.START:
                self._started.add(client)
            elif kind == rtde.PAUSE:
                self._started.discard(client)
            self._rtde.send(client, rtde.encode_package(kind, reply))

    def steer(self, targets: Array, dt: float) -> None:
        """Run its program for one step."""
        targets[self.joints] = self.controller.advance(targets[self.joints], dt, self.state in ("stop", "estop"))
        if self.controller.was_cut_off and self.state == "mend":
            self.set_state("stop")
        self.controller.was_cut_off = False

    def publish(self, snapshot: Snapshot) -> None:
        """Send each RTDE client the outputs that it asked for."""
        self._started &= set(self._rtde.clients)
        self._recipes = {client: names for client, names in self._recipes.items() if client in self._rtde.clients}
        if not self._started:
            return
        outputs = self._compute_outputs(snapshot)
        for client in self._started & set(self._recipes):
            names = [name for name in self._recipes[client] if name in TYPES]
            values = b"".join(struct.pack(rtde.FORMATS[TYPES[name]], *np.ravel(outputs[name])) for name in names)
            self._rtde.send(client, rtde.encode_package(rtde.DATA, b"\x01" + values))

    def _compute_outputs(self, snapshot: Snapshot) -> dict[str, Any]:
        angles = snapshot.observation["joints"][self.joints].astype(float)
        position, rotation = _compute_flange_pose(angles)
        wrench = rotation.apply(snapshot.observation["wrist_force"].reshape(2, 3).astype(float)).ravel()
        safety_modes = {"stop": ur5.SAFETY_MODE_PROTECTIVE_STOP, "estop": ur5.SAFETY_MODE_EMERGENCY_STOP}
        return {
            "timestamp": snapshot.clock,
            "actual_q": self.garble_values(angles),
            "actual_qd": self.controller.velocities,
            "actual_TCP_pose": np.append(position, rotation.as_rotvec()),
            "actual_TCP_force": self.garble_values(wrench + FORCE_OFFSET),
            "robot_mode": ROBOT_MODE_POWER_OFF if self.state == "estop" else ur5.ROBOT_MODE_RUNNING,
            "safety_mode": safety_modes.get(self.state, ur5.SAFETY_MODE_NORMAL),
        }


def _compute_flange_pose(angles: Array) -> tuple[Array, Rotation]:
    """Forward kinematics from the standard Denavit-Hartenberg table."""
    position = np.zeros(3)
    orientation = np.eye(3)
    for angle, d, a, alpha in zip(angles, ur5_model.D, ur5_model.A, ur5_model.ALPHA, strict=True):
        cos = np.cos([angle, alpha])
        sin = np.sin([angle, alpha])
        orientation = orientation @ np.array([[cos[0], -sin[0], 0], [sin[0], cos[0], 0], [0, 0, 1]])
        position = position + orientation @ (a, 0, d)
        orientation = orientation @ np.array([[1, 0, 0], [0, cos[1], -sin[1]], [0, sin[1], cos[1]]])
    return position, Rotation.from_matrix(orientation)
