"""Plume tracking as a moth does it: surge upwind on an odour hit, and cast across the wind once the plume is lost."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.agents.common import ScriptedAgent
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv


@dataclass(frozen=True)
class CastAndSurgeConfig:
    """The tuning of `CastAndSurge`. Every value is assumed.

    Attributes:
        hit_ratio: A gas sensor's reading below this fraction of its baseline is an odour hit.
        baseline_time: s, the time constant of that running baseline.
        wind_smoothing: The weight of each new reading in the running mean of the wind.
        surge_time: s for which it surges after a hit.
        surge_crosswind: The crosswind velocity during a surge, as a fraction of the top speed.
        first_cast: m to each side that the first cast reaches.
        cast_growth: The factor by which a cast widens at each turn.
        max_cast: m to each side.
        cast_upwind: The upwind velocity during a cast, as a fraction of the top speed.
        lost_time: s without a hit, after which it drifts downwind.
        lost_downwind: The velocity of that drift, as a fraction of the top speed.
        lookahead: m by which its target leads it, which slides it round what it bumps into.
    """

    hit_ratio: float = 0.97
    baseline_time: float = 1.5
    wind_smoothing: float = 0.1
    surge_time: float = 0.8
    surge_crosswind: float = 0.15
    first_cast: float = 0.12
    cast_growth: float = 1.6
    max_cast: float = 1.2
    cast_upwind: float = 0.15
    lost_time: float = 8.0
    lost_downwind: float = 0.25
    lookahead: float = 0.15


class CastAndSurge(ScriptedAgent):
    """Finds an odour's source with a robot whose two joints are its x and y. Without `smell` it only ever casts.

    Vectors in the plane are complex numbers here.

    Args:
        env: The unwrapped environment.
        seed: Chooses the side of the first cast.
    """

    config = CastAndSurgeConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        return ["smell", "wind", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self._dt = env.dt
        self._actions = env.actions
        self._top_speed = env.rig.robot.joints[0].speed
        self._cast_side = float(seeding.generator(seed, "cast and surge").choice([-1, 1]))
        self._cast_width = self.config.first_cast
        self._crosswind_offset = 0.0  # m from where the last hit was
        self._time_since_hit = self.config.surge_time
        self._baseline: Array | None = None
        self._wind = 1e-9 + 0j  # not zero, so that it has a direction
        self._dead_reckoning = complex(*env.rig.robot.home)  # its position, for when `joints` is off

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        wind = complex(*observation["wind"].tolist()) if "wind" in observation else 1
        self._wind += self.config.wind_smoothing * (wind - self._wind)
        self._time_since_hit += self._dt
        if "smell" in observation:
            self._detect_hit(observation["smell"])
        heading = self._choose_heading()
        position = complex(*observation["joints"].tolist()) if "joints" in observation else self._dead_reckoning
        target = position + self.config.lookahead * heading
        self._dead_reckoning += self._top_speed * self._dt * heading
        return self._actions.action(np.array([target.real, target.imag]))

    def _detect_hit(self, smell: Array) -> None:
        """Start a surge if any gas sensor's resistance has dropped below its running baseline."""
        baseline = smell if self._baseline is None else self._baseline
        if any((smell < self.config.hit_ratio * baseline).tolist()):
            self._time_since_hit = 0.0
            self._cast_width = self.config.first_cast
            self._crosswind_offset = 0.0
        self._baseline = baseline + self._dt / self.config.baseline_time * (smell - baseline)

    def _choose_heading(self) -> complex:
        """Return the wanted velocity as a fraction of the top speed, and advance the cast."""
        config = self.config
        upwind = -self._wind / abs(self._wind)
        crosswind = 1j * upwind
        if self._time_since_hit < config.surge_time:
            return upwind + config.surge_crosswind * self._cast_side * crosswind
        self._crosswind_offset += self._cast_side * self._top_speed * self._dt
        if self._cast_side * self._crosswind_offset > self._cast_width:
            self._cast_side = -self._cast_side
            self._cast_width = min(self._cast_width * config.cast_growth, config.max_cast)
        advance = -config.lost_downwind if self._time_since_hit > config.lost_time else config.cast_upwind
        return self._cast_side * crosswind + advance * upwind
