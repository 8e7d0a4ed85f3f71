"""Filling triangles: sixteen pixels of a row at a time, with a depth test and perspective-correct attributes."""

from typing import Any

import numpy as np

from polysense.core.arrays import Array, inlined, lean
from polysense.core.simd import (
    WIDTH,
    floor,
    gather,
    lane_indices,
    load,
    maximum,
    minimum,
    reduce_any,
    store,
    store_colours,
    to_float,
    to_int,
    where,
)
from polysense.sim.sensors.vision.renderer import NEAR

# Rows of the prepared vertices: on screen, in the camera, colour as it is seen, colour in shadow, what the lamp adds,
# texture coordinates, and place in the shadow map.
X, Y, NEARNESS, CAMERA, LIT, SHADE, LAMP, UV, SHADOW, ROWS = 0, 1, 2, 3, 6, 9, 12, 15, 17, 20
COLOUR, GEOMETRY, OCCLUDERS = range(3)
TINY = 4  # pixels each way within which a triangle takes its shadow from its corners
_f: Any = np.float32  # so that arithmetic stays in single precision
_u: Any = np.uint64  # so that an index needs no check for being negative
Corners = tuple[int, int, int]


@inlined
def projected(x: Any, y: Any, z: Any, lens: tuple[float, float, float]) -> tuple[Any, Any, Any]:
    """X, Y and nearness, which is negative for what is too near or behind."""
    nearness = where(z >= _f(NEAR), 1 / z, -1.0)
    return lens[1] + lens[0] * x * nearness, lens[2] + lens[0] * y * nearness, nearness


@inlined
def _at(points: Array, corners: Corners, row: int, b: Any, c: Any) -> Any:
    base = points[row, corners[0]]
    return base + b * (points[row, corners[1]] - base) + c * (points[row, corners[2]] - base)


@inlined
def _three(points: Array, corners: Corners, row: int, b: Any, c: Any) -> tuple[Any, Any, Any]:
    return _at(points, corners, row, b, c), _at(points, corners, row + 1, b, c), _at(points, corners, row + 2, b, c)


@inlined
def _blend(first: Any, second: Any, share: Any) -> Any:
    """Of packed colours, by `share` 256ths. Red and blue lie 16 bits apart, so one multiplication serves both."""
    outer = ((first & 0xFF00FF) * (256 - share) + (second & 0xFF00FF) * share) >> 8
    return outer & 0xFF00FF | ((first & 0xFF00) * (256 - share) + (second & 0xFF00) * share) >> 8 & 0xFF00


@inlined
def _texel(texels: Array, level: Array, u: Any, v: Any) -> tuple[Any, Any, Any]:
    """A bilinear sample, repeating. A level is (first texel, width, height), with one more of each kept."""
    x, y = maximum(u - floor(u), 0) * level[1] + 0.5, maximum(0 - v - floor(0 - v), 0) * level[2] + 0.5
    at, stride = level[0] + to_int(y) * (level[1] + 2) + to_int(x), level[1] + 2
    across, down = to_int(x * 256) & 255, to_int(y * 256) & 255
    top = _blend(gather(texels, at), gather(texels, at + 1), across)
    both = _blend(top, _blend(gather(texels, at + stride), gather(texels, at + stride + 1), across), down)
    return (both & 255) * (1 / 255), (both >> 8 & 255) * (1 / 255), (both >> 16) * (1 / 255)


@inlined
def _clear(shadows: Array, at: Any, nearness: Any, across: Any) -> Any:
    return where(gather(shadows, at) <= nearness, 1 - across, 0) + where(gather(shadows, at + 1) <= nearness, across, 0)


@inlined
def sunlit(shadows: Array, x: Any, y: Any, nearness: Any) -> Any:
    """How much of the lamp points see, blended over four texels of the shadow map, whose edge is empty."""
    size = len(shadows) - 1
    if not reduce_any((x > 0) & (x < size) & (y > 0) & (y < size)):
        return 0 * to_float(lane_indices()) + 1
    x, y, nearness = minimum(maximum(x, 0), size - 0.001), minimum(maximum(y, 0), size - 0.001), maximum(nearness, 0)
    at = to_int(y) * shadows.shape[1] + to_int(x)
    top = _clear(shadows, at, nearness, x - floor(x))
    return top + (y - floor(y)) * (_clear(shadows, at + shadows.shape[1], nearness, x - floor(x)) - top)


@inlined
def _byte(value: Any) -> Any:
    return to_int(minimum(maximum(value, 0), 254.5) + 0.5)


@inlined
def _box(points: Array, corners: Corners, height: int, width: int) -> tuple[float, float, float, float, float]:
    """Twice a triangle's signed area, and the top, bottom, left and right of the pixels that it may cover."""
    a, b, c = corners
    x0, y0, x1, y1, x2, y2 = points[X, a], points[Y, a], points[X, b], points[Y, b], points[X, c], points[Y, c]
    area = (np.float64(x1) - x0) * (np.float64(y2) - y0) - (np.float64(x2) - x0) * (np.float64(y1) - y0)
    top, bottom = (
        0 - floor(0 - maximum(minimum(minimum(y0, y1), y2), 0)),
        floor(minimum(maximum(maximum(y0, y1), y2), height - 1)),
    )
    left, right = (
        0 - floor(0 - maximum(minimum(minimum(x0, x1), x2), 0)),
        floor(minimum(maximum(maximum(x0, x1), x2), width - 1)),
    )
    return area, top, bottom, left, right


@inlined
def _shows(box: tuple[float, float, float, float, float], culled: float) -> bool:
    area, top, bottom, left, right = box
    return (area != 0) & (area * culled <= 0) & (top <= bottom) & (left <= right)


@inlined
def _narrow(value: float, slope: float, over: float, low: float, high: float) -> tuple[float, float]:
    """Narrow a row's span to where `value + slope * x` is not negative. `over` is one over the slope."""
    edge = -value * over
    return maximum(where(slope > 0, edge, low), low), minimum(where(slope < 0, edge, high), high)


@inlined
def _fill(
    job: int, plain: bool, points: Array, corners: Corners, box: Any, part: Array, maps: Any, targets: Any
) -> None:
    """One triangle. The first two arguments are constants, so each use compiles to its own loop."""
    (a, b, c), (area, top, bottom, left, right), (texels, shadows), (depth, image, width) = corners, box, maps, targets
    x0, y0, per_area = np.float64(points[X, a]), np.float64(points[Y, a]), 1 / area
    # The screen-space weights of corners b and c, and their slopes.
    bx, by = (points[Y, c] - y0) * per_area, (x0 - points[X, c]) * per_area
    cx, cy = (y0 - points[Y, b]) * per_area, (points[X, b] - x0) * per_area
    over_a, over_b, over_c = 1 / (-bx - cx), 1 / bx, 1 / cx
    w0, w1, w2 = points[NEARNESS, a], points[NEARNESS, b], points[NEARNESS, c]
    w_step, b_step, c_step = _f(bx * (w1 - w0) + cx * (w2 - w0)), _f(bx * w1), _f(cx * w2)
    textured, shadowed = not plain and part["mips"] > 0, not plain and _needs_shadows(box, shadows)
    if textured:
        u1, u2, v1, v2 = points[UV, b], points[UV, c], points[UV + 1, b], points[UV + 1, c]
        patch = (u1 - points[UV, a]) * (v2 - points[UV + 1, a]) - (u2 - points[UV, a]) * (v1 - points[UV + 1, a])
        density = abs(patch * per_area) * part["levels"][0, 1] * part["levels"][0, 2] * w0 * w1 * w2
    for y in range(int(top), int(bottom) + 1):
        b0, c0 = by * (y - y0) - bx * x0, cy * (y - y0) - cx * x0
        low, high = _narrow(b0, bx, over_b, left, right)
        low, high = _narrow(c0, cx, over_c, low, high)
        low, high = _narrow(1 - b0 - c0, -bx - cx, over_a, low, high)
        first, last = 0 - floor(1e-4 - minimum(low, right)), floor(high + 1e-4)
        count, b0, c0 = int(last - first) + (low <= right + 1e-4), b0 + bx * first, c0 + cx * first
        w_first, b_first, c_first = _f(w0 + b0 * (w1 - w0) + c0 * (w2 - w0)), _f(b0 * w1), _f(c0 * w2)
        if textured:
            covered, mip = density / (w_first + w_step * (last - first) / 2) ** 3, 0  # texels under a pixel
            while covered > 3 and mip + 1 < part["mips"]:
                covered, mip = covered / 4, mip + 1
            level = part["levels"][mip]
        for n in range(0, count, WIDTH):
            along, at = to_float(lane_indices() + n), y * depth.shape[1] + int(first) + n
            w, old = w_first + w_step * along, load(depth, at)
            nearer = (lane_indices() < count - n) & (w > old)
            store(depth, at, where(nearer, w, old))
            if job == GEOMETRY:
                store_colours(image, y * width + int(first) + n, 0 * lane_indices() + (part["body"] + 1), nearer)
            elif job == COLOUR and (plain or reduce_any(nearer)):
                z = 1 / w
                s, t = (b_first + b_step * along) * z, (c_first + c_step * along) * z
                red, green, blue = _three(points, corners, SHADE if shadowed else LIT, s, t)
                if shadowed:
                    seen, lamp = (
                        sunlit(shadows, *_three(points, corners, SHADOW, s, t)),
                        _three(points, corners, LAMP, s, t),
                    )
                    red, green, blue = red + seen * lamp[0], green + seen * lamp[1], blue + seen * lamp[2]
                if textured:
                    texel = _texel(texels, level, _at(points, corners, UV, s, t), _at(points, corners, UV + 1, s, t))
                    red, green, blue = red * texel[0], green * texel[1], blue * texel[2]
                colours = _byte(red) | _byte(green) << 8 | _byte(blue) << 16
                store_colours(image, y * width + int(first) + n, colours, nearer)


@inlined
def _needs_shadows(box: Any, shadows: Array) -> bool:
    return (len(shadows) > 0) & (maximum(box[2] - box[1], box[4] - box[3]) >= TINY)


@lean
def _clip(points: Array, corners: Corners, spare: int, lens: tuple[float, float, float]) -> int:
    """Write the part of a triangle beyond the near plane, as a fan from column `spare`. Gives its corners."""
    new = spare
    for k in range(3):
        here, there = corners[k], corners[(k + 1) % 3]
        if points[NEARNESS, here] > 0:
            for row in range(ROWS):
                points[row, new] = points[row, here]
            new += 1
        if (points[NEARNESS, here] > 0) != (points[NEARNESS, there] > 0):
            share = (NEAR - points[CAMERA + 2, here]) / (points[CAMERA + 2, there] - points[CAMERA + 2, here])
            for row in range(ROWS):
                points[row, new] = points[row, here] + share * (points[row, there] - points[row, here])
            on_screen = projected(points[CAMERA, new], points[CAMERA + 1, new], _f(NEAR), lens)
            points[X, new], points[Y, new], points[NEARNESS, new] = on_screen
            new += 1
    return new - spare


@inlined
def _corners(faces: Array, face: int, first: int) -> Corners:
    return _u(first + faces[_u(face), 0]), _u(first + faces[_u(face), 1]), _u(first + faces[_u(face), 2])


@inlined
def _is_whole(points: Array, corners: Corners) -> bool:
    return (points[NEARNESS, corners[0]] > 0) & (points[NEARNESS, corners[1]] > 0) & (points[NEARNESS, corners[2]] > 0)


@lean
def draw(
    job: int,
    parts: Array,
    faces: Array,
    points: Array,
    lens: tuple[float, float, float],
    maps: Any,
    targets: Any,
    queue: Array,
) -> None:
    """Draw prepared `points`, whose last four columns are spare. `maps` are the texels and the shadow map. `targets`
    are a buffer of nearness whose rows end in spare lanes; bytes for the colours or the bodies' numbers, with spare
    lanes at their end; and the width."""
    spare, height, width = points.shape[1] - 4, len(targets[0]), targets[2]
    for part in parts:
        if job == OCCLUDERS and not part.casts:
            continue
        first, culled, count = part.vertices[0], part.closed * (-1.0 if job == OCCLUDERS else 1.0), 0
        for face in range(part.faces[0], part.faces[1]):  # most are passed over, and without a branch
            corners, queue[_u(count)] = _corners(faces, face, first), face
            count += _shows(_box(points, corners, height, width), culled) | (not _is_whole(points, corners))
        for face in queue[:count]:
            corners = _corners(faces, face, first)
            is_whole = _is_whole(points, corners)
            for piece in range(1 if is_whole else _clip(points, corners, spare, lens) - 2):
                if not is_whole:
                    corners = _u(spare), _u(spare + piece + 1), _u(spare + piece + 2)
                box = _box(points, corners, height, width)
                if not _shows(box, culled):
                    continue
                if job == OCCLUDERS:
                    _fill(OCCLUDERS, True, points, corners, box, part, maps, targets)
                elif job == GEOMETRY:
                    _fill(GEOMETRY, True, points, corners, box, part, maps, targets)
                elif part.mips > 0 or _needs_shadows(box, maps[1]):
                    _fill(COLOUR, False, points, corners, box, part, maps, targets)
                else:
                    _fill(COLOUR, True, points, corners, box, part, maps, targets)
