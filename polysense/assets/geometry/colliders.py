"""The convex pieces that engines collide."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy.spatial import ConvexHull

from polysense.core.arrays import Array
from polysense.core.transforms import Point, pose

MOST_CORNERS = 120  # of one hull; PyBullet visits every corner in every query
MOST_HULLS = 24
NEARLY_CONVEX = 0.035  # one hull will do if it is nowhere farther from the mesh than this share of its size
THINNEST = 0.002  # share of its size that a flat hull is thickened to


@dataclass(frozen=True, eq=False)
class Collider:
    """A convex piece in its shape's frame.

    `size` is: for a hull, its corners (n, 3); a box, its half extents; a sphere, (radius,); a capsule,
    (radius, half the length of its straight part along z); a plane, nothing (it is z = 0, without end).
    """

    kind: Literal["hull", "box", "sphere", "capsule", "plane"]
    size: Array = field(default_factory=lambda: np.zeros(0))
    pose: Array = field(default_factory=lambda: np.eye(4))

    def placed(self, frame: Array, scale: float = 1.0) -> "Collider":
        """This piece scaled about the shape's origin, then moved by `frame`."""
        scaled = self.pose.copy()
        scaled[:3, 3] *= scale
        return replace(self, size=self.size * scale, pose=frame @ scaled)


def capsule(start: Point, end: Point, radius: float) -> Collider:
    """A capsule between the centres of its two ends."""
    x, y, z = along = np.subtract(end, start)
    rpy = (0, np.arctan2(x, z), 0) if y == 0 else (0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
    return Collider("capsule", np.array([radius, np.linalg.norm(along) / 2]), pose(np.add(start, end) / 2, rpy))


def hull_corners(points: Array, most: int = MOST_CORNERS) -> Array:
    """The corners that matter most to the convex hull of `points`, which may be flat."""
    centred = points - points.mean(0)
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    thinnest = THINNEST * np.ptp(points, axis=0).max()
    if np.ptp(centred @ normal) < thinnest / 2:
        points = np.concatenate([points + normal * thinnest / 2, points - normal * thinnest / 2])
    # Qhull adds the farthest point first (Q9), so stopping early (TA) keeps the best corners.
    return points[ConvexHull(points, qhull_options=f"Qt Q9 Q12 TA{most - 4}").vertices]


def decompose(vertices: Array, faces: Array) -> list[Array]:
    """Corners of hulls that together follow a mesh, concave or not."""
    import coacd
    import point_cloud_utils as pcu

    from polysense.assets.geometry.remeshing import refine, simplify

    whole = hull_corners(vertices)
    size = np.ptp(vertices, axis=0).max()
    probes = refine(whole, ConvexHull(whole).simplices, size / 20)[0]
    vertices, faces = simplify(vertices, faces, 3000)
    if pcu.closest_points_on_mesh(probes, vertices, faces)[0].max() < NEARLY_CONVEX * size:
        return [whole]
    coacd.set_log_level("off")
    pieces = coacd.run_coacd(
        coacd.Mesh(vertices, faces),
        threshold=0.06,
        max_convex_hull=MOST_HULLS,
        resolution=1000,
        mcts_nodes=8,
        mcts_iterations=30,
        mcts_max_depth=2,
    )
    return [hull_corners(corners, MOST_CORNERS // 2) for corners, _ in pieces if len(corners) >= 4] or [whole]
