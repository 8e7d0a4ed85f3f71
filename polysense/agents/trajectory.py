"""Jerk-limited motion that is planned afresh each cycle, with every axis arriving together."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from ruckig import InputParameter, OutputParameter, Result, Ruckig, Synchronization

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive

Values = Sequence[float] | Array


class Trajectory:
    """Joints or Cartesian axes, from rest at `start`. Each limit is one number, or one for each axis.

    A force above `guard` stops it and plays its last `memory` seconds of motion backwards, as in Liu et al. (2022).
    It keeps the place in `blocked_at`, and takes no new target until it has come to rest.
    """

    def __init__(
        self,
        start: Values,
        dt: float,
        speed: Values | float,
        acceleration: Values | float,
        jerk: Values | float,
        guard: float = np.inf,
        memory: float = 0.3,
    ) -> None:
        self.position, self._axes, self.guard = [float(each) for each in start], len(start), guard
        check_positive("a trajectory's dt", dt)
        # Intermediate positions are never set: given any, the library would call its maker's servers.
        self._planner, self._now, self._next = (
            Ruckig(len(start), dt),
            InputParameter(len(start)),
            OutputParameter(len(start)),
        )
        self._speed = self._limits("speed", speed)
        self._now.max_acceleration, self._now.max_jerk = (
            self._limits("acceleration", acceleration),
            self._limits("jerk", jerk),
        )
        self._now.current_position, self._now.synchronization = self.position, Synchronization.Phase
        self._trail: deque[list[float]] = deque([self.position], max(round(memory / dt), 1))
        self.blocked_at: list[float] | None = None
        self.retreating = False
        self.aim(start)

    def _limits(self, name: str, given: Values | float) -> list[float]:
        if np.size(given) not in (1, self._axes):
            raise InputError(f"give a trajectory one {name}, or one for each of its {self._axes} axes")
        for each in (limits := np.resize(given, self._axes).tolist()):
            check_positive(f"a trajectory's {name}", each)
        return limits

    @property
    def velocity(self) -> list[float]:
        return self._now.current_velocity

    def aim(self, target: Values, pace: float = 1.0) -> None:
        """Head for a new target, whatever it is doing, at no more than the share `pace` of its top speed."""
        if len(target) != self._axes or not np.isfinite(target).all() or not 0 < pace <= 1:
            raise InputError(f"a target must be {self._axes} finite numbers, at a pace above 0 and up to 1")
        if not self.retreating:
            self._now.max_velocity = [pace * each for each in self._speed]
            self._head_for(target)
            self.arrived, self.blocked_at = False, None

    def _head_for(self, target: Values) -> None:
        # The planner fails on motions that are nothing but rounding error.
        now = self._now
        state = np.round([target, now.current_position, now.current_velocity, now.current_acceleration], 9)
        now.target_position, now.current_position, now.current_velocity, now.current_acceleration = state.tolist()

    def step(self, force: float = 0.0) -> list[float]:
        """Where to be one cycle from now."""
        if force > self.guard and self.blocked_at is None and not self.arrived:
            self.blocked_at, self.retreating = self.position, True
        if self.retreating and self._trail:
            self._head_for(self._trail.pop())
        self.arrived = self._planner.update(self._now, self._next) == Result.Finished
        self._next.pass_to_input(self._now)
        self.position = self._next.new_position
        if self.retreating:
            self.arrived &= not self._trail
            self.retreating = not self.arrived
        elif not self.arrived:
            self._trail.append(self.position)
        return self.position
