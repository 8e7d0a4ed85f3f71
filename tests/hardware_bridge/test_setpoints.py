"""Setpoints keep their limits, and a joint that does not follow them is found."""

import numpy as np
import pytest

from polysense.hardware_bridge.motors.setpoints import SetpointGenerator
from tests.hardware_bridge.fakes import make_limits

DT = 0.02


def follow(limits, targets, start=0.0):
    """The setpoints for joints that follow them exactly."""
    path = [np.full(2, start)]
    generator = SetpointGenerator(limits, DT, path[0], 0.0)
    for step, target in enumerate(targets):
        path.append(generator.advance(np.full(2, target), path[-1]))
        assert generator.find_following_error(path[-1], step * DT) is None
    return np.array(path)[:, 0]


@pytest.mark.parametrize("acceleration", [2.0, 6.4, np.inf])
def test_any_targets_keep_the_range_the_velocity_and_the_acceleration(acceleration):
    targets = np.repeat(np.random.default_rng(0).uniform(-1, 1, 40), np.arange(1, 41))
    path = follow(make_limits(low=-0.5, high=0.5, max_acceleration=acceleration), targets)
    velocities = np.diff(path) / DT
    assert np.abs(path).max() == pytest.approx(0.5) and np.abs(velocities).max() == pytest.approx(1)
    assert np.abs(np.diff(velocities)).max() <= 1.13 * acceleration * DT  # it may end on a limit an eighth sooner


def test_a_move_takes_the_time_of_a_trapezoidal_profile_and_does_not_overshoot():
    path = follow(make_limits(max_acceleration=4.0), [1.5] * 120)
    assert DT * np.argmax(path > 1.5 - 1e-4) == pytest.approx(1.5 / 1 + 1 / 4, abs=2 * DT)
    assert path.max() < 1.5 + 4.0 * DT**2 / 8 + 1e-9


def test_a_joint_that_starts_out_of_range_comes_back_at_its_speed():
    path = follow(make_limits(), [3.0] * 40, start=2.5)
    assert np.diff(path).min() == pytest.approx(-DT) and path.max() == 2.5 and path[-1] == pytest.approx(2)


def run_until_fault(move_joints, steps=100):
    generator = SetpointGenerator(make_limits(), DT, np.zeros(2), 0.0)
    for step in range(steps):
        positions = np.array(move_joints(step * DT), float)
        if fault := generator.find_following_error(positions, step * DT):
            return fault, step * DT
        assert np.abs(generator.advance(np.full(2, 2.0), positions) - positions).max() <= 0.1 + 1e-12
    return None, None


def test_a_blocked_arm_is_a_fault_but_a_blocked_finger_or_a_slow_arm_is_not():
    fault, time = run_until_fault(lambda time: (0, time))
    assert fault.startswith("arm is blocked") and time == pytest.approx(0.09 + 0.3, abs=1.5 * DT)
    assert run_until_fault(lambda time: (time, 0)) == (None, None)
    assert run_until_fault(lambda time: (time, -0.9 * time)) == (None, None)  # forced back by a load
    assert run_until_fault(lambda time: (0.05 * time, time)) == (None, None)


@pytest.mark.parametrize("runaway", [lambda time: -4 * time, lambda time: 4 * time, lambda time: time + (time > 0.1)])
def test_even_a_finger_may_not_run_backwards_or_ahead_or_jump(runaway):
    fault, time = run_until_fault(lambda time: (time, runaway(time)))
    assert fault.startswith("finger has run away") and time < 0.2
