"""Reading a Universal Robots controller's state through RTDE, as the maker's own Python client does.

The `ur_rtde` package is not used, since it connects while holding the GIL: a silent controller freezes every thread
for about 17 s. Here every wait has a timeout.
"""

import select
import socket
import struct
import time
from collections.abc import Mapping
from typing import Any

from polysense.core.errors import DeviceError

PORT = 30_004
PROTOCOL_VERSION = 2
HEADER = struct.Struct(">HB")  # a package's whole length, and its type
# The packages' types.
REQUEST_PROTOCOL_VERSION = 86
GET_CONTROLLER_VERSION = 118
SETUP_OUTPUTS = 79
START = 83
PAUSE = 80
DATA = 85
FORMATS = {"DOUBLE": ">d", "INT32": ">i", "VECTOR6D": ">6d"}  # by RTDE's name for a type
REPLY_TIMEOUT = 1.0  # s, as in the maker's client


def encode_package(kind: int, payload: bytes = b"") -> bytes:
    """Frame a package.

    Args:
        kind: Its type.
        payload: What follows the header.

    Returns:
        The bytes to send.
    """
    return HEADER.pack(HEADER.size + len(payload), kind) + payload


def split_packages(buffer: bytearray) -> list[tuple[int, bytes]]:
    """Take the whole packages off the front of a buffer.

    Args:
        buffer: Bytes as they came. The beginning of a package is left in it.

    Returns:
        Each package's type and payload.

    Raises:
        ValueError: A length is impossible, so the bytes are not RTDE.
    """
    packages = []
    while len(buffer) >= HEADER.size:
        size, kind = HEADER.unpack_from(buffer)
        if size < HEADER.size:
            raise ValueError("its RTDE packages are garbled")
        if len(buffer) < size:
            break
        packages.append((kind, bytes(buffer[HEADER.size : size])))
        del buffer[:size]
    return packages


class RtdeReceiver:
    """A subscription to some of a controller's outputs. It writes nothing to the robot.

    Args:
        host: The controller's address.

    Attributes:
        version: The controller's major and minor version, once started.
    """

    def __init__(self, host: str) -> None:
        self.version = (0, 0)
        self._socket = socket.create_connection((host, PORT), REPLY_TIMEOUT)
        self._buffer = bytearray()
        self._early: list[tuple[int, bytes]] = []

    def start(self, variables: Mapping[str, str], frequency: float) -> None:
        """Subscribe.

        Args:
            variables: By name, each output's type, which is a key of `FORMATS`.
            frequency: Packages a second.

        Raises:
            DeviceError: The controller refused, or did not answer.
        """
        if self._request(REQUEST_PROTOCOL_VERSION, struct.pack(">H", PROTOCOL_VERSION)) != b"\x01":
            raise DeviceError(f"its software is too old for version {PROTOCOL_VERSION} of RTDE")
        self.version = struct.unpack_from(">2I", self._request(GET_CONTROLLER_VERSION))
        reply = self._request(SETUP_OUTPUTS, struct.pack(">d", frequency) + ",".join(variables).encode())
        types = reply[1:].decode("latin-1").split(",")  # after the recipe's number
        if types != list(variables.values()):
            raise DeviceError(f"asked for {', '.join(variables)}, it offered the types {', '.join(types)}")
        self._layout = {name: struct.Struct(FORMATS[kind]) for name, kind in variables.items()}
        if self._request(START) != b"\x01":
            raise DeviceError("it refused to start RTDE")

    def _request(self, kind: int, payload: bytes = b"") -> bytes:
        self._socket.sendall(encode_package(kind, payload))
        deadline = time.monotonic() + REPLY_TIMEOUT
        while (remaining := deadline - time.monotonic()) > 0:
            packages = self._read(remaining)
            for index, (reply_kind, reply) in enumerate(packages):
                if reply_kind == kind:  # text messages may come at any time
                    self._early = packages[index + 1 :]
                    return reply
        raise DeviceError("it does not answer RTDE")

    def _read(self, timeout: float) -> list[tuple[int, bytes]]:
        if select.select([self._socket], [], [], timeout)[0]:
            data = self._socket.recv(2**20)
            if not data:
                raise DeviceError("its RTDE connection has closed")
            self._buffer += data
        return split_packages(self._buffer)

    def receive(self, timeout: float) -> list[dict[str, Any]]:
        """Read every state that has come.

        Args:
            timeout: Seconds to wait if there is none.

        Returns:
            Oldest first, each variable's number, or tuple of six, by name.

        Raises:
            DeviceError: The connection has closed, or a package has the wrong length.
        """
        packages = self._early or self._read(timeout)
        self._early = []
        return [self._decode(payload) for kind, payload in packages if kind == DATA]

    def _decode(self, payload: bytes) -> dict[str, Any]:
        offset = 1  # the recipe's number
        if len(payload) != offset + sum(layout.size for layout in self._layout.values()):
            raise DeviceError("its RTDE packages are garbled")
        state = {}
        for name, layout in self._layout.items():
            values = layout.unpack_from(payload, offset)
            state[name] = values if len(values) > 1 else values[0]
            offset += layout.size
        return state

    def close(self) -> None:
        """Disconnect."""
        self._socket.close()
