"""The fixed bodies that gas cannot cross, and a lattice of the air between them."""

from typing import Any, NamedTuple

import numpy as np

from polysense.arrays import Array, Vector, inlined, kernel, lean
from polysense.assets.remeshing import lattice
from polysense.errors import PolysenseError
from polysense.geometry import moved
from polysense.sim.surfaces import distance, distance_grids
from polysense.sim.vectors import dot, plus, row, to_local
from polysense.sim.world import World

NODES = 40_000


class Walls(NamedTuple):
    """Obstacles, for kernels."""

    grids: Array
    values: Array
    poses: Array


def obstacle_bodies(world: World) -> list[int]:
    scene = world.scene
    return [scene.body(i) for i, each in enumerate(scene.placements) if each.fixed and not each.is_ground]


def walls_of(world: World) -> Walls:
    bodies = obstacle_bodies(world)
    grids, values = distance_grids(world.scene, bodies)
    return Walls(grids[bodies], values, world.poses[bodies])


@lean
def clearance(walls: Walls, point: Vector) -> float:
    """The distance to the nearest wall. Walls are a little thickened, so that the thinnest still seals."""
    least = np.inf
    for i in range(len(walls.grids)):
        grid = walls.grids[i]
        least = min(least, distance(grid, walls.values, to_local(walls.poses[i], point)) - 0.6 * grid.step)
    return least


@lean
def in_sight(walls: Walls, start: Vector, end: Vector, lenient: bool) -> bool:
    """Whether a straight line meets no wall. If `lenient`, it may start on a wall's face and lead away."""
    way = plus(end, start, -1.0)
    length, gone = np.sqrt(dot(way, way)) + 1e-12, 0.0
    room = clearance(walls, start)
    floor = min(room, 0.0) - 1e-5 if lenient else 0.0
    while room > floor:
        if gone + max(room, 0.0) >= length:
            return True
        gone = min(gone + max(room, 2e-4), length)
        room = clearance(walls, plus(start, way, gone / length))
    return False


@kernel
def _open_edges(walls: Walls, points: Array, ends: Array) -> Array:
    return np.array([in_sight(walls, row(points, a), row(points, b), False) for a, b in ends])


@inlined
def cell_of(point: Vector, low: Array, step: float, counts: Array) -> tuple[int, Vector]:
    """The first node of the lattice cell nearest a point, and how far through that cell the point is."""
    x = min(max((point[0] - low[0]) / step, 0.0), counts[0] - 1.000001)
    y = min(max((point[1] - low[1]) / step, 0.0), counts[1] - 1.000001)
    z = min(max((point[2] - low[2]) / step, 0.0), counts[2] - 1.000001)
    return (int(x) * counts[1] + int(y)) * counts[2] + int(z), (x % 1, y % 1, z % 1)


@inlined
def corner_of(first: int, shares: Vector, corner: int, counts: Array) -> tuple[int, float]:
    """One of a cell's eight nodes, and its trilinear weight."""
    i, j, k = corner >> 2, corner >> 1 & 1, corner & 1
    weight = (shares[0] if i else 1 - shares[0]) * (shares[1] if j else 1 - shares[1])
    return first + (i * counts[1] + j) * counts[2] + k, weight * (shares[2] if k else 1 - shares[2])


class AirLattice:
    """Nodes round the obstacles, the sources and the robot, joined wherever no wall lies between them.

    A gap narrower than `step` may be taken as closed.
    """

    def __init__(self, world: World) -> None:
        from scipy import sparse

        scene, self.walls = world.scene, walls_of(world)
        grounds = [scene.body(i) for i, each in enumerate(scene.placements) if each.is_ground]
        self.ground = bool(grounds)
        spots = np.concatenate(
            [
                moved(world.poses[body], solid.corners)
                for body, solid in enumerate(scene.solids)
                if solid and body not in grounds
            ]
        )
        margin = 0.25 * np.ptp(spots, axis=0).max()
        low, high = spots.min(0) - margin, spots.max(0) + margin
        low[2] = 0.0 if self.ground else low[2]
        self.step = float(np.cbrt((high - low).prod() / NODES))
        self.low, self.counts = (low + self.step / 2, np.maximum(np.ceil((high - low) / self.step), 3).astype(int))
        self.points = lattice(self.low, self.step, self.counts)
        numbers = np.arange(len(self.points)).reshape(self.counts)
        along = [np.moveaxis(numbers, axis, 0) for axis in range(3)]
        ends = np.concatenate([np.column_stack([each[:-1].ravel(), each[1:].ravel()]) for each in along])
        self.edges = ends[_open_edges(self.walls, self.points, ends)]
        # Each node on the outside, with the way out; the ground is closed.
        faces = [
            (along[axis][end].ravel(), sign * np.eye(3)[axis]) for axis in range(3) for end, sign in ((0, -1), (-1, 1))
        ]
        self.faces = [face for face in faces if not (self.ground and face[1][2] < 0)]
        links = sparse.coo_matrix((np.ones(len(self.edges)), self.edges.T), (len(self.points),) * 2)
        self.laplacian = sparse.csgraph.laplacian((links + links.T).tocsr()).tocsr()
        region = sparse.csgraph.connected_components(links, directed=False)[1]
        self.sealed = ~np.isin(region, region[np.concatenate([nodes for nodes, _ in self.faces])])

    def solver(self, leaks: Array) -> Any:
        """A function that solves (laplacian + leaks) x = b."""
        import pyamg
        from scipy import sparse

        matrix = (self.laplacian + sparse.diags(leaks)).tocsr()
        levels = pyamg.ruge_stuben_solver(matrix, coarse_solver="splu")

        def solve(load: Array) -> Array:
            found = levels.solve(load, tol=1e-8, accel="cg", maxiter=200)
            if np.linalg.norm(matrix @ found - load) > 1e-5 * np.linalg.norm(load):
                raise PolysenseError("the gas field among these obstacles did not converge")
            return found

        return solve
