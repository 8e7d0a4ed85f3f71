"""Twins that are plain TCP servers: a camera that streams Motion JPEG, and a UR5's controller."""

import re
import socket
import struct
from abc import ABC
from collections.abc import Callable
from contextlib import suppress

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.drivers.ur5 import SCRIPT_PORT
from polysense.hardware_bridge.twin.server import Moment, Server
from polysense.sim.physics.kinematics import link_poses, tree
from polysense.sim.physics.scene import Scene

RTDE_PORT, HEADER = 30_004, struct.Struct(">HB")
VERSION, CONTROLLER, OUTPUTS, START, PAUSE, DATA = 86, 118, 79, 83, 80, 85
LONGEST = 2**16  # bytes that a client may send without finishing a message


class Port:
    """A listening socket and its clients, served without ever waiting."""

    def __init__(self, host: str, number: int = 0) -> None:
        self.host, self.number = host, number
        self.clients: dict[socket.socket, bytes] = {}

    def open(self) -> None:
        self._listener = socket.create_server((self.host, self.number))
        self._listener.setblocking(False)
        self.number = self._listener.getsockname()[1]

    def serve(self, take: Callable[[socket.socket, bytes], bytes]) -> None:
        """`take` is given what a client has sent, and gives back what it cannot use yet."""
        with suppress(BlockingIOError):
            client = self._listener.accept()[0]
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
            self.clients[client] = b""
        for client, waiting in list(self.clients.items()):
            try:
                if not (data := client.recv(LONGEST)) or len(waiting) > LONGEST:
                    raise ConnectionError
                left = take(client, waiting + data)
                self.clients.update({client: left} if client in self.clients else {})
            except BlockingIOError:
                continue
            except (OSError, ValueError, struct.error):
                self._drop(client)

    def send(self, client: socket.socket, data: bytes) -> None:
        try:
            client.sendall(data)
        except OSError:  # it has gone, or has fallen far behind
            self._drop(client)

    def _drop(self, client: socket.socket) -> None:
        self.clients.pop(client, None)
        client.close()

    def close(self) -> None:
        for client in list(self.clients):
            self._drop(client)
        self._listener.close()


class _Ports(Server, ABC):
    ports: list[Port]

    def plug(self) -> None:
        for port in self.ports:
            port.open()

    def unplug(self) -> None:
        for port in self.ports:
            port.close()


class CameraServer(_Ports):
    def __init__(self, host: str, spec: StreamSpec) -> None:
        self.streams, self.ports, self._greeted = (spec.name,), [Port(host)], set()  # type: ignore[var-annotated]

    @property
    def device(self) -> drivers.Camera:  # type: ignore[override]
        return drivers.Camera(f"http://{self.ports[0].host}:{self.ports[0].number}/camera.mjpg", timeout=20)

    def _greet(self, client: socket.socket, request: bytes) -> bytes:
        self.ports[0].send(
            client, b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
        self._greeted.add(client)
        return b""

    def publish(self, moment: Moment) -> None:
        self.ports[0].serve(self._greet)
        self._greeted &= set(self.ports[0].clients)
        if self._greeted and self.streams[0] in moment.new:
            data = cv2.imencode(".jpg", moment.observation[self.streams[0]][..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[
                1
            ]
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n".encode()
            for client in self._greeted:
                self.ports[0].send(client, head + self.spoilt(data.tobytes()) + b"\r\n")


class UR5Server(_Ports):
    """RTDE's outputs, once a step; and `speedj`, `servoj` and `stopj`, a line each, on the script port."""

    streams = ("wrist_force",)

    def __init__(self, host: str, robot: Robot) -> None:
        self.device, self.ports = drivers.UR5(host), [Port(host, RTDE_PORT), Port(host, SCRIPT_PORT)]
        self._joints, self._nodes = [robot.joint_index(name) for name in self.device.names], tree(Scene(robot, ()))
        self._flange, self._base = (
            robot.index("flange"),
            np.linalg.inv(robot.links[robot.index("shoulder_pan_link")].origin),
        )
        self._recipes: dict[socket.socket, list[str]] = {}
        self._started: set[socket.socket] = set()
        self._values: dict[str, Array] = {}
        self._speeds, self._left, self._goal = np.zeros(6), 0.0, np.full(6, np.nan)

    def _script(self, client: socket.socket, text: bytes) -> bytes:
        *lines, left = text.split(b"\n")
        for line in lines:
            numbers = [float(each) for each in re.findall(rb"[-+]?\d+\.?\d*(?:e[-+]?\d+)?", line)]
            self._left, self._goal = 0.0, np.full(6, np.nan)  # a new line ends the last
            if line.strip().startswith(b"speedj") and len(numbers) >= 8:
                self._speeds, self._left = np.array(numbers[:6]), numbers[7]
            elif line.strip().startswith(b"servoj") and len(numbers) >= 6:
                self._goal = np.array(numbers[:6])
        return left

    def steer(self, targets: Array, dt: float) -> None:
        if self.state != "unplug":
            self.ports[1].serve(self._script)
        moved = targets[self._joints] + self._speeds * min(self._left, dt)
        targets[self._joints], self._left = np.where(np.isnan(self._goal), moved, self._goal), max(self._left - dt, 0)

    def _request(self, client: socket.socket, data: bytes) -> bytes:
        while len(data) >= HEADER.size and len(data) >= (size := HEADER.unpack_from(data)[0]):
            if size < HEADER.size:
                raise ValueError
            kind, body, data, reply = data[2], data[HEADER.size : size], data[size:], b"\x01"
            if kind == CONTROLLER:
                reply = struct.pack(">4I", 3, 15, 0, 0)
            elif kind == OUTPUTS:
                self._recipes[client] = names = [name for name in body[8:].decode().split(",") if name]
                sizes = (len(self._values.get(name, ())) for name in names)
                reply += ",".join({1: "DOUBLE", 6: "VECTOR6D"}.get(each, "NOT_FOUND") for each in sizes).encode()
            elif kind in (START, PAUSE):
                self._started = self._started | {client} if kind == START else self._started - {client}
            self.ports[0].send(client, HEADER.pack(HEADER.size + len(reply), kind) + reply)
        return data

    def publish(self, moment: Moment) -> None:
        joints = moment.observation["joints"].astype(float)
        angles, tool = joints[self._joints], self._base @ link_poses(self._nodes, joints)[self._flange]
        spoilt = np.nan if self.state == "garble" else 1
        before = self._values or {"timestamp": np.array([moment.clock - 1]), "actual_q": angles}
        self._values = {
            "timestamp": np.array([moment.clock]),
            "actual_q": angles * spoilt,
            "actual_qd": (angles - before["actual_q"]) / (moment.clock - before["timestamp"][0]),
            "actual_TCP_pose": np.append(tool[:3, 3], Rotation.from_matrix(tool[:3, :3]).as_rotvec()),
            "actual_TCP_force": (moment.observation["wrist_force"].reshape(2, 3) @ tool[:3, :3].T).ravel() * spoilt,
        }
        self.ports[0].serve(self._request)
        self._started &= set(self.ports[0].clients)
        self._recipes = {client: names for client, names in self._recipes.items() if client in self.ports[0].clients}
        for client in self._started & set(self._recipes):
            data = b"".join(
                self._values[name].astype(">f8").tobytes() for name in self._recipes[client] if name in self._values
            )
            self.ports[0].send(client, HEADER.pack(HEADER.size + 1 + len(data), DATA) + b"\x01" + data)
