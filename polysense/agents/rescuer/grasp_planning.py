"""Sampling-based planning of a top-down caging grasp, on the rescuer's height map.

Positions in the plane are complex numbers here.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polysense.agents.rescuer.postures import CAGE_CLOSED, CAGE_OPEN, MIDDLE_FINGER, THUMB
from polysense.agents.rescuer.site import CELL_CENTRES, Cell, Site
from polysense.core.arrays import Array


@dataclass(frozen=True)
class GraspPlanningConfig:
    """The tuning of `plan_grasp`. Every value is assumed. Scores and costs are in m of room for the fingertips.

    Attributes:
        candidates: Random grasps from which one is chosen.
        position_spread: m, the standard deviation of their offsets from the piece's middle.
        max_closure: The greatest fraction of its way that the cage may start closed.
        height_scale: m below the target cell over which a cell's weight in the piece's middle falls by a factor of e.
        distance_scale: m from the target cell, likewise.
        unknown_height: m that a cell which has not been probed is taken to be.
        untouched_margin: m below the lowest that a finger got that a cell is taken to be, if the finger met nothing.
        obstacle_radius: m from the piece within which cells are obstacles.
        cone_radius: m, the flat top of the cone of rubble that each obstacle stands for.
        cone_slope: That cone's fall for each m farther out.
        min_room: m, the least room below the piece's top that is scored.
        max_room: m, the most.
        mean_room_weight: The weight of the fingertips' mean room. That of the least is 1.
        offset_cost: For each m off the piece's middle.
        yaw_cost: For each rad that the hand has to turn.
        closure_cost: For starting wholly closed.
        score_noise: The standard deviation of noise on the scores.
        noise_per_failure: How much that grows with each failure at the cell, so that it tries other grasps.
    """

    candidates: int = 400
    position_spread: float = 0.015
    max_closure: float = 0.45
    height_scale: float = 0.03
    distance_scale: float = 0.1
    unknown_height: float = 0.05
    untouched_margin: float = 0.02
    obstacle_radius: float = 0.2
    cone_radius: float = 0.02
    cone_slope: float = 2.5
    min_room: float = -0.03
    max_room: float = 0.05
    mean_room_weight: float = 0.3
    offset_cost: float = 0.9
    yaw_cost: float = 0.002
    closure_cost: float = 0.02
    score_noise: float = 0.001
    noise_per_failure: float = 0.002


class Grasp(NamedTuple):
    """Where to bring the cage down.

    Attributes:
        centre: (2,) the hand's x and y, in m.
        yaw: The hand's yaw in rad.
        closure: The fraction of its way that the cage starts closed.
        top: The height of the piece's top, in m.
    """

    centre: Array
    yaw: float
    closure: float
    top: float


def plan_grasp(
    site: Site, cell: Cell, collisions: list[Array], yaw: float, rng: np.random.Generator, config: GraspPlanningConfig
) -> Grasp:
    """Of many random grasps, choose the one that is best centred and whose fingertips have most room to go down.

    Args:
        site: The map.
        cell: A cell on the piece.
        collisions: Points, each (3,) in m, that earlier tries ran into.
        yaw: The hand's present yaw in rad.
        rng: Draws the candidates.
        config: The tuning.

    Returns:
        The best candidate.
    """
    piece = site.segment_piece(cell)
    heights = site.heights[piece]
    distances = np.linalg.norm(CELL_CENTRES[piece] - CELL_CENTRES[cell], axis=1)
    weights = np.exp((heights - site.heights[cell]) / config.height_scale - distances / config.distance_scale)
    middle = np.average(CELL_CENTRES[piece], axis=0, weights=weights)
    top = float(np.average(heights, weights=weights))

    offsets = rng.normal(0, config.position_spread, (config.candidates, 2))
    yaws = rng.uniform(-np.pi, np.pi, config.candidates)
    closures = rng.uniform(0, config.max_closure, config.candidates)
    local_tips = _to_complex(CAGE_OPEN + closures[:, None, None] * (CAGE_CLOSED - CAGE_OPEN))
    headings = np.exp(1j * yaws)
    # The piece goes midway between the thumb and the middle finger.
    pinch_span = (local_tips[:, MIDDLE_FINGER] + local_tips[:, THUMB]).real
    hand_positions = _to_complex(middle + offsets) - headings * pinch_span / 2
    tips = local_tips * headings[:, None] + hand_positions[:, None]

    obstacles = _collect_obstacles(site, collisions, middle, config)
    separations = np.abs(tips[..., None] - _to_complex(obstacles))  # (candidates, digits, obstacles)
    landing_heights = (obstacles[:, 2] - config.cone_slope * (separations - config.cone_radius).clip(0)).max(2)
    room = (top - landing_heights).clip(config.min_room, config.max_room)

    scores = room.min(1) + config.mean_room_weight * room.mean(1)
    scores -= config.offset_cost * np.linalg.norm(offsets, axis=1)
    scores -= config.yaw_cost * np.abs(yaws - yaw)
    scores -= config.closure_cost * closures
    scores += rng.normal(0, config.score_noise + config.noise_per_failure * site.failures[cell], config.candidates)
    best = scores.argmax()
    centre = np.array([hand_positions[best].real, hand_positions[best].imag])
    return Grasp(centre, float(yaws[best]), float(closures[best]), top)


def _collect_obstacles(site: Site, collisions: list[Array], middle: Array, config: GraspPlanningConfig) -> Array:
    """Return (n, 3) points on top of the pile near `middle`."""
    untouched = ~site.class_probabilities.any(2)
    heights = np.where(site.probed, site.heights - config.untouched_margin * untouched, config.unknown_height)
    cell_tops = np.column_stack([CELL_CENTRES.reshape(-1, 2), heights.ravel()])
    points = np.vstack([cell_tops, *collisions])
    return points[np.linalg.norm(points[:, :2] - middle, axis=1) < config.obstacle_radius]


def _to_complex(points: Array) -> Array:
    return points[..., 0] + 1j * points[..., 1]
