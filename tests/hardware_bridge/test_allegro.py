"""The Allegro's driver, on an injected clock and bus. The frames' IDs and layouts are those of the maker's driver."""

import struct
from collections import deque

import numpy as np
import pytest

from polysense import DeviceError, InputError, drivers
from polysense.hardware_bridge.link import Poller
from polysense.hardware_bridge.motors.client import GuardClient
from tests.hardware_bridge.fakes import use_fake_clock

can = pytest.importorskip("can")
SERVO_ON = 0x100
SERVO_OFF = 0x104
TORQUES = [0x180, 0x184, 0x188, 0x18C]
INFO = 0x200
PERIODS = 0x204
COUNT = 8.8763e-5  # rad


class Hand:
    """A bus with a hand on it, and a driver for that."""

    def __init__(self, monkeypatch, **settings):
        self.driver = drivers.Allegro(damping=0.0, **settings)
        self.clock = use_fake_clock(self.driver)
        self.poller = Poller(self.driver.link)
        self.queue = deque()
        self.frames = []
        self.info = [0, 4, 0, 1, 0, 30, 1, 0]
        monkeypatch.setattr(can, "Bus", lambda *arguments, **options: self)

    def send(self, frame, timeout):
        self.frames.append(frame)
        if frame.arbitration_id == INFO and frame.is_remote_frame and self.info:
            self.queue.append(can.Message(arbitration_id=INFO, data=self.info, is_extended_id=False))

    def recv(self, timeout):
        self.clock.now += 1e-5 if self.queue else timeout
        return self.queue.popleft() if self.queue else None

    def shutdown(self):
        pass

    def report(self, angle):
        for identifier in (0x080, 0x084, 0x088, 0x08C):
            data = struct.pack("<4h", *[round(angle / COUNT)] * 4)
            self.queue.append(can.Message(arbitration_id=identifier, data=data, is_extended_id=False))

    def run(self, *angles):
        """Queue some reports and poll once. Gives the IDs that are sent, other than requests for its status."""
        self.frames.clear()
        for angle in angles:
            self.report(angle)
        assert self.poller.step(), self.driver.link.problem
        return [frame.arbitration_id for frame in self.frames if frame.arbitration_id != INFO]

    @property
    def pwm(self):
        sent = [struct.unpack("<4h", frame.data) for frame in self.frames if frame.arbitration_id in TORQUES]
        return np.ravel(sent[-4:])


@pytest.fixture
def hand(monkeypatch):
    return Hand(monkeypatch)


@pytest.fixture
def moving(hand):
    hand.run()
    hand.driver.command(np.full(16, 0.05), 0.02)
    assert hand.run(0.0) == [*TORQUES, SERVO_ON]
    return hand


def test_opening_switches_it_off_first_and_uses_nothing_that_was_queued(hand):
    assert hand.run(0.3) == [SERVO_OFF, *TORQUES, PERIODS] and not hand.pwm.any()
    assert hand.frames[-1].data == struct.pack("<3h", 3, 0, 0)
    assert hand.run() == [] and hand.driver.link.newest("joints") is None
    assert hand.run(0.2) == [] and hand.driver.link.newest("joints").value == pytest.approx(0.2, abs=COUNT)


def test_a_bus_with_no_hand_is_named(hand):
    hand.info = None
    with pytest.raises(DeviceError, match="no hand answers"):
        hand.driver.open()


@pytest.mark.parametrize(("version", "scale"), [(4, 1200), (3, 800)])
def test_the_torque_scale_is_that_of_the_hands_version(hand, version, scale):
    hand.info[1] = version
    hand.run()
    hand.driver.command(np.full(16, 0.05), 0.02)
    hand.run(0.0)
    assert hand.pwm == pytest.approx(3.0 * 0.05 * scale, abs=1)


def test_torque_is_capped_at_a_share_of_the_makers_limits(monkeypatch):
    hand = Hand(monkeypatch, effort=0.4)
    hand.run()
    hand.driver.command(np.ones(16), 0.02)
    hand.run(0.0)
    assert hand.pwm == pytest.approx(0.4 * 1.5 * np.array([250, 450, 300, 190] * 3 + [350, 270, 180, 180]))


def test_only_the_newest_of_the_queued_reports_is_used(moving):
    assert moving.run(0.01, 0.02, 0.03) == TORQUES
    assert moving.pwm == pytest.approx(3.0 * 0.02 * 1200, abs=1)


def test_reports_that_queued_while_the_loop_was_held_up_are_not_taken_for_fresh(moving):
    moving.clock.now += 0.225
    assert moving.run(*[0.01] * 75) == [SERVO_OFF, *TORQUES] and not moving.pwm.any()
    assert moving.driver.link.age("joints") > 0.225


def test_silence_cuts_the_torque_within_60_ms(moving):
    start = moving.clock.now
    while not (sent := moving.run()):
        pass
    assert sent[0] == SERVO_OFF and 0.05 <= moving.clock.now - start < 0.06


def test_it_holds_its_posture_when_halted_and_stays_limp_when_disabled(moving):
    moving.run(0.02)
    moving.driver.halt()
    moving.run(0.03)
    assert moving.pwm == pytest.approx(3.0 * -0.01 * 1200, abs=1)
    moving.frames.clear()
    moving.driver.disable()
    assert moving.frames[0].arbitration_id == SERVO_OFF and not moving.pwm.any()
    moving.driver.halt()
    assert moving.run(0.5) == []


@pytest.mark.parametrize(
    ("byte", "value", "words"),
    [
        (6, 0b011, "overheated"),
        (6, 0b101, "communication fault"),
        (4, 1, "left hand"),
        (6, 0, "switched its motors off"),
    ],
)
def test_the_hands_own_faults_are_stop_states(moving, byte, value, words):
    assert moving.driver.get_stop_state() is None
    moving.info[byte] = value
    for _ in range(80):
        moving.clock.now += 0.003
        moving.run(0.0)
    assert words in moving.driver.get_stop_state()


def test_an_effort_beyond_the_makers_limits_is_refused_even_if_it_is_assigned_later(hand):
    hand.driver.effort = 5
    with pytest.raises(InputError, match="effort"):
        GuardClient([hand.driver]).start()
