"""The field of a small source within a few lattice steps of it, where the lattice is too coarse to show it.

It is the sum of four terms, each a concentration x diffusivity / rate:

1. The source's own free field.
2. Its mirror image in the nearest wall, in the share to which that wall is broad. On a table these two are exact.
3. Whatever else confines it, such as a corner or a bowl. Gas that spreads through the solid angle W(r) falls off as
   dc/dr = -1 / (W r²), and W is found by casting rays.
4. A constant for everything farther away, which makes the sum agree with the lattice where both hold.
"""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, Record, Vector, inlined, kernel
from polysense.core.vectors import add_scaled, dot, row, to_world, vector
from polysense.sim.sensors.olfaction.lattice import Lattice, find_node_range, locate_node
from polysense.sim.sensors.olfaction.obstacles import MIN_MARCH, Walls, compute_clearance, has_line_of_sight
from polysense.sim.sensors.olfaction.open_diffusion import compute_free_field

INNER_STEPS = 2.0  # lattice steps from the source within which the lattice is not used
BLEND_STEPS = 1.5  # further steps over which it takes over
RAY_COUNT = 400
RADIUS_COUNT = 64  # at which the confinement is tabulated
GRADIENT_STEP = 1e-3  # m, of the finite differences that give a wall's normal


class NearField(NamedTuple):
    """One source's surroundings.

    Attributes:
        walls: The obstacles, without the source itself if it is one.
        inner_radius: Metres from the source's centre within which only this model is used.
        outer_radius: Metres beyond which only the lattice is. Zero for a source so large that the lattice resolves it.
        mirror: (4,) the nearest wall, as a unit normal n and an offset d. A point x is n . x + d above it.
        reflectance: The share of that plane that is really wall, from 0 to 1.
        confinement: (RADIUS_COUNT + 1,) the third term in 1/m, at even steps from the centre to `outer_radius`.
        background: The fourth term, in 1/m.
    """

    walls: Walls
    inner_radius: float
    outer_radius: float
    mirror: Array
    reflectance: float
    confinement: Array
    background: float


def fit_near_field(
    source: Record, pose: Array, walls: Walls, has_ground: bool, lattice: Lattice, lattice_field: Array
) -> NearField:
    """Survey a source's surroundings, and match the model to the lattice's solution.

    Args:
        source: A `SOURCE` record.
        pose: Its body's pose in the domain, (4, 4).
        walls: The obstacles, without the source itself.
        has_ground: Whether z = 0 is a wall too.
        lattice: The nodes.
        lattice_field: (nodes,) the source's solution on them, in 1/m.
    """
    extent = float(np.linalg.norm(source["patches"] - source["centre"], axis=1).max())
    if extent > INNER_STEPS * lattice.step:
        return NearField(walls, 0.0, 0.0, np.zeros(4), 0.0, np.zeros(RADIUS_COUNT + 1), 0.0)
    inner_radius = max(INNER_STEPS * lattice.step, extent + lattice.step)
    outer_radius = inner_radius + BLEND_STEPS * lattice.step
    centre = pose[:3, :3] @ source["centre"] + pose[:3, 3]
    true_walls = walls._replace(margins=np.minimum(walls.margins, 0.0))
    directions = _spread_directions()
    normal, height, ranges = _cast_rays(true_walls, has_ground, centre, directions, outer_radius)

    mirror_ranges = max(height, MIN_MARCH) / np.maximum(-directions @ normal, 1e-9)
    hits_mirror = mirror_ranges < outer_radius
    reflectance = float((ranges[hits_mirror] < outer_radius).mean()) if hits_mirror.any() else 0.0
    confinement = _integrate_confinement(ranges, outer_radius)
    confinement -= reflectance * _integrate_confinement(mirror_ranges, outer_radius)
    mirror = np.append(normal, height - normal @ centre)
    near = NearField(walls, inner_radius, outer_radius, mirror, reflectance, confinement, 0.0)

    lower, upper = find_node_range(lattice, np.array([centre - outer_radius, centre + outer_radius]))
    indices = np.mgrid[lower[0] : upper[0], lower[1] : upper[1], lower[2] : upper[2]].reshape(3, -1)
    nodes = np.asarray(np.ravel_multi_index(tuple(indices), tuple(lattice.counts)))
    return near._replace(background=_compute_mean_excess(near, source, pose, lattice, nodes, lattice_field))


def _spread_directions() -> Array:
    """(RAY_COUNT, 3) unit vectors that share the sphere evenly, on a Fibonacci spiral."""
    turns = np.arange(RAY_COUNT)
    z = 1 - (2 * turns + 1) / RAY_COUNT
    azimuth = turns * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z])


def _integrate_confinement(ranges: Array, outer_radius: float) -> Array:
    """How far walls at these ranges raise the field above the free one, counted inwards from `outer_radius`."""
    radius_step = outer_radius / RADIUS_COUNT
    radii = (np.arange(RADIUS_COUNT) + 0.5) * radius_step
    open_share = np.maximum((ranges > radii[:, None]).mean(1), 1 / RAY_COUNT)
    excess_gradient = (1 / open_share - 1) / (4 * np.pi * radii**2)
    return np.append(np.cumsum(excess_gradient[::-1])[::-1] * radius_step, 0.0)


@inlined
def _compute_height(walls: Walls, has_ground: bool, point: Vector) -> float:
    """The distance to the nearest wall or the ground."""
    clearance = compute_clearance(walls, point)
    return min(clearance, point[2]) if has_ground else clearance


@kernel
def _cast_rays(
    walls: Walls, has_ground: bool, centre: Array, directions: Array, max_range: float
) -> tuple[Array, float, Array]:
    """The nearest wall's normal and distance, and how far each ray goes before it meets any wall."""
    start = vector(centre)
    height = _compute_height(walls, has_ground, start)
    ranges = np.full(len(directions), np.inf)
    if height >= max_range:
        return np.array([0.0, 0.0, 1.0]), max_range, ranges
    normal = np.empty(3)
    for axis in range(3):
        along = (axis == 0, axis == 1, axis == 2)
        ahead = _compute_height(walls, has_ground, add_scaled(start, along, GRADIENT_STEP))
        behind = _compute_height(walls, has_ground, add_scaled(start, along, -GRADIENT_STEP))
        normal[axis] = ahead - behind
    normal /= max(np.sqrt(dot(normal, normal)), 1e-12)
    start = add_scaled(start, normal, max(MIN_MARCH - height, 0.0))  # a flat source may have sunk into its support
    for ray in range(len(directions)):
        travelled = 0.0
        while travelled < max_range:
            clearance = _compute_height(walls, has_ground, add_scaled(start, row(directions, ray), travelled))
            if clearance <= 0:
                ranges[ray] = travelled
                break
            travelled += max(clearance, MIN_MARCH)
    return normal, height, ranges


@kernel
def _compute_mean_excess(
    near: NearField, source: Record, pose: Array, lattice: Lattice, nodes: Array, lattice_field: Array
) -> float:
    """The lattice's field less the model's, averaged over the nodes at which the two are blended."""
    centre = to_world(pose, source.centre)
    excess = 0.0
    count = 0
    for node in nodes:
        position = locate_node(lattice, node)
        is_in_front = dot(near.mirror, position) + near.mirror[3] > 0
        if lattice_field[node] > 0 and is_in_front and 0 < weigh_near_field(near, centre, position) < 1:
            excess += lattice_field[node] - evaluate_near_field(near, source, pose, position)
            count += 1
    return excess / max(count, 1)


@inlined
def weigh_near_field(near: NearField, centre: Vector, point: Vector) -> float:
    """Give the model's weight against the lattice's at a point: 1 close by, and 0 far off or behind a wall.

    Args:
        near: The source's surroundings.
        centre: Where the source is now, in the domain.
        point: In the domain.
    """
    offset = add_scaled(point, centre, -1.0)
    distance = np.sqrt(dot(offset, offset))
    if distance >= near.outer_radius:
        return 0.0
    # Either end may lie within a wall's margin.
    if not (has_line_of_sight(near.walls, centre, point, True) or has_line_of_sight(near.walls, point, centre, True)):
        return 0.0
    return min((near.outer_radius - distance) / (near.outer_radius - near.inner_radius), 1.0)


@inlined
def evaluate_near_field(near: NearField, source: Record, pose: Array, point: Vector) -> float:
    """Compute concentration x diffusivity / rate, in 1/m.

    Args:
        near: The source's surroundings.
        source: A `SOURCE` record.
        pose: Where its body is now, (4, 4).
        point: In the domain, within `outer_radius` of the source's centre.
    """
    direct = compute_free_field(source, pose, point)
    height = dot(near.mirror, point) + near.mirror[3]
    image = compute_free_field(source, pose, add_scaled(point, near.mirror, -2 * height))
    reflected = near.reflectance * min(image, direct)  # past a table's edge, the image could be the nearer

    offset = add_scaled(point, to_world(pose, source["centre"]), -1.0)
    place = min(np.sqrt(dot(offset, offset)) / near.outer_radius, 1 - 1e-9) * RADIUS_COUNT
    entry = int(place)
    confinement = near.confinement[entry] + (place - entry) * (near.confinement[entry + 1] - near.confinement[entry])
    return max(direct + reflected + confinement + near.background, 0.0)
