"""Real motors, behind the limits that keep them safe. This is no substitute for an emergency stop within reach."""

import atexit
import threading
import time
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError, check_positive, check_range
from polysense.core.streams import RealMotors
from polysense.hardware_bridge.device import Device, Sample

WATCH = 0.01  # s between the watchdog's looks


@dataclass(eq=False, kw_only=True)
class Drive(Device):
    """A device with motors. Its `joints` output has a position for each of `names`, and its `load` is the share that
    it bears of the most that it should."""

    names: ClassVar[tuple[str, ...]] = ()
    lead: ClassVar[float] = 0.1  # rad or m that a target may be ahead of its joint, which bounds a servo's push
    fastest = np.inf  # rad/s or m/s that `Motors` allows each joint, for a drive that is commanded in speeds

    @abstractmethod
    def command(self, targets: Array, dt: float) -> None:
        """Be at `targets` in `dt` seconds. If no other command follows, it must not go on beyond them."""

    @abstractmethod
    def halt(self) -> None:
        """Stop where it is. It may be called from any thread, at any time."""


class _Joints(Device):
    """The joints of several drives, as one output."""

    def __init__(self, motors: "Motors") -> None:
        super().__init__(timeout=max(each.timeout for each in motors.drives) + 1)
        self._motors, self._number = motors, -1

    @property
    def title(self) -> str:
        return " and ".join(each.title for each in self._motors.drives)

    def __reduce__(self) -> tuple:
        return getattr, (self._motors, "joints")

    def open(self) -> None:
        for drive in self._motors.drives:
            drive.link.start(self, ["joints"])

    def poll(self) -> Iterable[Sample]:
        link = self._motors.drives[0].link
        with link.changed:
            link.changed.wait_for(lambda: link.buffers["joints"][-1].number > self._number, 0.05)
        self._number = link.buffers["joints"][-1].number
        if (trouble := self._motors.stale()) is not None:
            raise DeviceError(trouble)
        # It is as old as its oldest part.
        return [
            Sample(
                "joints", self._motors.measured(), min(e.link.buffers["joints"][-1].time for e in self._motors.drives)
            )
        ]

    def fit(self, output: str, spec: Any) -> None:
        if spec.channels != self._motors.names:
            raise InputError(f"the stream {spec.name} must have just the driven joints to be read from the motors")

    def close(self) -> None:
        for drive in self._motors.drives:
            drive.link.stop(self)

    outputs = ("joints",)


class Motors(RealMotors):
    """Drives that together have every driven joint of a rig. Unless `armed`, they are only read.

    Targets start from where the joints are, stay within their limits, move at no more than the share `speed` of their
    top speed, and never lead a joint by much. They stop, and are disarmed, on an error or Ctrl-C, on feedback older
    than `stale` seconds, on too much force, and if no step comes for `patience` seconds.
    """

    def __init__(
        self, *drives: Drive, armed: bool = False, speed: float = 0.25, stale: float = 0.15, patience: float = 0.3
    ) -> None:
        if not drives or not all(isinstance(each, Drive) for each in drives):
            raise InputError(f"Motors needs drivers that have motors, not {drives!r}")
        if not isinstance(armed, bool):
            raise InputError(f"armed must be True or False, not {armed!r}")
        check_range("the motors' speed, as a share of the top one,", speed, 0.001, 1)
        check_positive("the motors' stale", stale)
        check_positive("the motors' patience", patience)
        self.drives, self.armed, self._speed, self._stale, self._patience = drives, armed, speed, stale, patience
        self.joints, self._lock = _Joints(self), threading.RLock()
        self._moving, self._sent = False, 0.0
        self.tripped: str | None = None

    def __reduce__(self) -> tuple:
        """A copy is never armed."""
        return _disarmed, (self.drives, self._speed, self._stale, self._patience)

    def arm(self) -> None:
        """Let them move, from the next reset on."""
        self.armed = True

    def fit(self, robot: Robot, dt: float) -> None:
        self.spec, self.names, self._dt = robot.actions, robot.actions.names, dt
        given = [name for drive in self.drives for name in drive.names]
        if sorted(given) != sorted(self.names):
            raise InputError(f"the motors have the joints {', '.join(given)}, but the rig has {', '.join(self.names)}")
        self._places = [np.array([self.names.index(name) for name in drive.names]) for drive in self.drives]
        self._steps = self._speed * dt * np.array([robot.joints[i].speed for i in robot.driven])
        for drive, places in zip(self.drives, self._places, strict=True):
            drive.fastest = self._steps[places] / dt
        self._leads = self._gathered(np.full(len(drive.names), drive.lead) for drive in self.drives)

    def _gathered(self, parts: Iterable[Array]) -> Array:
        found = np.zeros(len(self.names))
        for places, part in zip(self._places, parts, strict=True):
            found[places] = part
        return found

    def measured(self) -> Array:
        return self._gathered(drive.link.buffers["joints"][-1].value for drive in self.drives)

    def stale(self) -> str | None:
        for drive in self.drives:
            if drive.link.age("joints") > self._stale + drive.latency:
                return f"the feedback from {drive.title} is stale ({drive.link.problem or 'it is silent'})"
        return None

    def _trouble(self) -> str | None:
        for drive in self.drives:
            if (load := drive.link.newest("load")) and load.value > 1:
                return f"{drive.title} met {float(load.value):.0%} of its limit of force"
        return self.stale()

    def reset(self) -> None:
        self.halt()
        for drive in self.drives:
            drive.link.start(self, ["joints"])
        self._aim: Array | None = None
        self.tripped = None

    def send(self, targets: Array) -> None:
        with self._lock:
            if self.tripped:
                raise DeviceError(f"the motors were stopped, since {self.tripped}; to go on, arm them and reset")
            if not self.armed:
                return
            if trouble := self._trouble():
                self.halt(trouble)
                return self.send(targets)
            now, low, high = self.measured(), self.spec.low, self.spec.high
            aim = now if self._aim is None or not self._moving else self._aim
            aim = aim + np.clip(np.clip(targets, low, high) - aim, -self._steps, self._steps)
            self._aim, self._sent = np.clip(aim, now - self._leads, now + self._leads), time.monotonic()
            if not self._moving:
                self._moving = True
                atexit.register(self.halt)
                threading.Thread(target=self._watch, daemon=True).start()
            for drive, places in zip(self.drives, self._places, strict=True):
                try:
                    drive.command(self._aim[places], self._dt)
                except Exception as error:
                    self.halt(f"{drive.title} could not be commanded ({error})")
                    return self.send(targets)

    def _watch(self) -> None:
        while self._moving:
            time.sleep(WATCH)
            stalled = (
                f"no step came for {self._patience:g} s" if time.monotonic() - self._sent > self._patience else None
            )
            if self._moving and (trouble := self._trouble() or stalled):
                self.halt(trouble)

    def halt(self, cause: str | None = None) -> None:
        # It takes no lock, so that a command that hangs cannot keep the other drives moving.
        moving, self._moving = self._moving, False
        if cause and self.armed:
            self.armed, self.tripped = False, cause
        if moving:
            atexit.unregister(self.halt)
            for drive in self.drives:
                with suppress(Exception):  # one that is gone must not keep the rest from stopping
                    drive.halt()

    def close(self) -> None:
        self.halt()
        for drive in self.drives:
            drive.link.stop(self)


def _disarmed(drives: tuple[Drive, ...], speed: float, stale: float, patience: float) -> Motors:
    return Motors(*drives, speed=speed, stale=stale, patience=patience)
