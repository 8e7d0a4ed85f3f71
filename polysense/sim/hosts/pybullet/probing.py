"""Measuring with rays the collision shapes that PyBullet will not describe. A ray test changes nothing in a client."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from polysense.assets import primitives
from polysense.core.arrays import Array
from polysense.core.transforms import CORNERS, transform_points
from polysense.sim.hosts.geoms import PLANE_THICKNESS, Mesh, close_height_field, convex_hull
from polysense.sim.hosts.pybullet.records import BASE, UNKNOWN_FILE, BodyRecord, LinkRecord, make_pose
from polysense.sim.pybullet_library import bullet

TERRAIN_SAMPLES = 128  # rays along each side of a terrain
_FINGERPRINT_SAMPLES = 6  # likewise, to notice that it has changed
_HULL_RINGS = 24  # of the sphere from which rays are cast at a convex shape
_BATCH = 1024  # rays in one call, which is within every platform's limit
_MOST_HITS = 32  # along one ray, among which the link's is looked for
_EMPTY = 0.004  # m: the bounding box of a link that has no collision shape is smaller
_CLEARANCE = 0.01  # m outside the bounding box at which rays begin and end
_INSET = 1e-6  # share of a terrain's width by which the outermost rays are inside its edge
DECIMALS = 7  # of a metre that are kept, so that rounding makes no new shape


def read_bounds(client: int, link: LinkRecord, pose: Array) -> Array:
    """The lower and upper corners, (2, 3) in metres, of a box that holds a link's collision shapes.

    Args:
        client: The client's id.
        link: The link.
        pose: (4, 4): the frame, in the world, along whose axes and from whose origin the box is measured.
    """
    lower, upper = np.array(bullet.getAABB(link.body, link.link, client))
    corners = transform_points(np.linalg.inv(pose), lower + CORNERS * (upper - lower))
    return np.array([corners.min(0), corners.max(0)])


def has_collider(client: int, link: LinkRecord) -> bool:
    """Whether a link has any collision shape, by the size of its bounding box.

    Args:
        client: The client's id.
        link: The link.
    """
    return np.ptp(bullet.getAABB(link.body, link.link, client), axis=0).max() > _EMPTY


def is_terrain(link: LinkRecord) -> bool:
    """Whether a link is a fixed height field, or a fixed concave mesh that PyBullet has no file for.

    Args:
        link: Any link.
    """
    if link.link != BASE or link.dynamics.mass > 0:
        return False
    if any(visual.type == bullet.GEOM_HEIGHTFIELD for visual in link.visuals):
        return True
    return any(
        shape.file == UNKNOWN_FILE and not hull for shape, hull in zip(link.colliders or (), link.hulls, strict=True)
    )


def fingerprint_terrains(client: int, bodies: Sequence[BodyRecord]) -> list[bytes]:
    """A few points of each terrain, since nothing else shows that its heights have been replaced.

    Args:
        client: The client's id.
        bodies: Its bodies.
    """
    terrains = [link for body in bodies for link in body.links[:1] if is_terrain(link)]
    return [_sample_heights(client, link, _FINGERPRINT_SAMPLES).tobytes() for link in terrains]


def probe_terrain(client: int, link: LinkRecord) -> Mesh | None:
    """A base's upper surface as a closed height field in its inertial frame, or None if no ray meets it.

    Args:
        client: The client's id.
        link: The base.
    """
    points = _sample_heights(client, link, TERRAIN_SAMPLES)
    is_missed = np.isnan(points[..., 2])
    if is_missed.all():
        return None
    nearest_hit = ndimage.distance_transform_edt(is_missed, return_distances=False, return_indices=True)
    points[..., 2] = points[..., 2][tuple(nearest_hit)]
    return close_height_field(points, points[..., 2].min() - PLANE_THICKNESS)


def probe_hull(client: int, link: LinkRecord, pose: Array) -> Mesh:
    """The convex hull of a link's collision shapes, margins included. It is their bounding box if no ray meets them.

    Args:
        client: The client's id.
        link: The link.
        pose: (4, 4): the frame, in the world, to give the hull in.
    """
    bounds = read_bounds(client, link, pose)
    centre = bounds.mean(0)
    half_extents = bounds[1] - centre
    starts = centre + primitives.sphere_points(_HULL_RINGS) * (np.sqrt(3) * half_extents + _CLEARANCE)
    hits = _cast_rays(client, link, pose, starts, 2 * centre - starts)
    hits = hits[~np.isnan(hits[:, 0])]
    return convex_hull(hits if len(hits) >= len(CORNERS) else bounds[0] + 2 * CORNERS * half_extents)


def _sample_heights(client: int, link: LinkRecord, samples: int) -> Array:
    """(samples, samples, 3) points of a base's upper surface, in its inertial frame. z is NaN where there is none."""
    pose = make_pose(*bullet.getBasePositionAndOrientation(link.body, client))
    lower, upper = read_bounds(client, link, pose)
    shares = np.linspace(_INSET, 1 - _INSET, samples)
    x, y = np.meshgrid(*(lower[axis] + shares * (upper[axis] - lower[axis]) for axis in range(2)))
    starts = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, upper[2] + _CLEARANCE)])
    ends = np.column_stack([starts[:, :2], np.full(x.size, lower[2] - _CLEARANCE)])
    heights = _cast_rays(client, link, pose, starts, ends)[:, 2]
    return np.stack([x, y, heights.reshape(x.shape)], -1).round(DECIMALS)


def _cast_rays(client: int, link: LinkRecord, pose: Array, starts: Array, ends: Array) -> Array:
    """Where each ray first meets one link, whatever else is in its way, or NaN. All points are in the frame `pose`."""
    world_starts = transform_points(pose, starts)
    world_ends = transform_points(pose, ends)
    fractions = np.full(len(starts), np.nan)
    for first in range(0, len(starts), _BATCH):
        rays = np.arange(first, min(first + _BATCH, len(starts)))
        for number in range(_MOST_HITS):  # a ray's hits come in no order
            hits = bullet.rayTestBatch(
                world_starts[rays].tolist(), world_ends[rays].tolist(), reportHitNumber=number, physicsClientId=client
            )
            found = [
                fraction if (body, index) == (link.body, link.link) else np.nan for body, index, fraction, *_ in hits
            ]
            fractions[rays] = np.fmin(fractions[rays], found)
            rays = rays[[body >= 0 for body, *_ in hits]]
            if not len(rays):
                break
    return (starts + fractions[:, None] * (ends - starts)).round(DECIMALS)
