"""Look, reach, close at constant speed, hold, lift and weigh. It sees only observations.

The grip is set by feel. As the hand starts to rise, the wrist's load over the fingers' force is a lower bound on the
friction. The grip is kept at `MARGIN` times what that bound calls for. While the object slips, the load grows with the
grip and so the grip grows again; once it is borne, the load stops growing, and so does the grip.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polysense.agents.common import progress, smoothed
from polysense.agents.skin_grasper.sight import Sight
from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive
from polysense.envs.env import RigEnv
from polysense.recognition.multiview import Carving
from polysense.recognition.tactile_images import Prints, stiffness

CLEARANCE = 0.003  # m between the pads and the carved object, as the hand comes down
SPEED, PROBING = 0.008, 0.004  # m/s of the pads: to find the object, and then to press it
TOUCHED, PROBE, LIGHTEST, FIRMEST = 0.06, 0.7, 0.25, 8.0  # N on a finger
MARGIN, WEIGHINGS = 1.45, 250
FINGER = 900.0  # N/m with which a finger gives
RISE, EASING = 0.06, 0.7  # m; and s for which it rises only slowly, while the grip is found
_WAYS = np.column_stack([np.cos(hand.BEARINGS), np.sin(hand.BEARINGS)])
Move = Iterator[None]


@dataclass
class Findings:
    """What it has measured so far, in SI units."""

    carving: Carving | None = None
    stiffness: float | None = None
    mass: float | None = None

    @property
    def density(self) -> float | None:
        return self.mass / self.carving.volume if self.mass and self.carving else None


class SkinGrasper:
    """`phase` names what it is doing. A fixed `grip`, in newtons on each finger, replaces the one set by feel."""

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return ["skin", "wrist_force", "joints", *(name for name in env.setup.sensors if name.startswith("camera"))]

    def __init__(self, env: RigEnv, seed: int = 0, grip: float | None = None) -> None:
        if grip is not None:
            check_positive("a fixed grip", grip)
        self._actions, self._dt, self._sight, self._fixed = env.actions, env.dt, Sight(env), grip
        if not {"skin", "joints"} <= set(env.specs):
            raise InputError("the nine-finger hand's agent needs the streams skin and joints")
        self._prints, self._wrist = Prints(env.specs["skin"]), np.array([*hand.HOME, 0.0])
        self._radii, self._tare = np.full(9, hand.OPEN), np.zeros(9)
        self.phase, self.findings, self._script = "look", Findings(), self._grasp()

    def act(self, observation: dict[str, Array]) -> Array:
        self._seen, self._angles = observation, observation["joints"][4:].reshape(9, 3).astype(float)
        feeling = self.phase not in ("look", "reach")
        self._forces = self._prints.forces(observation["skin"]) - self._tare if feeling else np.zeros(9)
        self._load = -float(observation["wrist_force"][2]) if "wrist_force" in observation else 0.0
        next(self._script, None)
        fingers = hand.finger_angles(self._radii.clip(hand.SHUT - 0.003, hand.OPEN))
        if feeling:  # the last link stays upright, however far its own joint and the two above it give way
            fingers[:, 2] = self._forces * hand.LINK / 2 / hand.GAIN - self._angles[:, :2].sum(1)
        return self._actions.action(np.concatenate([self._wrist, fingers.ravel()]))

    def _steps(self, seconds: float) -> Array:
        return progress(seconds, self._dt)[:, 0]

    def _move(self, goal: Array, seconds: float) -> Move:
        start = self._wrist
        for share in smoothed(self._steps(seconds)):
            self._wrist = start + share * (goal - start)
            yield

    def _look(self) -> tuple[Array, Array]:
        """Where the wrist should go, and how far out each finger should wait. Blind, it tries the middle."""
        try:
            self.findings.carving = found = self._sight.object(self._seen)
        except PolysenseError:
            return np.array([0, 0, 0.03 + hand.PAD_DEPTH, 0]), self._radii
        level = max(found.centre[2], found.size[2] - hand.PAD_DEPTH + 0.005, hand.LINK / 2 + 0.002)
        points = found.points[found.points[:, 2] > level - hand.LINK / 2, :2] - found.centre[:2]
        beside = np.abs(points @ (_WAYS[:, ::-1] * (-1, 1)).T) < hand.WIDTH / 2
        reach = np.where(beside, points @ _WAYS.T, 0).max(0)
        return np.array([*found.centre[:2], level + hand.PAD_DEPTH, 0]), np.minimum(reach + CLEARANCE, hand.OPEN)

    def _grasp(self) -> Move:
        goal, waiting = self._look()
        yield
        self.phase = "reach"
        yield from self._move(np.array([*goal[:2], *self._wrist[2:]]), 0.7)
        self._radii = np.minimum(waiting + 0.004, hand.OPEN)
        yield from self._move(goal, 0.6)
        self._radii, self._tare = waiting, self._prints.forces(self._seen["skin"])
        yield from self._move(goal, 0.1)
        self.phase = "close"
        yield from self._close()
        self.phase, grip = "hold", self._fixed or LIGHTEST
        for _ in self._steps(0.4):
            self._squeeze(grip)
            yield
        self.phase, bottom, friction = "lift", self._wrist[2], 1e-3
        heights = [0.006 * self._steps(EASING) ** 2, 0.006 + (RISE - 0.006) * smoothed(self._steps(0.8))]
        for height in np.concatenate(heights):
            self._wrist[2] = bottom + height
            if not self._fixed and self._load > 0.05:
                friction = max(friction, self._load / max(self._forces.sum(), 0.5))
                grip = min(max(grip, MARGIN * self._load / friction / self._holding.sum()), FIRMEST)
            self._squeeze(grip)
            yield
        self.phase = "weigh"
        loads: list[float] = []
        while True:
            self._squeeze(grip)
            loads += [self._load] * (len(loads) <= WEIGHINGS)
            if 10 < len(loads) <= WEIGHINGS and "wrist_force" in self._seen:
                weight = float(np.median(loads[5:]))
                self.findings.mass = weight / 9.81 if weight > 0.02 else None
            yield

    def _close(self) -> Move:
        """Each finger comes in until it touches. Then all press on together, which measures the stiffness."""
        found, pace = np.zeros(9, bool), SPEED * (1 if self.findings.carving else 3)
        for _ in self._steps(1.5 if self.findings.carving else 2.2):
            if (found := found | (self._forces > TOUCHED)).all():
                break
            self._radii = self._radii - pace * self._dt * ~found
            yield
        self._holding, course = found | (not found.any()), []
        for _ in self._steps(0.2):  # even the fingers out, since some overshot
            self._radii = self._radii - (0.4 * (2 * TOUCHED - self._forces) / FINGER).clip(-1e-4, 1e-4)
            yield
        for _ in self._steps(0.6):
            course.append((self._angles, self._forces))
            if len(course) > 5 and (self._forces.mean() > PROBE or self._forces.max() > 1.4 * PROBE):
                break
            self._radii = self._radii - PROBING * self._dt
            yield
        angles, forces = (np.array(each[2:]) for each in zip(*course, strict=True))
        travel = -hand.pad_radii(angles, self._prints.centres(self._seen["skin"]).clip(2 * hand.LINK) - 2 * hand.LINK)
        # Summed over the ring, any shift of the object cancels.
        if (pressing := forces[len(forces) // 3 :].min(0) > TOUCHED).any():
            start = int((forces[:, pressing].min(1) > TOUCHED).argmax())
            self.findings.stiffness = stiffness(travel[start:, pressing].sum(1), forces[start:, pressing].sum(1))

    def _squeeze(self, grip: float) -> None:
        """Move the fingers together, towards a mean force of `grip`."""
        give = 1 / FINGER + 1 / max(self.findings.stiffness or np.inf, 200)
        wanting = grip - self._forces[self._holding].mean()
        self._radii = self._radii - np.clip(0.3 * give * wanting, -5e-4, 5e-4) * self._holding
