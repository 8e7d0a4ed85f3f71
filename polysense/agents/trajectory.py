"""Online, jerk-limited trajectory generation with Ruckig, and a guarded move on top of it."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from ruckig import InputParameter, OutputParameter, Result, Ruckig, Synchronization

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive

Values = Sequence[float] | Array


class Trajectory:
    """A time-optimal trajectory of joints or Cartesian axes, planned afresh each cycle. All axes arrive together.

    A force above `guard` stops the motion and plays it backwards. No new target is taken until that retreat has come
    to rest. Below, a unit is that axis's own: rad or m.

    Args:
        start: (axes,) the position at which it is at rest at first.
        dt: The control period in s.
        speed: The velocity limit in units/s: one number, or one for each axis.
        acceleration: The acceleration limit in units/s²: one number, or one for each axis.
        jerk: The jerk limit in units/s³: one number, or one for each axis.
        guard: The force threshold, in the unit of the force that `step` is given.
        memory: s of motion that a retreat plays backwards.

    Attributes:
        position: (axes,) the current setpoint.
        arrived: Whether it is at rest at its target, or at the end of a retreat.
        retreating: Whether it is playing its motion backwards.
        blocked_at: (axes,) where the guard tripped since the last target was set, or None.

    Raises:
        InputError: If `dt` or a limit is not positive, or a limit has the wrong length.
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
        check_positive("a trajectory's dt", dt)
        self.position = [float(each) for each in start]
        self.guard = guard
        self.retreating = False
        self.blocked_at: list[float] | None = None
        self._axes = len(start)
        self._max_velocity = self._broadcast_limit("speed", speed)
        self._history: deque[list[float]] = deque([self.position], maxlen=max(round(memory / dt), 1))

        # Intermediate positions are never set: given any, the library would call its maker's servers.
        self._ruckig = Ruckig(self._axes, dt)
        self._input = InputParameter(self._axes)
        self._output = OutputParameter(self._axes)
        self._input.max_acceleration = self._broadcast_limit("acceleration", acceleration)
        self._input.max_jerk = self._broadcast_limit("jerk", jerk)
        self._input.current_position = self.position
        self._input.synchronization = Synchronization.Phase
        self.aim(start)

    @property
    def velocity(self) -> list[float]:
        """(axes,) the current setpoint's velocity, in units/s."""
        return self._input.current_velocity

    def aim(self, target: Values, pace: float = 1.0) -> None:
        """Set a new target position, even in mid-motion. It is ignored during a retreat.

        Args:
            target: (axes,) where to come to rest.
            pace: The velocity scaling: a fraction of the velocity limits, above 0 and up to 1.

        Raises:
            InputError: If the target has the wrong length or is not finite, or the pace is out of range.
        """
        if len(target) != self._axes or not np.isfinite(target).all() or not 0 < pace <= 1:
            raise InputError(f"a target must be {self._axes} finite numbers, at a pace above 0 and up to 1")
        if self.retreating:
            return
        self._input.max_velocity = [pace * limit for limit in self._max_velocity]
        self._set_target(target)
        self.arrived = False
        self.blocked_at = None

    def step(self, force: float = 0.0) -> list[float]:
        """Advance by one control period.

        Args:
            force: The measured force against the motion, which is compared with `guard`.

        Returns:
            (axes,) the next position setpoint.
        """
        if force > self.guard and self.blocked_at is None and not self.arrived:
            self.blocked_at = self.position
            self.retreating = True
        if self.retreating and self._history:
            self._set_target(self._history.pop())
        self.arrived = self._ruckig.update(self._input, self._output) == Result.Finished
        self._output.pass_to_input(self._input)
        self.position = self._output.new_position
        if self.retreating:
            self.arrived = self.arrived and not self._history
            self.retreating = not self.arrived
        elif not self.arrived:
            self._history.append(self.position)
        return self.position

    def _broadcast_limit(self, name: str, limit: Values | float) -> list[float]:
        if np.size(limit) not in (1, self._axes):
            raise InputError(f"give a trajectory one {name}, or one for each of its {self._axes} axes")
        limits = np.resize(limit, self._axes).tolist()
        for each in limits:
            check_positive(f"a trajectory's {name}", each)
        return limits

    def _set_target(self, target: Values) -> None:
        # Ruckig fails on motions that are nothing but rounding error.
        state = self._input
        rounded = np.round([target, state.current_position, state.current_velocity, state.current_acceleration], 9)
        state.target_position, state.current_position, state.current_velocity, state.current_acceleration = (
            rounded.tolist()
        )
