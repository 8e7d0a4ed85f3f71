"""A moth's search: on a whiff, surge upwind; having lost it, cast across the wind in widening sweeps."""

import numpy as np

from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv

WHIFF = 0.97  # a reading below this share of the recent one is a fresh puff
MEMORY = 1.5  # s over which "recent" is taken
SURGE = 0.8  # s
FIRST_SWEEP, WIDENING = 0.12, 1.6  # m to each side, and its growth at each turn
STALE, RETREAT = 8.0, 0.25  # after so many seconds with nothing, drift downwind at this share of its speed
LEAD = 0.15  # m ahead of itself that it aims, which slides it round what it bumps into


class CastAndSurge:
    """It needs `smell`, `wind` and `joints`; without `smell` it only ever casts."""

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return ["smell", "wind", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self._dt, self._actions, self._speed = env.dt, env.actions, env.rig.robot.joints[0].speed
        self._side = float(seeding.generator(seed, "cast and surge").choice([-1, 1]))
        self._since, self._sweep, self._swept = SURGE, FIRST_SWEEP, 0.0
        self._recent: Array | None = None
        # Vectors in the plane are complex numbers.
        self._wind, self._place = 1e-9 + 0j, complex(*env.rig.robot.home)

    def act(self, observation: dict[str, Array]) -> Array:
        self._wind += 0.1 * ((complex(*observation["wind"].tolist()) if "wind" in observation else 1) - self._wind)
        upwind = -self._wind / abs(self._wind)
        across = 1j * upwind
        self._since += self._dt
        if (smell := observation.get("smell")) is not None:
            recent = smell if self._recent is None else self._recent
            if any((smell < WHIFF * recent).tolist()):
                self._since, self._sweep, self._swept = 0.0, FIRST_SWEEP, 0.0
            self._recent = recent + self._dt / MEMORY * (smell - recent)
        if self._since < SURGE:
            heading = upwind + 0.15 * self._side * across
        else:
            self._swept += self._side * self._speed * self._dt
            if self._side * self._swept > self._sweep:
                self._side, self._sweep = -self._side, min(self._sweep * WIDENING, 1.2)
            heading = self._side * across + (-RETREAT if self._since > STALE else 0.15) * upwind
        aim = (complex(*observation["joints"].tolist()) if "joints" in observation else self._place) + LEAD * heading
        self._place = self._place + self._speed * self._dt * heading
        return self._actions.action(np.array([aim.real, aim.imag]))
