"""What the fingers have felt of how a shape's sides curve, from where they were stopped."""

import numpy as np

from polysense.agents.shapes.postures import fingertips
from polysense.assets.objects.shapes.printed_shapes import SIZE
from polysense.assets.robots.shapes.human_hands import RADII
from polysense.core.arrays import Array

STOPPED = 0.002  # m short of its aim, at which a fingertip is taken to be on the surface
INNER = 0.75  # of the way to the edge; farther out, the rounding would pass for a bulge
DEEPEST = 0.3  # the curvature that counts as a hollowness of 1, in units of half the size
SQUARE = 0.95  # the cosine within which a hand is squarely on a pair of sides
GAP = 0.96  # h before anything is felt: skin gives a little
DOUBT = 0.3  # how strongly an unfelt side is taken to be flat


class Feel:
    """Least squares for: half the gap between thumb and finger = h + the sum over b of curves[a, b] x place[b]²,
    where a is the axis that the hand pinches. The gap does not depend on where the shape's centre is."""

    def __init__(self) -> None:
        self._squares, self._sums = np.diag([DOUBT] * 9 + [20.0]), np.r_[np.zeros(9), 20 * GAP]
        self.curves = np.zeros((3, 3))  # hollowness of the sides that face along a, in the direction b

    def add(self, aims: Array, joints: Array, lying: Array) -> None:
        """From some steps' joint targets, the angles that were reached, and the shape's rotations."""
        (frames, tips), aimed = fingertips(joints), fingertips(aims)[1]
        into = lying.transpose(0, 2, 1)[:, None] @ frames
        places, axes = tips @ into.transpose(0, 1, 3, 2) / (SIZE / 2), np.abs(into[..., 2]).argmax(2)
        facing = np.eye(3)[axes][:, :, None]
        heights, across = np.abs(places * facing).sum(3) - np.array(RADII) / (SIZE / 2), (places * (1 - facing)) ** 2
        on = (np.abs(tips[..., 2]) - np.abs(aimed[..., 2]) > STOPPED) & (across.max(3) < INNER**2)
        on &= np.abs(into[..., 2]).max(2, keepdims=True) > SQUARE
        step, hand, finger = np.nonzero(on[..., 1:] & on[..., :1])
        spread = (across[step, hand, 0] + across[step, hand, finger + 1]) / 2
        rows = np.column_stack([(facing[step, hand, 0, :, None] * spread[:, None]).reshape(-1, 9), np.ones(len(step))])
        self._squares += rows.T @ rows
        self._sums += rows.T @ (heights[step, hand, 0] + heights[step, hand, finger + 1]) / 2
        self.curves = (np.linalg.solve(self._squares, self._sums)[:9].reshape(3, 3) / DEEPEST).clip(-1.2, 1.2)

    @property
    def unfamiliar(self) -> Array:
        """For each axis's pair of sides: 1 at first, and towards 0 once they have been felt both ways."""
        return DOUBT / (np.diag(self._squares)[:9].reshape(3, 3) + 1e9 * np.eye(3)).min(1)

    @property
    def hollowness(self) -> Array:
        """Of each axis's pair of sides, in the direction that they curve most."""
        return self.curves[np.arange(3), np.abs(self.curves).argmax(1)]
