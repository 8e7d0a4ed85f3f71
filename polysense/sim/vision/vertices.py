"""Placing and lighting vertices, sixteen at a time. Both `vertices` and `points` have a column for each."""

from typing import Any

import numpy as np

from polysense.arrays import Array, Record, inlined, lean
from polysense.sim.lanes import WIDTH, gather, least, load, most, real, root, smallest, steps, store, where, whole
from polysense.sim.vectors import dot, origin, plus, to_local, to_world, turn, unturn
from polysense.sim.vision.renderer import GAMMA
from polysense.sim.vision.triangles import CAMERA, LAMP, LIT, SHADE, SHADOW, X, projected, sunlit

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
    return to_world(poses[part["body"]], plus((0.0, 0.0, 0.0), _read(vertices, POSITION, i), part["scale"]))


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
    left = top = right = bottom = far = real(steps()) + np.inf  # the last three are negated
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = to_local(lamp, _placed(part, vertices, poses, i))
            _write(points, X, i, (x, y, z))
            if part.casts:
                left, top = least(x, left), least(y, top)
                right, bottom, far = least(0 - x, right), least(0 - y, bottom), least(0 - z, far)
    x0, y0, z0 = smallest(left), smallest(top), 1 - smallest(far)
    zoom = (size - 6) / max(-smallest(right) - x0, -smallest(bottom) - y0)
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = _read(points, X, i)
            x, y, near = 2 + zoom * (x - x0), 2 + zoom * (y - y0), z0 - z
            _write(points, X, i, (x, y, near))
            # A surface looks itself up a little way off, or it would shadow itself.
            dx, dy, dz = unturn(lamp, turn(poses[part.body], _read(vertices, NORMAL, i)))
            off = where(dz < (2 if part.closed else 0), 1.5, -1.5)
            _write(points, SHADOW, i, (x + off * dx, y + off * dy, near + (0.5 - off * dz) / zoom))


@inlined
def _encode(table: Array, light: Any) -> Any:
    return gather(table, whole(root(least(most(light * (1 / _BRIGHTEST), 0), 1)) * (len(table) - 1) + 0.5))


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
    towards, hue = origin(lamp), (levels[2] ** (1 / GAMMA), levels[3] ** (1 / GAMMA), levels[4] ** (1 / GAMMA))
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1], WIDTH):
            normal = turn(poses[part.body], _read(vertices, NORMAL, i))
            sight = plus(origin(eye), _placed(part, vertices, poses, i), -1.0)
            if not part.closed:
                normal = plus(normal, normal, where(dot(normal, sight) < 0, -2.0, 0.0))
            half = plus(towards, sight, 1 / root(dot(sight, sight)))
            facing, glint = most(dot(normal, towards), 0), most(dot(normal, half), 0)
            glint = most(glint * glint / (dot(half, half) + 1e-9), 0.05)  # or its power would be subnormal
            for _ in range(4):
                glint *= glint
            glow = levels[1] * (0.75 + 0.25 * normal[2])
            lit = dim = seen = _encode(table, glow + levels[0] * facing)
            glint *= 0.35 * part.gloss * least(8 * facing, 1) * lit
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
