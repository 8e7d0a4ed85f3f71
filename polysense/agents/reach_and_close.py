"""A scripted agent for any arm with a gripper: hover, come down, close, hold, open and rise.

It knows the robot, where the rig lays objects, and how tall the tallest of them is; not which one is there.
Its fingers are the links with skin, or else the robot's tips. Joints that move all of them are the arm, and
the rest close the grip. It plans no path round obstacles.
"""

import numpy as np

from polysense.agents.common import Gauge
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Family
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import transform_points
from polysense.envs.env import RigEnv
from polysense.sim.physics.kinematics import link_poses, tree
from polysense.sim.physics.scene import Scene
from polysense.sim.sensors.tactile import Skin

HOVER, CLEARANCE = 0.1, 0.008  # m above the grasp; and kept from the table and the object's top
WAYPOINTS = 6
# Shares of the episode at which each phase ends.
PHASES = {"reach": 0.2, "descend": 0.35, "close": 0.6, "hold": 0.85, "open": 0.92, "rise": np.inf}


class ReachAndClose:
    """`phase` names what it is doing."""

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        sensors = env.setup.sensors.items()
        return [name for name, sensor in sensors if isinstance(sensor, Skin) and sensor.output == "pressure"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        robot, rng = env.rig.robot, seeding.generator(seed, "reach and close")
        self._robot, self._nodes, self._actions = robot, tree(Scene(robot, ())), env.actions
        self._dt, self._duration, self._time = env.dt, (env.steps or 0) * env.dt or env.rig.duration, 0.0
        skins = {name: skin for name in self.reads(env) if isinstance(skin := env.setup.sensors[name], Skin)}
        self._gauges = {name: Gauge(skin) for name, skin in skins.items()}
        self._pads = [(robot.index(p.link), p.points.mean(0)) for skin in skins.values() for p in skin.patches]
        if not self._pads:
            parents = {link.parent for link in robot.links}
            tips = [(i, link) for i, link in enumerate(robot.links) if link.name not in parents and link.solid]
            self._pads = [(i, link.inertial.centre) for i, link in tips if robot.chain(i)]
        if not self._pads:
            raise InputError(f"{robot.name} has no moving tip to reach with; give generate a policy")
        chains = [set(robot.chain(link)) for link, _ in self._pads]
        self._arm = sorted(set.intersection(*chains) & set(robot.driven))
        self._fingers = [joint for joint in robot.driven if joint not in self._arm]
        self._low, self._high = np.array([joint.limits for joint in robot.joints]).T
        self._home = robot.home
        self._open, self._shut = self._grip_ends()
        self._way = self._plan(env, rng)
        self._grip, self._closed, self.phase = rng.uniform(1.5, 3), 0.0, "reach"

    def act(self, observation: dict[str, Array]) -> Array:
        self._time += self._dt
        share, start = self._time / self._duration, 0.0
        for self.phase, end in PHASES.items():
            if share < end:
                break
            start = end
        through = min((share - start) / (min(end, 1) - start), 1)
        place = {
            "reach": through,
            "descend": 1 + through * (WAYPOINTS - 1),
            "rise": WAYPOINTS - through * (WAYPOINTS - 1),
        }
        targets = self._home.copy()
        targets[self._arm] = [
            np.interp(place.get(self.phase, WAYPOINTS), range(WAYPOINTS + 1), each) for each in self._way.T
        ]
        if self.phase == "close" and not self._gripping(observation):
            self._closed = min(self._closed + self._dt / ((end - start) * self._duration), 1)
        opened = through if self.phase == "open" else float(self.phase == "rise")
        targets[self._fingers] = self._open + self._closed * (1 - opened) * (self._shut - self._open)
        return self._actions.action(targets[self._robot.driven])

    def _gripping(self, observation: dict[str, Array]) -> bool:
        """Whether two pads feel enough, or one feels too much."""
        forces = [0.0, 0.0]
        for name in self._gauges.keys() & observation.keys():
            forces.extend(self._gauges[name](observation[name]))
        second, most = sorted(forces)[-2:]
        return second > self._grip or most > 4 * self._grip

    def _poses(self, positions: Array) -> Array:
        return link_poses(self._nodes, self._robot.coupled(positions))

    def _pad_places(self, poses: Array) -> Array:
        return np.array([transform_points(poses[link], point) for link, point in self._pads])

    def _grip_ends(self) -> tuple[Array, Array]:
        """For each finger joint, the limit that spreads the pads, and the one that brings them together."""
        ends = []
        for joint in self._fingers:
            nudged = self._home + 0.01 * (self._high - self._low) * (np.arange(len(self._home)) == joint)
            before, after = (self._pad_places(self._poses(each)).var(0).sum() for each in (self._home, nudged))
            limits = self._robot.joints[joint].limits
            ends.append(
                (self._home[joint],) * 2
                if np.isclose(before, after, rtol=1e-9, atol=0)
                else limits[:: 1 if after < before else -1]
            )
        return np.array(ends).reshape(-1, 2)[:, 0], np.array(ends).reshape(-1, 2)[:, 1]

    def _plan(self, env: RigEnv, rng: np.random.Generator) -> Array:
        """The arm's joints at home, and at points on a line straight down to the grasp."""
        from scipy.optimize import least_squares

        if not self._arm:
            return np.zeros((WAYPOINTS + 1, 0))
        robot, positions = self._robot, self._home.copy()
        positions[self._fingers] = self._open
        wrist = robot.index(next(link.name for link in robot.links if link.joint is robot.joints[self._arm[-1]]))

        def pointing(arm: Array) -> tuple[Array, Array, Array]:
            positions[self._arm] = arm
            poses = self._poses(positions)
            middle = self._pad_places(poses).mean(0)
            return (
                middle,
                (middle - poses[wrist, :3, 3]) / (np.linalg.norm(middle - poses[wrist, :3, 3]) + 1e-9),
                poses,
            )

        def solve(goal: Array, start: Array) -> Array:
            def errors(arm: Array) -> Array:
                middle, way, _ = pointing(arm)
                return np.concatenate([middle - goal, 0.05 * (way - (0, 0, -1)), 1e-3 * (arm - start)])

            return least_squares(errors, start, bounds=(self._low[self._arm], self._high[self._arm]), xtol=1e-5).x

        spot = np.array([*getattr(env.rig.arrange, "centre", (0, 0)), 0.0])
        hovering = solve(spot + np.array([0, 0, HOVER]), self._home[self._arm])
        middle, _, poses = pointing(hovering)
        # Go as low as lets the fingers clear the table, and the rest of the hand clear the tallest object.
        floor = 0.0
        for i, link in enumerate(robot.links):
            if link.solid and link.solid.shape.colliders and self._arm[-1] in robot.chain(i):
                below = middle[2] - transform_points(poses[i], link.solid.shape.vertices * link.solid.scale)[:, 2].min()
                is_finger = any(pad == i for pad, _ in self._pads) or set(robot.chain(i)) - set(self._arm)
                floor = max(floor, below + (0 if is_finger else _tallest(env)))
        way = [self._home[self._arm], hovering]
        for height in floor + CLEARANCE + rng.uniform(0, 0.004) + np.linspace(HOVER, 0, WAYPOINTS):
            way.append(solve(spot + np.array([0, 0, height]), way[-1]))
        return np.array([way[0], *way[2:]])


def _tallest(env: RigEnv) -> float:
    """The height of the tallest object that the environment might lay out; for a family, of its first few."""
    entries, limit = env.catalogue.entries.values(), getattr(env.rig.arrange, "tallest", np.inf)
    things = [t for entry in entries for t in (map(entry.make, range(6)) if isinstance(entry, Family) else entry)]
    return max(transform_points(resting_pose(t, tallest=limit), t.shape.vertices * t.scale)[:, 2].max() for t in things)
