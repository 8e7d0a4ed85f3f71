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
    port: int
    host: str = "127.0.0.1"

    def open(self):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.settimeout(0.1)
        self.socket.bind((self.host, self.port))

    def poll(self):
        try:
            message = json.loads(self.socket.recv(4096))
        except TimeoutError:
            return []
        return [Sample("value", message["ratios"], message["millis"] / 1000)]

    def close(self):
        self.socket.close()
