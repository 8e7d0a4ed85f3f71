"""Base meshes of the eleven objects of Liu et al. (2022), in metres, standing on z = 0.

Each function draws one variant from `rng`. The paper gives only photographs, so sizes are assumed.
"""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.geometry.remeshing import refine, weld
from polysense.assets.objects.painting import mottled_paint, smooth_noise
from polysense.assets.primitives import (
    Part,
    assemble,
    decoration,
    ellipsoid,
    hull_mesh,
    limb,
    revolve,
    slab,
    sphere_points,
    union,
)
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array, Vector

_WHITE = (0.94, 0.93, 0.9)
_DARK = (0.1, 0.09, 0.09)
_DYES = ((0.75, 0.2, 0.18), (0.2, 0.4, 0.7), (0.25, 0.55, 0.35), (0.85, 0.65, 0.2), (0.45, 0.3, 0.55))
MUG_WALL = 0.004  # m; assumed
_SKIN_TONES = ((0.9, 0.72, 0.6), (0.76, 0.56, 0.42), (0.48, 0.33, 0.24))


def _choose_colour(rng: Generator, colours: tuple[Vector, ...]) -> Vector:
    return colours[rng.integers(len(colours))]


def orange(rng: Generator) -> Shape:
    """Build an orange with its stalk.

    Args:
        rng: Draws the variant.
    """
    radius = 0.038
    flattening = rng.uniform(0.9, 0.98)
    peel = mottled_paint(rng, (0.95, 0.52, 0.08), 0.008, 0.025)
    fruit = ellipsoid((radius, radius * rng.uniform(0.96, 1), radius * flattening), peel, rings=32)
    # It sits on a small flat, as a soft fruit does.
    fruit.points[:, 2] = np.maximum(fruit.points[:, 2], -0.97 * radius * flattening)
    stalk = ellipsoid((0.004, 0.004, 0.002), (0.3, 0.38, 0.12), rings=6).at((0, 0, radius * flattening))
    return assemble([fruit, decoration(stalk)], max_edge=0.005)


def towel(rng: Generator) -> Shape:
    """Build a striped towel, folded in three layers.

    Args:
        rng: Draws the variant.
    """
    length = rng.uniform(0.18, 0.21)
    width = rng.uniform(0.13, 0.15)
    layer = rng.uniform(0.015, 0.018)
    dye = _choose_colour(rng, _DYES)
    pile = smooth_noise(rng, 0.008)

    def striped(points: Array) -> Array:
        band = np.abs(np.abs(points[:, 0]) - 0.33 * length) < 0.011
        return np.where(band[:, None], _WHITE, dye) * (1 + 0.03 * pile(points))[:, None]

    layers = [
        slab((length - 0.004 * i, width - 0.003 * i, layer * 1.15), layer * 0.55, striped).at((0, 0, layer * i))
        for i in range(3)
    ]
    fold = slab((length - 0.006, 3.1 * layer, 3.1 * layer), 1.4 * layer, striped)
    parts = [*layers, fold.at((0, width / 2 - 1.3 * layer, layer))]
    return assemble(parts, [_hull_around(parts)], max_edge=0.009)


def stone(rng: Generator) -> Shape:
    """Build a worn, convex stone.

    Args:
        rng: Draws the variant.
    """
    directions = rng.normal(size=(26, 3))
    corners = directions / np.linalg.norm(directions, axis=1, keepdims=True) * (0.05, 0.04, 0.03)
    corners[:, 2] = np.maximum(corners[:, 2], -0.02)
    worn = (corners[:, None] + sphere_points(6) * 0.005).reshape(-1, 3)
    return assemble([Part(worn, mottled_paint(rng, (0.53, 0.52, 0.5), 0.015, 0.09))], max_edge=0.006)


def can(rng: Generator) -> Shape:
    """Build a drink can.

    Args:
        rng: Draws the variant.
    """
    radius = 0.033
    height = rng.uniform(0.1, 0.122)
    profile = [(radius - 0.006, 0), (radius, 0.007), (radius, height - 0.013), (radius - 0.005, height)]
    metal = (0.8, 0.81, 0.83)
    trim = [
        revolve([(radius + 2e-4, 0.008), (radius + 2e-4, height - 0.014)], _choose_colour(rng, _DYES)),
        revolve([(radius + 4e-4, 0.45 * height), (radius + 4e-4, 0.6 * height)], _WHITE),
        revolve([(radius - 0.008, height - 0.001), (radius - 0.008, height + 2e-4)], (0.62, 0.63, 0.66)),
        slab((0.022, 0.011, 0.0016), 0.0007, metal).at((0.005, 0, height + 0.0006)),
    ]
    return assemble([revolve(profile, metal), *map(decoration, trim)])


def clothes(rng: Generator) -> Shape:
    """Build a folded shirt.

    Args:
        rng: Draws the variant.
    """
    length = rng.uniform(0.25, 0.28)
    width = rng.uniform(0.19, 0.22)
    top = rng.uniform(0.014, 0.018)
    dye = np.add(_choose_colour(rng, _DYES), 0.25).clip(0, 0.92)
    cloth = mottled_paint(rng, tuple(dye), (0.09, 0.025, 0.05), 0.04)
    hem = tuple(dye * 0.8)
    neck = length / 2 - 0.05
    body = slab((length, width, 2 * top), 0.8 * top, cloth)
    collar = [
        slab((0.07, 0.024, 0.012), 0.004, hem).at((neck - 0.004, side * 0.026, top), (0, 0, side * 0.6))
        for side in (-1, 1)
    ]
    trim = [
        slab((0.016, 0.09, 0.014), 0.005, hem).at((neck + 0.028, 0, top)),
        slab((length - 0.09, 0.018, 0.002), 0.0009, hem).at((-0.03, 0, top)),
        slab((0.045, 0.04, 0.002), 0.0009, hem).at((0.0, 0.055, top)),
        *(ellipsoid((0.004, 0.004, 0.002), _WHITE, 6).at((x, 0, top + 0.001)) for x in (-0.09, -0.045, 0, 0.04)),
    ]
    return assemble([body, *collar, *map(decoration, trim)], max_edge=0.014)


def carton(rng: Generator) -> Shape:
    """Build a taped cardboard box.

    Args:
        rng: Draws the variant.
    """
    length, width, height = rng.uniform((0.1, 0.07, 0.06), (0.13, 0.09, 0.08))
    trim = [
        slab((length + 6e-4, 0.022, 0.4 * height), paint=(0.82, 0.72, 0.52)).at((0, 0, 0.3 * height + 3e-4)),
        slab((0.4 * length, width + 6e-4, 0.3 * height), paint=_WHITE).at((0.15 * length, 0, -0.05 * height)),
    ]
    body = slab((length, width, height), paint=(0.7, 0.54, 0.35))
    return assemble([body, *map(decoration, trim)], [Collider("box", np.array([length, width, height]) / 2)])


def mug(rng: Generator) -> Shape:
    """Build a mug. Its cavity is felt and seen, but collides only as far as a ring of convex staves follows it.

    Args:
        rng: Draws the variant.
    """
    from manifold3d import CrossSection, Manifold

    radius = rng.uniform(0.038, 0.042)
    height = rng.uniform(0.085, 0.1)
    wall = MUG_WALL
    staves = 10
    glaze = _choose_colour(rng, (_WHITE, *_DYES))
    outline = [(0, 0), (radius - wall, 0), (radius, wall), (radius, height), (radius - wall, height)]
    outline += [(radius - wall, 1.5 * wall), (radius - 1.5 * wall, wall), (0, wall)]
    mesh = Manifold.revolve(CrossSection([outline]), 60).to_mesh64()
    cup = np.array(mesh.vert_properties), np.array(mesh.tri_verts, dtype=np.int64)
    arc = [(radius + 0.003 + 0.024 * np.sin(t), 0, height / 2 + 0.027 * np.cos(t)) for t in np.linspace(0, np.pi, 7)]
    handle = [limb((a, (0.0045, 0.007, 0.0045)), (b, (0.0045, 0.007, 0.0045)), rings=8) for a, b in pairwise(arc)]
    vertices, faces = weld(*union([cup, *(hull_mesh(segment.points) for segment in handle)]))
    vertices, faces = refine(vertices, faces, 0.03)
    angles = np.linspace(0, 2 * np.pi / staves, 4)
    stave = Part(
        np.array(
            [(r * np.cos(t), r * np.sin(t), z) for t in angles for r in (radius - wall, radius) for z in (wall, height)]
        )
    )
    pieces = [[stave.at(rpy=(0, 0, i * angles[-1]))] for i in range(staves)]
    pieces += [[revolve([(radius - wall, 0), (radius, wall)], sides=16)], handle[:3], handle[3:]]
    look = Surface(vertices, faces, np.tile(glaze, (len(vertices), 1)))
    return Shape([look], colliders=[_hull_around(parts) for parts in pieces])


def mouse(rng: Generator) -> Shape:
    """Build a mouse (the animal), facing along x.

    Args:
        rng: Draws the variant.
    """
    fur = mottled_paint(
        rng, _choose_colour(rng, ((0.88, 0.86, 0.83), (0.5, 0.46, 0.43), (0.52, 0.4, 0.3))), 0.007, 0.035
    )
    pink = (0.9, 0.65, 0.63)
    half_width = rng.uniform(0.021, 0.024)
    body = limb(((-0.014, 0, 0.017), (0.028, half_width, 0.021)), ((0.014, 0, 0.014), (0.02, 0.017, 0.017)), paint=fur)
    body.points[:, 2] = np.maximum(body.points[:, 2], 0.0)
    head = limb(((0.035, 0, 0.018), (0.015, 0.013, 0.013)), ((0.058, 0, 0.012), 0.004), paint=fur)
    tail = [(-0.04 - 0.013 * i, 0.012 * np.sin(0.8 * i), 0.002 + 0.006 * 0.5**i) for i in range(7)]
    trim = [limb((tail[i], 0.0024 - 2e-4 * i), (tail[i + 1], 0.0022 - 2e-4 * i), paint=pink, rings=4) for i in range(6)]
    trim.append(ellipsoid(0.0022, pink, 4).at((0.0615, 0, 0.012)))
    for side in (-1, 1):
        trim.append(ellipsoid((0.002, 0.007, 0.008), pink, 6).at((0.03, side * 0.011, 0.032), (0, 0, side * 0.5)))
        trim.append(ellipsoid(0.002, _DARK, 4).at((0.046, side * 0.0085, 0.0205)))
        trim += [ellipsoid((0.007, 0.003, 0.002), pink, 4).at((x, side * 0.018, 0.002)) for x in (-0.008, 0.024)]
    return assemble([body, head, *map(decoration, trim)])


def hair(rng: Generator) -> Shape:
    """Build a head of hair, upright on its neck.

    Args:
        rng: Draws the variant.
    """
    skin = _choose_colour(rng, _SKIN_TONES)
    width = rng.uniform(0.07, 0.076)
    strands = mottled_paint(
        rng, _choose_colour(rng, ((0.14, 0.11, 0.1), (0.36, 0.23, 0.13), (0.25, 0.17, 0.12))), (0.05, 0.008, 0.08), 0.16
    )
    scalp = limb(
        ((-0.008, 0, 0.125), (0.088, width, 0.068)),
        ((-0.03, 0, 0.08), (0.06, width - 0.005, 0.05)),
        paint=strands,
        rings=20,
    )
    face = limb(
        ((0.012, 0, 0.1), (0.072, width - 0.009, 0.062)), ((0.045, 0, 0.035), (0.028, 0.028, 0.024)), paint=skin
    )
    neck = revolve([(0.062, 0.0), (0.045, 0.05)], skin, sides=24).at((-0.008, 0, 0))
    trim = [
        limb(((0.08, 0, 0.1), 0.004), ((0.084, 0, 0.073), (0.011, 0.011, 0.007)), paint=skin, rings=6),
        ellipsoid((0.006, 0.016, 0.003), (0.6, 0.35, 0.32), 6).at((0.0725, 0, 0.053)),
        *(ellipsoid((0.005, 0.01, 0.002), _DARK, 6).at((0.074, s * 0.027, 0.1), (0, 0, s * 0.45)) for s in (-1, 1)),
    ]
    return assemble([scalp, face, neck, *map(decoration, trim)], max_edge=0.009)


def leg(rng: Generator) -> Shape:
    """Build a lower leg and foot, lying on its side.

    Args:
        rng: Draws the variant.
    """
    skin = _choose_colour(rng, _SKIN_TONES)
    calf = rng.uniform(0.052, 0.058)
    knee = ((-0.17, 0, 0.048), 0.048)
    ankle = ((0.17, 0.004, 0.032), 0.031)
    shin = limb(knee, ((-0.07, -0.008, calf), (0.09, calf, calf)), ankle, paint=skin, rings=20)
    foot = limb(ankle, ((0.215, -0.02, 0.03), 0.03), ((0.228, 0.13, 0.038), (0.014, 0.03, 0.038)), paint=skin)
    toes = [ellipsoid((0.009, 0.018, 0.008), skin, 6).at((0.23, 0.15 + 0.004 * i, 0.01 + 0.0145 * i)) for i in range(5)]
    return assemble([_flatten_underside(shin), _flatten_underside(foot), *map(decoration, toes)])


def arm(rng: Generator) -> Shape:
    """Build a forearm and hand, lying palm down.

    Args:
        rng: Draws the variant.
    """
    skin = _choose_colour(rng, _SKIN_TONES)
    girth = rng.uniform(0.038, 0.043)
    wrist = ((0.11, 0, 0.02), (0.025, 0.028, 0.02))
    forearm = limb(
        ((-0.13, 0, 0.037), 0.037),
        ((-0.07, 0, girth - 0.002), (0.06, girth, girth - 0.002)),
        wrist,
        paint=skin,
        rings=20,
    )
    hand = limb(wrist, ((0.19, 0, 0.013), (0.02, 0.042, 0.013)), paint=skin)
    digits = [limb(((0.135, 0.022, 0.013), 0.013), ((0.185, 0.066, 0.009), 0.009), paint=skin, rings=6)]
    for y, reach in ((0.029, 0.275), (0.01, 0.285), (-0.009, 0.277), (-0.028, 0.255)):
        digits.append(limb(((0.195, y, 0.013), 0.0095), ((reach, 1.25 * y, 0.008), 0.0075), paint=skin, rings=6))
    return assemble([_flatten_underside(forearm), _flatten_underside(hand), *map(decoration, digits)])


def _flatten_underside(part: Part) -> Part:
    """Flesh flattens where it lies, so that a limb does not rock."""
    return Part(np.maximum(part.points, (-np.inf, -np.inf, 0.004)), part.paint)


def _hull_around(parts: list[Part]) -> Collider:
    return Collider("hull", hull_corners(np.concatenate([part.points for part in parts])))
