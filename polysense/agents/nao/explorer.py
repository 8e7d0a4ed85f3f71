"""The exploration of Toprak et al. (2018): look, enclose, lift, set down, slide along the stick, tap and release.

The motions are fixed, as theirs were. It closes its hands, and later lowers them, until its joints lag their
targets, and it grips by asking each joint for its share of a sideways force (τ = Jᵀf). It is not told which object is
there. The height of its grasp suits the paper's objects, or else the median of those that the environment was given.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.agents.common import ScriptedAgent, compute_progress, smoothstep
from polysense.agents.nao import arm_model
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.nao.table import STICK_TOP
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Family, Object
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.transforms import transform_points
from polysense.envs.env import RigEnv
from polysense.envs.nao.nao_explore import ARRIVAL_TIME, MAX_OBJECT_HEIGHT, OBJECT_X

# Indices into the joints, which are in the order of NAOqi's `Body`.
LEFT_ARM = slice(2, 7)
RIGHT_ARM = slice(8, 13)
HANDS = [7, 13]
MIRROR = np.array([1, -1, -1, -1, -1])  # from the left arm's angles to the right's

Y_AXIS = 1
Z_AXIS = 2
FREE_MOTION_STEPS = slice(5, 10)  # of a guarded move, in which the tracking error is that of free motion
MAX_OBJECTS_MEASURED = 32

JointTargets = Iterator[Array]  # (14,) for each control step


@dataclass(frozen=True)
class NaoExplorerConfig:
    """The tuning of `NaoExplorer`. Every value is assumed.

    Attributes:
        imprecision: The factor on each of the five `*_spread` fields, within which values are drawn for an episode.
        position_spread: m each way, of the grasp's x and height.
        grip_spread: A fraction of `grip_force`, each way.
        press_spread: A fraction of `press_depth`, each way.
        slide_spread: A fraction of `slide_length`, each way.
        tap_spread: A fraction of `tap_height`, each way.
        grasp_heights: m above the stick, the range within which it grasps objects that are not the paper's.
        above_mass_centre: m above their centre of mass that it grasps them, so that they hang steadily.
        hand_opening: The Hand joint's value before a grip.
        hand_curl: 1/N, how much less that is for each newton of grip.
        closed_half_gap: m from the middle to each hand, at which enclosing gives up.
        closing_speed: m/s.
        lowering_speed: m/s.
        lowering_margin: m below where it picked the object up, at which setting down gives up.
        contact_error: m of tracking error, beyond that of free motion, that is taken for a contact.
        grip_force: N with which each hand presses sideways.
        press_depth: m below the contact that it aims for as it slides.
        slide_length: m.
        tap_height: m.
        taps: How many times it taps the stick.
        look_time: s for which it looks at the object.
        reach_time: s.
        settle_time: s for which it waits after reaching.
        squeeze_time: s over which the grip force rises.
        feel_time: s for which it holds still after that.
        lift_time: s.
        weigh_time: s.
        press_time: s.
        slide_time: s.
        raise_time: s to rise to the tapping height, and later to come down from it.
        tap_time: s for all the taps.
        open_time: s.
    """

    imprecision: float = 0.25
    position_spread: float = 0.003
    grip_spread: float = 0.15
    press_spread: float = 0.3
    slide_spread: float = 0.2
    tap_spread: float = 0.25
    grasp_heights: tuple[float, float] = (0.018, 0.062)
    above_mass_centre: float = 0.002
    hand_opening: float = 0.7
    hand_curl: float = 0.028
    closed_half_gap: float = 0.008
    closing_speed: float = 0.05
    lowering_speed: float = 0.045
    lowering_margin: float = 0.015
    contact_error: float = 0.0025
    grip_force: float = 6.5
    press_depth: float = 0.0015
    slide_length: float = 0.036
    tap_height: float = 0.012
    taps: int = 3
    look_time: float = 0.6
    reach_time: float = 0.6
    settle_time: float = 0.1
    squeeze_time: float = 0.3
    feel_time: float = 0.4
    lift_time: float = 0.5
    weigh_time: float = 1.2
    press_time: float = 0.2
    slide_time: float = 1.0
    raise_time: float = 0.4
    tap_time: float = 1.0
    open_time: float = 0.5


class NaoExplorer(ScriptedAgent):
    """The scripted agent of NaoExplore-v0. With `joints` off it cannot feel its grip, and squeezes hard.

    It plans the left hand's position, and the right arm mirrors the left.

    Args:
        env: The unwrapped environment.
        seed: Draws this episode's departures from the nominal motions.

    Attributes:
        phase: "background", "look", "reach", "enclose", "feel", "lift", "weigh", "set down", "slide", "raise", "tap"
            or "release".
    """

    config = NaoExplorerConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        return ["joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self.phase = "background"
        self._dt = env.dt
        self._actions = env.actions
        self._home = env.rig.robot.home[env.rig.robot.driven]
        self._targets = self._home.copy()
        self._joints: Array | None = None
        self._hand_position: Array = np.zeros(3)
        self._grip_force = 0.0
        self._grasp_height = self._choose_grasp_height(list(env.catalogue.entries.values()))
        errors = self.config.imprecision * seeding.generator(seed, "nao explorer").uniform(-1, 1, 6)
        self._script = self._explore(errors)

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        self._joints = observation.get("joints")
        self._targets = next(self._script, self._targets)
        return self._actions.action(self._targets)

    def _choose_grasp_height(self, entries: list[Family | list[Object]]) -> float:
        if all(isinstance(entry, Family) and entry.name in NAO_SET for entry in entries):
            return arm_model.NOMINAL_HEIGHT
        centre_heights = []
        for entry in entries[:MAX_OBJECTS_MEASURED]:
            thing = entry.make(0) if isinstance(entry, Family) else entry[0]
            resting = resting_pose(thing, tallest=MAX_OBJECT_HEIGHT)
            centre_heights.append(transform_points(resting, thing.inertial.centre)[2])
        height = STICK_TOP + np.median(centre_heights) + self.config.above_mass_centre
        lowest, highest = self.config.grasp_heights
        return float(np.clip(height, STICK_TOP + lowest, STICK_TOP + highest).round(3))

    def _explore(self, errors: Array) -> JointTargets:
        """Run the whole procedure. `errors` are (6,) fractions of the config's spreads."""
        config = self.config
        x_error, height_error, grip_error, press_error, slide_error, tap_error = errors
        grasp_x = OBJECT_X + config.position_spread * x_error
        grasp_z = self._grasp_height + config.position_spread * height_error
        grip_force = config.grip_force * (1 + config.grip_spread * grip_error)
        press_depth = config.press_depth * (1 + config.press_spread * press_error)
        slide_length = config.slide_length * (1 + config.slide_spread * slide_error)
        tap_height = config.tap_height * (1 + config.tap_spread * tap_error)

        yield from [self._home] * round(ARRIVAL_TIME / self._dt - 1)
        self.phase = "look"
        yield from [self._home] * round(config.look_time / self._dt)

        self.phase = "reach"
        self._hand_position = np.array([grasp_x, arm_model.OPEN_HALF_GAP, grasp_z])
        pregrasp = self._compute_targets(self._hand_position[None])
        yield from self._home + (pregrasp - self._home) * smoothstep(compute_progress(config.reach_time, self._dt))
        yield from self._move("reach", config.settle_time)

        closing_distance = arm_model.OPEN_HALF_GAP - config.closed_half_gap
        yield from self._move_until_contact("enclose", Y_AXIS, closing_distance, config.closing_speed)
        yield from self._move("enclose", config.squeeze_time, grip_force=grip_force)
        yield from self._move("feel", config.feel_time)
        yield from self._move("lift", config.lift_time, z=arm_model.LIFT_HEIGHT)
        yield from self._move("weigh", config.weigh_time)

        lowering_distance = arm_model.LIFT_HEIGHT + config.lowering_margin
        yield from self._move_until_contact("set down", Z_AXIS, lowering_distance, config.lowering_speed)
        yield from self._move("set down", config.press_time, z=-press_depth)
        yield from self._move("slide", config.slide_time, x=-slide_length)
        yield from self._move("raise", config.raise_time, z=press_depth + tap_height)

        self.phase = "tap"
        swing = (1 - np.cos(2 * np.pi * config.taps * compute_progress(config.tap_time, self._dt))) / 2
        stroke = tap_height + config.tap_height / 4  # it aims past the stick, so as to strike it at speed
        yield from self._compute_targets(self._hand_position - swing * (0, 0, stroke))

        yield from self._move("release", config.raise_time, z=-tap_height)
        opening = arm_model.OPEN_HALF_GAP - self._hand_position[Y_AXIS]
        yield from self._move("release", config.open_time, y=opening, grip_force=-self._grip_force)

    def _compute_targets(self, hand_positions: Array, grip_forces: Array | None = None) -> Array:
        """Return (n, 14) joint targets for the left hand's positions, (n, 3), and for forces in N, (n, 1)."""
        if grip_forces is None:
            grip_forces = np.full((len(hand_positions), 1), self._grip_force)
        arm = arm_model.solve_left_arm(hand_positions, self._grasp_height)
        left_targets = arm.targets - grip_forces * arm.jacobian_y / arm_model.SERVO_GAINS
        targets = np.tile(self._home, (len(hand_positions), 1))
        targets[:, LEFT_ARM] = left_targets
        targets[:, RIGHT_ARM] = left_targets * MIRROR
        targets[:, HANDS] = self.config.hand_opening - self.config.hand_curl * grip_forces
        return targets

    def _move(
        self, phase: str, duration: float, x: float = 0, y: float = 0, z: float = 0, grip_force: float = 0
    ) -> JointTargets:
        """Change the hand's position, in m, and the grip force, in N, smoothly by these amounts."""
        self.phase = phase
        progress = smoothstep(compute_progress(duration, self._dt))
        path = self._hand_position + progress * (x, y, z)
        grip_forces = self._grip_force + progress * grip_force
        self._hand_position = path[-1]
        self._grip_force += grip_force
        yield from self._compute_targets(path, grip_forces)

    def _move_until_contact(self, phase: str, axis: int, max_distance: float, speed: float) -> JointTargets:
        """Make a guarded move along -y or -z until something holds the hands back, and take up the slack."""
        self.phase = phase
        direction = np.eye(3)[axis]
        path = self._hand_position - np.arange(0, max_distance, speed * self._dt)[:, None] * direction
        arm = arm_model.solve_left_arm(path, self._grasp_height)
        jacobians = arm.jacobian_y if axis == Y_AXIS else arm.jacobian_z
        tracking_errors: list[float] = []  # m, along the axis
        for step, targets in enumerate(self._compute_targets(path)):
            self._hand_position = path[step]
            yield targets
            if self._joints is None:
                continue
            mean_angles = (self._joints[LEFT_ARM] + self._joints[RIGHT_ARM] * MIRROR) / 2
            tracking_errors.append((mean_angles - arm.angles[step]) @ jacobians[step])
            if len(tracking_errors) <= FREE_MOTION_STEPS.stop:
                continue
            if tracking_errors[-1] - np.mean(tracking_errors[FREE_MOTION_STEPS]) > self.config.contact_error:
                self._hand_position = path[step] + self.config.contact_error * direction
                return


class ImpreciseExplorer(NaoExplorer):
    """`NaoExplorer` with the variation of the paper's uncontrolled conditions."""

    config = NaoExplorerConfig(imprecision=1.0)
