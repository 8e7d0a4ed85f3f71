"""The eleven objects of Toprak et al. (2018). The paper gives only photographs, so every figure is assumed.

The soft balls differ only in colour, and so do the mesh sponges; the footbags differ in colour and face. The blue
ball and the blue footbag look alike.
"""

from functools import partial

import numpy as np
from numpy.random import Generator

from polysense.assets.geometry.colliders import Collider, hull_corners
from polysense.assets.objects.instances import FamilySpec, build_families, derive_material
from polysense.assets.objects.painting import mottled_paint, smooth_noise
from polysense.assets.primitives import (
    ColourField,
    Part,
    assemble,
    decoration,
    ellipsoid,
    hull_mesh,
    limb,
    slab,
    sphere_points,
)
from polysense.assets.shape import Shape, Surface
from polysense.core.arrays import Array, Vector

RED = (0.88, 0.12, 0.08)
BLUE = (0.08, 0.3, 0.72)
GREEN = (0.42, 0.72, 0.2)
WHITE = (0.92, 0.92, 0.94)
YELLOW = (0.95, 0.66, 0.1)
BLACK = (0.06, 0.06, 0.08)


def _ball(radius: float, paint: ColourField) -> Shape:
    return assemble([ellipsoid(radius, paint, rings=56)], [Collider("sphere", np.array([radius]))], max_edge=1)


def softball(colour: Vector, rng: Generator) -> Shape:
    """Build a foam ball, moulded with a tennis ball's seam.

    Args:
        colour: Its sRGB colour, from 0 to 1.
        rng: Draws the variant.
    """
    radius = 0.035
    plain = mottled_paint(rng, colour, 0.02, 0.015)
    tilt = rng.uniform(-0.8, 0.8)

    def seamed(points: Array) -> Array:
        x, y, z = (points / radius).T
        tilted_y = y * np.cos(tilt) + z * np.sin(tilt)
        tilted_z = z * np.cos(tilt) - y * np.sin(tilt)
        off_seam = tilted_z - 0.75 * (x * x - tilted_y * tilted_y)  # the seam lies on a saddle
        shade = 1 - 0.3 * np.exp(-((off_seam / 0.06) ** 2))
        return plain(points) * shade[:, None]

    return _ball(radius, seamed)


def mesh_sponge(colour: Vector, rng: Generator) -> Shape:
    """Build a puff of netting. Its folds give way at once, so it collides as a sphere.

    Args:
        colour: Its sRGB colour, from 0 to 1.
        rng: Draws the variant.
    """
    directions, faces = hull_mesh(sphere_points(48))
    folds = np.abs(smooth_noise(rng, 0.6)(directions)).clip(0, 1.6) / 1.6
    shade = (1.03 - 0.45 * folds + 0.04 * rng.standard_normal(len(folds)))[:, None]
    puff = Surface(directions * (0.047 - 0.013 * folds)[:, None], faces, (shade * colour).clip(0, 1))
    loop = [(0.02 + 0.016 * np.cos(t), 0.007 * np.sin(t), 0.04 - 0.008 * np.cos(t)) for t in np.arange(11) * np.pi / 5]
    cord = [limb((loop[i], 0.002), (loop[i + 1], 0.002), paint=WHITE, rings=4).surface() for i in range(10)]
    return Shape([puff, *cord], hull_mesh(sphere_points(16) * 0.042), [Collider("sphere", np.array([0.042]))])


def footbag(colour: Vector, mouth: Vector, rng: Generator) -> Shape:
    """Build a vinyl bag of pellets with a face on one side. It slumps on to a flat.

    Args:
        colour: Its sRGB colour, from 0 to 1.
        mouth: The colour of its mouth.
        rng: Draws the variant.
    """
    radii = np.array([0.036, 0.036, rng.uniform(0.03, 0.033)])

    def faced(points: Array) -> Array:
        x, y, z = (points / radii).T
        forward = 0.87 * x + 0.5 * z  # the face looks 30° up
        up = 0.87 * z - 0.5 * x
        eyes = np.hypot(np.abs(y) - 0.28, (up - 0.55) * 1.8) < 0.14
        lips = np.hypot(y / 2.2, up - 0.12)
        colours = np.tile(colour, (len(points), 1))
        colours[(forward > 0) & (eyes | (lips < 0.2))] = BLACK
        colours[(forward > 0) & (lips < 0.13)] = mouth
        return colours

    bag = ellipsoid(radii, faced, rings=56)
    bag.points[:, 2] = np.maximum(bag.points[:, 2], -0.9 * radii[2])
    return assemble([bag], max_edge=1)


def toy_corn(rng: Generator) -> Shape:
    """Build a moulded corn cob, lying along x.

    Args:
        rng: Draws the variant.
    """
    length = rng.uniform(0.13, 0.145)
    girth = 0.025

    def kernels(points: Array) -> Array:
        x, y, z = points.T
        return np.outer(0.8 + 0.2 * np.abs(np.sin(x * 520) * np.sin(8 * np.arctan2(y, z))) ** 0.5, YELLOW)

    cob = limb(
        ((-0.36 * length, 0, 0), (0.018, girth - 0.002, girth - 0.002)),
        ((0, 0, 0), (0.05, girth, girth)),
        ((0.42 * length, 0, 0), 0.012),
        paint=kernels,
    )
    cob.points[:, 2] = np.maximum(cob.points[:, 2], -0.92 * girth)  # it lies on two rows of kernels
    return assemble([cob], max_edge=0.0028)


def sponge(rng: Generator) -> Shape:
    """Build a yellow block of sponge with pores.

    Args:
        rng: Draws the variant.
    """
    extents = np.array([rng.uniform(0.12, 0.135), 0.042, 0.046])
    pores = smooth_noise(rng, 0.007)
    block = slab(extents, paint=lambda points: np.outer(1 - 0.3 * (pores(points) - 0.8).clip(0, 1), YELLOW))
    return assemble([block], [Collider("box", extents / 2)], max_edge=0.0035)


def apple(rng: Generator) -> Shape:
    """Build an ornamental apple of lacquer on foam.

    Args:
        rng: Draws the variant.
    """
    blush = smooth_noise(rng, 0.06)
    specks = smooth_noise(rng, 0.004)
    radius = 0.038

    def skin(points: Array) -> Array:
        ripe = (0.3 + 0.3 * blush(points)).clip(0, 1)[:, None]
        return ((1 - ripe) * (0.3, 0.45, 0.08) + ripe * (0.42, 0.33, 0.08)) * (1 + 0.07 * specks(points))[:, None]

    points = sphere_points(48) * radius
    points[:, :2] *= 1 + 0.07 * points[:, 2:] / radius
    points[:, 2] = points[:, 2].clip(-0.9 * radius, 0.93 * radius)
    stalk = limb(((0, 0, 0.035), 0.002), ((0.003, 0, 0.044), 0.0015), paint=(0.2, 0.13, 0.07), rings=4)
    return assemble([Part(points, skin), decoration(stalk)], [Collider("hull", hull_corners(points))], max_edge=0.01)


def styrofoam_piece(rng: Generator) -> Shape:
    """Build a white block about 8 cm long.

    Args:
        rng: Draws the variant.
    """
    extents = np.array([rng.uniform(0.075, 0.085), 0.06, rng.uniform(0.046, 0.052)])
    return assemble(
        [slab(extents, paint=mottled_paint(rng, WHITE, 0.005, 0.015))], [Collider("box", extents / 2)], max_edge=0.004
    )


def styrofoam_ball(rng: Generator) -> Shape:
    """Build a white ball 7.4 cm across.

    Args:
        rng: Draws the variant.
    """
    return _ball(0.037, mottled_paint(rng, WHITE, 0.005, 0.012))


_FOAM = derive_material("foam", "skinned foam", density=90, roughness=1.5e-5, friction=0.7, gloss=0.25)
_NETTING = derive_material("cloth", "netting", youngs=1.2e4, density=90, friction=0.45, roughness=3e-4, grain=2e-3)
_PELLETS = derive_material(
    "foam", "pellet bag", youngs=6e4, density=330, roughness=6e-6, friction=0.6, relaxation=0.45, gloss=0.35
)
_STYROFOAM = derive_material(
    "plastic",
    "styrofoam",
    youngs=4e6,
    density=22,
    poisson=0.1,
    friction=0.5,
    alpha=0,
    beta=0,
    loss=0.035,
    roughness=4e-5,
    grain=2.5e-3,
    gloss=0.05,
)
_LACQUERED = derive_material("plastic", "lacquered foam", youngs=4e7, density=110, friction=0.45, loss=0.03, gloss=0.7)
_KERNELS = derive_material(
    "plastic", "moulded vinyl", youngs=3e8, friction=0.45, loss=0.03, ridge_height=8e-4, ridge_spacing=0.006
)
_Spec = partial(FamilySpec, size_spread=0.06)
NAO_SET = build_families(
    {
        "red_softball": _Spec(partial(softball, RED), _FOAM, draws_as="softball"),
        "red_mesh_sponge": _Spec(partial(mesh_sponge, RED), _NETTING, draws_as="mesh sponge"),
        "blue_softball": _Spec(partial(softball, BLUE), _FOAM, draws_as="softball"),
        "blue_footbag": _Spec(partial(footbag, BLUE, (0.9, 0.35, 0.4)), _PELLETS, draws_as="footbag"),
        "toy_corn": _Spec(toy_corn, _KERNELS, wall=0.0012),
        "sponge": _Spec(sponge, derive_material("sponge", "sponge", density=35)),
        "decorative_apple": _Spec(apple, _LACQUERED),
        "green_footbag": _Spec(partial(footbag, GREEN, WHITE), _PELLETS, draws_as="footbag"),
        "styrofoam_piece": _Spec(styrofoam_piece, _STYROFOAM),
        "styrofoam_ball": _Spec(styrofoam_ball, _STYROFOAM),
        "white_mesh_sponge": _Spec(partial(mesh_sponge, WHITE), _NETTING, draws_as="mesh sponge"),
    }
)
