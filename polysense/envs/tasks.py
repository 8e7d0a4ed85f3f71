"""Tasks that suit more than one rig."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.transforms import transform_points
from polysense.core.vectors import add_scaled, dot, to_world, translation
from polysense.envs.rig import Outcome, Task
from polysense.sim.physics.world import World


@dataclass(frozen=True)
class GentleGrasp(Task):
    """Hold the object with the fingertips, firmly enough to feel it and no harder.

    A step earns up to 0.2 for having the fingertips near the object, and 0.2 for each that presses it with
    `light` to `hard` newtons. It loses up to 0.2 for each that presses harder, and up to 1 for leaning on
    anything else. Success is two or more such fingertips for `hold` seconds together. The episode ends early,
    in failure, if the object is knocked out of reach.
    """

    fingertips: tuple[str, ...]
    light: float = 0.3
    hard: float = 8.0
    hold: float = 2.0
    reach: float = 0.3  # m from where it was laid

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        robot = world.scene.robot
        tips, centre = (np.array([robot.index(name) for name in self.fingertips]), world.scene.inertial(target).centre)
        limits = float(self.light), float(self.hard), float(self.reach)
        start, held, longest = transform_points(world.poses[target], centre), 0, 0

        def judge() -> Outcome:
            nonlocal held, longest
            reward, holding, lost = _score(
                world.poses, world.forces, tips, len(robot.links), target, centre, start, limits
            )
            held = held + 1 if holding >= 2 else 0
            longest = max(longest, held)
            return Outcome(reward, lost, not lost and longest >= self.hold * world.rate)

        return judge


@kernel
def _score(
    poses: Array,
    forces: Array,
    tips: Array,
    links: int,
    target: int,
    centre: Array,
    start: Array,
    limits: tuple[float, float, float],
) -> tuple[float, int, bool]:
    light, hard, reach = limits
    middle, reward, holding = to_world(poses[target], centre), 0.0, 0
    for tip in tips:
        force, apart = forces[tip, target], add_scaled(translation(poses[tip]), middle, -1.0)
        reward += 0.2 * (1 - np.tanh(np.sqrt(dot(apart, apart)) / 0.2)) / len(tips)
        reward += 0.2 * (min(force / light, 1.0) - min(max(force / hard - 1, 0.0) * 2, 2.0))
        holding += light <= force <= hard
    leaning = forces[:links].sum() - forces[:links, target].sum()
    return (reward - min(leaning / hard, 1.0), holding, np.hypot(middle[0] - start[0], middle[1] - start[1]) > reach)
