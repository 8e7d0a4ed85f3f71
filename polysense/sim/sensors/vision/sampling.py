"""Reading textures and the shadow map, at a SIMD vector of points at a time."""

from typing import Any

from polysense.core.arrays import Array, inlined
from polysense.core.simd import floor, gather, lane_indices, maximum, minimum, reduce_any, to_float, to_int, where


@inlined
def sample_texture(texels: Array, mip: Array, u: Any, v: Any) -> tuple[Any, Any, Any]:
    """Sample a repeating texture bilinearly.

    Args:
        texels: As in `SceneBuffers`.
        mip: The level's first texel, width and height, not counting its border.
        u: Texture coordinates, across the image.
        v: And up it.

    Returns:
        Red, green and blue, from 0 to 1.
    """
    x = maximum(u - floor(u), 0) * mip[1] + 0.5
    y = maximum(0 - v - floor(0 - v), 0) * mip[2] + 0.5
    stride = mip[1] + 2
    upper_left = mip[0] + to_int(y) * stride + to_int(x)
    lower_left = upper_left + stride
    x_fraction = to_int(x * 256) & 255
    y_fraction = to_int(y * 256) & 255
    upper = _lerp_packed(gather(texels, upper_left), gather(texels, upper_left + 1), x_fraction)
    lower = _lerp_packed(gather(texels, lower_left), gather(texels, lower_left + 1), x_fraction)
    packed = _lerp_packed(upper, lower, y_fraction)
    return (packed & 255) * (1 / 255), (packed >> 8 & 255) * (1 / 255), (packed >> 16) * (1 / 255)


@inlined
def _lerp_packed(first: Any, second: Any, fraction: Any) -> Any:
    """Blend packed colours by `fraction` 256ths. Red and blue lie 16 bits apart, so one multiplication serves both."""
    red_and_blue = ((first & 0xFF00FF) * (256 - fraction) + (second & 0xFF00FF) * fraction) >> 8
    green = ((first & 0xFF00) * (256 - fraction) + (second & 0xFF00) * fraction) >> 8
    return (red_and_blue & 0xFF00FF) | (green & 0xFF00)


@inlined
def sample_shadow_map(shadow_map: Array, x: Any, y: Any, height: Any) -> Any:
    """Find how much of the lamp points see, from 0 to 1, by percentage-closer filtering over four texels.

    Args:
        shadow_map: (size, size + 16) heights towards the lamp of whatever blocks it. Its edge is empty.
        x: The points' columns in it.
        y: Their rows.
        height: Their own heights.
    """
    last = len(shadow_map) - 1
    if not reduce_any((x > 0) & (x < last) & (y > 0) & (y < last)):
        return 0 * to_float(lane_indices()) + 1
    x = minimum(maximum(x, 0), last - 0.001)
    y = minimum(maximum(y, 0), last - 0.001)
    height = maximum(height, 0)
    stride = shadow_map.shape[1]
    upper_left = to_int(y) * stride + to_int(x)
    upper = _filter_row(shadow_map, upper_left, height, x - floor(x))
    lower = _filter_row(shadow_map, upper_left + stride, height, x - floor(x))
    return upper + (y - floor(y)) * (lower - upper)


@inlined
def _filter_row(shadow_map: Array, left: Any, height: Any, fraction: Any) -> Any:
    from_left = where(gather(shadow_map, left) <= height, 1 - fraction, 0)
    from_right = where(gather(shadow_map, left + 1) <= height, fraction, 0)
    return from_left + from_right
