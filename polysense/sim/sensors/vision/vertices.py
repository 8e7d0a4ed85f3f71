"""Placing and lighting vertices, sixteen at a time. Both `vertices` and `points` have a column for each."""

from typing import Any

import numpy as np

from polysense.core.arrays import Array, Record, inlined, lean
from polysense.core.simd import (
    WIDTH,
    gather,
    lane_indices,
    load,
    maximum,
    minimum,
    reduce_min,
    sqrt,
    store,
    to_float,
    to_int,
    where,
)
from polysense.core.vectors import add_scaled, dot, rotate, rotate_inverse, to_local, to_world, translation
from polysense.sim.sensors.vision.renderer import GAMMA
from polysense.sim.sensors.vision.triangles import CAMERA, LAMP, LIT, SHADE, SHADOW, X, projected, sunlit

POSITION, NORMAL, COLOUR = 0, 3, 6  # rows of `vertices`
_BRIGHTEST = 8
ENCODED = (255 * np.linspace(0, np.sqrt(_BRIGHTEST), 4096) ** (2 / GAMMA)).astype(np.float32)


@inlined
def _read(array: Array, row: int, i: int) -> tuple[Any, Any, Any]:
    at, stride = row * array.shape[1] + i, array.shape[1]
    return load(array, at), load(array, at + stride), load(array, at + 2 * stride)


@inlined
def _write(array: Array, row: int, i: int, values: tuple[Any, Any, Any]) -> None:
    for k in range(3):
        store(array, (row + k) * array.shape[1] + i, values[k])


@inlined
def _placed(part: Record, vertices: Array, poses: Array, i: int) -> tuple[Any, Any, Any]:
    return to_world(poses[part["body"]], add_scaled((0.0, 0.0, 0.0), _read(vertices, POSITION, i), part["scale"]))


@lean
def view(
    parts: Array, vertices: Array, poses: Array, eye: Array, lens: tuple[float, float, float], points: Array
) -> None:
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            seen = to_local(eye, _placed(part, vertices, poses, i))
            _write(points, CAMERA, i, seen)
            _write(points, X, i, projected(seen[0], seen[1], seen[2], lens))


@lean
def face_lamp(parts: Array, vertices: Array, poses: Array, lamp: Array, size: int, points: Array) -> None:
    """Put every vertex in a shadow map that just holds the bodies that cast shadows."""
    left = top = right = bottom = far = to_float(lane_indices()) + np.inf  # the last three are negated
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = to_local(lamp, _placed(part, vertices, poses, i))
            _write(points, X, i, (x, y, z))
            if part.casts:
                left, top = minimum(x, left), minimum(y, top)
                right, bottom, far = minimum(0 - x, right), minimum(0 - y, bottom), minimum(0 - z, far)
    x0, y0, z0 = reduce_min(left), reduce_min(top), 1 - reduce_min(far)
    zoom = (size - 6) / max(-reduce_min(right) - x0, -reduce_min(bottom) - y0)
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = _read(points, X, i)
            x, y, near = 2 + zoom * (x - x0), 2 + zoom * (y - y0), z0 - z
            _write(points, X, i, (x, y, near))
            # A surface looks itself up a little way off, or it would shadow itself.
            dx, dy, dz = rotate_inverse(lamp, rotate(poses[part.body], _read(vertices, NORMAL, i)))
            off = where(dz < (2 if part.closed else 0), 1.5, -1.5)
            _write(points, SHADOW, i, (x + off * dx, y + off * dy, near + (0.5 - off * dz) / zoom))


@inlined
def _encode(table: Array, light: Any) -> Any:
    return gather(table, to_int(sqrt(minimum(maximum(light * (1 / _BRIGHTEST), 0), 1)) * (len(table) - 1) + 0.5))


@lean
def light(
    parts: Array,
    vertices: Array,
    poses: Array,
    eye: Array,
    lamp: Array,
    levels: Array,
    table: Array,
    shadows: Array,
    points: Array,
) -> None:
    """Each vertex's colour as it is seen; and if there are shadows, that out of the lamp's light, and what it adds.
    `levels` are the lamp's, the glow's, and their hue."""
    towards, hue = translation(lamp), (levels[2] ** (1 / GAMMA), levels[3] ** (1 / GAMMA), levels[4] ** (1 / GAMMA))
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            normal = rotate(poses[part.body], _read(vertices, NORMAL, i))
            sight = add_scaled(translation(eye), _placed(part, vertices, poses, i), -1.0)
            if not part.closed:
                normal = add_scaled(normal, normal, where(dot(normal, sight) < 0, -2.0, 0.0))
            half = add_scaled(towards, sight, 1 / sqrt(dot(sight, sight)))
            facing, glint = maximum(dot(normal, towards), 0), maximum(dot(normal, half), 0)
            glint = maximum(glint * glint / (dot(half, half) + 1e-9), 0.05)  # or its power would be subnormal
            for _ in range(4):
                glint *= glint
            glow = levels[1] * (0.75 + 0.25 * normal[2])
            lit = dim = seen = _encode(table, glow + levels[0] * facing)
            glint *= 0.35 * part.gloss * minimum(8 * facing, 1) * lit
            if len(shadows):
                dim, seen = _encode(table, glow), sunlit(shadows, *_read(points, SHADOW, i))
            for k, own in enumerate(_read(vertices, COLOUR, i)):
                own = own * part.tint[k]
                own, at = (own + part.cover * (part.coat[k] - own)) * hue[k], k * points.shape[1] + i
                shade, added = own * dim, own * (lit - dim) + glint
                store(points, LIT * points.shape[1] + at, shade + (seen * added if len(shadows) else added))
                if len(shadows):
                    store(points, SHADE * points.shape[1] + at, shade)
                    store(points, LAMP * points.shape[1] + at, added)
