"""A pile of debris over whatever is buried.

Pieces are let down one by one onto what is already there, and then fall and settle under physics. MuJoCo does that
whatever the environment's engine, so that a seed gives both the same pile. More are added until enough stay.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from polysense.assets.objects.star_nose.debris import DEBRIS, ground
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Link, Robot
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range
from polysense.core.transforms import pose, transform_points
from polysense.envs.star_nose.rubble.cover import ON, Solids, covering, outline
from polysense.sim.physics.scene import Placement, Scene
from polysense.sim.physics.world import World

SITE = (0.6, 0.0)  # the rough location: the buried thing's middle is near here, and it lies roughly along x
LONG = 0.2  # m: a buried thing longer than this is pinned where it lies, as a limb is by its body
BALANCED = 0.75  # a deeper pile needs the pieces that roll off, to hold the next ones up
MOST_ROUNDS, MOST_PIECES, CHOICES = 16, 40, 8
# Masonry too heavy to lift, out of the way: x, y and its size against a piece's.
RUINS = ((1.25, 0.3, 4.0), (1.2, -0.2, 3.2), (1.15, 0.75, 3.0), (0.6, 0.92, 4.0), (0.15, 0.85, 2.6), (1.1, -0.7, 2.8))
_NO_ROBOT = Robot("none", (Link("origin"),))


@dataclass(frozen=True)
class Rubble:
    """How hard a rescue is."""

    burial: float = 0.7  # share of the outline that is covered, seen from above
    pieces: int = 5  # at least this many lie on it, even if that buries it deeper
    beside: int = 4  # more lie along its sides
    decoys: float = 0.4  # the chance of a mouse nearby, and that of worn clothes
    scatter: float = 0.03  # m that its middle may be from the rough location, each way
    turn: float = 0.35  # rad that it may lie askew

    def __post_init__(self) -> None:
        for name, top in (
            ("burial", 1),
            ("pieces", 20),
            ("beside", 12),
            ("decoys", 1),
            ("scatter", 0.1),
            ("turn", 3.2),
        ):
            check_range(f"the rubble's {name}", getattr(self, name), 0, top)
        if self.pieces % 1 or self.beside % 1:
            raise InputError("the rubble's pieces and beside must be whole numbers")

    def __call__(self, robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
        heading = rng.uniform(-self.turn, self.turn) + np.pi * rng.integers(2)
        site = pose((*(SITE + rng.uniform(-self.scatter, self.scatter, 2)), 0), (0, 0, heading))
        lying = resting_pose(thing, tallest=0.2)
        top = outline(thing, lying)[0]
        lying[0, 3] -= (top[:, 0].min() + top[:, 0].max()) / 2
        pile = _Pile(Placement(thing, site @ lying, fixed=thing.size > LONG, exposed=True), rng)
        if thing.size > LONG:
            top = outline(thing, site @ lying)[0]
        else:  # the pile is as long as if somebody were under it
            top = transform_points(site, np.mgrid[-0.18:0.18:36j, -0.04:0.04:8j, 0:0:1j].reshape(3, -1).T)
        sides = rng.permutation([-1, 1])
        for name, side, away in zip(("clothes", "mouse"), sides, (0.2, 0.12), strict=True):
            decoy, at = FAMILIES[name].make(int(rng.integers(10_000))), (rng.uniform(-0.12, 0.12), side * away)
            spot = site @ resting_pose(decoy, at, rng.uniform(-0.3, 0.3))
            if rng.random() < self.decoys and pile.gap(decoy, spot) > -0.002:
                pile.placed.append(Placement(decoy, spot, fixed=True, exposed=True))
        first = len(pile.placed)
        for i in range(int(self.beside)):
            along = (i // 2 + rng.uniform(0.2, 0.8)) / ((self.beside + 1) // 2) * 0.4 - 0.2
            spot = site @ pose((along, (-1) ** i * rng.uniform(0.095, 0.125), 0), (0, 0, rng.normal(0, 0.3)))
            pile.lower(pile.piece(), spot)
        heaped = len(pile.placed)
        for _ in range(MOST_ROUNDS):
            while self._wanting(over := pile.over(first, top)) and len(pile.placed) < MOST_PIECES:
                pile.add(top, over.sum(0) > 0, self.burial, site)
            pile.settle()
            if len(pile.placed) >= MOST_PIECES or not self._wanting(pile.over(first, top)):
                break
            if self.burial <= BALANCED:
                pile.take_back(heaped, top)
        else:
            pile.settle()
        for x, y, times in RUINS:
            block = pile.piece()
            block = replace(block, name="masonry", scale=block.scale * times, odour={})
            pile.placed.append(Placement(block, resting_pose(block, (x, y), rng.uniform(0, np.pi)), fixed=True))
        return Scene(robot, (*pile.placed, Placement(ground(), fixed=True)))

    def _wanting(self, over: Array) -> bool:
        return bool((over.mean(1) > ON).sum() < self.pieces or over.any(0).mean() < self.burial - 0.05)


class _Pile:
    def __init__(self, buried: Placement, rng: np.random.Generator) -> None:
        self.placed, self._rng = [buried], rng

    def piece(self) -> Object:
        return list(DEBRIS.values())[self._rng.integers(len(DEBRIS))].make(int(self._rng.integers(10_000)))

    def _solids(self, first: int = 0) -> tuple[Solids, Array]:
        placed = self.placed[first:]
        return Solids([each.object for each in placed]), np.reshape([each.pose for each in placed], (-1, 4, 4))

    def over(self, first: int, top: Array) -> Array:
        return covering(*self._solids(first), top)

    def gap(self, piece: Object, at: Array) -> float:
        """How far a piece could come down before it met another."""
        spots, underside = outline(piece, at, 0.006)
        solids, poses = self._solids()
        return float((underside - solids.spans(poses, spots)[1].max(0).clip(0)).min())

    def lower(self, piece: Object, at: Array) -> None:
        at[2, 3] -= self.gap(piece, at) - 0.002
        self.placed.append(Placement(piece, at))

    def add(self, top: Array, covered: Array, burial: float, site: Array) -> None:
        """One more piece: of a few places along the middle, the one that comes nearest to the burial asked for."""
        rng, piece, along = self._rng, self.piece(), top @ site[:3, 0]
        choices = []
        for point in rng.choice(top[~covered] if covered.mean() < burial and rng.random() < 0.9 else top, CHOICES):
            near = (np.abs(along - point @ site[:3, 0]) < 0.02) & (np.linalg.norm(top - point, axis=1) < 0.09)
            at = pose((*(top[near, :2].mean(0) + rng.normal(0, 0.006, 2)), 1), (0, 0, rng.uniform(0, 2 * np.pi)))
            choices.append((abs((covered | covering(Solids([piece]), at[None], top)[0]).mean() - burial), at))
        self.lower(piece, min(choices, key=lambda choice: choice[0])[1])

    def take_back(self, first: int, top: Array) -> None:
        """Remove the pieces that rolled off."""
        self.placed[first:] = compress(self.placed[first:], self.over(first, top).mean(1) > ON / 2)

    def settle(self) -> None:
        world = World(Scene(_NO_ROBOT, (*self.placed, Placement(ground(), fixed=True))), "mujoco", 10.0, 12)
        for tick in range(25):
            world.send(np.zeros(0))
            if tick and (np.abs(world.twists[-1]) < [0.002] * 3 + [0.05] * 3).all():
                break
        self.placed = [replace(each, pose=world.poses[1 + i].copy()) for i, each in enumerate(self.placed)]
