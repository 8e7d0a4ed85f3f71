"""The rules that decide whether the motors move. They touch no device and no real clock."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.motors.messages import Command, Feedback, GuardConfig, Resume, Stop
from polysense.hardware_bridge.motors.setpoints import SetpointGenerator


@dataclass
class _DriveState:
    feedback_time: float = -math.inf
    load: float = 0.0
    stop_state: str | None = None
    problem: str | None = None


class Guard:
    """Turns steps into commands for a group of drives, and any fault into a stop of them all.

    Args:
        config: The limits to enforce.
        send: Called with a drive's index and a message for it. It must not block.
        clock: Gives the host's time in s.

    Attributes:
        armed: Whether the motors may move. A fault clears it.
        fault: Why they were stopped. Nothing moves until `reset` clears it.
    """

    def __init__(
        self, config: GuardConfig, send: Callable[[int, object], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.armed = False
        self.fault: str | None = None
        self._config = config
        self._send = send
        self._clock = clock
        self._drives = [_DriveState() for _ in config.drives]
        self._positions = [np.zeros(len(drive.joints)) for drive in config.drives]
        self._is_reset = False
        self._setpoints: SetpointGenerator | None = None  # None while the motors are not moving
        self._is_driven = False  # moving, or holding a position
        self._last_step = -math.inf

    @property
    def _is_watching(self) -> bool:
        return self.armed and self._is_reset and self.fault is None

    def set_armed(self, armed: bool) -> None:
        """Allow motion, or forbid it and disable the drives. This clears no fault.

        Args:
            armed: Which of the two.
        """
        self.armed = armed
        if not armed:
            self._stop(disable=True)

    def reset(self, config: GuardConfig) -> None:
        """Stop, and clear the fault. This does not arm.

        Args:
            config: The limits to enforce from now on, for the same drives.
        """
        self.halt()
        self._config = config
        self._is_reset = True
        self.fault = None
        for index, drive in enumerate(config.drives):
            self._send(index, Resume(config.limits.max_velocity[drive.joints], config.stale))

    def release(self) -> None:
        """Disable the drives, and move no more before a `reset`."""
        self._is_reset = False
        self._stop(disable=True)

    def halt(self) -> None:
        """Hold the present position, and stay armed."""
        if self._setpoints is not None:
            self._stop(disable=False)

    def trip(self, cause: str) -> None:
        """Disable and disarm every drive. Unarmed motors are only read, so they have no faults.

        Args:
            cause: Words to follow "the motors were stopped, since". The first cause is the one that is kept.
        """
        if self.armed:
            self.fault = self.fault or cause
            self.set_armed(False)

    def observe(self, index: int, feedback: Feedback) -> None:
        """Take in a message from a drive, and trip if it tells of a failure or of the device's own stop.

        Args:
            index: The drive's place in the config.
            feedback: The message.
        """
        state = self._drives[index]
        state.stop_state = feedback.stop_state
        state.problem = feedback.problem
        overload = 0.0
        for output, taken, value in feedback.samples:
            if output == "joints":
                state.feedback_time = taken
                self._positions[index] = value
            elif output == "load":
                state.load = float(value.max())
                overload = max(overload, state.load)
        trouble = feedback.error or feedback.stop_state
        if overload > 1 and self._setpoints is not None:
            trouble = trouble or _describe_load(overload)
        if trouble and self._is_watching:
            self.trip(f"{self._config.drives[index].title} {trouble}")

    def move(self, targets: Array) -> None:
        """Command one control step, if the motors are armed and nothing is wrong.

        Args:
            targets: (joints,) positions in rad or m, before any limit.
        """
        if not self._is_watching:
            return
        config = self._config
        now = self._clock()
        if targets.shape != config.limits.low.shape or not np.isfinite(targets).all():
            self.trip(f"a step's targets were not {len(config.limits.names)} finite numbers")
            return
        if fault := self._find_fault(now):
            self.trip(fault)
            return
        positions = self._gather_positions()
        if self._setpoints is None:
            self._setpoints = SetpointGenerator(config.limits, config.dt, positions, now)
        setpoints = self._setpoints.advance(targets, positions)
        self._is_driven = True
        self._last_step = now
        for index, drive in enumerate(config.drives):
            self._send(index, Command(setpoints[drive.joints], config.dt, now))

    def check(self) -> None:
        """Trip on what only time shows: a missed step, stale feedback or a following error. Call it often."""
        fault = None
        if self._setpoints is not None:
            fault = self._find_fault(self._clock())
        elif self._is_driven:
            fault = self._find_stale_feedback(self._clock())
        if fault:
            self.trip(fault)

    def _find_stale_feedback(self, now: float) -> str | None:
        for drive, state in zip(self._config.drives, self._drives, strict=True):
            if now - state.feedback_time > self._config.stale + drive.latency:
                return f"the feedback from {drive.title} is stale ({state.problem or 'it is silent'})"
        return None

    def _find_fault(self, now: float) -> str | None:
        config = self._config
        for drive, state in zip(config.drives, self._drives, strict=True):
            if state.stop_state:
                return f"{drive.title} {state.stop_state}"
            if state.load > 1:
                return f"{drive.title} {_describe_load(state.load)}"
        stale = self._find_stale_feedback(now)
        if stale or self._setpoints is None:
            return stale
        if now - self._last_step > config.patience:
            return f"no step came for {config.patience:g} s"
        return self._setpoints.find_following_error(self._gather_positions(), now)

    def _gather_positions(self) -> Array:
        positions = np.zeros(len(self._config.limits.names))
        for drive, own in zip(self._config.drives, self._positions, strict=True):
            positions[drive.joints] = own
        return positions

    def _stop(self, disable: bool) -> None:
        self._setpoints = None
        if disable:
            self._is_driven = False
        for index in range(len(self._drives)):
            self._send(index, Stop(disable))


def _describe_load(load: float) -> str:
    return f"met {load:.0%} of its limit of force"
