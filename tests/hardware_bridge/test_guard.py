"""The guard's rules, on an injected clock: any fault stops every drive, and nothing moves until it is armed again."""

import numpy as np
import pytest

from polysense.hardware_bridge.motors.guard import Guard
from polysense.hardware_bridge.motors.messages import Command, DriveLayout, Feedback, GuardConfig, Stop
from tests.hardware_bridge.fakes import FakeClock, make_limits

# The first drive has the rig's second joint.
DRIVES = (DriveLayout("Hand", np.array([1]), 0.0), DriveLayout("Arm", np.array([0]), 0.0))
CONFIG = GuardConfig(DRIVES, make_limits(), dt=0.02, stale=0.15, patience=0.3)
ALL_DISABLED = [(0, Stop(disable=True)), (1, Stop(disable=True))]


class Group:
    def __init__(self, armed=True):
        self.clock = FakeClock()
        self.sent = []
        self.positions = [0.5, -0.5]
        self.guard = Guard(CONFIG, lambda *message: self.sent.append(message), self.clock)
        self.guard.armed = armed
        self.guard.reset(CONFIG)
        self.wait(0.01)

    def report(self, drive, *samples, **news):
        joints = ("joints", self.clock.now, np.array([self.positions[drive]]))
        self.guard.observe(drive, Feedback((joints, *samples), **news))

    def wait(self, seconds, reporting=(0, 1)):
        for _ in range(round(1000 * seconds)):
            self.clock.now += 0.001
            for drive in reporting:
                self.report(drive)
            self.guard.check()

    def step(self, targets=(1.0, 1.0)):
        """The setpoints that are sent, which the joints then reach."""
        self.sent.clear()
        self.guard.move(np.array(targets))
        commands = {drive: message.targets[0] for drive, message in self.sent if isinstance(message, Command)}
        if commands:
            self.sent.clear()
            self.positions = [commands[0], commands[1]]
        return commands


def test_unarmed_motors_get_no_command_and_have_no_fault():
    group = Group(armed=False)
    group.report(0, error="lost its connection", stop_state="is stopped")
    assert not group.step() and not group.sent and group.guard.fault is None


def test_motion_starts_from_where_each_drives_joints_are():
    group = Group()
    assert group.step((1, -1)) == pytest.approx({0: 0.48, 1: -0.48})
    group.guard.halt()
    assert group.sent == [(0, Stop(disable=False)), (1, Stop(disable=False))]
    group.positions = [1.5, 0.0]
    group.wait(1)  # a pause between episodes is no fault
    assert group.step((1, -1)) == pytest.approx({0: 1.48, 1: 0.02})


def block_the_arm(group):
    for _ in range(25):
        position = group.positions[1]
        if not group.step():
            return
        group.positions[1] = position
        group.wait(0.02)
        if group.guard.fault:
            return


FAULTS = {
    "no step came for 0.3 s": lambda group: group.wait(0.301),
    "feedback from Arm is stale": lambda group: group.wait(0.151, reporting=[0]),
    "Hand sent garbage": lambda group: group.report(0, error="sent garbage"),
    "Arm is in a protective stop": lambda group: group.report(1, stop_state="is in a protective stop"),
    "Arm met 150% of its limit": lambda group: group.report(1, ("load", 0, np.array(1.5)), ("load", 0, np.array(0))),
    "arm is blocked": block_the_arm,
    "were not 2 finite numbers": lambda group: group.step((np.nan, 0)),
    "the user said so": lambda group: group.guard.trip("the user said so"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_disables_every_drive_until_both_an_arming_and_a_reset(cause):
    group = Group()
    assert group.step()
    FAULTS[cause](group)
    assert group.sent == ALL_DISABLED and cause in group.guard.fault and not group.guard.armed
    group.wait(0.01)  # all is well again
    assert not group.step()
    group.guard.set_armed(True)
    assert not group.step()
    group.guard.trip("a step ended in DeviceError")
    assert cause in group.guard.fault
    group.guard.reset(CONFIG)
    assert not group.step() and group.guard.fault is None
    group.guard.set_armed(True)
    assert group.step()


@pytest.mark.parametrize(("seconds", "reporting"), [(0.299, (0, 1)), (0.149, ())])
def test_nothing_trips_before_its_time(seconds, reporting):
    group = Group()
    group.step()
    group.wait(seconds, reporting)
    assert not group.sent


def test_feedback_is_as_old_as_its_sample_and_not_as_its_message():
    group = Group()
    group.guard.observe(0, Feedback((("joints", group.clock.now - 0.225, np.zeros(1)),)))
    assert not group.step() and "stale" in group.guard.fault


def test_a_stop_that_comes_and_goes_between_episodes_still_disarms():
    group = Group()
    group.report(1, stop_state="is in an emergency stop")
    group.wait(0.01)
    group.guard.reset(CONFIG)
    assert not group.step()


def test_a_device_that_is_still_stopped_is_never_commanded():
    group = Group(armed=False)
    group.report(1, stop_state="is in an emergency stop")
    group.guard.set_armed(True)
    assert not group.step() and "emergency" in group.guard.fault


def test_a_drive_that_holds_its_position_must_still_be_heard_from():
    group = Group()
    group.step()
    group.guard.halt()
    group.sent.clear()
    group.wait(0.151, reporting=[1])
    assert group.sent == ALL_DISABLED
