"""The fixed bodies that gas cannot cross."""

from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array, Vector, inlined, lean
from polysense.core.transforms import transform_points
from polysense.core.vectors import add_scaled, dot, row, to_local
from polysense.sim.physics.world import World
from polysense.sim.sensors.surfaces import pack_sdfs, signed_distance


class Walls(NamedTuple):
    """Obstacles, for kernels."""

    grids: Array
    values: Array
    poses: Array
    spheres: Array  # round each: x, y, z and radius


def obstacle_bodies(world: World) -> list[int]:
    scene = world.scene
    return [scene.body(i) for i, each in enumerate(scene.placements) if each.fixed and not each.is_ground]


def walls_of(world: World) -> Walls:
    bodies = obstacle_bodies(world)
    grids, values = pack_sdfs(world.layout, bodies)
    boxes = np.reshape(
        [transform_points(world.poses[body], world.scene.placement(body).object.corners) for body in bodies], (-1, 8, 3)
    )
    radii = np.linalg.norm(boxes[:, 0] - boxes[:, 7], axis=1) / 2
    return Walls(grids[bodies], values, world.poses[bodies], np.column_stack([boxes.mean(1), radii]))


@inlined
def clearance(walls: Walls, point: Vector) -> float:
    """The distance to the nearest wall, or less if it is far. Walls are thickened, so that the thinnest seals."""
    least = np.inf
    for i in range(len(walls.grids)):
        grid, apart, radius = walls.grids[i], add_scaled(point, row(walls.spheres, i), -1.0), walls.spheres[i, 3]
        gap = np.sqrt(dot(apart, apart)) - radius
        if gap < radius / 2:
            gap = signed_distance(grid, walls.values, to_local(walls.poses[i], point))
        least = min(least, gap - 0.6 * grid.step)
    return least


@lean
def in_sight(walls: Walls, start: Vector, end: Vector, lenient: bool) -> bool:
    """Whether a straight line meets no wall. If `lenient`, it may start on a wall's face and lead away."""
    way = add_scaled(end, start, -1.0)
    length, gone = np.sqrt(dot(way, way)) + 1e-12, 0.0
    room = clearance(walls, start)
    floor = min(room, 0.0) - 1e-5 if lenient else 0.0
    while room > floor:
        if gone + max(room, 0.0) >= length:
            return True
        gone = min(gone + max(room, 2e-4), length)
        room = clearance(walls, add_scaled(start, way, gone / length))
    return False
