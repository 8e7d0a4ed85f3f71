"""Two hands explore a shape as a person's do: one holds and turns it, while the other lets go, takes it by other
sides, and strokes them. Then they change roles.

It is not told which shape it holds. It knows how the shape lies from `orientation`, and feels how its sides curve
from `joints`. The fingers aim for places a little inside any of the shapes, and being soft they stop on the surface.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.agents.common import progress, smoothed
from polysense.agents.shapes.feel import Feel
from polysense.agents.shapes.habits import Habits
from polysense.agents.shapes.postures import (
    ALONG,
    ANGLES,
    APART,
    BASES,
    LIMITS,
    REACH,
    SHIFT,
    angles_of,
    joints_of,
    turned,
)
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv

GRIPS = Rotation.create_group("O").as_matrix()  # the ways to take a cube by two opposite sides
LENGTHWISE, PINCHED = np.abs(GRIPS).argmax(1).T[[0, 2]]  # the cube's axes along the fingers, and between them
CLEAR, LIFTED, BACKING = 0.066, 0.058, 0.022  # m: an open digit's distance, an idle one's, and an open hand's retreat
CURIOSITY = 2.0  # its liking for sides that it has yet to feel
PATIENCE = 20  # regrasps, after which it wants to go back to sides that it has left alone, and may have misjudged
STAGGER = 0.002  # m: the SD between fingertips of how far along they lie


class Handler:
    """`phase` names what the free hand is doing. For other `habits`, make a subclass."""

    habits = Habits()

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return ["orientation", "joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        self._rng, self._dt, self._actions = seeding.generator(seed, "handler"), env.dt, env.actions
        self.phase, self.feel = "grasp", Feel()
        self._postures = np.tile([0, 0, 0, -BACKING, *[0] * 6, *[CLEAR] * 5], (2, 1))
        self._free, self._hollowness = int(self._rng.integers(2)), np.zeros(2)  # of the sides in each hand
        self._way = self._rng.standard_normal(3)  # the axis that it is turning the shape about, roughly
        self._lying, self._aims, self._plan = np.eye(3), np.zeros((0, 0)), np.zeros((0, 0), np.float32)
        self._neglect = np.zeros(3)  # regrasps since each pair of sides was taken
        self._seen: list[tuple[Array | None, Array | None]] = []

    def act(self, observation: dict[str, Array]) -> Array:
        self._seen.append((observation.get("orientation"), observation.get("joints")))
        if len(self._seen) > len(self._plan):
            self._notice()
            if not len(self._plan):
                path = np.stack([self._regrasp(hand) for hand in range(2)], axis=1)
            elif self.phase == "stroke":
                self.phase, self._free = "regrasp", 1 - self._free
                path = self._beside_holder(self._regrasp(self._free))
            else:
                self.phase, path = "stroke", self._stroke()
            self._postures, self._aims, self._seen = path[-1], joints_of(path), self._seen[-1:]
            self._plan = self._actions.action(self._aims)
        return self._plan[len(self._seen) - 1]

    def _notice(self) -> None:
        """Take in the observations of the last move. Streams that are off, or dead, leave it guessing."""
        orientations, joints = zip(*self._seen, strict=True)
        if orientations[0] is not None and np.any(orientations, axis=1).all():
            lying = Rotation.from_quat(orientations, scalar_first=True).as_matrix()
            self._lying = lying[-1]
            if joints[0] is not None and self.phase == "stroke":
                self.feel.add(self._aims[2::2], np.array(joints[3::2]), lying[3::2])

    def _choose(self, hand: int) -> Array:
        """A posture on sides that the wrist can reach, out of the other hand's way and with room to go on turning."""
        habits, rng, grips = self.habits, self._rng, self._lying @ GRIPS
        angles, hollowness = angles_of(BASES[hand] @ grips), self.feel.hollowness[PINCHED]
        other = (BASES[1 - hand] @ turned(self._postures[1 - hand, ANGLES]))[:, 0]
        cost = 40 * np.maximum(np.abs(angles) / LIMITS - 0.9, 0).sum(1) + 5 * np.maximum(
            grips[:, :, 0] @ other + 0.3, 0
        )
        cost += 0.4 * Rotation.from_matrix(grips @ BASES[hand]).as_rotvec() @ self._way / np.linalg.norm(self._way)
        cost += 0.3 * (np.abs(angles - self._postures[hand, ANGLES]).sum(1) < 0.5) + rng.random(len(angles))
        cost -= habits.top_preference * (PINCHED == 2) + habits.lengthwise_preference * np.abs(
            self.feel.curves[PINCHED, LENGTHWISE]
        )
        cost -= np.where(hollowness > 0, habits.concave_preference, -habits.convex_preference) * hollowness
        cost -= CURIOSITY * self.feel.unfamiliar[PINCHED] + np.maximum(self._neglect - PATIENCE, 0)[PINCHED]
        hollow = self._hollowness[hand] = hollowness[best := cost.argmin()]
        self._neglect = np.where(np.arange(3) == PINCHED[best], 0, self._neglect + 1)
        shift, depth = rng.normal(0, habits.tip_scatter, 2).clip(-0.02, 0.02)
        shift += (2 * hand - 1) * -habits.concave_side_shift * hollow
        along = rng.normal(
            habits.tip_depth + depth + habits.wrist_offset - habits.concave_edge_shift * hollow, STAGGER, 5
        )
        fingers = max(habits.finger_count - habits.concave_finger_drop * hollow + rng.uniform(-0.5, 0.5), 1)
        return np.r_[
            angles[best],
            -habits.wrist_offset,
            shift,
            along,
            np.where(np.arange(5) <= fingers + 0.5, habits.stroking_distance, LIFTED),
        ]

    def _regrasp(self, hand: int) -> Array:
        """Open, move and close."""
        now, done = self._postures[hand], progress(self.habits.regrasp_time, self._dt, 4)
        path = now + (self._choose(hand) - now) * smoothed((done - 0.15) / 0.65)
        opened = np.minimum(smoothed(done / 0.3), smoothed((1 - done) / 0.35))
        path[:, APART] += opened * (CLEAR - path[:, APART])
        path[:, REACH] -= opened[:, 0] * BACKING
        return path

    def _beside_holder(self, free: Array) -> Array:
        """Both hands' postures, while the one that is not free takes a firm hold."""
        path = np.tile(self._postures, (len(free), 1, 1))
        held = path[:, 1 - self._free, APART]
        held[held < LIFTED - 1e-6] = self.habits.holding_distance
        path[:, self._free] = free
        return path

    def _stroke(self) -> Array:
        """The holder turns the shape. The free hand goes round with it, and both slide to and fro."""
        habits, rng, pace = self.habits, self._rng, np.exp(self.habits.concave_speedup * self._hollowness)
        done = progress(habits.stroking_time * rng.uniform(0.5, 1.5) / pace[self._free], self._dt, 4)
        path = self._beside_holder(np.tile(self._postures[self._free], (len(done), 1)))
        # For each hand, a wave along the fingers and one across them.
        rates = pace[:, None] / (2 * habits.stroke_time * rng.uniform(0.7, 1.4, (2, 2)))
        sizes = (
            rng.choice([-1, 1], (2, 2)) * rng.uniform(0.5, 1.5, (2, 2)) * (habits.stroke_along, habits.stroke_across)
        )
        sizes[1 - self._free] *= habits.holder_stroke_ratio
        times, fading = done[:, None] * len(done) * self._dt, smoothed((1 - done[:, None]) / 0.2)
        waves = np.sin(2 * np.pi * rates * times) * sizes * fading
        path[..., ALONG] += waves[..., :1]
        path[..., SHIFT] += waves[..., 1]
        # Of some turns drawn at random, take the one that goes farthest and that both wrists can follow.
        self._way = 0.85 * self._way + 0.5 * rng.standard_normal(3)
        frames, turns = BASES @ turned(self._postures[:, ANGLES]), rng.normal(0, 0.5, (24, 3))
        ends = angles_of(BASES @ Rotation.from_rotvec(turns).as_matrix()[:, None] @ frames)
        strain = np.maximum(np.abs(ends) / LIMITS - 1, 0).sum((1, 2))
        turn = turns[np.argmin(20 * strain - turns @ self._way / np.linalg.norm(self._way))]
        rotations = Rotation.from_rotvec(smoothed(done) * turn).as_matrix()
        path[:, :, ANGLES] = angles_of(BASES @ rotations[:, None] @ frames)
        self._lying = rotations[-1] @ self._lying
        return path
