"""From a policy's targets to setpoints that real joints can follow, and the check that they do."""

import numpy as np

from polysense.core.arrays import Array
from polysense.hardware_bridge.motors.messages import JointLimits

# These five are assumed. The first four are in units of a joint's lead.
RUNAWAY_ERROR = 2.0  # a following error that is a fault at once
COMPLIANT_RUNAWAY_ERROR = 3.0  # that of a compliant joint, which a load may knock back
STALL_ERROR = 0.9  # a following error that is a fault if the joint makes no progress
MIN_PROGRESS = 0.05
STALL_TIME = 0.3  # s in which to make that progress
UNLIMITED = 1e12  # rad/s², standing for infinity, which the braking formula cannot take


class SetpointGenerator:
    """Setpoints for one stretch of motion, which starts at rest.

    Args:
        limits: The joints' limits.
        dt: The control period, in s.
        positions: (joints,) where the joints are, in rad or m.
        now: The time, in s.
    """

    def __init__(self, limits: JointLimits, dt: float, positions: Array, now: float) -> None:
        self._limits = limits
        self._dt = dt
        self._acceleration = np.minimum(limits.max_acceleration, UNLIMITED)
        self._max_error = limits.lead * np.where(limits.compliant, COMPLIANT_RUNAWAY_ERROR, RUNAWAY_ERROR)
        self._setpoint = positions.copy()
        self._velocity = np.zeros_like(positions)
        self._stall_position = positions.copy()
        self._stall_start = np.full_like(positions, now)

    def advance(self, targets: Array, positions: Array) -> Array:
        """Move the setpoints one control period towards some targets.

        Args:
            targets: (joints,) finite positions in rad or m, which may be out of range.
            positions: (joints,) where the joints are.

        Returns:
            (joints,) the positions to command. Each is within its `lead` of its joint.
        """
        limits = self._limits
        # A compliant joint's setpoint gives way to a load that forces it back, though only at the allowed velocity.
        excess = np.clip(self._setpoint, positions - limits.lead, positions + limits.lead) - self._setpoint
        max_yield = limits.max_velocity * self._dt * limits.compliant
        previous = self._setpoint + np.clip(excess, -max_yield, max_yield)
        offset = np.clip(targets, limits.low, limits.high) - previous
        distance = np.abs(offset)
        velocity_step = self._acceleration * self._dt
        # The speed v from which braking in whole periods covers the distance: v (v + a dt) = 2 a d.
        reach = 2 * self._acceleration * distance
        braking_speed = reach / (velocity_step / 2 + np.sqrt(velocity_step**2 / 4 + reach))
        speed = np.minimum(limits.max_velocity, np.minimum(braking_speed, distance / self._dt))
        velocity = np.clip(np.sign(offset) * speed, self._velocity - velocity_step, self._velocity + velocity_step)
        # A setpoint waits for a joint that lags, but does not follow one that runs away: that must show.
        lowest = np.minimum(previous, np.maximum(positions - limits.lead, limits.low))
        highest = np.maximum(previous, np.minimum(positions + limits.lead, limits.high))
        self._setpoint = np.clip(previous + velocity * self._dt, lowest, highest)
        self._velocity = (self._setpoint - previous) / self._dt
        return np.clip(self._setpoint, positions - limits.lead, positions + limits.lead)

    def find_following_error(self, positions: Array, now: float) -> str | None:
        """Look for a joint that has run away from its setpoint, or has stalled behind it.

        Args:
            positions: (joints,) where the joints are, in rad or m.
            now: The time, in s.

        Returns:
            The fault in words, or None.
        """
        limits = self._limits
        error = self._setpoint - positions
        lagging = (np.abs(error) >= STALL_ERROR * limits.lead) & ~limits.compliant
        progress = np.sign(error) * (positions - self._stall_position)
        healthy = ~lagging | (progress > MIN_PROGRESS * limits.lead)
        self._stall_position[healthy] = positions[healthy]
        self._stall_start[healthy] = now
        faults = {
            "has run away from its setpoint": np.abs(error) > self._max_error,
            "is blocked, or ignores its commands": now - self._stall_start > STALL_TIME,
        }
        for description, faulty in faults.items():
            if faulty.any():
                joint = int(faulty.argmax())
                return f"{limits.names[joint]} {description} (a following error of {abs(error[joint]):.2g})"
        return None
