"""The software renderer's triangle stage: culling, clipping and scan conversion.

A row is filled a SIMD vector of pixels at a time, with a depth test and perspective-correct interpolation. A triangle's
corners are a, b and c, and a point in it has the barycentric weights of b and c.
"""

from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array, Record, inlined, lean
from polysense.core.simd import (
    WIDTH,
    floor,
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
from polysense.core.vectors import add_scaled
from polysense.sim.sensors.vision.buffers import (
    CAMERA_POSITION,
    INVERSE_DEPTH,
    LAMP_COLOUR,
    LIT_COLOUR,
    SCREEN_X,
    SCREEN_Y,
    SHADED_COLOUR,
    SHADOW_POSITION,
    TEXTURE_UV,
    VARYING_ROWS,
    Intrinsics,
    RenderTarget,
    SceneBuffers,
)
from polysense.sim.sensors.vision.renderer import NEAR
from polysense.sim.sensors.vision.sampling import sample_shadow_map, sample_texture

COLOUR_PASS = 0
GEOMETRY_PASS = 1  # writes body numbers in place of colours
SHADOW_PASS = 2  # writes only the depth buffer
MIN_SHADOWED_SIZE = 4  # pixels: a triangle that is smaller both ways takes its shadow from its corners
MAX_TEXELS_PER_PIXEL = 3  # beyond this, the next smaller mipmap level is used
EDGE_TOLERANCE = 1e-4  # pixels outside a triangle that still count, so that no crack opens between two
_MAX_CLIPPED_CORNERS = 4
_float32: Any = np.float32  # so that arithmetic stays in single precision
_unsigned: Any = np.uint64  # so that an index needs no check for being negative
Corners = tuple[int, int, int]  # columns of the varyings


class _Bounds(NamedTuple):
    """The rows and columns of the pixels that a triangle may cover, ends included."""

    signed_area: float  # twice the triangle's, in pixels; negative if it faces the camera
    top: float
    bottom: float
    left: float
    right: float


@inlined
def project_point(x: Any, y: Any, z: Any, intrinsics: Intrinsics) -> tuple[Any, Any, Any]:
    """Project a point, or a SIMD vector of them, through a pinhole.

    Args:
        x, y, z: In the camera's frame, in metres.
        intrinsics: The camera's.

    Returns:
        The column, the row and the inverse depth, which is -1 before the near plane.
    """
    inverse_depth = where(z >= _float32(NEAR), 1 / z, -1.0)
    column = intrinsics.cx + intrinsics.focal * x * inverse_depth
    row = intrinsics.cy + intrinsics.focal * y * inverse_depth
    return column, row, inverse_depth


@lean
def draw_triangles(
    render_pass: int, scene: SceneBuffers, intrinsics: Intrinsics, shadow_map: Array, target: RenderTarget
) -> None:
    """Draw a scene whose vertices have been projected and, for colour, shaded.

    Args:
        render_pass: `COLOUR_PASS`, `GEOMETRY_PASS` or `SHADOW_PASS`.
        scene: What to draw.
        intrinsics: The camera's, for projecting what is clipped.
        shadow_map: As `sample_shadow_map` takes it, or empty if there are no shadows.
        target: Where to draw.
    """
    varyings = scene.varyings
    queue = scene.face_queue
    spare = varyings.shape[1] - _MAX_CLIPPED_CORNERS
    for part in scene.parts:
        if render_pass == SHADOW_PASS and not part.casts_shadow:
            continue
        first_vertex = part.vertices[0]
        # A closed part's back faces are culled, but in a shadow map its front faces are.
        culled_sign = part.is_closed * (-1.0 if render_pass == SHADOW_PASS else 1.0)
        queued = 0
        for face in range(part.faces[0], part.faces[1]):  # most are passed over, and without a branch
            corners = _find_corners(scene.faces, face, first_vertex)
            queue[_unsigned(queued)] = face
            is_visible = _is_visible(_find_bounds(varyings, corners, target), culled_sign)
            queued += is_visible | (not _is_beyond_near_plane(varyings, corners))
        for face in queue[:queued]:
            corners = _find_corners(scene.faces, face, first_vertex)
            is_whole = _is_beyond_near_plane(varyings, corners)
            pieces = 1 if is_whole else _clip_to_near_plane(varyings, corners, spare, intrinsics) - 2
            for piece in range(pieces):
                if not is_whole:
                    corners = (_unsigned(spare), _unsigned(spare + piece + 1), _unsigned(spare + piece + 2))
                bounds = _find_bounds(varyings, corners, target)
                if not _is_visible(bounds, culled_sign):
                    continue
                if render_pass == SHADOW_PASS:
                    _fill_triangle(SHADOW_PASS, True, scene, part, corners, bounds, shadow_map, target)
                elif render_pass == GEOMETRY_PASS:
                    _fill_triangle(GEOMETRY_PASS, True, scene, part, corners, bounds, shadow_map, target)
                elif part.mip_count > 0 or _needs_shadow_map(bounds, shadow_map):
                    _fill_triangle(COLOUR_PASS, False, scene, part, corners, bounds, shadow_map, target)
                else:
                    _fill_triangle(COLOUR_PASS, True, scene, part, corners, bounds, shadow_map, target)


@inlined
def _find_corners(faces: Array, face: int, first_vertex: int) -> Corners:
    a = first_vertex + faces[_unsigned(face), 0]
    b = first_vertex + faces[_unsigned(face), 1]
    c = first_vertex + faces[_unsigned(face), 2]
    return _unsigned(a), _unsigned(b), _unsigned(c)


@inlined
def _at_corners(varyings: Array, row: int, corners: Corners) -> tuple[float, float, float]:
    return varyings[row, corners[0]], varyings[row, corners[1]], varyings[row, corners[2]]


@inlined
def _is_beyond_near_plane(varyings: Array, corners: Corners) -> bool:
    w_a, w_b, w_c = _at_corners(varyings, INVERSE_DEPTH, corners)
    return (w_a > 0) & (w_b > 0) & (w_c > 0)


@inlined
def _ceil(x: float) -> float:
    return 0 - floor(0 - x)


@inlined
def _find_bounds(varyings: Array, corners: Corners, target: RenderTarget) -> _Bounds:
    x_a, x_b, x_c = _at_corners(varyings, SCREEN_X, corners)
    y_a, y_b, y_c = _at_corners(varyings, SCREEN_Y, corners)
    signed_area = (np.float64(x_b) - x_a) * (np.float64(y_c) - y_a) - (np.float64(x_c) - x_a) * (np.float64(y_b) - y_a)
    top = _ceil(maximum(minimum(minimum(y_a, y_b), y_c), 0))
    bottom = floor(minimum(maximum(maximum(y_a, y_b), y_c), len(target.inverse_depth) - 1))
    left = _ceil(maximum(minimum(minimum(x_a, x_b), x_c), 0))
    right = floor(minimum(maximum(maximum(x_a, x_b), x_c), target.width - 1))
    return _Bounds(signed_area, top, bottom, left, right)


@inlined
def _is_visible(bounds: _Bounds, culled_sign: float) -> bool:
    """Whether a triangle may cover a pixel, and its area has not the sign that is culled. A sign of 0 culls none."""
    is_kept = (bounds.signed_area != 0) & (bounds.signed_area * culled_sign <= 0)
    return is_kept & (bounds.top <= bounds.bottom) & (bounds.left <= bounds.right)


@inlined
def _needs_shadow_map(bounds: _Bounds, shadow_map: Array) -> bool:
    size = maximum(bounds.bottom - bounds.top, bounds.right - bounds.left)
    return (len(shadow_map) > 0) & (size >= MIN_SHADOWED_SIZE)


@lean
def _clip_to_near_plane(varyings: Array, corners: Corners, spare: int, intrinsics: Intrinsics) -> int:
    """Write the part of a triangle beyond the near plane as a fan, from column `spare` on. Counts its corners."""
    new = spare
    for k in range(3):
        start = corners[k]
        end = corners[(k + 1) % 3]
        keeps_start = varyings[INVERSE_DEPTH, start] > 0
        if keeps_start:
            for row in range(VARYING_ROWS):
                varyings[row, new] = varyings[row, start]
            new += 1
        if keeps_start != (varyings[INVERSE_DEPTH, end] > 0):
            start_depth = varyings[CAMERA_POSITION + 2, start]
            fraction = (NEAR - start_depth) / (varyings[CAMERA_POSITION + 2, end] - start_depth)
            for row in range(VARYING_ROWS):
                varyings[row, new] = varyings[row, start] + fraction * (varyings[row, end] - varyings[row, start])
            x = varyings[CAMERA_POSITION, new]
            y = varyings[CAMERA_POSITION + 1, new]
            on_screen = project_point(x, y, _float32(NEAR), intrinsics)
            varyings[SCREEN_X, new], varyings[SCREEN_Y, new], varyings[INVERSE_DEPTH, new] = on_screen
            new += 1
    return new - spare


@inlined
def _narrow_span(weight: float, slope: float, inverse_slope: float, low: float, high: float) -> tuple[float, float]:
    """Narrow a row's span of x to where `weight + slope * x` is not negative."""
    edge = -weight * inverse_slope
    return maximum(where(slope > 0, edge, low), low), minimum(where(slope < 0, edge, high), high)


@inlined
def _fill_triangle(
    render_pass: int,
    is_plain: bool,
    scene: SceneBuffers,
    part: Record,
    corners: Corners,
    bounds: _Bounds,
    shadow_map: Array,
    target: RenderTarget,
) -> None:
    """Scan-convert one triangle. A plain one reads neither a texture nor the shadow map.

    The first two arguments are constants, so each use compiles to its own loop. `w` is inverse depth, which is linear
    on the screen, as is each weight times it.
    """
    varyings = scene.varyings
    x_a, x_b, x_c = _at_corners(varyings, SCREEN_X, corners)
    y_a, y_b, y_c = _at_corners(varyings, SCREEN_Y, corners)
    w_a, w_b, w_c = _at_corners(varyings, INVERSE_DEPTH, corners)
    origin_x = np.float64(x_a)
    origin_y = np.float64(y_a)
    inverse_area = 1 / bounds.signed_area
    # The gradients of the screen-space weights.
    db_dx = (y_c - origin_y) * inverse_area
    db_dy = (origin_x - x_c) * inverse_area
    dc_dx = (origin_y - y_b) * inverse_area
    dc_dy = (x_b - origin_x) * inverse_area
    da_dx = -db_dx - dc_dx
    dx_da = 1 / da_dx
    dx_db = 1 / db_dx
    dx_dc = 1 / dc_dx
    w_step = _float32(db_dx * (w_b - w_a) + dc_dx * (w_c - w_a))
    bw_step = _float32(db_dx * w_b)
    cw_step = _float32(dc_dx * w_c)
    is_textured = not is_plain and part["mip_count"] > 0
    is_shadowed = not is_plain and _needs_shadow_map(bounds, shadow_map)
    if is_textured:
        u_a, u_b, u_c = _at_corners(varyings, TEXTURE_UV, corners)
        v_a, v_b, v_c = _at_corners(varyings, TEXTURE_UV + 1, corners)
        uv_area = (u_b - u_a) * (v_c - v_a) - (u_c - u_a) * (v_b - v_a)
        # Over w cubed, this is the number of full-size texels under a pixel.
        texel_density = abs(uv_area * inverse_area) * part["mips"][0, 1] * part["mips"][0, 2] * w_a * w_b * w_c

    for y in range(int(bounds.top), int(bounds.bottom) + 1):
        b_at_zero = db_dy * (y - origin_y) - db_dx * origin_x
        c_at_zero = dc_dy * (y - origin_y) - dc_dx * origin_x
        low, high = _narrow_span(b_at_zero, db_dx, dx_db, bounds.left, bounds.right)
        low, high = _narrow_span(c_at_zero, dc_dx, dx_dc, low, high)
        low, high = _narrow_span(1 - b_at_zero - c_at_zero, da_dx, dx_da, low, high)
        first = _ceil(minimum(low, bounds.right) - EDGE_TOLERANCE)
        last = floor(high + EDGE_TOLERANCE)
        count = int(last - first) + (low <= bounds.right + EDGE_TOLERANCE)
        b_first = b_at_zero + db_dx * first
        c_first = c_at_zero + dc_dx * first
        w_first = _float32(w_a + b_first * (w_b - w_a) + c_first * (w_c - w_a))
        bw_first = _float32(b_first * w_b)
        cw_first = _float32(c_first * w_c)
        if is_textured:
            w_middle = w_first + w_step * (last - first) / 2
            mip = part["mips"][_choose_mip_level(texel_density / w_middle**3, part["mip_count"])]

        for offset in range(0, count, WIDTH):
            steps = to_float(lane_indices() + offset)
            depth_index = y * target.inverse_depth.shape[1] + int(first) + offset
            w = w_first + w_step * steps
            old_w = load(target.inverse_depth, depth_index)
            is_nearer = (lane_indices() < count - offset) & (w > old_w)
            store(target.inverse_depth, depth_index, where(is_nearer, w, old_w))
            pixel = y * target.width + int(first) + offset
            if render_pass == GEOMETRY_PASS:
                store_colours(target.pixels, pixel, 0 * lane_indices() + (part["body"] + 1), is_nearer)
            elif render_pass == COLOUR_PASS and (is_plain or reduce_any(is_nearer)):
                depth = 1 / w
                weights = ((bw_first + bw_step * steps) * depth, (cw_first + cw_step * steps) * depth)
                red, green, blue = _shade_pixels(varyings, corners, weights, is_shadowed, shadow_map)
                if is_textured:
                    u = _interpolate(varyings, TEXTURE_UV, corners, weights)
                    v = _interpolate(varyings, TEXTURE_UV + 1, corners, weights)
                    texel = sample_texture(scene.texels, mip, u, v)
                    red *= texel[0]
                    green *= texel[1]
                    blue *= texel[2]
                packed = _to_byte(red) | _to_byte(green) << 8 | _to_byte(blue) << 16
                store_colours(target.pixels, pixel, packed, is_nearer)


@inlined
def _choose_mip_level(texels_per_pixel: float, mip_count: int) -> int:
    level = 0
    while texels_per_pixel > MAX_TEXELS_PER_PIXEL and level + 1 < mip_count:
        texels_per_pixel /= 4
        level += 1
    return level


@inlined
def _interpolate(varyings: Array, row: int, corners: Corners, weights: tuple[Any, Any]) -> Any:
    at_a, at_b, at_c = _at_corners(varyings, row, corners)
    return at_a + weights[0] * (at_b - at_a) + weights[1] * (at_c - at_a)


@inlined
def _interpolate_three(varyings: Array, row: int, corners: Corners, weights: tuple[Any, Any]) -> tuple[Any, Any, Any]:
    return (
        _interpolate(varyings, row, corners, weights),
        _interpolate(varyings, row + 1, corners, weights),
        _interpolate(varyings, row + 2, corners, weights),
    )


@inlined
def _shade_pixels(
    varyings: Array, corners: Corners, weights: tuple[Any, Any], is_shadowed: bool, shadow_map: Array
) -> tuple[Any, Any, Any]:
    """Red, green and blue before any texture, where 255 is white."""
    colour = _interpolate_three(varyings, SHADED_COLOUR if is_shadowed else LIT_COLOUR, corners, weights)
    if not is_shadowed:
        return colour
    visibility = sample_shadow_map(shadow_map, *_interpolate_three(varyings, SHADOW_POSITION, corners, weights))
    return add_scaled(colour, _interpolate_three(varyings, LAMP_COLOUR, corners, weights), visibility)


@inlined
def _to_byte(value: Any) -> Any:
    return to_int(minimum(maximum(value, 0), 254.5) + 0.5)
