"""The loop: sniff, touch, classify, estimate the burial, grasp a piece, carry it off, and begin again.

It is told the rough location and nothing else of the scene. Whatever it may have disturbed, it feels again.
"""

from collections.abc import Generator
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from scipy import ndimage

from polysense import recognition
from polysense.agents.rescuer import feeling, grasping, postures
from polysense.agents.rescuer.body import Body, Move
from polysense.agents.rescuer.site import AROUND, CLASSES, DEBRIS, HIGHEST, LANE, SPOTS, XS, YS, Cell, Site
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.envs.env import RigEnv
from polysense.envs.star_nose.rubble.pile import SITE
from polysense.envs.star_nose.rubble.task import FREED, NOBODY
from polysense.recognition.star_nose.samples import compute_gas_responses

MODEL = resources.files("polysense.agents.rescuer") / "model.npz"
READS = ("touch", "smell", "joints", "wrist_force")
DESCENTS = 4  # tries at getting the cage round one piece
MOST_FAILURES = 6  # at one place, before it is left alone
DUMP = 0.42  # m to the side


@cache
def _shipped() -> Any:
    return recognition.load_model(str(MODEL))


class Rescuer:
    """`phase` names what it is doing, `burial` is its estimate once it has one, and `carried` counts the pieces that
    it has taken away. A `model` of your own needs `predict_proba` for one finger's samples."""

    @staticmethod
    def reads(env: RigEnv) -> list[str]:
        return list(READS)

    def __init__(self, env: RigEnv, seed: int = 0, model: Any = None) -> None:
        self.body, self.site, self._model = Body(env), Site(), model
        if model and tuple(model.classes_) != CLASSES:
            raise InputError(f"the rescuer's model must have the classes {', '.join(CLASSES)}")
        self._rng, self._script = seeding.generator(seed, "rescuer"), self._rescue()
        self.phase, self.carried = "sniff", 0
        self.burial: float | None = None

    def act(self, observation: dict[str, Array]) -> Array:
        self.body.sense(observation)
        next(self._script, None)
        return self.body.action()

    def _rescue(self) -> Move:
        site = self.site
        yield from self.sniff()
        while (LANE & ~site.known).any():
            yield from self.touch(LANE & ~site.known)
        checked = False
        while True:
            self.burial = float(site.compute_class_shares()[DEBRIS])
            targets, stale = site.targets() & (site.failures < MOST_FAILURES), site.area() & ~site.fresh
            if targets.any():
                worth = np.where(targets, site.heights - 0.012 * site.failures, -np.inf)
                around = ndimage.binary_dilation(worth == worth.max(), AROUND)
                if (around & ~site.fresh).any():
                    yield from self.touch(around & ~site.fresh)
                else:
                    yield from self._remove(divmod(int(worth.argmax()), len(YS)))
                    checked = False
            elif stale.any():
                yield from self.touch(stale)
            elif not checked:  # a piece may have rolled back since
                site.fresh &= ~site.somebody
                checked = True
            else:
                break
        self.phase = "report"
        yield from self.body.rise(HIGHEST)
        if site.anybody():
            self.body.report = FREED
        elif self.body.touch.any():  # a numb hand gives no all-clear
            self.body.report = NOBODY

    def sniff(self) -> Move:
        """Smell the clean air where it starts, then both ends of the pile, and begin at the stronger."""
        body, whiffs, strengths = self.body, [], {}
        for _ in body.wait(0.6):
            whiffs.append(body.smell)
            yield
        self._clean_air = np.mean(whiffs, 0)
        for x in (SITE[0] - 0.13, SITE[0] + 0.13):
            yield from body.travel((x, SITE[1], HIGHEST, 0.0))
            yield from body.wait(3.0)
            strengths[x] = np.abs(
                np.diff(compute_gas_responses(np.array([[self._clean_air, body.smell]]))[0], axis=0)
            ).sum()
        yield from body.travel((max(strengths, key=strengths.__getitem__) - postures.AHEAD, SITE[1], HIGHEST, 0.0))

    def feel(self, cell: Cell) -> Generator[None, None, feeling.Feel]:
        self.phase, spot = "touch", SPOTS[cell]
        now = self.body.tips()[:3, :2]
        turning = 0.12 * (abs(self.body.place[3]) > 0.3)
        height = self.site.ceiling(*now, *SPOTS[cell[0], [cell[1] - 1, cell[1] + 1]], margin=0.035 + turning) + 0.022
        return (yield from feeling.feel(self.body, tuple(spot), height, self._clean_air))

    def touch(self, wanted: Array) -> Move:
        """Feel and classify as many of the wanted cells as one nearby touch can."""
        gain = ndimage.convolve1d(wanted.astype(float), [1, 1.01, 1], axis=1, mode="constant")
        here = np.add(self.body.place[:2], (postures.AHEAD, 0))
        worth = np.where(gain > 0, gain - np.linalg.norm(SPOTS - here, axis=2) / 0.06, -np.inf)
        worth[:, [0, -1]] = -np.inf
        cell = divmod(int(worth.argmax()), len(YS))
        felt = yield from self.feel(cell)
        classes = (self._model or _shipped()).predict_proba(felt.samples)
        self.site.record(cell, felt.heights, classes * felt.touched[:, None])

    def _remove(self, cell: Cell) -> Move:
        body, site = self.body, self.site
        bumps: list[Array] = []
        self.phase = "grasp"
        for _ in range(DESCENTS):
            grasp = grasping.plan(site, cell, bumps, body.place[3], self._rng)
            height = site.ceiling(np.array(body.place[:2]), grasp.centre, margin=0.14) + 0.008
            if (bump := (yield from grasping.lower(body, grasp, height))) is None:
                break
            bumps.append(bump)
        yield from grasping.close(body)
        piece = grasping.piece_at(site, cell)
        away = site.away(SPOTS[piece].mean(0))
        side = np.sign(away[1] + 1e-9)
        dump = float(np.clip(grasp.centre[0] + self._rng.normal(0, 0.1), XS[0], 0.74)), SITE[1] + side * DUMP
        clear = site.ceiling(grasp.centre, np.array(dump), margin=0.06) + 0.03
        taken = yield from grasping.lift(body, clear, away, site.failures[cell] >= 1)
        if taken:
            self.phase = "carry"
            taken = yield from grasping.carry(body, dump)
        else:
            yield from grasping.let_go(body)
        site.fresh &= ~site.within(SPOTS[cell], 0.11)
        if taken:
            self.carried += 1
            site.heights[piece] -= 0.03
        site.failures[site.within(SPOTS[cell], 0.05)] *= not taken
        site.failures[site.within(SPOTS[cell], 0.05)] += not taken
