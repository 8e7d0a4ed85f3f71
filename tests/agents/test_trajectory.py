"""Jerk-limited trajectories, and the guarded move."""

import math

import numpy as np
import pytest

from polysense import InputError
from polysense.agents.trajectory import Trajectory


def test_a_trajectory_keeps_its_limits_and_all_axes_arrive_together():
    dt = 0.008
    goal = np.array([1, -0.5, 0.8, 0.2, -1, 2])
    trajectory = Trajectory(np.zeros(6), dt, 3.14, 5, 50)
    trajectory.aim(goal)
    positions = np.array([trajectory.step() for _ in range(200)])
    # By hand: the longest axis never reaches its top speed, and t = a/j + sqrt((a/j)² + 4d/a).
    arrivals = (np.abs(positions - goal) > 1e-10).sum(0) * dt
    assert arrivals == pytest.approx([0.1 + math.sqrt(0.01 + 4 * 2 / 5)] * 6, abs=dt)
    rng = np.random.default_rng(0)
    positions = []
    for step in range(2000):
        if step % 37 == 0:
            trajectory.aim(rng.uniform(-4, 4, 6))
        positions.append(trajectory.step())
    for order, limit in enumerate((3.14, 5, 50), 1):
        assert 0.5 * limit < np.abs(np.diff(positions, order, axis=0)).max() / dt**order <= limit * 1.001
    with pytest.raises(InputError, match="finite"):
        trajectory.aim([np.nan] * 6)


def test_the_force_guard_stops_it_and_it_retreats_along_its_path():
    trajectory = Trajectory([0, 0], 0.02, 0.2, 5, 200, guard=10)
    trajectory.aim([0.4, 0.2])
    positions = np.array([trajectory.step(force=3000 * max(trajectory.position[0] - 0.15, 0)) for _ in range(100)])
    assert trajectory.blocked_at[0] == pytest.approx(0.155, abs=0.003)
    assert trajectory.arrived
    assert positions[:, 0].max() < 0.165
    assert positions[-1, 0] < 0.11
    assert positions[:, 1] == pytest.approx(positions[:, 0] / 2, abs=3e-3)
