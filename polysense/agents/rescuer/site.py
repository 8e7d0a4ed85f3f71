"""What the rescuer believes of the ground round the rough location: a grid of heights and class vectors."""

import numpy as np
from scipy import ndimage

from polysense.agents.rescuer.postures import SPACING
from polysense.core.arrays import Array
from polysense.envs.star_nose.rubble.pile import SITE

CLASSES = ("clothes", "debris", "mouse", "person")
CLOTHES, DEBRIS, MOUSE, PERSON = range(4)
XS, YS = SITE[0] + SPACING * np.arange(-6, 7), SITE[1] + SPACING * np.arange(-6, 7)
SPOTS = np.stack(np.meshgrid(XS, YS, indexing="ij"), -1)
LANE = (np.abs(SPOTS - SITE) < (0.25, 0.06)).all(2)  # it crosses whatever is buried
HIGHEST = 0.22  # m that a pile is taken to be, until it is felt
THINNEST = 0.046  # m: a piece whose top is lower lies on the ground
SAME, KEPT = 0.005, 0.7  # m within which a height is unchanged, and the weight that the past then keeps
LEAST_SKIN = 3.0  # cells; a forearm covers a dozen
AROUND = np.ones((3, 3), bool)
Cell = tuple[int, int]


class Site:
    """A cell is `fresh` if nothing near it has been moved since it was felt. Where a finger met nothing, its class
    vector is zero."""

    def __init__(self) -> None:
        self.heights, self.classes = np.zeros(LANE.shape), np.zeros((*LANE.shape, len(CLASSES)))
        self.known, self.fresh = np.zeros((2, *LANE.shape), bool)
        self._said = np.zeros_like(self.classes)
        self.failures = np.zeros(LANE.shape)
        self.evidence = np.zeros((*LANE.shape, len(CLASSES)))  # the class vector when each was last felt to be soft

    def record(self, cell: Cell, heights: Array, classes: Array) -> None:
        """What the rake felt with its middle finger on a cell. Its first finger is on the side of greater y."""
        under = cell[0], cell[1] + np.array([1, 0, -1])
        # One touch can mislead, so it is pooled with the last, if that seems to have met the same thing.
        same = (np.abs(heights - self.heights[under]) < SAME) & classes.any(1)
        self._said[under] = KEPT * self._said[under] * same[:, None] + classes
        self.heights[under] = heights
        self.classes[under] = self._said[under] / (self._said[under].sum(1, keepdims=True) + 1e-9)
        self.known[under] = self.fresh[under] = True
        self.evidence[self.soft] = self.classes[self.soft]
        self.evidence[under] *= ~(same & self.hard[under])[:, None]

    def within(self, centre: Array, radius: float) -> Array:
        return np.linalg.norm(SPOTS - centre, axis=2) < radius

    @property
    def hard(self) -> Array:
        return self.classes[..., DEBRIS] > 0.5

    @property
    def soft(self) -> Array:
        return self.classes.any(2) & ~self.hard

    @property
    def somebody(self) -> Array:
        """Where something that may be a person has been felt."""
        likely = self.evidence[..., PERSON] > 0.3
        return likely | (self.evidence.any(2) & LANE)

    def area(self) -> Array:
        """The cells that have to be clear."""
        return LANE | ndimage.binary_dilation(self.somebody, AROUND)

    def targets(self) -> Array:
        """Debris that may be lying on somebody. What is lower than the skin next to it lies beside them."""
        skin = np.where(self.somebody & self.soft, self.heights, np.inf)
        lowest = ndimage.minimum_filter(skin, footprint=AROUND, mode="constant", cval=np.inf)
        beside = np.isfinite(lowest) & (self.heights < lowest - 0.004) & ~self.somebody
        return self.hard & self.area() & (self.heights > THINNEST) & ~beside

    def ceiling(self, *spots: Array, margin: float) -> float:
        """The highest that anything is thought to be, near the way between some spots."""
        seen = np.where(self.known, self.heights, -1)
        nearby = ndimage.maximum_filter(seen, 3)
        guess = np.where(self.known, seen, np.where(nearby < 0, HIGHEST * LANE, nearby + 0.035 * LANE))
        inside = ((np.min(spots, 0) - margin < SPOTS) & (np.max(spots, 0) + margin > SPOTS)).all(2)
        return float(guess[inside].max(initial=0.05))

    def aside(self, spots: Array) -> Array:
        """How far spots are, towards greater y, from the line along which the person is thought to lie."""
        weights = self.somebody + 0.5 * self.targets() + 1e-3 * LANE
        line = np.polyfit(SPOTS[..., 0].ravel(), SPOTS[..., 1].ravel(), 1, w=weights.ravel())
        return spots[..., 1] - np.polyval(line, spots[..., 0])

    def away(self, spot: Array) -> Array:
        """The direction in which a piece at a spot soonest leaves the person."""
        near = SPOTS[self.somebody & self.within(spot, 0.09)]
        way = (spot - near.mean(0) if len(near) else np.zeros(2)) + np.array([0, 0.02]) * np.sign(self.aside(spot))
        return way / (np.linalg.norm(way) + 1e-9)

    def compute_class_shares(self) -> Array:
        """The mean class vector in the band where the person is thought to lie."""
        band = (np.abs(self.aside(SPOTS)) < 0.7 * SPACING) | self.somebody
        total = self.classes[band & (self.targets() | self.soft)].sum(0)
        return total / max(total.sum(), 1e-9)

    def anybody(self) -> bool:
        """Whether what was felt to be soft is, on the whole, a person."""
        totals = self.classes[self.soft & self.area()].sum(0)
        return bool(totals[PERSON] > max(LEAST_SKIN, 0.6 * totals[CLOTHES]))
