"""The user's side of the guard process: it starts it, asks things of it, and replaces it if it is killed."""

import atexit
import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cloudpickle

from polysense.core.errors import DeviceError, InputError
from polysense.hardware_bridge.link import Poller
from polysense.hardware_bridge.motors import messages
from polysense.hardware_bridge.motors.channel import CHILD_VARIABLE, start_child
from polysense.hardware_bridge.motors.drive import Drive

WAIT_SLICE = 0.05  # s
ANSWER_TIMEOUT = 1.0  # s for the guard to answer, before it is replaced
START_TIMEOUT = 60.0  # s for the processes to start, with whatever the user's driver imports
EXIT_TIMEOUT = 4.0  # s for them to end

_log = logging.getLogger(__name__)


class _GuardSession:
    """One run of the guard's process."""

    def __init__(self, start: messages.StartGuard) -> None:
        self.process, self.channel = start_child("polysense.hardware_bridge.motors.guard_process")
        self.channel.send(start)
        self.sent = 0
        self.answered = 0
        self.may_be_driven = start.stop_first
        self.started_drives: set[int] = set()
        self.has_reported = False
        self.said_goodbye = False
        self.is_closing = False
        self.has_ended = False

    def send(self, body: object) -> int:
        self.sent += 1
        self.channel.send(messages.Request(self.sent, body))
        return self.sent


class GuardClient:
    """Stands in for a group's guard, and is the `reader` of its drives' links while the guard runs.

    Args:
        drives: The group's drivers. They are never opened in this process meanwhile.

    Attributes:
        armed: Whether the motors may move, as of the guard's last report.
        fault: Why they were stopped, until the next reset.
        config: The limits that the next guard starts with.
    """

    def __init__(self, drives: Sequence[Drive]) -> None:
        self.armed = False
        self.fault: str | None = None
        self.config: messages.GuardConfig | None = None
        self._drives = drives
        self._owner = os.getpid()
        self._session: _GuardSession | None = None
        self._changed = threading.Condition()
        self._lifecycle = threading.RLock()

    @property
    def is_running(self) -> bool:
        """Whether this process has a guard. A forked child has only a copy of its parent's pipes."""
        return self._session is not None and self._owner == os.getpid()

    def start(self) -> None:
        """Start the processes, unless they are running, and take over the drives' links.

        Raises:
            DeviceError: A drive belongs to other open motors or to another process, or the processes did not start.
            InputError: A driver cannot be pickled, or has a setting that is out of range.
        """
        if os.environ.get(CHILD_VARIABLE):
            raise DeviceError("importing a drive's module opens motors; put that under `if __name__ == '__main__':`")
        if self._session is not None and self._owner != os.getpid():
            raise DeviceError("these motors are open in the process that this one was forked from")
        with self._lifecycle:
            if any(drive.link.fatal for drive in self._drives):
                self.close()
            if self._session is None:
                self._take_links()
                self._owner = os.getpid()
                with self._changed:
                    self._launch(stop_first=False)
                atexit.register(self.close)
            with self._changed:
                self._wait(self._have_drives_started, START_TIMEOUT)
                if self._session is None:
                    raise DeviceError("the motors' guard process ended as it started; it has printed why")

    def _have_drives_started(self) -> bool:
        return self._session is None or len(self._session.started_drives) == len(self._drives)

    def _take_links(self) -> None:
        for drive in self._drives:
            drive.check_settings()
            reader = drive.link.reader
            if isinstance(reader, GuardClient) and reader is not self and reader.is_running:
                raise DeviceError(f"{drive.title} belongs to other motors; close their environment first")
        for drive in self._drives:
            if isinstance(drive.link.reader, Poller):
                drive.link.reader.stop()
        self._pickled = tuple(map(_pickle_drive, self._drives))
        self._pickled_settings = [drive.get_settings() for drive in self._drives]
        for drive in self._drives:
            drive.link.reader = self
            drive.link.fatal = None

    def _launch(self, stop_first: bool) -> None:
        assert self.config is not None
        start = messages.StartGuard(os.getpid(), self._pickled, self.config, self.armed, self.fault, stop_first)
        self._changed_settings: list[dict[str, Any]] = [{} for _ in self._drives]
        self._session = _GuardSession(start)
        self._session.channel.listen(partial(self._receive, self._session))

    def stop(self) -> None:
        """End the processes if none of the drives' links has a user left."""
        if not any(drive.link.users for drive in self._drives):
            self.close()

    def close(self) -> None:
        """Disable and close the drives, end the processes, and give the links back."""
        if self._owner != os.getpid():
            return
        with self._lifecycle:
            with self._changed:
                if self._session is not None:
                    self._session.is_closing = True
                    self._session.send(messages.Shutdown())
                    self._wait_for_end()
            atexit.unregister(self.close)
            for drive in self._drives:
                if drive.link.reader is self:
                    drive.link.reader = Poller(drive.link)

    def _wait_for_end(self) -> None:
        if not self._wait(lambda: self._session is None, EXIT_TIMEOUT):
            assert self._session is not None
            self._session.process.kill()
            self._wait(lambda: self._session is None, EXIT_TIMEOUT)

    def send_settings(self) -> None:
        """Pass on any setting that has been assigned to a driver since the last call."""
        for index, drive in enumerate(self._drives):
            known = self._pickled_settings[index] | self._changed_settings[index]
            changes = {name: value for name, value in drive.get_settings().items() if value is not known[name]}
            if changes:
                drive.check_settings()
                self._changed_settings[index] |= changes
                self.request(messages.ChangeSettings(index, cloudpickle.dumps(self._changed_settings[index])))

    def request(self, body: object = None) -> None:
        """Send the guard a message, and wait until `armed`, `fault` and the links show its effect.

        A guard that does not answer is replaced, and the motors are disarmed.

        Args:
            body: One of the messages to the guard, or None to ask only for its state.
        """
        with self._changed:
            session = self._session
            if session is None:
                return
            number = session.send(body)
            session.may_be_driven |= self.armed and isinstance(body, messages.Move)
            timeout = ANSWER_TIMEOUT if session.has_reported else START_TIMEOUT
            if not self._wait(lambda: session.answered >= number or session.has_ended, timeout):
                session.process.kill()
                self._wait(lambda: session.has_ended, EXIT_TIMEOUT)

    def _wait(self, is_done: Callable[[], bool], timeout: float) -> bool:
        """Slices are counted, not seconds, so that time for which this whole process was frozen does not count."""
        return any(self._changed.wait_for(is_done, WAIT_SLICE) for _ in range(round(timeout / WAIT_SLICE)))

    def _receive(self, session: _GuardSession, report: messages.Report | None) -> None:
        if report is None:
            self._handle_exit(session)
            return
        for index, feedback in report.feedback:
            self._store_feedback(self._drives[index], feedback)
        with self._changed:
            session.has_reported = True
            session.answered = report.number
            session.said_goodbye = report.is_last
            session.started_drives.update(index for index, _ in report.feedback)
            if report.number == session.sent:
                session.may_be_driven = bool(report.driven)
            self.armed = report.armed
            self.fault = report.fault
            self._changed.notify_all()
        if report.is_last and report.driven:
            _log.warning(
                "%s cannot be reached, and may still be driven: cut its power. Its stop is retried for a minute.",
                " and ".join(report.driven),
            )

    @staticmethod
    def _store_feedback(drive: Drive, feedback: messages.Feedback) -> None:
        link = drive.link
        link.problem = feedback.problem
        for output, taken, value in feedback.samples:
            link.store(output, value, taken)
        for name, count in (feedback.counts or {}).items():
            link.counts[name] = count
        link.stop_state = feedback.stop_state
        if feedback.fatal:
            with link.changed:
                link.fatal = feedback.fatal
                link.changed.notify_all()

    def _handle_exit(self, session: _GuardSession) -> None:
        session.process.kill()  # in case it was only the reading of its reports that failed
        session.process.wait()
        session.channel.close()
        with self._changed:
            session.has_ended = True
            self._session = None
            self._changed.notify_all()
            if session.said_goodbye:
                return
            if self.armed:
                self.armed = False
                self.fault = self.fault or "their guard's process died or hung"
            # The drives' processes stop their devices when the guard goes, unless they were killed with it.
            if session.may_be_driven and session.has_reported:
                self._launch(stop_first=True)
                assert self._session is not None
                if session.is_closing:
                    self._session.is_closing = True
                    self._session.send(messages.Shutdown())


def _pickle_drive(drive: Drive) -> bytes:
    """What cannot be pickled, such as a lock, is left for the constructor to make again."""
    attributes = {name: value for name, value in vars(drive).items() if name != "link" and _can_pickle(value)}
    try:
        return cloudpickle.dumps((drive, attributes))
    except Exception as error:
        raise InputError(
            f"{drive.title} cannot be sent to its own process ({error}); make locks and connections in its `open`"
        ) from None


def _can_pickle(value: object) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True
