"""A driver of your own: a gas board that sends each reading as a UDP datagram of JSON.

[sources.smell]
driver = "examples.driver:UdpNose"
port = 5005
"""

import json
import socket
from dataclasses import dataclass

from polysense.drivers import Device, Sample


@dataclass(eq=False)
class UdpNose(Device):
    """Listens for datagrams such as `{"ratios": [1.0, 0.9, 1.0, 1.0, 0.7, 1.0], "millis": 1200}`.

    Attributes:
        port: The UDP port that the board sends to.
        host: The address to listen on.
    """

    port: int
    host: str = "127.0.0.1"

    def open(self):
        """Start listening. After any error, polysense closes the device and calls this again."""
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.settimeout(0.1)
        self.socket.bind((self.host, self.port))

    def poll(self):
        """Give the next datagram's R/R0 values with the board's time in s, or nothing if none comes in 0.1 s."""
        try:
            message = json.loads(self.socket.recv(4096))
        except TimeoutError:
            return []
        return [Sample("value", message["ratios"], message["millis"] / 1000)]

    def close(self):
        """Stop listening."""
        self.socket.close()
