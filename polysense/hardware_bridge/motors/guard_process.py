"""The process that runs the guard, and watches the user's program and each drive's process."""

import math
import os
import queue
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from polysense.hardware_bridge.motors import messages
from polysense.hardware_bridge.motors.channel import connect_to_parent, start_child
from polysense.hardware_bridge.motors.guard import Guard

TICK = 0.004  # s between the guard's checks
HEARTBEAT_PERIOD = 0.05  # s
STOP_TIMEOUT = 1.0  # s for a drive's process to act on a stop, before it is replaced
RESTART_PERIOD = 1.0  # s between starts of one drive's process
SHUTDOWN_TIMEOUT = 2.5  # s to wait for the drives' processes to end; longer than it takes to replace one

_Post = Callable[[Callable[[], None]], None]


class _DriveHandle:
    """A drive's process, which is replaced if it dies or hangs. The new one stops the device first."""

    def __init__(
        self, pickled: bytes, stop_first: bool, post: _Post, observe: Callable[[messages.Feedback], None]
    ) -> None:
        self._pickled = pickled
        self._post = post
        self._observe = observe
        self._settings: messages.ChangeSettings | None = None
        self._is_ending = False
        self._start(stop_first)

    def _start(self, stop_first: bool) -> None:
        self._process, self._channel = start_child("polysense.hardware_bridge.motors.drive_process")
        self.is_running = True
        self._started = time.monotonic()
        self._feedback = messages.Feedback(driven=stop_first)
        self._commands = 0
        self._stops = 0
        self._stop_deadline = math.inf
        self._channel.send(messages.StartDrive(self._pickled, stop_first))
        if self._settings:
            self._channel.send(self._settings)
        if self._is_ending:
            self._channel.send(messages.Shutdown())
        process = self._process
        self._channel.listen(lambda message: self._post(partial(self._receive, process, message)))

    @property
    def driven(self) -> bool:
        return self._feedback.driven or self._feedback.commands < self._commands

    def send(self, message: object) -> None:
        if isinstance(message, messages.Command):
            self._commands += 1
        elif isinstance(message, messages.Stop):
            self._stops += 1
            if self._commands and self.driven:
                self._stop_deadline = min(self._stop_deadline, time.monotonic() + STOP_TIMEOUT)
        elif isinstance(message, messages.ChangeSettings):
            self._settings = message
        elif isinstance(message, messages.Shutdown):
            self._is_ending = True
        self._channel.send(message, can_drop=isinstance(message, messages.Heartbeat))

    def _receive(self, sender: object, feedback: messages.Feedback | None) -> None:
        if not self.is_running or sender is not self._process:
            return
        if feedback is None:
            self._bury("its process ended")
            return
        self._feedback = feedback
        if feedback.stops >= self._stops:
            self._stop_deadline = math.inf
        self._observe(feedback)

    def _bury(self, problem: str) -> None:
        self.is_running = False
        self._process.kill()
        self._channel.close()
        self._observe(messages.Feedback(error=f"was lost ({problem})", problem=problem))

    def supervise(self, now: float) -> None:
        if self.is_running and now > self._stop_deadline:
            self._bury("its process hung")
        if self.is_running or self._process.poll() is None or not self.is_needed:
            return
        if (self._commands and self.driven) or now > self._started + RESTART_PERIOD:
            self._start(stop_first=self.driven)

    @property
    def is_needed(self) -> bool:
        return self.driven or not self._is_ending

    def abandon(self) -> None:
        """One that still has a stop to deliver is left to it."""
        if not self.driven:
            self._process.kill()
        self._channel.close(0.1)


class _GuardProcess:
    """All that happens is posted to one queue, and the main thread alone acts on it."""

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._starts: queue.SimpleQueue[messages.StartGuard | None] = queue.SimpleQueue()
        self._drives: list[_DriveHandle] = []
        self._unreported: list[tuple[int, messages.Feedback]] = []
        self._request_number = 0
        self._exit_deadline = math.inf
        self._channel = connect_to_parent(self._note_signal)
        self._channel.listen(self._receive)

    def _note_signal(self, name: str) -> None:
        self._events.put(partial(self._shut_down, f"their guard's process was ended by {name}"))

    def _receive(self, message: Any) -> None:
        if isinstance(message, messages.Request):
            self._events.put(partial(self._obey, message))
            return
        self._starts.put(message)
        if message is None:
            self._events.put(self._shut_down)

    def run(self) -> None:
        start = self._starts.get()
        if start is None:
            return
        self._parent = start.parent
        self._titles = [drive.title for drive in start.config.drives]
        self._guard = Guard(start.config, lambda index, message: self._drives[index].send(message))
        self._guard.armed = start.armed
        self._guard.fault = start.fault
        for index, pickled in enumerate(start.drives):
            self._drives.append(
                _DriveHandle(pickled, start.stop_first, self._events.put, partial(self._observe, index))
            )
        self._serve()
        for drive in self._drives:
            drive.abandon()
        self._report(is_last=True)
        self._channel.close(0.5)

    def _serve(self) -> None:
        next_tick = 0.0
        next_heartbeat = 0.0
        while time.monotonic() < self._exit_deadline:
            if not any(drive.is_running or drive.is_needed for drive in self._drives):
                return
            with suppress(queue.Empty):
                self._events.get(timeout=max(next_tick - time.monotonic(), 0))()
            now = time.monotonic()
            # What is already queued may be the very step or sample that the checks would miss.
            if now < next_tick or (not self._events.empty() and now < next_tick + TICK):
                continue
            next_tick = now + TICK
            if _has_ended(self._parent):
                self._shut_down()
            self._guard.check()
            for drive in self._drives:
                drive.supervise(now)
            if now >= next_heartbeat:
                next_heartbeat = now + HEARTBEAT_PERIOD
                for drive in self._drives:
                    drive.send(messages.Heartbeat())
                self._report()
            elif self._unreported:
                self._report()

    def _observe(self, index: int, feedback: messages.Feedback) -> None:
        self._guard.observe(index, feedback)
        self._unreported.append((index, feedback))

    def _obey(self, request: messages.Request) -> None:
        body = request.body if self._exit_deadline == math.inf else None
        if isinstance(body, messages.Move):
            self._guard.move(body.targets)
        elif isinstance(body, messages.Halt) and body.cause:
            self._guard.trip(body.cause)
        elif isinstance(body, messages.Halt):
            self._guard.halt()
        elif isinstance(body, messages.SetArmed):
            self._guard.set_armed(body.armed)
        elif isinstance(body, messages.Reset):
            self._guard.reset(body.config)
        elif isinstance(body, messages.Release):
            self._guard.release()
        elif isinstance(body, messages.ChangeSettings):
            self._drives[body.drive].send(body)
        elif isinstance(body, messages.Shutdown):
            self._shut_down()
        self._request_number = request.number
        self._report()

    def _shut_down(self, cause: str | None = None) -> None:
        if self._exit_deadline < math.inf:
            return
        self._exit_deadline = time.monotonic() + SHUTDOWN_TIMEOUT
        if cause:
            self._guard.trip(cause)
        self._guard.release()
        for drive in self._drives:
            drive.send(messages.Shutdown())

    def _report(self, is_last: bool = False) -> None:
        report = messages.Report(
            number=self._request_number,
            armed=self._guard.armed,
            fault=self._guard.fault,
            driven=tuple(title for title, drive in zip(self._titles, self._drives, strict=True) if drive.driven),
            feedback=tuple(self._unreported),
            is_last=is_last,
        )
        is_needed = is_last or any(feedback.fatal for _, feedback in self._unreported)
        self._unreported.clear()
        self._channel.send(report, can_drop=not is_needed)


def _has_ended(parent: int) -> bool:
    """The pipe's end is not enough: a child that the program forked, as a data loader does, keeps the pipe open."""
    if sys.platform == "win32":  # where nothing forks
        return False
    if os.getppid() != parent:
        return True
    # Linux frees a process's memory before it tells of its death, which takes long for a large one. It shows no
    # memory from the moment that this begins.
    with suppress(OSError):
        return Path(f"/proc/{parent}/statm").read_bytes().startswith(b"0 ")
    return False


if __name__ == "__main__":
    try:
        _GuardProcess().run()
    except BaseException:
        # Exiting closes the pipes, and on that each drive's process disables its device.
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
