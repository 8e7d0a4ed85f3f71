"""Devices and a clock that do just what a test tells them to."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from polysense.drivers import Device, Drive, Sample
from polysense.hardware_bridge.motors.messages import JointLimits


class FakeClock:
    def __init__(self):
        self.now = 100.0

    def __call__(self):
        return self.now


def use_fake_clock(device):
    device.link.clock = FakeClock()
    return device.link.clock


@dataclass(eq=False)
class ScriptedDevice(Device):
    """Each poll gives the next of `replies`, or raises it; and nothing once they are used up."""

    def __post_init__(self):
        self.replies = deque()
        self.calls = []
        self.failures = {}

    def note(self, call):
        self.calls.append(call)
        if call in self.failures:
            raise self.failures[call]

    def open(self):
        self.note("open")

    def poll(self):
        reply = self.replies.popleft() if self.replies else []
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self):
        self.note("close")


@dataclass(eq=False)
class ScriptedDrive(ScriptedDevice, Drive):
    outputs = ("joints",)
    names = ("a", "b")
    stop_state = None

    def command(self, targets, dt):
        self.note("command")

    def halt(self):
        self.note("halt")

    def disable(self):
        self.note("disable")

    def get_stop_state(self):
        return self.stop_state

    def report(self, positions=(0, 0)):
        self.replies.append([Sample("joints", positions)])


def make_limits(names=("arm", "finger"), **changes):
    count = len(names)
    values = {"low": -2.0, "high": 2.0, "max_velocity": 1.0, "max_acceleration": np.inf, "lead": 0.1} | changes
    arrays = {name: np.full(count, value) for name, value in values.items()}
    return JointLimits(names=names, compliant=np.array([name == "finger" for name in names]), **arrays)
