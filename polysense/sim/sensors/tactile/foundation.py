"""The pressure distribution under a force: an elastic (Winkler) foundation between a skin and a body's true surface.

    p(x) = K(a) max(0, depth - gap(x)),  with depth such that p sums to the engine's force.

The foundation modulus K depends on the contact radius a. For a half-space, K = 16 E* / (3 pi a) gives Hertz's radius
exactly. A skin bonded to a hard finger stiffens as a outgrows its thickness t, up to the confined modulus over t. The
skin and the body act in series. The profile is parabolic, where Hertz's is elliptical, and sharp edges show no spike
of pressure.
"""

from typing import NamedTuple

import numpy as np

from polysense.assets.materials import Material
from polysense.core.arrays import Array, Record, inlined, kernel, lean
from polysense.core.simd import WIDTH, load, maximum, minimum, reduce_min, reduce_sum, store, where
from polysense.core.vectors import to_world
from polysense.sim.sensors.surfaces import relief_height, signed_distance
from polysense.sim.sensors.tactile.tiles import AREA, POSITION

HERTZ_FACTOR = 16 / (3 * np.pi)
BULGE_FACTOR = 0.55  # assumed; it keeps K within about a tenth of the exact solution for a bonded layer
MIN_ROUGHNESS = 5e-6  # m RMS: a smoother surface leaves no mark; assumed
MAX_ITERATIONS = 40  # of the search for the depth
DEPTH_TOLERANCE = 1e-4  # of the indentation, at which that search ends
_PADDING_GAP = 1e3  # m: what fills the spare lanes of the gaps, so that they never touch


class ElasticLayer(NamedTuple):
    """A skin's elastic layer, bonded to a rigid body.

    Attributes:
        thickness: In metres.
        contact_modulus: E* = E / (1 - nu²), in Pa.
        confined_modulus: Its stiffness in Pa when it cannot bulge sideways (the P-wave modulus).
    """

    thickness: float
    contact_modulus: float
    confined_modulus: float


class Indenter(NamedTuple):
    """The body that presses on a patch.

    Attributes:
        from_skin: (3, 4) transform from the frame of the skin's body to the indenter's.
        sdf: Its `SDF` record.
        sdf_values: The values that the record indexes.
        material: Its `MATERIAL` record.
        modulus: Its contact modulus E* in Pa, less any relaxation.
    """

    from_skin: Array
    sdf: Record
    sdf_values: Array
    material: Record
    modulus: float


def make_layer(thickness: float, material: Material) -> ElasticLayer:
    """Work out a skin's moduli.

    Args:
        thickness: In metres.
        material: What it is made of.
    """
    poisson = material.poisson
    confined_modulus = material.youngs * (1 - poisson) / ((1 + poisson) * (1 - 2 * poisson))
    return ElasticLayer(float(thickness), float(material.contact_modulus), float(confined_modulus))


@inlined
def _foundation_modulus(contact_radius: float, layer: ElasticLayer, indenter_modulus: float) -> float:
    """K in Pa/m."""
    aspect = contact_radius / layer.thickness
    bulging_modulus = layer.contact_modulus * (BULGE_FACTOR * aspect + aspect * aspect / 32)
    thin_layer = 1 / (layer.thickness / layer.confined_modulus + layer.thickness / bulging_modulus)
    skin = HERTZ_FACTOR * layer.contact_modulus / contact_radius + thin_layer
    return 1 / (1 / skin + contact_radius / (HERTZ_FACTOR * indenter_modulus))


@lean
def _solve_depth(gaps: Array, areas: Array, force: float, layer: ElasticLayer, indenter_modulus: float) -> float:
    """The depth in metres up to which gaps close under a force, by Newton's method. Both arrays are whole vectors."""
    lane_minima = load(gaps, 0)
    for i in range(0, len(gaps), WIDTH):
        lane_minima = minimum(load(gaps, i), lane_minima)
    min_gap = np.float64(reduce_min(lane_minima))
    resolution = 1e-6 * abs(min_gap) + 1e-12  # m: what float32 can still tell from the smallest gap
    depth = min_gap + 0.25 * layer.thickness
    for _ in range(MAX_ITERATIONS):
        lane_areas = lane_volumes = lane_moments = 0 * lane_minima
        for i in range(0, len(gaps), WIDTH):
            indentation = depth - load(gaps, i)
            area = where(indentation > 0, load(areas, i), 0)
            lane_areas += area
            lane_volumes += area * indentation
            lane_moments += area * (1e6 * indentation) * indentation  # scaled, or float32 would underflow
        contact_area = np.float64(reduce_sum(lane_areas))
        volume = np.float64(reduce_sum(lane_volumes))
        second_moment = reduce_sum(lane_moments) / 1e6
        # The radius of the paraboloid with these moments; unlike a count of points, it varies smoothly.
        contact_radius = np.sqrt(4 * volume * volume / (3 * np.pi * second_moment))
        step = (force / _foundation_modulus(contact_radius, layer, indenter_modulus) - volume) / contact_area
        depth = max(depth + step, min_gap + 0.01 * (depth - min_gap), min_gap + resolution)
        if abs(step) < DEPTH_TOLERANCE * (depth - min_gap) + resolution:
            break
    return depth


@kernel
def distribute_force(
    tiles: Array, points: Array, layer: ElasticLayer, indenter: Indenter, force: float
) -> tuple[Array, Array]:
    """Spread a normal force over a patch's sample points.

    A first depth comes from the tiles' centres alone. Only tiles that could lie within the depth are then looked at
    point by point, until the depth stops growing.

    Args:
        tiles: The patch's `TILE` records.
        points: The sample points that they index, as in `TiledSkin`.
        layer: The skin's elastic layer.
        indenter: What presses on it.
        force: In N, above zero.

    Returns:
        The first column of each SIMD vector of points that was looked at, and those points' pressures in Pa.
    """
    from_skin, sdf, sdf_values, material, modulus = indenter
    padded_count = len(tiles) + -len(tiles) % WIDTH
    tile_gaps = np.full(padded_count, _PADDING_GAP, np.float32)
    tile_areas = np.zeros(padded_count, np.float32)
    for t in range(len(tiles)):
        tile_gaps[t] = signed_distance(sdf, sdf_values, to_world(from_skin, tiles[t].centre))
        tile_areas[t] = tiles[t].area
    depth = _solve_depth(tile_gaps, tile_areas, force, layer, modulus)

    capacity = tiles[-1].stop - tiles[0].start
    columns = np.empty(capacity // WIDTH, np.int64)
    gaps = np.empty(capacity, np.float32)
    areas = np.empty(capacity, np.float32)
    stride = points.shape[1]
    max_relief = 3 * material["roughness"] + material["ridge_height"]
    count = 0
    examined_depth = -np.inf
    while depth > examined_depth:
        count_before = count
        for t in range(len(tiles)):
            least_gap = tile_gaps[t] - tiles[t].radius - max_relief
            if not examined_depth <= least_gap < depth:
                continue
            for column in range(tiles[t].start, tiles[t].stop, WIDTH):
                x = load(points, POSITION * stride + column)
                y = load(points, (POSITION + 1) * stride + column)
                z = load(points, (POSITION + 2) * stride + column)
                point = to_world(from_skin, (x, y, z))
                gap = signed_distance(sdf, sdf_values, point) - relief_height(material, point, MIN_ROUGHNESS)
                store(gaps, count, gap)
                store(areas, count, load(points, AREA * stride + column))
                columns[count // WIDTH] = column
                count += WIDTH
        examined_depth = depth
        if count > count_before:
            depth = _solve_depth(gaps[:count], areas[:count], force, layer, modulus)

    pressures = gaps[:count]  # the gaps are not needed again
    volume = 0.0
    for i in range(0, count, WIDTH):
        indentation = maximum(depth - load(gaps, i), 0)
        store(pressures, i, indentation)
        volume += reduce_sum(indentation * load(areas, i))
    pressures *= np.float32(force / volume)
    return columns[: count // WIDTH], pressures
