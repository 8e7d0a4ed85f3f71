"""One drive at work: it obeys the guard, stops on its own faults, and repeats a stop until the device has it."""

import math
import pickle
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.link import BufferedSample, Poller
from polysense.hardware_bridge.motors.drive import Drive
from polysense.hardware_bridge.motors.messages import ChangeSettings, Command, Feedback, Resume, Stop

GUARD_TIMEOUT = 0.25  # s without a message from the guard, after which a moving drive stops itself
MIN_FEEDBACK_PERIOD = 0.001  # s between routine messages, so that a `poll` that never waits cannot flood the guard


@dataclass
class _PendingStop:
    """A write to a dead cable succeeds, so a stop counts only once the device has been heard from after it."""

    disable: bool
    sent_at: float = math.inf
    failed: bool = False


class DriveRunner(Poller):
    """The state of one drive's process. Four threads share it, so that no call to the driver can delay a stop.

    One thread polls, one calls `receive`, one calls `execute_command` when `command_due` is set, and one calls
    `execute_stop` when `stop_due` is set.

    Args:
        drive: The driver.
        report: Takes each message for the guard. It must not block.
        stop_first: Whether an earlier process may have left the device driven.

    Attributes:
        driven: Whether the device has been commanded, and is not yet known to be disabled.
    """

    def __init__(self, drive: Drive, report: Callable[[Feedback], None], stop_first: bool = False) -> None:
        super().__init__(drive.link)
        self.command_due = threading.Event()
        self.stop_due = threading.Event()
        self.driven = stop_first
        self._drive = drive
        self._report = report
        self._lock = threading.RLock()  # guards the state, and is never held during a call to the driver
        self._stop_lock = threading.Lock()
        self._moving = False
        self._is_commanding = False
        self._is_ending = False
        self._command: Command | None = None
        self._pending = _PendingStop(disable=True) if stop_first else None
        self._refusal: str | None = "has been restarted, and needs a reset"
        self._stop_state: str | None = None
        self._stale = 1.0
        self._last_feedback = -math.inf
        self._last_message = self.link.clock()
        self._unsent: list[tuple[str, float, Array]] = []
        self._last_report = -math.inf
        self._commands_received = 0
        self._stops_received = 0
        self._stops_executed = 0
        for output in (*drive.outputs, "load"):
            self.link.checks[output] = _check_finite
        self.link.checks["joints"] = partial(_check_joints, len(drive.names))

    def receive(self, message: object) -> None:
        """Take in a message from the guard, without calling the driver.

        Args:
            message: A `Command`, `Stop`, `Resume`, `ChangeSettings` or `Heartbeat`.
        """
        with self._lock:
            self._last_message = self.link.clock()
            if isinstance(message, Command):
                self._accept_command(message)
            elif isinstance(message, Stop):
                self._stops_received += 1
                self._request_stop(message.disable, "has been stopped, and needs a reset")
            elif isinstance(message, Resume) and not self._is_ending:
                self._drive.fastest = message.max_velocity  # type: ignore[assignment]
                self._stale = message.stale
                self.link.max_ages["joints"] = message.stale
                self._refusal = None
            elif isinstance(message, ChangeSettings):
                vars(self._drive).update(pickle.loads(message.settings))

    def _accept_command(self, command: Command) -> None:
        self._commands_received += 1
        if self._refusal:
            self.send_feedback(error=self._refusal)
            return
        self.driven = True
        self._moving = True
        self._pending = None
        self._command = command
        self.command_due.set()

    def _request_stop(self, disable: bool, refusal: str) -> None:
        self._command = None
        already_disabling = self._pending is not None and self._pending.disable
        if (self._moving or (disable and self.driven)) and not already_disabling:
            self._pending = _PendingStop(disable)
        if disable and self.driven:
            self._refusal = self._refusal or refusal
        self._moving = False
        self.stop_due.set()

    def fail(self, error: str) -> None:
        """Disable the drive if it has been driven, and tell the guard, which stops the others.

        Args:
            error: What went wrong, in words that follow the drive's name.
        """
        with self._lock:
            self._request_stop(True, error)
            self.send_feedback(error=error)

    def end(self, error: str | None = None) -> None:
        """Disable the drive, and take no more commands.

        Args:
            error: What to tell the guard, unless it was the guard that asked.
        """
        with self._lock:
            self._is_ending = True
            self._refusal = error or "is closing"
            self._request_stop(True, self._refusal)
            self.send_feedback(error=error)

    def check_guard(self) -> None:
        """Stop if the guard has gone silent in the middle of a motion, and send it what is unsent. Call it often."""
        if self._unsent:
            self.send_feedback()
        if self._moving and self.link.clock() - self._last_message > GUARD_TIMEOUT:
            self.fail(f"heard nothing from the motors' guard for {GUARD_TIMEOUT:g} s")

    def execute_command(self) -> None:
        """Give the driver the newest command, unless a stop has overtaken it."""
        with self._lock:
            self.command_due.clear()
            command = self._command
            self._command = None
            if command is None:
                return
            if self.link.clock() - command.time > self._stale:
                self.fail("was too slow to take a command")
                return
            self._is_commanding = True
        try:
            self._drive.command(command.targets, command.dt)
        except Exception as error:
            self.fail(f"could not be commanded ({error})")
        with self._lock:
            self._is_commanding = False
            if self._pending is not None:
                # The stop may have reached the device before this command did.
                self._pending = _PendingStop(self._pending.disable)
                self.stop_due.set()

    def execute_stop(self) -> None:
        """Give the driver the stop that is due, if any, and tell the guard."""
        with self._lock:
            self.stop_due.clear()
            received = self._stops_received
        self._deliver_stop(again=False)
        self._stops_executed = received
        self.send_feedback()

    def _deliver_stop(self, again: bool) -> None:
        with self._stop_lock:
            pending = self._pending
            if pending is None or (not again and pending.sent_at < math.inf):
                return
            try:
                if pending.disable:
                    self._drive.disable()
                else:
                    self._drive.halt()
                pending.failed = False
            except Exception as error:
                pending.failed = True
                if not pending.disable:
                    self.fail(f"could not be stopped ({error})")
            pending.sent_at = self.link.clock()

    def handle_open(self) -> None:
        """Deliver an unconfirmed stop before anything else."""
        self._last_feedback = -math.inf
        self._deliver_stop(again=True)

    def handle_error(self, problem: str) -> None:
        """Disable the drive while its connection may still carry a message.

        Args:
            problem: What went wrong.
        """
        self.fail(f"lost its connection ({problem})")
        if self._pending is not None:
            self._deliver_stop(again=False)

    def handle_samples(self, stored: list[tuple[str, BufferedSample]], rejection: str | None) -> None:
        """Stop on garbage or on the device's own stop, confirm or repeat an earlier stop, and report.

        Args:
            stored: The new samples, each with its output's name.
            rejection: Why a sample failed its check, if one did.
        """
        self._stop_state = self._drive.get_stop_state()
        if rejection:
            self.fail(f"sent garbage ({rejection})")
        elif self._stop_state and self.driven and not self._refusal:
            self.fail(self._stop_state)
        for output, sample in stored:
            if output == "joints":
                self._confirm_stop(sample.time)
        with self._lock:
            # What is still unsent gives way to newer samples, unless it is an overload.
            renewed = {output for output, _ in stored}
            self._unsent = [
                (output, taken, value)
                for output, taken, value in self._unsent
                if output not in renewed or (output == "load" and value.max() > 1)
            ]
            self._unsent += [(output, sample.time, sample.value) for output, sample in stored]
            if self.link.clock() - self._last_report >= MIN_FEEDBACK_PERIOD:
                self.send_feedback()

    def _confirm_stop(self, feedback_time: float) -> None:
        was_silent = feedback_time - self._last_feedback > self._stale
        self._last_feedback = feedback_time
        pending = self._pending
        if pending is None:
            return
        if was_silent or pending.failed:
            self._deliver_stop(again=True)
            return
        with self._lock:
            if pending is self._pending and feedback_time > pending.sent_at and not self._is_commanding:
                self._pending = None
                self.driven = not pending.disable

    def send_feedback(self, error: str | None = None) -> None:
        """Tell the guard how things stand.

        Args:
            error: A failure that has just happened.
        """
        link = self.link
        with self._lock:
            feedback = Feedback(
                samples=tuple(self._unsent),
                error=error,
                stop_state=self._stop_state,
                problem=link.problem,
                fatal=link.fatal,
                counts=dict(link.counts),
                driven=self.driven,
                commands=self._commands_received,
                stops=self._stops_executed,
            )
            self._unsent = []
            self._last_report = link.clock()
            self._report(feedback)


def _check_finite(value: Array) -> Array:
    if value.dtype.kind not in "biuf" or not np.isfinite(value).all():
        raise ValueError("it gave NaN or infinity")
    return value


def _check_joints(count: int, value: Array) -> Array:
    if value.size != count:
        raise ValueError(f"it gave {value.size} positions for {count} joints")
    return _check_finite(value).astype(float).ravel()
