"""Filling triangles: row by row, with a depth test and perspective-correct attributes."""

from typing import Any

import numpy as np

from polysense.arrays import Array, inlined, lean
from polysense.sim.vision.renderer import NEAR

# Columns of a prepared vertex: on screen, in the camera, colour in shadow, what the lamp adds, texture
# coordinates, and place in the shadow map.
X, Y, NEARNESS, CAMERA, SHADE, LAMP, UV, SHADOW, COLUMNS = 0, 1, 2, 3, 6, 9, 12, 14, 17
COLOUR, GEOMETRY, OCCLUDERS = range(3)
_f: Any = np.float32  # so that arithmetic stays in single precision
_u: Any = np.uint64  # so that an index needs no check for being negative
Corners = tuple[int, int, int]


@inlined
def project(points: Array, i: int, focal: float, cx: float, cy: float) -> None:
    nearness = 1 / points[i, CAMERA + 2] if points[i, CAMERA + 2] >= _f(NEAR) else -1.0
    points[i, X] = cx + focal * points[i, CAMERA] * nearness
    points[i, Y] = cy + focal * points[i, CAMERA + 1] * nearness
    points[i, NEARNESS] = nearness


@inlined
def _plane(points: Array, corners: Corners, column: int) -> tuple[float, float, float]:
    base = points[corners[0], column]
    return base, points[corners[1], column] - base, points[corners[2], column] - base


@inlined
def _at(plane: tuple[float, float, float], b: float, c: float) -> float:
    return plane[0] + b * plane[1] + c * plane[2]


@inlined
def _narrow(value: float, slope: float, over: float, low: float, high: float) -> tuple[float, float]:
    """Narrow a row's span to where `value + slope * x` is not negative. `over` is one over the slope."""
    edge = -value * over
    return max(low, edge) if slope > 0 else low, min(high, edge) if slope < 0 else high


@inlined
def _texel(texels: Array, level: Array, u: float, v: float) -> tuple[float, float, float]:
    """A bilinear sample, repeating. A level is (first texel, width, height), with one more of each kept."""
    x, y = (u - np.floor(u)) * _f(level[1]) + _f(0.5), (np.ceil(v) - v) * _f(level[2]) + _f(0.5)
    at, stride = _u(level[0] + int(y) * (level[1] + 2) + int(x)), _u(level[1] + 2)
    across, down = _u(int(x * _f(256)) & 255), _u(int(y * _f(256)) & 255)
    # A texel holds its three channels 16 bits apart, so that one multiplication blends them all.
    whole, keep = _u(256), _u(0xFF00FF00FF)
    top = (texels[at] * (whole - across) + texels[at + _u(1)] * across) >> _u(8) & keep
    bottom = (texels[at + stride] * (whole - across) + texels[at + stride + _u(1)] * across) >> _u(8) & keep
    both = np.int64(top * (whole - down) + bottom * down)
    scale = _f(1 / (255 * 256))
    return _f(both & 0xFFFF) * scale, _f(both >> 16 & 0xFFFF) * scale, _f(both >> 32) * scale


@inlined
def _sunlit(shadows: Array, x: float, y: float, nearness: float) -> float:
    """How much of the lamp a point sees, blended over four texels of the shadow map."""
    if not (0 <= x < shadows.shape[1] - 1 and 0 <= y < shadows.shape[0] - 1):
        return _f(1)
    i, j, one = _u(y), _u(x), _u(1)
    down, across, nearness = y - _f(i), x - _f(j), max(nearness, _f(0))
    top = _f(shadows[i, j] <= nearness) * (_f(1) - across) + _f(shadows[i, j + one] <= nearness) * across
    bottom = _f(shadows[i + one, j] <= nearness) * (_f(1) - across) + _f(shadows[i + one, j + one] <= nearness) * across
    return top + down * (bottom - top)


@inlined
def _fill(
    job: int,
    textured: bool,
    shadowed: bool,
    points: Array,
    corners: Corners,
    part: Array,
    texels: Array,
    shadows: Array,
    depth: Array,
    image: Array,
    mask: Array,
) -> None:
    """One triangle. The first three arguments are constants, so each use compiles to its own loop."""
    a, b, c = corners
    x0, y0, x1, y1, x2, y2 = (points[a, X], points[a, Y], points[b, X], points[b, Y], points[c, X], points[c, Y])
    area = (np.float64(x1) - x0) * (np.float64(y2) - y0) - (np.float64(x2) - x0) * (np.float64(y1) - y0)
    if area == 0 or (part["closed"] and (area < 0) == (job == OCCLUDERS)):
        return
    top, bottom = np.ceil(max(min(y0, y1, y2), _f(0))), np.floor(min(max(y0, y1, y2), _f(len(depth) - 1)))
    left, right = np.ceil(max(min(x0, x1, x2), _f(0))), np.floor(min(max(x0, x1, x2), _f(depth.shape[1] - 1)))
    if top > bottom or left > right:
        return
    # The screen-space weights of corners b and c, and their slopes.
    bx, by, cx, cy = (
        (y2 - np.float64(y0)) / area,
        (x0 - np.float64(x2)) / area,
        (y0 - np.float64(y1)) / area,
        (x1 - np.float64(x0)) / area,
    )
    over_a, over_b, over_c = 1 / (-bx - cx), 1 / bx, 1 / cx
    w0, w1, w2 = points[a, NEARNESS], points[b, NEARNESS], points[c, NEARNESS]
    w_step, b_step, c_step = _f(bx * (w1 - w0) + cx * (w2 - w0)), _f(bx * w1), _f(cx * w2)
    red, green, blue = (
        _plane(points, corners, SHADE),
        _plane(points, corners, SHADE + 1),
        _plane(points, corners, SHADE + 2),
    )
    if shadowed:
        lamp = (_plane(points, corners, LAMP), _plane(points, corners, LAMP + 1), _plane(points, corners, LAMP + 2))
        spot = (
            _plane(points, corners, SHADOW),
            _plane(points, corners, SHADOW + 1),
            _plane(points, corners, SHADOW + 2),
        )
    if textured:
        us, vs = _plane(points, corners, UV), _plane(points, corners, UV + 1)
        density = (
            abs((us[1] * vs[2] - us[2] * vs[1]) / area) * part["levels"][0, 1] * part["levels"][0, 2] * w0 * w1 * w2
        )
    for y in range(int(top), int(bottom) + 1):
        b0, c0 = by * (y - np.float64(y0)) - bx * x0, cy * (y - np.float64(y0)) - cx * x0
        low, high = _narrow(b0, bx, over_b, np.float64(left), np.float64(right))
        low, high = _narrow(c0, cx, over_c, low, high)
        low, high = _narrow(1 - b0 - c0, -bx - cx, over_a, low, high)
        first, last = int(np.ceil(low - 1e-4)), int(np.floor(high + 1e-4))
        b0, c0 = b0 + bx * first, c0 + cx * first
        w_first, b_first, c_first = _f(w0 + b0 * (w1 - w0) + c0 * (w2 - w0)), _f(b0 * w1), _f(c0 * w2)
        if textured:
            covered, mip = density / (w_first + w_step * (last - first) / 2) ** 3, 0  # texels under a pixel
            while covered > 3 and mip + 1 < part["mips"]:
                covered, mip = covered / 4, mip + 1
            level = part["levels"][mip]
        for n in range(last + 1 - first):
            i, j, along = _u(y), _u(first + n), _f(n)
            w = w_first + w_step * along
            if job == OCCLUDERS:
                depth[i, j] = max(depth[i, j], w)
            elif w > depth[i, j]:
                depth[i, j] = w
                if job == GEOMETRY:
                    mask[i, j] = part["body"] + 1
                    continue
                z = _f(1) / w
                s, t = (b_first + b_step * along) * z, (c_first + c_step * along) * z
                r, g, bl = _at(red, s, t), _at(green, s, t), _at(blue, s, t)
                if shadowed:
                    seen = _sunlit(shadows, _at(spot[0], s, t), _at(spot[1], s, t), _at(spot[2], s, t))
                    r, g, bl = (
                        r + seen * _at(lamp[0], s, t),
                        g + seen * _at(lamp[1], s, t),
                        bl + seen * _at(lamp[2], s, t),
                    )
                if textured:
                    texel = _texel(texels, level, _at(us, s, t), _at(vs, s, t))
                    r, g, bl = r * texel[0], g * texel[1], bl * texel[2]
                for channel, value in enumerate((r, g, bl)):
                    image[i, j, channel] = np.int32(min(max(value, _f(0)), _f(254.5)) + _f(0.5))


@lean
def _clip(points: Array, corners: Corners, spare: int, lens: tuple[float, float, float]) -> int:
    """Write the part of a triangle beyond the near plane, as a fan from row `spare`. Gives its corners."""
    count = 0
    for k in range(3):
        here, there = points[corners[k]], points[corners[(k + 1) % 3]]
        if here[NEARNESS] > 0:
            for column in range(COLUMNS):
                points[spare + count, column] = here[column]
            count += 1
        if (here[NEARNESS] > 0) != (there[NEARNESS] > 0):
            share = (NEAR - here[CAMERA + 2]) / (there[CAMERA + 2] - here[CAMERA + 2])
            for column in range(COLUMNS):
                points[spare + count, column] = here[column] + share * (there[column] - here[column])
            points[spare + count, CAMERA + 2] = NEAR
            project(points, spare + count, *lens)
            count += 1
    return count


@lean
def draw(
    job: int,
    parts: Array,
    faces: Array,
    points: Array,
    lens: tuple[float, float, float],
    texels: Array,
    shadows: Array,
    depth: Array,
    image: Array,
    mask: Array,
) -> None:
    """Draw prepared `points`, whose last four rows are spare. `depth` holds nearness, and starts at zero."""
    spare, shadowed = len(points) - 4, len(shadows) > 0
    for part in parts:
        if job == OCCLUDERS and not part.casts:
            continue
        first, textured = part.vertices[0], part.mips > 0
        for face in range(part.faces[0], part.faces[1]):
            corners = first + faces[face, 0], first + faces[face, 1], first + faces[face, 2]
            whole = min(points[corners[0], NEARNESS], points[corners[1], NEARNESS], points[corners[2], NEARNESS]) > 0
            for piece in range(1 if whole else _clip(points, corners, spare, lens) - 2):
                if not whole:
                    corners = spare, spare + piece + 1, spare + piece + 2
                if job == OCCLUDERS:
                    _fill(OCCLUDERS, False, False, points, corners, part, texels, shadows, depth, image, mask)
                elif job == GEOMETRY:
                    _fill(GEOMETRY, False, False, points, corners, part, texels, shadows, depth, image, mask)
                elif textured or shadowed:
                    _fill(COLOUR, textured, shadowed, points, corners, part, texels, shadows, depth, image, mask)
                else:
                    _fill(COLOUR, False, False, points, corners, part, texels, shadows, depth, image, mask)
