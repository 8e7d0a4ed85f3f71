"""The sensing hand's exploratory grasp, in the four phases of Liu et al. (2022): reach, load, hold and release.

It knows its own hand and where the table is, and nothing of the object. It lowers an open cage of fingers until
something stops it, then draws each fingertip towards the middle until that finger bears its share of the grip. The
servos are compliant, so with `touch` or `joints` off it still grasps, only harder.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from typing_extensions import override

from polysense.agents.common import NormalForceEstimator, ScriptedAgent, get_episode_duration
from polysense.assets.robots.digits import bends
from polysense.assets.robots.star_nose import sensing_hand as hand
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.sim.sensors.tactile import Skin

# The path along which the fingertips close. All of it is assumed.
GRASP_CENTRE = np.array([0.008, 0.0])  # m in the palm's frame: where the fingertips meet
TIP_DEPTH = 0.078  # m below the palm at which they travel
OPEN_RADIUS = 0.095  # m from the grasp centre
CLOSED_RADIUS = 0.006  # m from the grasp centre
MIN_FLEXION = 0.55  # rad by which a digit always stays bent
WAYPOINTS = 400
MIN_PALM_HEIGHT = TIP_DEPTH + hand.FINGER_RADIUS + 0.008  # m, at which the fingertips clear the table by 8 mm

# Indices into the joints.
WRIST_Z = 2
WRIST_YAW = 3
FINGER_JOINTS = slice(4, None)


@dataclass(frozen=True)
class HandExplorerConfig:
    """The tuning of `HandExplorer`. Every value is assumed. Closure runs from 0 (open) to 1 (closed).

    Attributes:
        max_yaw: rad each way, within which the wrist's yaw is drawn.
        descent_speed: m/s, the range from which that is drawn.
        stop_force: N on a fingertip that ends the descent.
        stop_error: m of tracking error, beyond that of free motion, that also ends it.
        preload: m below the height at which it was stopped that the wrist then aims for.
        load_time: s, the longest that loading takes.
        squeeze_time: s at the end of loading in which it squeezes, even if a finger has found nothing.
        contact_force: N at which a closing finger has found the object.
        seek_rate: Closure per s before that.
        squeeze_rates: Closure per s after it, thumb first. The thumb leads, or a round object would roll off it.
        grip_force: N on a finger, the range from which that is drawn.
        grip_shares: Each digit's multiple of that force, thumb first. The thumb opposes four fingers.
        enough_grip: The fraction of the total wanted force at which closing stops.
        press_gain: m/s at which the wrist lowers for each unit of mean force deficit.
        press_deadband: The mean force deficit, as a fraction, up to which the wrist stays still.
        press_depth: m that the wrist may lower in all.
        press_max_force: N on any one fingertip at which it stops lowering.
        pat_depth: m below `MIN_PALM_HEIGHT` that it may go once the fingers have closed on nothing.
        slip_min_force: N, the peak total force above which it watches for the object's escaping.
        slip_ratio: The fraction of that peak below which the object is escaping.
        min_duration: s, the shortest episode that it plans for.
        release_time: s before the episode's end at which it lets go.
        opening_rate: Closure per s as it lets go.
        rise_delay: s after that at which the wrist starts to rise.
        rise_speed: m/s.
    """

    max_yaw: float = 0.3
    descent_speed: tuple[float, float] = (0.13, 0.18)
    stop_force: float = 0.3
    stop_error: float = 0.003
    preload: float = 0.002
    load_time: float = 2.4
    squeeze_time: float = 1.0
    contact_force: float = 0.1
    seek_rate: float = 0.7
    squeeze_rates: tuple[float, ...] = (0.3, 0.14, 0.14, 0.14, 0.14)
    grip_force: tuple[float, float] = (1.0, 1.9)
    grip_shares: tuple[float, ...] = (3.2, 1.0, 1.0, 1.0, 1.0)
    enough_grip: float = 0.85
    press_gain: float = 0.04
    press_deadband: float = 0.4
    press_depth: float = 0.03
    press_max_force: float = 5.0
    pat_depth: float = 0.015
    slip_min_force: float = 2.5
    slip_ratio: float = 0.93
    min_duration: float = 5.0
    release_time: float = 1.4
    opening_rate: float = 1.5
    rise_delay: float = 0.4
    rise_speed: float = 0.2


@cache
def _compute_closing_paths() -> Array:
    """Return (digits, waypoints, 2) joint angles that carry each fingertip level, from open to closed."""
    radii = np.linspace(OPEN_RADIUS, CLOSED_RADIUS, WAYPOINTS)
    paths = []
    for digit in hand.DIGITS:
        centre_along_digit = (GRASP_CENTRE - digit.root[:2]) @ [np.cos(digit.yaw), np.sin(digit.yaw)]
        paths.append(bends(digit, radii + centre_along_digit, TIP_DEPTH + digit.root[2], MIN_FLEXION))
    return np.array(paths)


class HandExplorer(ScriptedAgent):
    """The scripted agent of TouchSmell-v0.

    Args:
        env: The unwrapped environment.
        seed: Draws the wrist's yaw, its speed and the grip force.

    Attributes:
        phase: "reach", "load", "hold" or "release".
    """

    config = HandExplorerConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        return ["touch", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        config = self.config
        rng = seeding.generator(seed, "hand explorer")
        self.phase = "reach"
        self._time = 0.0
        self._dt = env.dt
        self._actions = env.actions
        self._release_at = max(get_episode_duration(env), config.min_duration) - config.release_time

        self._targets = env.rig.robot.home
        self._targets[WRIST_YAW] = rng.uniform(-config.max_yaw, config.max_yaw)
        self._descent_speed = rng.uniform(*config.descent_speed)
        wrist = env.rig.robot.joints[WRIST_Z]
        self._free_tracking_error = self._descent_speed * (wrist.damping / wrist.gain + env.dt)  # m

        self._grip_forces = rng.uniform(*config.grip_force) * np.array(config.grip_shares)
        self._squeeze_rates = np.array(config.squeeze_rates)
        self._digits = np.arange(len(hand.DIGITS))
        self._closures = np.zeros(len(hand.DIGITS))
        self._in_contact = np.zeros(len(hand.DIGITS), bool)
        self._peak_force = 0.0

        self._force_estimator = None
        skin = env.setup.sensors["touch"]  # which the user may have replaced
        if isinstance(skin, Skin) and skin.output == "pressure" and len(skin.patches) == len(hand.DIGITS):
            self._force_estimator = NormalForceEstimator(skin)

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        self._time += self._dt
        if self._time >= self._release_at:
            self._release()
        elif self.phase == "hold":
            return self._action.copy()
        elif self.phase == "reach":
            self._reach(observation)
        else:
            self._load(self._estimate_forces(observation))
        waypoints = (self._closures * (WAYPOINTS - 1)).astype(int)
        self._targets[FINGER_JOINTS] = _compute_closing_paths()[self._digits, waypoints].ravel()
        self._action: Array = self._actions.action(self._targets)
        return self._action.copy()

    def _estimate_forces(self, observation: dict[str, Array]) -> Array:
        """Return the normal force on each fingertip in N, or zeros if there is no skin to feel it."""
        if self._force_estimator is None or "touch" not in observation:
            return np.zeros(len(hand.DIGITS))
        return self._force_estimator(observation["touch"])

    def _reach(self, observation: dict[str, Array]) -> None:
        """Lower the wrist by one step, until the hand meets something or nears the table."""
        config = self.config
        setpoint = self._targets[WRIST_Z]
        expected_height = setpoint + self._free_tracking_error
        height = float(observation["joints"][WRIST_Z]) if "joints" in observation else expected_height
        held_back = height > expected_height + config.stop_error
        stopped = held_back or self._estimate_forces(observation).max() > config.stop_force
        if not stopped and setpoint > MIN_PALM_HEIGHT:
            self._targets[WRIST_Z] = setpoint - self._descent_speed * self._dt
            return
        self._targets[WRIST_Z] = max(height - config.preload, MIN_PALM_HEIGHT) if stopped else MIN_PALM_HEIGHT
        self._min_height = max(self._targets[WRIST_Z] - config.press_depth, MIN_PALM_HEIGHT)
        self._hold_at = self._time + config.load_time
        self.phase = "load"

    def _load(self, forces: Array) -> None:
        """Close the fingers by one step, each in proportion to the force that it lacks."""
        config = self.config
        total_force = forces.sum()
        # A finger that has found the object waits for the others, so as not to push it out of the cage.
        self._in_contact |= (forces > config.contact_force) | (self._closures == 1)
        squeezing = self._in_contact.all() or self._time > self._hold_at - config.squeeze_time
        deficits = 1 - forces / self._grip_forces if squeezing else 1.0 - self._in_contact
        deficits *= total_force < config.enough_grip * self._grip_forces.sum()
        rates = np.where(self._in_contact, self._squeeze_rates, config.seek_rate)
        self._closures = np.minimum(self._closures + rates * self._dt * np.maximum(deficits, 0), 1)

        if self._closures.min() == 1:  # the cage has closed on nothing, so pat whatever is too flat to catch
            self._min_height = min(self._min_height, MIN_PALM_HEIGHT - config.pat_depth)
        # On something broad and flat, closing only slides the fingertips; it takes the wrist to press them.
        if forces.max() < config.press_max_force:
            press_speed = config.press_gain * max(deficits.mean() - config.press_deadband, 0)
            self._targets[WRIST_Z] = max(self._targets[WRIST_Z] - press_speed * self._dt, self._min_height)

        # If squeezing makes the grip weaker, the object is on its way out: keep what there is.
        if squeezing:
            self._peak_force = max(self._peak_force, total_force)
        escaping = self._peak_force > config.slip_min_force and total_force < config.slip_ratio * self._peak_force
        if escaping or self._time >= self._hold_at:
            self.phase = "hold"

    def _release(self) -> None:
        """Open the fingers by one step, and raise the wrist once they are clear."""
        config = self.config
        self.phase = "release"
        self._closures = np.maximum(self._closures - config.opening_rate * self._dt, 0)
        if self._time >= self._release_at + config.rise_delay:
            self._targets[WRIST_Z] = min(self._targets[WRIST_Z] + config.rise_speed * self._dt, hand.HIGHEST)
