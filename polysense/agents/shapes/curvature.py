"""Estimating how a shape's sides curve from proprioception: from where they stopped the fingertips."""

from dataclasses import dataclass

import numpy as np

from polysense.agents.shapes.postures import locate_fingertips
from polysense.assets.objects.shapes.printed_shapes import SIZE
from polysense.assets.robots.shapes.human_hands import RADII
from polysense.core.arrays import Array

HALF_SIZE = SIZE / 2  # m, the unit of length in the fit


@dataclass(frozen=True)
class CurvatureConfig:
    """The tuning of `CurvatureEstimator`. Every value is assumed.

    Attributes:
        contact_error: m short of its target at which a fingertip is taken to be on the surface.
        max_offset: The fraction of the way to a side's edge within which a contact is used. Farther out, the edge's
            rounding would pass for convexity.
        min_alignment: The cosine between the pinch and the shape's axis above which a hand is squarely on two sides.
        unit_curvature: The quadratic coefficient, in half sizes, that counts as a concavity of 1.
        max_concavity: The estimates are clipped to this, each way.
        flatness_weight: The weight of the prior that a side is flat.
        half_gap_prior: h before anything is felt, in half sizes. It is under 1 because skin gives a little.
        half_gap_weight: The weight of that prior.
    """

    contact_error: float = 0.002
    max_offset: float = 0.75
    min_alignment: float = 0.95
    unit_curvature: float = 0.3
    max_concavity: float = 1.2
    flatness_weight: float = 0.3
    half_gap_prior: float = 0.96
    half_gap_weight: float = 20.0


class CurvatureEstimator:
    """Regularized least squares for a quadratic model of the gap between the thumb and a finger.

    Half the gap is h + Σ_b c[a, b] p[b]², where a is the shape's axis that the hand pinches along, and p is the
    fingertips' position in the shape's frame. The gap does not depend on where the shape's centre is.

    Attributes:
        curvatures: (3, 3) c, as the concavity of the sides that face along axis a, in the direction b.
    """

    config = CurvatureConfig()

    def __init__(self) -> None:
        config = self.config
        # The normal equations, whose unknowns are c's nine entries and then h.
        self._normal_matrix = np.diag([config.flatness_weight] * 9 + [config.half_gap_weight])
        self._normal_vector = np.r_[np.zeros(9), config.half_gap_weight * config.half_gap_prior]
        self.curvatures = np.zeros((3, 3))

    def update(self, targets: Array, joints: Array, shape_rotations: Array) -> None:
        """Add some control steps to the fit.

        Args:
            targets: (steps, 30) joint targets in rad or m.
            joints: (steps, 30) the positions that were reached.
            shape_rotations: (steps, 3, 3) the shape's orientation in the world.
        """
        config = self.config
        hand_rotations, tips = locate_fingertips(joints)
        _, target_tips = locate_fingertips(targets)
        hand_to_shape = shape_rotations.transpose(0, 2, 1)[:, None] @ hand_rotations
        positions = tips @ hand_to_shape.transpose(0, 1, 3, 2) / HALF_SIZE  # (steps, hands, digits, 3)
        alignments = np.abs(hand_to_shape[..., 2])  # of the pinch, with each of the shape's axes
        pinch_axes = np.eye(3)[alignments.argmax(2)][:, :, None]  # one-hot, (steps, hands, 1, 3)
        surface_heights = np.abs(positions * pinch_axes).sum(3) - np.array(RADII) / HALF_SIZE
        squared_offsets = (positions * (1 - pinch_axes)) ** 2

        usable = np.abs(tips[..., 2]) - np.abs(target_tips[..., 2]) > config.contact_error
        usable &= squared_offsets.max(3) < config.max_offset**2
        usable &= alignments.max(2, keepdims=True) > config.min_alignment
        # Each finger that touches while the thumb does gives one equation.
        step, hand, finger = np.nonzero(usable[..., 1:] & usable[..., :1])
        thumbs = step, hand, 0
        fingers = step, hand, finger + 1
        mean_offsets = (squared_offsets[thumbs] + squared_offsets[fingers]) / 2
        quadratic_terms = (pinch_axes[thumbs][:, :, None] * mean_offsets[:, None]).reshape(-1, 9)
        design = np.column_stack([quadratic_terms, np.ones(len(step))])
        gaps = surface_heights[thumbs] + surface_heights[fingers]

        self._normal_matrix += design.T @ design
        self._normal_vector += design.T @ gaps / 2
        coefficients = np.linalg.solve(self._normal_matrix, self._normal_vector)[:9].reshape(3, 3)
        self.curvatures = (coefficients / config.unit_curvature).clip(-config.max_concavity, config.max_concavity)

    @property
    def novelty(self) -> Array:
        """(3,) for each axis's pair of sides: 1 at first, and towards 0 once they have been felt in both directions."""
        information = np.diag(self._normal_matrix)[:9].reshape(3, 3)
        off_diagonal = information + 1e9 * np.eye(3)  # a side has no curvature along its own normal
        return self.config.flatness_weight / off_diagonal.min(1)

    @property
    def concavity(self) -> Array:
        """(3,) for each axis's pair of sides, in the direction in which they curve most. Convex is negative."""
        return self.curvatures[np.arange(3), np.abs(self.curvatures).argmax(1)]
