"""The process that runs one drive. However it is asked to end, it first disables the device."""

import os
import pickle
import queue
import threading
import time
import traceback
from typing import Any

from polysense.core.errors import InputError
from polysense.hardware_bridge.motors.channel import connect_to_parent
from polysense.hardware_bridge.motors.messages import Feedback, Shutdown, StartDrive
from polysense.hardware_bridge.motors.runner import DriveRunner

TICK = 0.01  # s between looks at signals and at the guard's heartbeat
STOP_RETRY_TIME = 60.0  # s for which an ending process keeps trying to stop a device that it cannot reach
DETACH_TIME = 1.0  # s after which it lets go of the user's terminal meanwhile


class _DriveProcess:
    def __init__(self) -> None:
        self._signal: str | None = None
        self._ending = threading.Event()
        self._runner: DriveRunner | None = None
        self._loaded = threading.Event()
        self._first_message: queue.SimpleQueue[StartDrive | None] = queue.SimpleQueue()
        self._channel = connect_to_parent(self._note_signal)
        self._channel.listen(self._receive)

    def _note_signal(self, name: str) -> None:
        self._signal = name

    def _receive(self, message: Any) -> None:
        if not self._loaded.is_set():
            self._first_message.put(message)
            self._loaded.wait()
        elif message is None or isinstance(message, Shutdown):
            if self._runner:
                self._runner.end()
            self._ending.set()
        elif self._runner:
            self._runner.receive(message)

    def _report(self, feedback: Feedback) -> None:
        self._channel.send(feedback, can_drop=not feedback.error)

    def run(self) -> None:
        start = self._first_message.get()
        if start is None:
            return
        try:
            drive, attributes = pickle.loads(start.drive)
            vars(drive).update(attributes)
            self._runner = DriveRunner(drive, self._report, start.stop_first)
        except Exception as error:
            failure = InputError(f"a drive cannot be rebuilt in its own process: {type(error).__name__}: {error}")
            self._channel.send(Feedback(fatal=failure))
        self._loaded.set()
        if self._runner is None:
            self._ending.wait()
            return
        try:
            self._serve(self._runner)
        except BaseException as error:
            self._runner.end(f"failed in its process ({type(error).__name__}: {error})")
            traceback.print_exc()
        self._finish(self._runner)
        self._channel.close(1.0)

    def _serve(self, runner: DriveRunner) -> None:
        runner.send_feedback()
        runner.start()
        commander = threading.Thread(target=_execute_commands, args=(runner,), daemon=True)
        commander.start()
        while not self._ending.is_set():
            if self._signal:
                runner.end(f"had its process ended by {self._signal}")
                return
            if not commander.is_alive():
                raise RuntimeError("its `command` ended the thread")
            runner.check_guard()
            if runner.stop_due.wait(TICK):
                runner.execute_stop()

    def _finish(self, runner: DriveRunner) -> None:
        started = time.monotonic()
        is_detached = False
        while runner.driven and not runner.link.fatal and time.monotonic() - started < STOP_RETRY_TIME:
            if runner.stop_due.wait(TICK):
                runner.execute_stop()
            if not is_detached and time.monotonic() - started > DETACH_TIME:
                # A shell's pipeline waits for every process that holds its pipe.
                null = os.open(os.devnull, os.O_WRONLY)
                os.dup2(null, 1)
                os.dup2(null, 2)
                is_detached = True
        runner.execute_stop()
        runner.stop()


def _execute_commands(runner: DriveRunner) -> None:
    while runner.command_due.wait():
        runner.execute_command()


if __name__ == "__main__":
    _DriveProcess().run()
    os._exit(0)  # a device's library may have threads that never end
