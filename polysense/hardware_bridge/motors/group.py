"""A rig's real motors, as an environment sees them."""

import logging
import math
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError, check_positive, check_range
from polysense.core.streams import ActionSpec, RealMotors, StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.motors import messages
from polysense.hardware_bridge.motors.client import GuardClient
from polysense.hardware_bridge.motors.drive import Drive

if TYPE_CHECKING:
    from polysense.assets.robot import Robot

_log = logging.getLogger(__name__)


class Motors(RealMotors):
    """Drives that together have every driven joint of a rig. They stop and disarm as one.

    Setpoints start from where the joints are, stay within the joints' limits, and never lead a joint by much. Every
    drive is stopped and disarmed on an error in a step, stale or non-finite feedback, a following error, too much
    force, a device's own stop, a missed step, and the death of the program. The guard and the control loops run in
    processes of their own, which start at the first reset.

    Args:
        *drives: The drivers.
        armed: Whether they may move. Otherwise they are only read. A copy, or a forked process's, is never armed.
        speed: The fraction of each joint's top speed that it may use.
        stale: The greatest age of feedback, in s.
        patience: The longest wait for the next step of a motion, in s.

    Attributes:
        drives: The drivers.
        joints: The source of a `joints` stream, with every drive's positions in the rig's order.

    Raises:
        InputError: An argument is not of its kind, or is out of range.
    """

    def __init__(
        self, *drives: Drive, armed: bool = False, speed: float = 0.25, stale: float = 0.15, patience: float = 0.3
    ) -> None:
        if not drives or not all(isinstance(drive, Drive) for drive in drives):
            raise InputError(f"Motors needs drivers that have motors, not {drives!r}")
        check_range("the motors' speed, as a share of the top one,", speed, 0.001, 1)
        check_positive("the motors' stale", stale)
        check_positive("the motors' patience", patience)
        self.drives = drives
        self.joints = _CombinedJoints(self)
        self._speed = speed
        self._stale = stale
        self._patience = patience
        self._rig: tuple[ActionSpec, Array, float] | None = None  # the actions, top speeds and control period
        self._guard = GuardClient(drives)
        self._is_reset = False
        self._told_fault: str | None = None
        self.armed = armed

    def __reduce__(self) -> tuple:
        return _rebuild_disarmed, (self.drives, self._speed, self._stale, self._patience, self._rig)

    @property
    def armed(self) -> bool:
        """Whether they may move. A fault clears it, and setting it to False stops them."""
        if self._guard.is_running:
            self._guard.request()
        return self._guard.armed and self._arming_process == os.getpid()

    @armed.setter
    def armed(self, armed: bool) -> None:
        if not isinstance(armed, bool):
            raise InputError(f"armed must be True or False, not {armed!r}")
        self._arming_process = os.getpid()
        if self._guard.is_running:
            self._guard.request(messages.SetArmed(armed))
        else:
            self._guard.armed = armed

    @property
    def tripped(self) -> str | None:
        """Why they were stopped and disarmed, until the next reset."""
        if self._guard.is_running:
            self._guard.request()
        return self._guard.fault

    def arm(self) -> None:
        """Let them move. After a fault, they also need a reset."""
        self.armed = True

    def fit(self, robot: "Robot", dt: float) -> None:
        """Take a rig's joints and limits.

        Args:
            robot: The rig's robot.
            dt: The control period, in s.

        Raises:
            InputError: The drives' joints are not exactly the robot's driven ones.
        """
        self._set_rig(robot.actions, np.array([robot.joints[index].speed for index in robot.driven]), dt)

    def _set_rig(self, actions: ActionSpec, top_speeds: Array, dt: float) -> None:
        given = [name for drive in self.drives for name in drive.names]
        if sorted(given) != sorted(actions.names):
            raise InputError(
                f"the motors have the joints {', '.join(given)}, but the rig has {', '.join(actions.names)}"
            )
        self.spec = actions
        self._rig = (actions, top_speeds, dt)
        self._indices = [np.array([actions.names.index(name) for name in drive.names]) for drive in self.drives]
        self._guard.config = self._build_config()

    def _build_config(self) -> messages.GuardConfig:
        assert self._rig is not None
        actions, top_speeds, dt = self._rig
        for drive in self.drives:
            check_positive(f"the lead of {drive.title}", drive.lead)
        compliant = {name for drive in self.drives for name in drive.compliant}
        limits = messages.JointLimits(
            names=actions.names,
            low=np.array(actions.low),
            high=np.array(actions.high),
            max_velocity=self._speed * top_speeds,
            max_acceleration=self._gather(drive.max_acceleration for drive in self.drives),
            lead=self._gather(drive.lead for drive in self.drives),
            compliant=np.array([name in compliant for name in actions.names]),
        )
        layouts = tuple(
            messages.DriveLayout(drive.title, indices, drive.latency)
            for drive, indices in zip(self.drives, self._indices, strict=True)
        )
        return messages.GuardConfig(layouts, limits, dt, self._stale, self._patience)

    def _gather(self, parts: Iterable[Array | float]) -> Array:
        gathered = np.zeros(len(self.spec.names))
        for indices, part in zip(self._indices, parts, strict=True):
            gathered[indices] = part
        return gathered

    def connect(self, user: object, outputs: Iterable[str] = ()) -> None:
        """Start the processes if need be, and open every drive. Nothing moves.

        Args:
            user: Keeps the drives open until it is given to `disconnect`.
            outputs: Outputs to wait for a new sample of, from each drive.

        Raises:
            DeviceError: A drive did not answer within its `timeout`.
        """
        if self._rig is None:
            raise InputError("give the motors to an environment, as motors=, before using them")
        if self._arming_process != os.getpid():
            self.armed = False
        self._guard.start()
        for drive in self.drives:
            drive.link.start(user, outputs)

    def disconnect(self, user: object) -> None:
        """Let go of the drives. The processes end once nothing else reads them.

        Args:
            user: What was given to `connect`.
        """
        for drive in self.drives:
            drive.link.stop(user)

    def reset(self) -> None:
        """Stop, connect if need be, and clear the last fault. This moves nothing, and does not arm.

        Raises:
            DeviceError: A drive did not answer within its `timeout`.
        """
        self.halt()
        self.connect(self, ["joints"])
        if self.tripped not in (None, self._told_fault) and not self.armed:
            _log.warning("the motors were disarmed, since %s; they are only read until you arm them", self.tripped)
        self._told_fault = None
        self._guard.config = self._build_config()
        self._guard.send_settings()
        self._guard.request(messages.Reset(self._guard.config))
        self._is_reset = True

    def measured(self) -> Array:
        """Give the (joints,) newest positions of the driven joints, in rad or m and in the order of the actions."""
        return self._gather(drive.link.buffers["joints"][-1].value for drive in self.drives)

    def send(self, targets: Array) -> None:
        """Move towards some targets for one control period, if armed.

        Args:
            targets: (joints,) positions in rad or m. They are limited in range, velocity and acceleration.

        Raises:
            DeviceError: The motors have been stopped by a fault, or have not been reset.
        """
        if self._is_reset and self._guard.is_running:
            self._guard.send_settings()
            self._guard.request(messages.Move(np.asarray(targets, float)))
        if fault := self._guard.fault:
            self._told_fault = fault
            raise DeviceError(f"the motors were stopped, since {fault}; to go on, arm them and reset")
        if not (self._is_reset and self._guard.is_running):
            raise DeviceError("the motors are not connected in this process; reset the environment")

    def halt(self, cause: str | None = None) -> None:
        """Stop. It may be called from any thread.

        Args:
            cause: Why they must be disarmed too. With None they hold their position, and stay armed.
        """
        self._told_fault = self._told_fault or cause
        if self._guard.is_running:
            self._guard.request(messages.Halt(cause))
        elif cause and self._guard.armed:
            self._guard.armed = False
            self._guard.fault = cause

    def close(self) -> None:
        """Disable the drives, and let go of them. A reset connects again."""
        self._is_reset = False
        if self._guard.is_running:
            self._guard.request(messages.Release())
        self.disconnect(self)


def _rebuild_disarmed(
    drives: tuple[Drive, ...], speed: float, stale: float, patience: float, rig: tuple[ActionSpec, Array, float] | None
) -> Motors:
    motors = Motors(*drives, speed=speed, stale=stale, patience=patience)
    if rig is not None:
        motors._set_rig(*rig)
    return motors


class _CombinedJoints(Device):
    """The joints of several drives as one output, which is as old as its oldest part."""

    outputs = ("joints",)
    uses_host_clock = True

    def __init__(self, motors: Motors) -> None:
        super().__init__(
            latency=max(drive.latency for drive in motors.drives),
            patience=1e9,  # each drive reconnects by itself
            timeout=max(drive.timeout + drive.boot_time for drive in motors.drives) + 2,
        )
        self._motors = motors
        self._last_time = -math.inf

    def __reduce__(self) -> tuple:
        return getattr, (self._motors, "joints")

    @property
    def title(self) -> str:
        return " and ".join(drive.title for drive in self._motors.drives)

    def fit(self, output: str, spec: StreamSpec) -> None:
        if spec.channels != self._motors.spec.names:
            raise InputError(f"the stream {spec.name} must have just the driven joints to be read from the motors")

    def open(self) -> None:
        self._motors.connect(self)

    def poll(self) -> list[Sample]:
        oldest = max(self._motors.drives, key=lambda drive: drive.link.age("joints"))
        with oldest.link.changed:
            has_news = oldest.link.changed.wait_for(lambda: _get_feedback_time(oldest) > self._last_time, 0.05)
        if oldest.link.fatal:
            raise oldest.link.fatal
        if not has_news:
            self.link.problem = f"the feedback from {oldest.title} is stale ({oldest.link.problem or 'it is silent'})"
        taken = min(map(_get_feedback_time, self._motors.drives))
        if taken <= self._last_time:
            return []
        self._last_time = taken
        return [Sample("joints", self._motors.measured(), taken + self.latency)]  # the link takes the latency off

    def close(self) -> None:
        self._motors.disconnect(self)


def _get_feedback_time(drive: Drive) -> float:
    newest = drive.link.newest("joints")
    return -math.inf if newest is None else newest.time
