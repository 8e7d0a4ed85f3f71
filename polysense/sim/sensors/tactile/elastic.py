"""The print that a force leaves: a bed of springs between the skin and an object's true surface.

    p(x) = K(a) max(0, depth - gap(x)),  with depth such that p sums to the engine's force.

K depends on the print's radius a. For a half-space, K = 16 E* / (3 pi a) gives Hertz's radius exactly. A
skin bonded to a hard finger stiffens as a outgrows its thickness t, up to the confined modulus over t. The
skin and the object act in series. The profile is parabolic, where Hertz's is elliptical, and sharp edges
show no spike of pressure.
"""

import numpy as np

from polysense.core.arrays import Array, Vector, inlined, kernel, lean
from polysense.core.simd import WIDTH, load, maximum, minimum, reduce_any, reduce_min, reduce_sum, store, where
from polysense.core.vectors import add_scaled, dot, rotate, rotate_inverse, to_local, translation
from polysense.sim.sensors.surfaces import relief_height, signed_distance

HERTZ = 16 / (3 * np.pi)
BULGE = 0.55  # assumed; it keeps K within about a tenth of the exact solution for a bonded layer
REACH = 0.001  # m: a contact this far beyond the skin's edge still loads it
FINEST = 5e-6  # m: smoother than this leaves no mark
# Rows of a skin's points, after x, y and z. Tiles are padded to whole lanes with repeats that have no area.
AREA, WEIGHT, ALONG, ACROSS = 3, 4, 5, 8
TILE = np.dtype([("at", "f8", 3), ("normal", "f8", 3), ("radius", "f8"), ("area", "f8"), ("points", "i8", 2)])
PRESSURE, SHEAR, SLIP = range(3)


@inlined
def bed_stiffness(radius: float, layer: tuple[float, float, float], modulus: float) -> float:
    """Pa/m under a print of this radius. `layer` is the skin's thickness, E* and confined modulus."""
    thickness, own, confined = layer
    ratio = radius / thickness
    squeezed = own * (BULGE * ratio + ratio * ratio / 32)
    skin = HERTZ * own / radius + 1 / (thickness / confined + thickness / squeezed)
    return 1 / (1 / skin + radius / (HERTZ * modulus))


@lean
def _depth(gaps: Array, areas: Array, force: float, layer: tuple[float, float, float], modulus: float) -> float:
    """The level up to which `gaps` close under `force`."""
    lows = load(gaps, 0)
    for i in range(0, len(gaps), WIDTH):
        lows = minimum(load(gaps, i), lows)
    lowest = np.float64(reduce_min(lows))
    depth, resolved = lowest + 0.25 * layer[0], 1e-6 * abs(lowest) + 1e-12
    for _ in range(40):
        spots = sums = seconds = 0 * lows
        for i in range(0, len(gaps), WIDTH):
            pressed = depth - load(gaps, i)
            area = where(pressed > 0, load(areas, i), 0)
            spots, sums, seconds = spots + area, sums + area * pressed, seconds + area * (1e6 * pressed) * pressed
        touching, volume, squares = (
            np.float64(reduce_sum(spots)),
            np.float64(reduce_sum(sums)),
            reduce_sum(seconds) / 1e6,
        )
        # The radius of the paraboloid with these moments; unlike a count of points, it varies smoothly.
        radius = np.sqrt(4 * volume * volume / (3 * np.pi * squares))
        change = (force / bed_stiffness(radius, layer, modulus) - volume) / touching
        depth = max(depth + change, lowest + 0.01 * (depth - lowest), lowest + resolved)
        if abs(change) < 1e-4 * (depth - lowest) + resolved:
            break
    return depth


@inlined
def _covers(tiles: Array, at: Vector, facing: Vector, depth: float) -> bool:
    """Whether a contact in the link's frame is on the skin."""
    for tile in tiles:
        apart = add_scaled(tile.at, at, -1.0)
        height = dot(apart, tile.normal)
        near = dot(apart, apart) - height * height < (tile.radius + REACH) ** 2
        if near and abs(height) < abs(depth) + tile.radius + REACH and dot(tile.normal, facing) > 0.3:
            return True
    return False


@inlined
def _load(contacts: Array, link: int, other: int, paths: Array, tiles: Array) -> tuple[float, Vector, float, Vector]:
    """What a body does to a patch: the mean normal force and friction (in the link's frame), then the sliding
    speed and the overlap (in the world's), each times the force."""
    force, sliding, share = 0.0, 0.0, 1 / (len(paths) - 1)
    friction = overlap = zero = (0.0, 0.0, 0.0)
    for c in contacts:
        if c.a == link and c.b == other:
            pose = paths[c.substep, link]
            if _covers(
                tiles, to_local(pose, c.position), rotate_inverse(pose, add_scaled(zero, c.normal, -1.0)), c.depth
            ):
                slide = add_scaled(c.velocity, c.normal, -dot(c.velocity, c.normal))
                force += share * c.force
                friction = add_scaled(friction, rotate_inverse(pose, c.friction), share)
                sliding += share * c.force * np.sqrt(dot(slide, slide))
                overlap = add_scaled(overlap, c.normal, share * c.force * c.depth)
    return force, friction, sliding, overlap


@kernel
def _spread(
    tiles: Array,
    points: Array,
    into: Array,
    grid: Array,
    values: Array,
    matter: Array,
    force: float,
    layer: tuple[float, float, float],
    modulus: float,
) -> tuple[Array, Array]:
    """Where each run of lanes starts that is near the object, and their pressures. `into` takes points to its frame."""
    shift, proud, stride = translation(into), 3 * matter["roughness"] + matter["ridge_height"], points.shape[1]
    coarse, weights = np.ones(len(tiles) + -len(tiles) % WIDTH, np.float32), np.zeros(len(tiles) + WIDTH, np.float32)
    for t in range(len(tiles)):
        coarse[t], weights[t] = (
            signed_distance(grid, values, add_scaled(rotate(into, tiles[t].at), shift, 1.0)),
            tiles[t].area,
        )
    depth, examined, count = _depth(coarse, weights, force, layer, modulus), -np.inf, 0
    size = tiles[-1].points[1] - tiles[0].points[0]
    near, gaps, areas = np.empty(size // WIDTH, np.int64), np.empty(size, np.float32), np.empty(size, np.float32)
    while depth > examined:
        before = count
        for t in range(len(tiles)):
            if examined <= coarse[t] - tiles[t].radius - proud < depth:
                for i in range(tiles[t].points[0], tiles[t].points[1], WIDTH):
                    own = load(points, i), load(points, stride + i), load(points, 2 * stride + i)
                    at = add_scaled(rotate(into, own), shift, 1.0)
                    store(gaps, count, signed_distance(grid, values, at) - relief_height(matter, at, FINEST))
                    store(areas, count, load(points, AREA * stride + i))
                    near[count // WIDTH], count = i, count + WIDTH
        examined = depth
        if count > before:
            depth = _depth(gaps[:count], areas[:count], force, layer, modulus)
    volume = 0.0
    for i in range(0, count, WIDTH):
        pressed = maximum(depth - load(gaps, i), 0)
        store(gaps, i, pressed)
        volume += reduce_sum(pressed * load(areas, i))
    gaps[:count] *= np.float32(force / volume)
    return near[: count // WIDTH], gaps[:count]


@kernel
def compute_taxel_pressure(
    output: int,
    gain: float,
    patches: Array,
    tiles: Array,
    points: Array,
    cells: Array,
    layer: tuple[float, float, float],
    grids: Array,
    values: Array,
    contacts: Array,
    paths: Array,
    forces: Array,
    relaxed: Array,
    matter: Array,
    out: Array,
) -> None:
    """Add to `out`, a flat row for each sheet, `gain` times the kPa of pressure or shear, or m/s of slip.

    A row of `patches` is a link, its range of tiles, and its sheet.
    """
    into = np.empty((3, 4))
    for link, first, last, p in patches:
        own, total = tiles[first:last], 0.0
        for other in range(link + 1, len(forces)):
            if forces[link, other] == 0:
                continue
            force, friction, sliding, overlap = _load(contacts, link, other, paths, own)
            if force < 1e-6:
                continue
            if output == SLIP:
                out[p, 0] = (out[p, 0] * total + sliding) / (total + force)
                total += force
                continue
            here, there = paths[-1, link], paths[-1, other]
            # Gaps are measured with the two drawn apart until they just touch, where they have their true shape.
            into[0, 3], into[1, 3], into[2, 3] = to_local(there, add_scaled(translation(here), overlap, 1 / force))
            for k in range(3):
                into[0, k], into[1, k], into[2, k] = rotate_inverse(there, (here[0, k], here[1, k], here[2, k]))
            modulus = matter[other].contact_modulus * (
                1 - relaxed[link, other] * (matter[other].contact_modulus < matter[link].contact_modulus)
            )
            near, pressures = _spread(own, points, into, grids[other], values, matter[other], force, layer, modulus)
            sheet, scale = out[p], np.float32(gain / 1000)
            for run, start in enumerate(near):
                for lane in range(WIDTH * reduce_any(load(pressures, WIDTH * run) > 0)):
                    i = np.uint64(start + lane)
                    reading, cell = pressures[np.uint64(WIDTH * run + lane)] * points[WEIGHT, i] * scale, cells[i]
                    if output == PRESSURE:
                        sheet[cell] += reading
                        continue
                    for k, way in enumerate((ALONG, ACROSS)):  # friction is shared out as the pressure is
                        share = dot(friction, (points[way, i], points[way + 1, i], points[way + 2, i])) / force
                        sheet[2 * cell + k] += reading * share
