"""Tasks that suit more than one rig."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, kernel
from polysense.core.transforms import transform_points
from polysense.core.vectors import add_scaled, dot, to_world, translation
from polysense.envs.rig import Outcome, Task
from polysense.sim.physics.world import World

# The shaping of `GentleGrasp`. All of it is assumed.
PROXIMITY_REWARD = 0.2  # each step, with every fingertip at the object's centre of mass
PROXIMITY_SCALE = 0.2  # m over which that fades
CONTACT_REWARD = 0.2  # each step, for each fingertip that presses within the range
MIN_FINGERTIPS = 2  # that make a grasp


@dataclass(frozen=True)
class GentleGrasp(Task):
    """Hold the object with the fingertips, firmly enough to feel it and no harder.

    A step earns up to 0.2 for having the fingertips near the object, and 0.2 for each that presses it with `light` to
    `hard` newtons. It loses up to 0.2 for each that presses harder, and up to 1 for leaning on anything else. Success
    is two or more such fingertips for `hold` seconds together. The episode ends early, in failure, if the object is
    knocked out of reach.

    Attributes:
        fingertips: The names of the links that are to grasp.
        light: N, the least normal force on a fingertip that counts as holding.
        hard: N, the most.
        hold: s for which the grasp must last.
        reach: m that the object may move, horizontally, from where it was laid.
    """

    fingertips: tuple[str, ...]
    light: float = 0.3
    hard: float = 8.0
    hold: float = 2.0
    reach: float = 0.3

    @override
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        robot = world.scene.robot
        link_count = len(robot.links)
        tips = np.array([robot.index(name) for name in self.fingertips])
        force_range = float(self.light), float(self.hard)
        mass_centre = world.scene.inertial(target).centre
        start_x, start_y, _ = transform_points(world.poses[target], mass_centre).tolist()
        steps_held = 0
        longest_hold = 0

        def judge() -> Outcome:
            nonlocal steps_held, longest_hold
            reward, holding, x, y = _score_grasp(
                world.poses, world.forces, tips, link_count, target, mass_centre, force_range
            )
            lost = math.hypot(x - start_x, y - start_y) > self.reach
            steps_held = steps_held + 1 if holding >= MIN_FINGERTIPS else 0
            longest_hold = max(longest_hold, steps_held)
            return Outcome(reward, terminated=lost, success=not lost and longest_hold >= self.hold * world.rate)

        return judge


@kernel
def _score_grasp(
    poses: Array,
    forces: Array,
    tips: Array,
    link_count: int,
    target: int,
    mass_centre: Array,
    force_range: tuple[float, float],
) -> tuple[float, int, float, float]:
    """Return a step's reward, how many fingertips press within the range, and the object's x and y."""
    min_force, max_force = force_range
    centre = to_world(poses[target], mass_centre)
    reward = 0.0
    holding = 0
    for tip in tips:
        offset = add_scaled(translation(poses[tip]), centre, -1.0)
        distance = np.sqrt(dot(offset, offset))
        reward += PROXIMITY_REWARD * (1 - np.tanh(distance / PROXIMITY_SCALE)) / len(tips)
        force = forces[tip, target]
        contact = min(force / min_force, 1.0)
        overload = min(max(force / max_force - 1, 0.0) * 2, 2.0)  # at twice the limit, it has reversed the reward
        reward += CONTACT_REWARD * (contact - overload)
        holding += min_force <= force <= max_force
    stray_force = forces[:link_count].sum() - forces[:link_count, target].sum()
    return reward - min(stray_force / max_force, 1.0), holding, centre[0], centre[1]
