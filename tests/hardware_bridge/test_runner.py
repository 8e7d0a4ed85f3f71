"""A drive's own process, with its threads' turns taken by hand and on an injected clock."""

import numpy as np
import pytest

from polysense.hardware_bridge.motors.messages import Command, Heartbeat, Resume, Stop
from polysense.hardware_bridge.motors.runner import DriveRunner
from tests.hardware_bridge.fakes import ScriptedDrive, use_fake_clock


class Process:
    def __init__(self, stop_first=False):
        self.drive = ScriptedDrive()
        self.clock = use_fake_clock(self.drive)
        self.feedback = []
        self.runner = DriveRunner(self.drive, self.feedback.append, stop_first)
        self.runner.step()
        self.resume()
        self.poll()

    def resume(self):
        self.runner.receive(Resume(np.ones(2), 0.15))

    def poll(self, positions=(0, 0), after=0.01):
        self.clock.now += after
        self.drive.report(positions)
        self.runner.step()

    def command(self):
        self.runner.receive(Command(np.zeros(2), 0.02, self.clock.now))

    def take_calls(self):
        """Give each thread its turn, and then what the driver has been asked since the last time."""
        if self.runner.command_due.is_set():
            self.runner.execute_command()
        if self.runner.stop_due.is_set():
            self.runner.execute_stop()
        calls = list(self.drive.calls)
        self.drive.calls.clear()
        return calls

    @property
    def errors(self):
        return " ".join(each.error for each in self.feedback if each.error)


@pytest.fixture
def moving():
    process = Process()
    process.command()
    assert process.take_calls() == ["open", "command"]
    return process


def test_a_drive_that_was_only_read_is_never_sent_a_stop():
    process = Process()
    process.runner.receive(Stop(disable=True))
    process.poll([np.nan, 0])
    process.runner.end()
    assert process.take_calls() == ["open"] and not process.runner.driven


def test_a_replacement_process_stops_the_device_before_it_reads_it():
    process = Process(stop_first=True)
    assert process.take_calls()[:2] == ["open", "disable"]
    process.poll()
    assert not process.runner.driven


def test_a_halted_drive_holds_and_is_disabled_at_the_end(moving):
    moving.runner.receive(Stop(disable=False))
    assert moving.take_calls() == ["halt"]
    moving.poll()
    assert moving.runner.driven
    moving.runner.end()
    moving.resume()
    moving.command()
    assert moving.take_calls() == ["disable"]
    moving.poll()
    assert not moving.runner.driven


def lose_the_connection(process):
    process.drive.replies.append(OSError("gone"))
    process.runner.step()
    assert process.drive.calls == ["disable", "close"]


def stop_the_device(process):
    process.drive.stop_state = "is in a protective stop"
    process.poll()


def fail_a_command(process):
    process.drive.failures["command"] = OSError("refused")
    process.command()


def delay_a_command(process):
    process.command()
    process.clock.now += 0.16


def silence_the_guard(process):
    process.clock.now += 0.2
    process.runner.receive(Heartbeat())
    process.clock.now += 0.24
    process.runner.check_guard()
    assert not process.errors
    process.clock.now += 0.02
    process.runner.check_guard()


FAULTS = {
    "NaN or infinity": lambda process: process.poll([0, np.inf]),
    "3 positions for 2 joints": lambda process: process.poll([0, 0, 0]),
    "lost its connection (gone)": lose_the_connection,
    "protective stop": stop_the_device,
    "could not be commanded (refused)": fail_a_command,
    "too slow": delay_a_command,
    "heard nothing from the motors' guard": silence_the_guard,
}


@pytest.mark.parametrize("error", FAULTS)
def test_it_disables_itself_without_the_guard_and_refuses_commands_that_are_on_their_way(moving, error):
    FAULTS[error](moving)
    assert "disable" in moving.take_calls() and error in moving.errors
    moving.command()
    assert "command" not in moving.take_calls()
    assert all(np.isfinite(value).all() for each in moving.feedback for _, _, value in each.samples)


def test_a_stop_cancels_a_waiting_command(moving):
    moving.command()
    moving.runner.receive(Stop(disable=True))
    assert moving.take_calls() == ["disable"]


def test_a_stop_does_not_wait_for_a_command_that_hangs_and_is_sent_again_after_it(moving):
    def hang(targets, dt):
        moving.runner.receive(Stop(disable=True))
        moving.runner.execute_stop()
        moving.poll()
        moving.drive.note("command")

    moving.drive.command = hang
    moving.command()
    assert moving.take_calls() == ["disable", "command", "disable"]


def test_a_stop_into_silence_is_sent_again_when_the_device_is_heard(moving):
    moving.runner.receive(Stop(disable=True))
    assert moving.take_calls() == ["disable"]
    moving.poll(after=0.5)
    assert moving.take_calls() == ["disable"] and moving.runner.driven
    moving.poll()
    assert moving.take_calls() == [] and not moving.runner.driven


def test_an_unreachable_device_is_stopped_first_when_it_reconnects(moving):
    moving.drive.failures["disable"] = OSError("gone")
    moving.drive.replies.append(OSError("gone"))
    moving.runner.step()
    moving.take_calls()
    moving.drive.failures.clear()
    moving.runner.step()
    assert moving.take_calls() == ["open", "disable"]


def test_a_hold_that_fails_becomes_a_fault(moving):
    moving.drive.failures["halt"] = OSError("refused")
    moving.runner.receive(Stop(disable=False))
    assert moving.take_calls() + moving.take_calls() == ["halt", "disable"] and "could not be stopped" in moving.errors


def test_a_poll_that_never_waits_does_not_flood_the_guard(moving):
    moving.feedback.clear()
    for count in range(1000):
        moving.poll([count, 0], after=1e-5)
    moving.runner.check_guard()
    samples = [sample for each in moving.feedback for sample in each.samples]
    assert len(samples) == len(moving.feedback) <= 11 and samples[-1][2][0] == 999
