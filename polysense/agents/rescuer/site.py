"""The rescuer's semantic height map: a grid of heights and class probabilities round the rough location.

A *mask* is a boolean array of the grid's shape. Debris is *hard*, and every other class is *soft*.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from polysense.agents.rescuer.postures import RAKE_SPACING
from polysense.core.arrays import Array
from polysense.envs.star_nose.rubble.pile import SITE

CLASSES = ("clothes", "debris", "mouse", "person")
CLOTHES = CLASSES.index("clothes")
DEBRIS = CLASSES.index("debris")
PERSON = CLASSES.index("person")

GRID_XS = SITE[0] + RAKE_SPACING * np.arange(-6, 7)  # m
GRID_YS = SITE[1] + RAKE_SPACING * np.arange(-6, 7)  # m
CELL_CENTRES = np.stack(np.meshgrid(GRID_XS, GRID_YS, indexing="ij"), -1)  # (xs, ys, 2) in m
LANE_HALF_SIZE = (0.25, 0.06)  # m along x and y; assumed
SEARCH_LANE = (np.abs(CELL_CENTRES - SITE) < LANE_HALF_SIZE).all(2)  # a mask that crosses whatever is buried
NEIGHBOURHOOD = np.ones((3, 3), bool)

Cell = tuple[int, int]  # indices along x and y


@dataclass(frozen=True)
class MappingConfig:
    """The tuning of `Site`. Every value is assumed.

    Attributes:
        max_pile_height: m that the search lane is taken to be, far from any probed cell.
        unprobed_step: m higher than its highest probed neighbour that a cell in the lane is taken to be.
        min_ceiling: m, the least that `estimate_ceiling` gives.
        same_height: m within which a second probe of a cell is taken to have met the same thing.
        memory: The weight that the earlier probes then keep.
        debris_probability: Above which a cell is hard.
        person_probability: Above which a cell outside the search lane may be a person.
        min_debris_height: m. A piece whose top is lower lies on the ground.
        beside_margin: m below the skin next to it at which debris lies beside the person, and not on them.
        piece_height_range: m from a cell's height within which another may be the same piece.
        piece_radius: m from it, likewise.
        debris_weight: Of a cell of debris in fitting the person's axis. A cell of the person has 1.
        lane_weight: Of any cell in the search lane, likewise.
        band_half_width: m from that axis within which cells count towards the burial degree.
        escape_radius: m within which the person's cells set the direction in which a piece is removed.
        escape_bias: m that are added to that direction, away from the person's axis.
        min_person_cells: The summed probability needed to report a person. A forearm covers a dozen cells.
        min_person_to_clothes: The least ratio of that sum to the one for clothes.
    """

    max_pile_height: float = 0.22
    unprobed_step: float = 0.035
    min_ceiling: float = 0.05
    same_height: float = 0.005
    memory: float = 0.7
    debris_probability: float = 0.5
    person_probability: float = 0.3
    min_debris_height: float = 0.046
    beside_margin: float = 0.004
    piece_height_range: float = 0.022
    piece_radius: float = 0.1
    debris_weight: float = 0.5
    lane_weight: float = 1e-3
    band_half_width: float = 0.7 * RAKE_SPACING
    escape_radius: float = 0.09
    escape_bias: float = 0.02
    min_person_cells: float = 3.0
    min_person_to_clothes: float = 0.6


def select_cells_near(centre: Array, radius: float) -> Array:
    """Select a disc of the grid.

    Args:
        centre: (2,) x and y in m.
        radius: m.

    Returns:
        A mask.
    """
    return np.linalg.norm(CELL_CENTRES - centre, axis=2) < radius


def find_best_cell(scores: Array) -> Cell:
    """Find the maximum of a map.

    Args:
        scores: One for each cell of the grid.

    Returns:
        The first cell with the highest.
    """
    return divmod(int(scores.argmax()), len(GRID_YS))


class Site:
    """What the rescuer believes of the pile.

    Args:
        config: The tuning.

    Attributes:
        heights: (xs, ys) in m.
        class_probabilities: (xs, ys, classes). They are all zero where a finger met nothing.
        probed: The mask of cells that have ever been probed.
        fresh: The mask of cells near which nothing has been moved since they were probed.
        failures: (xs, ys) failed grasps near each cell, since the last success there.
    """

    def __init__(self, config: MappingConfig | None = None) -> None:
        self._config = config or MappingConfig()
        shape = SEARCH_LANE.shape
        self.heights = np.zeros(shape)
        self.class_probabilities = np.zeros((*shape, len(CLASSES)))
        self.probed = np.zeros(shape, bool)
        self.fresh = np.zeros(shape, bool)
        self.failures = np.zeros(shape)
        self._pooled_votes = np.zeros_like(self.class_probabilities)
        self._soft_evidence = np.zeros_like(self.class_probabilities)  # from when each cell was last found soft

    @property
    def hard(self) -> Array:
        """The mask of cells whose top is debris."""
        return self.class_probabilities[..., DEBRIS] > self._config.debris_probability

    @property
    def soft(self) -> Array:
        """The mask of cells whose top is something else."""
        return self.class_probabilities.any(2) & ~self.hard

    @property
    def possible_person(self) -> Array:
        """The mask of cells where something that may be a person has been felt, even if it is now covered."""
        likely = self._soft_evidence[..., PERSON] > self._config.person_probability
        return likely | (self._soft_evidence.any(2) & SEARCH_LANE)

    @property
    def area_to_clear(self) -> Array:
        """The mask of the search lane, and of the cells on and next to a possible person."""
        return SEARCH_LANE | ndimage.binary_dilation(self.possible_person, NEIGHBOURHOOD)

    def record(self, cell: Cell, heights: Array, class_probabilities: Array) -> None:
        """Add one probe of the rake, whose first finger is on the side of greater y.

        Args:
            cell: The cell under the middle finger.
            heights: (3,) what each finger found, in m.
            class_probabilities: (3, classes), with zeros for a finger that met nothing.
        """
        cells = cell[0], cell[1] + np.array([1, 0, -1])
        # One touch can mislead, so it is pooled with the last, if that seems to have met the same thing.
        unchanged = (np.abs(heights - self.heights[cells]) < self._config.same_height) & class_probabilities.any(1)
        votes = self._config.memory * self._pooled_votes[cells] * unchanged[:, None] + class_probabilities
        self._pooled_votes[cells] = votes
        self.class_probabilities[cells] = votes / (votes.sum(1, keepdims=True) + 1e-9)
        self.heights[cells] = heights
        self.probed[cells] = True
        self.fresh[cells] = True

        soft = self.soft
        self._soft_evidence[soft] = self.class_probabilities[soft]
        misjudged = unchanged & self.hard[cells]  # what seemed soft has turned out to be debris
        self._soft_evidence[cells] *= ~misjudged[:, None]

    def find_covering_debris(self) -> Array:
        """Find the debris that may be lying on somebody. What is lower than the skin next to it lies beside them.

        Returns:
            A mask.
        """
        person = self.possible_person
        skin_heights = np.where(person & self.soft, self.heights, np.inf)
        nearby_skin = ndimage.minimum_filter(skin_heights, footprint=NEIGHBOURHOOD, mode="constant", cval=np.inf)
        beside = np.isfinite(nearby_skin) & (self.heights < nearby_skin - self._config.beside_margin) & ~person
        return self.hard & self.area_to_clear & (self.heights > self._config.min_debris_height) & ~beside

    def segment_piece(self, cell: Cell) -> Array:
        """Find the connected cells that seem to be one piece of debris.

        Args:
            cell: A cell on the piece.

        Returns:
            A mask.
        """
        level = np.abs(self.heights - self.heights[cell]) < self._config.piece_height_range
        near = select_cells_near(CELL_CENTRES[cell], self._config.piece_radius)
        components, _ = ndimage.label(self.hard & level & near, NEIGHBOURHOOD)
        return components == components[cell]

    def estimate_ceiling(self, *positions: Array, margin: float) -> float:
        """Estimate the highest that anything is, near the way between some positions.

        Args:
            *positions: Each (2,) x and y in m.
            margin: m by which their bounding box is grown.

        Returns:
            A height in m.
        """
        config = self._config
        probed_heights = np.where(self.probed, self.heights, -1)
        neighbours = ndimage.maximum_filter(probed_heights, 3)  # negative where none has been probed
        guesses = np.where(
            neighbours < 0, config.max_pile_height * SEARCH_LANE, neighbours + config.unprobed_step * SEARCH_LANE
        )
        heights = np.where(self.probed, self.heights, guesses)
        lower_corner = np.min(positions, axis=0) - margin
        upper_corner = np.max(positions, axis=0) + margin
        inside = ((lower_corner < CELL_CENTRES) & (upper_corner > CELL_CENTRES)).all(2)
        return float(heights[inside].max(initial=config.min_ceiling))

    def choose_escape_direction(self, position: Array) -> Array:
        """Choose the direction in which a piece soonest leaves the person.

        Args:
            position: (2,) the piece's x and y in m.

        Returns:
            (2,) a unit vector.
        """
        nearby = CELL_CENTRES[self.possible_person & select_cells_near(position, self._config.escape_radius)]
        direction = position - nearby.mean(0) if len(nearby) else np.zeros(2)
        direction[1] += self._config.escape_bias * np.sign(self._measure_lateral_offsets(position))
        return direction / (np.linalg.norm(direction) + 1e-9)

    def compute_class_shares(self) -> Array:
        """Average the class probabilities over the band where the person is thought to lie.

        Returns:
            (classes,) fractions, of which debris's is the estimated burial degree. Zeros if nothing was felt there.
        """
        near_axis = np.abs(self._measure_lateral_offsets(CELL_CENTRES)) < self._config.band_half_width
        counted = (near_axis | self.possible_person) & (self.find_covering_debris() | self.soft)
        totals = self.class_probabilities[counted].sum(0)
        return totals / max(totals.sum(), 1e-9)

    def contains_person(self) -> bool:
        """Decide whether anybody is there.

        Returns:
            Whether what was felt to be soft is, on the whole, a person.
        """
        totals = self.class_probabilities[self.soft & self.area_to_clear].sum(0)
        needed = max(self._config.min_person_cells, self._config.min_person_to_clothes * totals[CLOTHES])
        return bool(totals[PERSON] > needed)

    def _measure_lateral_offsets(self, positions: Array) -> Array:
        """Return how far positions (..., 2) are, towards greater y, from a line fitted to where the person lies."""
        config = self._config
        weights = self.possible_person + config.debris_weight * self.find_covering_debris()
        weights += config.lane_weight * SEARCH_LANE
        axis = np.polyfit(CELL_CENTRES[..., 0].ravel(), CELL_CENTRES[..., 1].ravel(), 1, w=weights.ravel())
        return positions[..., 1] - np.polyval(axis, positions[..., 0])
