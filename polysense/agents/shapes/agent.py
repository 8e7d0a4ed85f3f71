"""Bimanual haptic exploration as a person does it: one hand holds and turns a shape, while the other lets go, grasps
it by other sides, and strokes them. Then they change roles.

It is not told which shape it holds. It knows how the shape lies from `orientation`, and feels how its sides curve
from `joints`. The fingers aim a little inside any of the shapes, and being compliant they stop on the surface.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation
from typing_extensions import override

from polysense.agents.common import ScriptedAgent, compute_progress, smoothstep
from polysense.agents.shapes.curvature import CurvatureEstimator
from polysense.agents.shapes.habits import Habits
from polysense.agents.shapes.postures import (
    BASE_ROTATIONS,
    TIPS_ALONG,
    TIPS_APART,
    WRIST_ANGLES,
    WRIST_LIMITS,
    WRIST_REACH,
    WRIST_SHIFT,
    compute_joint_targets,
    convert_angles_to_rotations,
    convert_rotations_to_angles,
)
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv

GRASPS = Rotation.create_group("O").as_matrix()  # (24, 3, 3) the ways to take a cube by two opposite sides
FINGER_AXES = np.abs(GRASPS[:, :, 0]).argmax(1)  # (24,) the cube's axis that lies along the fingers
PINCH_AXES = np.abs(GRASPS[:, :, 2]).argmax(1)  # (24,) its axis between the thumb and the fingers
MIN_MOTION_STEPS = 4


@dataclass(frozen=True)
class HandlerConfig:
    """The tuning of `Handler` that is assumed. `Habits` has the part that is fitted.

    Attributes:
        open_distance: m from the shape's middle to a fingertip of an open hand.
        idle_distance: m from the shape's middle to a fingertip that a grasp does not use.
        open_retreat: m that an open hand draws back.
        tip_stagger: m, the standard deviation between fingertips of how far along they lie.
        max_scatter: m each way, at which a grasp's random offsets are clipped.
        comfortable_range: The fraction of a wrist joint's range that a grasp may use at no cost.
        limit_cost: A grasp's cost for each whole range that it goes beyond that.
        crowding_margin: Hands crowd each other once the cosine between their directions is above minus this.
        crowding_cost: A grasp's cost for each unit of that cosine.
        headroom_cost: 1/rad, a grasp's cost for being turned already in the way that the shape is turning.
        repeat_distance: rad, summed over the wrist's joints, within which a grasp repeats the last one.
        repeat_cost: The cost of such a grasp.
        novelty_preference: What is taken off the cost of sides that it has yet to feel.
        max_neglect: Regrasps after which it wants to go back to sides that it has left alone, and may have misjudged.
        opening_share: The fraction of a regrasp, at its start, in which the hand opens.
        closing_share: The fraction of a regrasp, at its end, in which the hand closes.
        transit_start: The fraction of a regrasp at which the wrist starts to move.
        transit_share: The fraction of a regrasp for which it moves.
        stroke_variation: The range of the random factor on the time spent stroking, and on each amplitude.
        period_variation: The range of the random factor on each stroke's period.
        fade_share: The fraction of the stroking, at its end, over which the strokes die away.
        axis_persistence: The share of the turning axis that is kept from one turn to the next.
        axis_noise: The standard deviation of what is added to it.
        turn_candidates: Random turns from which each is chosen.
        turn_spread: rad, the standard deviation of their rotation vectors.
        turn_limit_cost: rad of turn that it gives up to avoid exceeding a wrist joint's limit by one whole range.
    """

    open_distance: float = 0.066
    idle_distance: float = 0.058
    open_retreat: float = 0.022
    tip_stagger: float = 0.002
    max_scatter: float = 0.02
    comfortable_range: float = 0.9
    limit_cost: float = 40.0
    crowding_margin: float = 0.3
    crowding_cost: float = 5.0
    headroom_cost: float = 0.4
    repeat_distance: float = 0.5
    repeat_cost: float = 0.3
    novelty_preference: float = 2.0
    max_neglect: int = 20
    opening_share: float = 0.3
    closing_share: float = 0.35
    transit_start: float = 0.15
    transit_share: float = 0.65
    stroke_variation: tuple[float, float] = (0.5, 1.5)
    period_variation: tuple[float, float] = (0.7, 1.4)
    fade_share: float = 0.2
    axis_persistence: float = 0.85
    axis_noise: float = 0.5
    turn_candidates: int = 24
    turn_spread: float = 0.5
    turn_limit_cost: float = 20.0


class Handler(ScriptedAgent):
    """The scripted agent of ShapeHandling-v0. It plans one whole motion at a time, and plays that open-loop.

    For other `habits` or another `config`, make a subclass.

    Args:
        env: The unwrapped environment.
        seed: Seeds its choice of grasps, strokes and turns.

    Attributes:
        phase: What the free hand is doing: "grasp", "stroke" or "regrasp".
        estimator: What it has felt of the shape's curvature.
    """

    habits = Habits()
    config = HandlerConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        return ["orientation", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self.phase = "grasp"
        self.estimator = CurvatureEstimator()
        self._rng = seeding.generator(seed, "handler")
        self._dt = env.dt
        self._actions = env.actions

        self._postures = np.zeros((2, TIPS_APART.stop))  # at the end of the planned motion
        self._postures[:, WRIST_REACH] = -self.config.open_retreat
        self._postures[:, TIPS_APART] = self.config.open_distance
        self._free_hand = int(self._rng.integers(2))
        self._turning_axis = self._rng.standard_normal(3)  # about which it is turning the shape, roughly
        self._shape_rotation = np.eye(3)
        self._grasped_concavity = np.zeros(2)  # of the sides in each hand
        self._neglect = np.zeros(3)  # regrasps since each pair of sides was grasped

        self._planned_targets = np.zeros((0, 0))
        self._planned_actions = np.zeros((0, 0), np.float32)
        self._history: list[tuple[Array | None, Array | None]] = []  # orientation and joints, during that motion

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        self._history.append((observation.get("orientation"), observation.get("joints")))
        if len(self._history) > len(self._planned_actions):
            self._update_estimates()
            path = self._plan_motion()
            self._postures = path[-1]
            self._planned_targets = compute_joint_targets(path)
            self._planned_actions = self._actions.action(self._planned_targets)
            self._history = self._history[-1:]
        return self._planned_actions[len(self._history) - 1]

    def _update_estimates(self) -> None:
        """Take in the observations of the last motion. Streams that are off, or dead, leave it guessing."""
        orientations, joints = zip(*self._history, strict=True)
        if orientations[0] is None or not np.any(orientations, axis=1).all():
            return
        rotations = Rotation.from_quat(orientations, scalar_first=True).as_matrix()
        self._shape_rotation = rotations[-1]
        if joints[0] is not None and self.phase == "stroke":
            # Every other step, each target is paired with the observation that follows it.
            self.estimator.update(self._planned_targets[2::2], np.array(joints[3::2]), rotations[3::2])

    def _plan_motion(self) -> Array:
        """Move on to the next phase, and return its postures, (steps, 2, 15)."""
        if not len(self._planned_actions):
            return np.stack([self._plan_regrasp(hand) for hand in range(2)], axis=1)
        if self.phase == "stroke":
            self.phase = "regrasp"
            self._free_hand = 1 - self._free_hand
            return self._add_holding_hand(self._plan_regrasp(self._free_hand))
        self.phase = "stroke"
        return self._plan_stroking()

    def _score_grasps(self, hand: int) -> tuple[Array, Array]:
        """Return the wrist angles, (24, 3), and the cost, (24,), of each of `GRASPS`."""
        habits = self.habits
        config = self.config
        rotations = self._shape_rotation @ GRASPS
        angles = convert_rotations_to_angles(BASE_ROTATIONS[hand] @ rotations)

        # The wrist must reach it, out of the other hand's way and with room to go on turning.
        strain = np.maximum(np.abs(angles) / WRIST_LIMITS - config.comfortable_range, 0).sum(1)
        other_hand = BASE_ROTATIONS[1 - hand] @ convert_angles_to_rotations(self._postures[1 - hand, WRIST_ANGLES])
        crowding = np.maximum(rotations[:, :, 0] @ other_hand[:, 0] + config.crowding_margin, 0)
        cost = config.limit_cost * strain + config.crowding_cost * crowding
        wrist_turns = Rotation.from_matrix(rotations @ BASE_ROTATIONS[hand]).as_rotvec()
        cost += config.headroom_cost * wrist_turns @ self._turning_axis / np.linalg.norm(self._turning_axis)
        repeats = np.abs(angles - self._postures[hand, WRIST_ANGLES]).sum(1) < config.repeat_distance
        cost += config.repeat_cost * repeats + self._rng.random(len(angles))

        # Among such grasps, it has the person's preferences.
        lengthwise_curvature = np.abs(self.estimator.curvatures[PINCH_AXES, FINGER_AXES])
        cost -= habits.top_preference * (PINCH_AXES == 2) + habits.lengthwise_preference * lengthwise_curvature
        concavity = self.estimator.concavity[PINCH_AXES]
        cost -= np.where(concavity > 0, habits.concave_preference, -habits.convex_preference) * concavity
        overdue = np.maximum(self._neglect - config.max_neglect, 0)
        cost -= (config.novelty_preference * self.estimator.novelty + overdue)[PINCH_AXES]
        return angles, cost

    def _choose_posture(self, hand: int) -> Array:
        """Return the posture, (15,), of the hand's next grasp, and note which sides that takes."""
        habits = self.habits
        config = self.config
        angles, cost = self._score_grasps(hand)
        best = cost.argmin()
        concavity = self.estimator.concavity[PINCH_AXES[best]]
        self._grasped_concavity[hand] = concavity
        self._neglect += 1
        self._neglect[PINCH_AXES[best]] = 0

        shift, depth = self._rng.normal(0, habits.tip_scatter, 2).clip(-config.max_scatter, config.max_scatter)
        handedness = 2 * hand - 1
        shift -= handedness * habits.concave_side_shift * concavity
        mean_along = habits.tip_depth + depth + habits.wrist_offset - habits.concave_edge_shift * concavity
        tips_along = self._rng.normal(mean_along, config.tip_stagger, 5)
        finger_count = habits.finger_count - habits.concave_finger_drop * concavity + self._rng.uniform(-0.5, 0.5)
        used = np.arange(5) <= max(finger_count, 1) + 0.5  # the thumb, and that many fingers
        tips_apart = np.where(used, habits.stroking_distance, config.idle_distance)
        return np.r_[angles[best], -habits.wrist_offset, shift, tips_along, tips_apart]

    def _plan_regrasp(self, hand: int) -> Array:
        """Return one hand's postures, (steps, 15), as it opens, moves and closes."""
        config = self.config
        progress = compute_progress(self.habits.regrasp_time, self._dt, MIN_MOTION_STEPS)
        start = self._postures[hand]
        transit = smoothstep((progress - config.transit_start) / config.transit_share)
        path = start + (self._choose_posture(hand) - start) * transit
        opening = smoothstep(progress / config.opening_share)
        closing = smoothstep((1 - progress) / config.closing_share)
        openness = np.minimum(opening, closing)
        path[:, TIPS_APART] += openness * (config.open_distance - path[:, TIPS_APART])
        path[:, WRIST_REACH] -= openness[:, 0] * config.open_retreat
        return path

    def _add_holding_hand(self, free_path: Array) -> Array:
        """Return both hands' postures, (steps, 2, 15), given the free one's. The other takes a firm hold."""
        path = np.tile(self._postures, (len(free_path), 1, 1))
        holding_tips = path[:, 1 - self._free_hand, TIPS_APART]
        used = holding_tips < self.config.idle_distance - 1e-6
        holding_tips[used] = self.habits.holding_distance
        path[:, self._free_hand] = free_path
        return path

    def _plan_stroking(self) -> Array:
        """Return both hands' postures as the holder turns the shape, the free hand follows, and both stroke it."""
        habits = self.habits
        config = self.config
        speedups = np.exp(habits.concave_speedup * self._grasped_concavity)
        duration = habits.stroking_time * self._rng.uniform(*config.stroke_variation) / speedups[self._free_hand]
        progress = compute_progress(duration, self._dt, MIN_MOTION_STEPS)
        path = self._add_holding_hand(np.tile(self._postures[self._free_hand], (len(progress), 1)))

        # For each hand, a sine wave along the fingers and one across them: (hands, directions).
        periods = 2 * habits.stroke_time * self._rng.uniform(*config.period_variation, (2, 2))
        frequencies = speedups[:, None] / periods
        signs = self._rng.choice([-1, 1], (2, 2))
        variations = self._rng.uniform(*config.stroke_variation, (2, 2))
        amplitudes = signs * variations * (habits.stroke_along, habits.stroke_across)
        amplitudes[1 - self._free_hand] *= habits.holder_stroke_ratio
        times = progress[:, None] * len(progress) * self._dt
        envelope = smoothstep((1 - progress[:, None]) / config.fade_share)
        strokes = np.sin(2 * np.pi * frequencies * times) * amplitudes * envelope
        path[..., TIPS_ALONG] += strokes[..., :1]
        path[..., WRIST_SHIFT] += strokes[..., 1]

        hand_rotations = BASE_ROTATIONS @ convert_angles_to_rotations(self._postures[:, WRIST_ANGLES])
        turning = Rotation.from_rotvec(smoothstep(progress) * self._choose_turn(hand_rotations)).as_matrix()
        path[:, :, WRIST_ANGLES] = convert_rotations_to_angles(BASE_ROTATIONS @ turning[:, None] @ hand_rotations)
        self._shape_rotation = turning[-1] @ self._shape_rotation
        return path

    def _choose_turn(self, hand_rotations: Array) -> Array:
        """Of some random rotation vectors, return the one that goes farthest and that both wrists can follow."""
        config = self.config
        drift = config.axis_noise * self._rng.standard_normal(3)
        self._turning_axis = config.axis_persistence * self._turning_axis + drift
        turns = self._rng.normal(0, config.turn_spread, (config.turn_candidates, 3))
        rotations = Rotation.from_rotvec(turns).as_matrix()
        final_angles = convert_rotations_to_angles(BASE_ROTATIONS @ rotations[:, None] @ hand_rotations)
        strain = np.maximum(np.abs(final_angles) / WRIST_LIMITS - 1, 0).sum((1, 2))
        advance = turns @ self._turning_axis / np.linalg.norm(self._turning_axis)
        return turns[np.argmin(config.turn_limit_cost * strain - advance)]
