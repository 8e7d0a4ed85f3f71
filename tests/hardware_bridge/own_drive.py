"""A user's script with a drive of its own and no `__main__` guard. A test appends what it then does."""

import ctypes
import os
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from polysense.core.streams import ActionSpec
from polysense.drivers import Drive, Motors, Sample

FOLDER = Path(sys.argv[1])
with (FOLDER / "runs").open("a") as runs:
    runs.write("run\n")


class Slide(Drive):
    """It is not a dataclass, has a lock, and logs what it is asked to a file."""

    outputs = ("joints",)

    def __init__(self, name):
        super().__init__(timeout=60)
        self.names = (name,)
        self.lock = threading.Lock()
        self.position = 0.0
        self.hang_at = np.inf

    def log(self, word):
        with self.lock, (FOLDER / self.names[0]).open("a") as file:
            file.write(f"{word} {time.monotonic()} {os.getpid()} {self.patience}\n")

    def open(self):
        self.log("open")

    def poll(self):
        time.sleep(0.005)
        if self.position > self.hang_at:
            self.log("hang")
            ctypes.PyDLL(None).sleep(30)  # a library's call that keeps the GIL
        return [Sample("joints", [self.position])]

    def command(self, targets, dt):
        self.position = targets[0]
        self.log("command")

    def halt(self):
        print("halting")
        self.log("halt")

    def close(self):
        self.log("close")


def make_motors(**settings):
    motors = Motors(Slide("x"), Slide("y"), **({"armed": True, "stale": 30, "patience": 30} | settings))
    actions = ActionSpec(("y", "x"), ("m", "m"), (-1.0, -1.0), (1.0, 1.0))
    motors.fit(SimpleNamespace(actions=actions, driven=[0, 1], joints=[SimpleNamespace(speed=2.0)] * 2), 0.02)
    return motors


def wait_until(holds):
    end = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < end
        time.sleep(0.005)


def move(motors):
    before = motors.measured()
    motors.send(np.array([1.0, -1.0]))
    wait_until(lambda: (motors.measured() != before).all())
