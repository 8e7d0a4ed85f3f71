"""An emulator of a network camera, which streams Motion JPEG over HTTP."""

import socket

from polysense.core.image_codecs import encode_image
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.emulators.base import Emulator, Snapshot
from polysense.hardware_bridge.emulators.transports import TcpServer

OPEN_TIMEOUT = 20  # s: FFmpeg reads several frames before it opens a stream, and a rig's camera may be slow


class CameraEmulator(Emulator):
    """It sends each new frame to every client that has made a request.

    Args:
        host: The address to listen on.
        spec: The image stream that it serves.
    """

    def __init__(self, host: str, spec: StreamSpec) -> None:
        self.streams = (spec.name,)
        self._server = TcpServer(host)
        self._viewers: set[socket.socket] = set()

    def make_driver(self) -> drivers.Camera:
        """Make a driver for its URL."""
        return drivers.Camera(f"http://{self._server.host}:{self._server.port}/camera.mjpg", timeout=OPEN_TIMEOUT)

    def plug(self) -> None:
        """Start listening."""
        self._server.open()

    def unplug(self) -> None:
        """Drop every viewer, and stop listening."""
        self._server.close()

    def _answer(self, client: socket.socket, request: bytearray) -> None:
        request.clear()
        if client not in self._viewers:
            self._viewers.add(client)
            header = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
            self._server.send(client, header)

    def publish(self, snapshot: Snapshot) -> None:
        """Answer new requests, and send the frame if it is new."""
        self._server.serve(self._answer)
        self._viewers &= set(self._server.clients)
        if not self._viewers or self.streams[0] not in snapshot.new:
            return
        jpeg = encode_image(snapshot.observation[self.streams[0]], "jpeg")
        header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n".encode()
        for client in self._viewers:
            self._server.send(client, header + self.garble_bytes(jpeg) + b"\r\n")
