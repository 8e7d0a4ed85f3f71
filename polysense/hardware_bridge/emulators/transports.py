"""A TCP server and a pseudo-terminal that never wait, so that one thread can serve every device."""

import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

MAX_MESSAGE = 2**16  # bytes that a client may send without finishing a message
SEND_BUFFER = 2**22  # bytes


class TcpServer:
    """A listening socket and its clients.

    Args:
        host: The address to listen on.
        port: The port; with 0, a free one is chosen and then kept.

    Attributes:
        clients: For each, the bytes that it has sent and that are not yet used.
    """

    def __init__(self, host: str, port: int = 0) -> None:
        self.host = host
        self.port = port
        self.clients: dict[socket.socket, bytearray] = {}

    def open(self) -> None:
        """Start listening."""
        self._listener = socket.create_server((self.host, self.port))
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]

    def serve(self, consume: Callable[[socket.socket, bytearray], None], greeting: bytes = b"") -> None:
        """Accept a client if one waits, and read from them all.

        A client that closes with data unread resets its connection. Its last bytes are then lost, as on a controller
        that had not yet read them.

        Args:
            consume: Called with a client and what it has sent, to delete what it uses. `ValueError` drops the client.
            greeting: What a new client is sent.
        """
        with suppress(BlockingIOError):
            client = self._listener.accept()[0]
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
            self.clients[client] = bytearray()
            self.send(client, greeting)
        for client, buffer in list(self.clients.items()):
            try:
                size = len(buffer)
                is_open = _read_available(client, buffer)
                if len(buffer) > size:
                    consume(client, buffer)
            except (OSError, ValueError, struct.error):
                is_open = False
            if not is_open or len(buffer) > MAX_MESSAGE:
                self.drop(client)

    def send(self, client: socket.socket, data: bytes) -> None:
        """Send some bytes, and drop a client that has gone or has fallen far behind."""
        try:
            client.sendall(data)
        except OSError:
            self.drop(client)

    def drop(self, client: socket.socket) -> None:
        """Disconnect one client."""
        self.clients.pop(client, None)
        client.close()

    def close(self) -> None:
        """Disconnect every client, and stop listening."""
        for client in list(self.clients):
            self.drop(client)
        self._listener.close()


def _read_available(client: socket.socket, buffer: bytearray) -> bool:
    """Whether the client is still connected."""
    with suppress(BlockingIOError):
        while len(buffer) <= MAX_MESSAGE:
            data = client.recv(MAX_MESSAGE)
            if not data:
                return False
            buffer += data
    return True


class PseudoTerminal:
    """A serial port, behind a symbolic link that outlasts unplugging.

    Args:
        path: Where the link is made.

    Attributes:
        has_client: Whether the port was open at the last `read`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.has_client = False

    def open(self) -> None:
        """Make the port."""
        import tty  # which Windows lacks

        self._master, slave = os.openpty()
        tty.setraw(slave)
        os.set_blocking(self._master, False)
        self.path.unlink(missing_ok=True)
        self.path.symlink_to(os.ttyname(slave))
        os.close(slave)  # so that reading tells whether a client has it open

    def read(self) -> bytes:
        """Give whatever the client has written, and renew `has_client`."""
        try:
            data = os.read(self._master, 2**16)
        except BlockingIOError:
            self.has_client = True
            return b""
        except OSError:
            data = b""
        self.has_client = bool(data)
        return data

    def write(self, data: bytes) -> None:
        """Send some bytes. They queue while the client does not read, and are lost once the queue is full."""
        if self.has_client:
            with suppress(OSError):
                os.write(self._master, data)

    def close(self) -> None:
        """Remove the port, as unplugging a USB adapter does."""
        self.has_client = False
        self.path.unlink(missing_ok=True)
        os.close(self._master)
