"""The exploration of Toprak et al. (2018): look, enclose, lift, set down, slide along the stick, tap, release.

The moves are fixed, as theirs were. It closes its hands, and later lowers them, until its joints lag their
targets, and it grips by asking each joint for its share of a sideways force. It is not told which object is there.
The height of its grip suits the paper's objects, or else the middle one of those that the environment was given.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from polysense.agents.arms import Arm
from polysense.agents.common import progress, smoothed
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.nao.table import STICK_TOP
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Family, Object
from polysense.assets.robots import nao
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.transforms import transform_points
from polysense.envs.env import RigEnv
from polysense.envs.nao.nao_explore import ARRIVES, SPOT, TALLEST

GRASP = (0.089, 0.0, -0.034, 1.0)  # in the hand: midway between the thumb's tip and the fingers'
SPREAD, CURL = 0.7, 0.028  # the Hand value before a grip, and how much less it is for each newton
HEIGHT, OPEN, SHUT = STICK_TOP + 0.033, 0.078, 0.008  # m: of that point, and its distance from the middle
LOWEST, HIGHEST = STICK_TOP + 0.018, STICK_TOP + 0.062
FOREARM = 0.12  # m from the elbow to that point, along x
CLOSING, LOWERING = 0.05, 0.045  # m/s
TOUCHED, GRIP = 0.0025, 6.5  # m of lag that is taken for a touch; and N
LIFT, PRESS, STROKE, TAP = 0.03, 0.0015, 0.036, 0.012  # m
GAINS = np.array([each.drive.gain for each in nao.ARM.values()])
LEFT, RIGHT, HANDS, MIRROR = slice(2, 7), slice(8, 13), [7, 13], np.array([1, -1, -1, -1, -1])
_BOX = np.array([[SPOT - 0.05, 0.0, HEIGHT - 0.02], [SPOT + 0.015, OPEN + 0.005, HEIGHT + LIFT + 0.01]])
_POWERS = np.array([each for each in product(range(5), repeat=3) if sum(each) <= 4])


def _terms(places: Array) -> Array:
    x, y, z = (np.vander(each, 5, increasing=True) for each in ((places - _BOX.mean(0)) / np.ptp(_BOX, axis=0)).T)
    return x[:, _POWERS[:, 0]] * y[:, _POWERS[:, 1]] * z[:, _POWERS[:, 2]]


@lru_cache(maxsize=16)
def _left_arm(height: float) -> Array:
    """Polynomials in the hand's place for: its arm's targets, the angles that they give under the arm's own weight,
    and how far each joint moves the hand to the side, and up.

    For a grip at another `height` than the usual, the forearm slopes, so that the hands meet at the usual angle.
    A high grip also lifts mostly from the elbow, or the hands would close in front and squeeze the object out.
    """
    robot = nao.nao()
    arm, hand = Arm(robot, nao.ARM_JOINTS[:5]), robot.index("left_hand")

    def measure(poses: Array) -> Array:
        # The place matters most; then that the palm is upright, and last the forearm's slope.
        own = poses[..., hand, :3, :]
        return np.concatenate([own @ GRASP, 0.05 * own[..., 2, 2:3], 0.004 * own[..., 2, :1]], axis=-1)

    places = np.array(list(product(*np.linspace(_BOX[0], _BOX[1], 6).T))) + np.array([0, 0, height - HEIGHT])
    slope = (height - HEIGHT + (height > HEIGHT + 0.008) * 0.7 * (places[:, 2] - height)) / FOREARM
    angles = arm.solve(measure, np.column_stack([places, np.zeros(len(places)), 0.004 * slope]))
    sag = arm.weights(angles) / GAINS
    slopes = arm.slopes(measure, angles)[1]
    return np.linalg.lstsq(_terms(places), np.hstack([angles + sag, angles, slopes[..., 1], slopes[..., 2]]))[0]


def _grip_height(entries: tuple[Family | list[Object], ...]) -> float:
    """A little above the centre of mass, so that the object hangs steadily."""
    if all(isinstance(entry, Family) and entry.name in NAO_SET for entry in entries):
        return HEIGHT
    things = [entry.make(0) if isinstance(entry, Family) else entry[0] for entry in entries[:32]]
    centres = [transform_points(resting_pose(thing, tallest=TALLEST), thing.inertial.centre)[2] for thing in things]
    return float(np.clip(STICK_TOP + np.median(centres) + 0.002, LOWEST, HIGHEST).round(3))


class NaoExplorer:
    """`phase` names what it is doing. With `joints` off it cannot feel its grip, and squeezes hard."""

    imprecision = 0.25  # times the spreads below

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return ["joints"]

    def __init__(self, env: RigEnv, seed: int = 0) -> None:
        rng = seeding.generator(seed, "nao explorer")
        self._dt, self._actions, self.phase = env.dt, env.actions, "background"
        self._home = env.rig.robot.home[env.rig.robot.driven]
        self._targets, self._joints = self._home.copy(), None
        self._grip, self._height = 0.0, _grip_height(tuple(env.catalogue.entries.values()))
        self._spreads = self.imprecision * rng.uniform(-1, 1, 6)
        self._place: Array = np.zeros(3)
        self._steps = self._sequence()

    def act(self, observation: dict[str, Array]) -> Array:
        self._joints = observation.get("joints")  # type: ignore[assignment]
        self._targets = next(self._steps, self._targets)
        return self._actions.action(self._targets)

    def _at(self, places: Array, grip: Array | None = None) -> Array:
        """Targets that put the left hand at each place, and the right at its mirror image."""
        targets, model = np.tile(self._home, (len(places), 1)), _terms(places) @ _left_arm(self._height)
        grips = np.full((len(places), 1), self._grip) if grip is None else grip
        left = model[:, :5] - grips * model[:, 10:15] / GAINS
        targets[:, HANDS] = SPREAD - CURL * grips
        targets[:, LEFT], targets[:, RIGHT] = left, left * MIRROR
        return targets

    def _move(
        self, phase: str, seconds: float, x: float = 0, y: float = 0, z: float = 0, grip: float = 0
    ) -> Iterator[Array]:
        self.phase, done = phase, smoothed(progress(seconds, self._dt))
        path, grips = self._place + done * (x, y, z), self._grip + done * grip
        self._place, self._grip = path[-1], self._grip + grip
        yield from self._at(path, grips)

    def _sequence(self) -> Iterator[Array]:
        ahead, higher, grip, press, pace, tap = self._spreads
        yield from [self._home] * round(ARRIVES / self._dt - 1)
        self.phase = "look"
        yield from [self._home] * round(0.6 / self._dt)
        self.phase, self._place = "reach", np.array([SPOT + 0.003 * ahead, OPEN, self._height + 0.003 * higher])
        yield from self._home + (self._at(self._place[None]) - self._home) * smoothed(progress(0.6, self._dt))
        yield from self._move("reach", 0.1)
        yield from self._until_touch("enclose", 1, OPEN - SHUT, CLOSING)
        yield from self._move("enclose", 0.3, grip=GRIP * (1 + 0.15 * grip))
        yield from self._move("feel", 0.4)
        yield from self._move("lift", 0.5, z=LIFT)
        yield from self._move("weigh", 1.2)
        yield from self._until_touch("set down", 2, LIFT + 0.015, LOWERING)
        yield from self._move("set down", 0.2, z=-(pressed := PRESS * (1 + 0.3 * press)))
        yield from self._move("slide", 1.0, x=-STROKE * (1 + 0.2 * pace))
        yield from self._move("raise", 0.4, z=pressed + (height := TAP * (1 + 0.25 * tap)))
        self.phase = "tap"
        swing = (1 - np.cos(2 * np.pi * 3 * progress(1.0, self._dt))) / 2
        yield from self._at(self._place - swing * (0, 0, height + TAP / 4))
        yield from self._move("release", 0.4, z=-height)
        yield from self._move("release", 0.5, y=OPEN - self._place[1], grip=-self._grip)

    def _until_touch(self, phase: str, axis: int, farthest: float, speed: float) -> Iterator[Array]:
        """Move inwards or down until something holds the hands back, and take up the slack."""
        self.phase, way = phase, np.eye(3)[axis]
        lags: list[float] = []
        path = self._place - np.arange(0, farthest, speed * self._dt)[:, None] * way
        for place, targets, model in zip(path, self._at(path), _terms(path) @ _left_arm(self._height), strict=True):
            self._place = place
            yield targets
            if self._joints is not None:
                mean = (self._joints[LEFT] + self._joints[RIGHT] * MIRROR) / 2
                lags.append((mean - model[5:10]) @ model[5 + 5 * axis :][:5])
                if len(lags) > 10 and lags[-1] - np.mean(lags[5:10]) > TOUCHED:  # the first lags are of free movement
                    self._place = place + TOUCHED * way
                    return


class ImpreciseExplorer(NaoExplorer):
    """The same, as it was run under the paper's uncontrolled conditions."""

    imprecision = 1.0
