"""The software renderer's vertex stage: projecting and lighting, a SIMD vector of vertices at a time."""

from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array, Record, Vector, inlined, lean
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
from polysense.sim.sensors.vision.buffers import (
    CAMERA_POSITION,
    LAMP_COLOUR,
    LIT_COLOUR,
    SCREEN_X,
    SHADED_COLOUR,
    SHADOW_POSITION,
    Intrinsics,
    SceneBuffers,
)
from polysense.sim.sensors.vision.meshes import COLOUR, NORMAL, POSITION
from polysense.sim.sensors.vision.rasteriser import project_point
from polysense.sim.sensors.vision.renderer import GAMMA
from polysense.sim.sensors.vision.sampling import sample_shadow_map

MAX_IRRADIANCE = 8  # times what makes white look white; more is clipped
# sRGB, where 255 is white, at even steps of the square root of irradiance.
SRGB_TABLE = (255 * np.linspace(0, np.sqrt(MAX_IRRADIANCE), 4096) ** (2 / GAMMA)).astype(np.float32)
HIGHLIGHT_STRENGTH = 0.35  # of the lit colour, at full gloss; assumed
SHADOW_BORDER = 2  # empty texels round the shadow map
# So that a surface does not shadow itself, it is looked up this many texels along its normal, and towards the lamp.
SHADOW_NORMAL_BIAS = 1.5
SHADOW_DEPTH_BIAS = 0.5


class Lights(NamedTuple):
    """The light on a scene, times the camera's exposure.

    Attributes:
        lamp_pose: (4, 4): a view from the lamp with OpenCV's axes. Its origin is the unit vector towards the lamp.
        lamp_intensity: The irradiance of a surface that faces the lamp. 1 makes white look white.
        ambient_intensity: That of a surface that faces up, from all else. One that faces down gets half.
        colour: Linear red, green and blue factors on both.
        shadow_map: As `sample_shadow_map` takes it, or empty if there are no shadows.
    """

    lamp_pose: Array
    lamp_intensity: float
    ambient_intensity: float
    colour: Vector
    shadow_map: Array


@inlined
def _load_rows(array: Array, first_row: int, column: int) -> tuple[Any, Any, Any]:
    stride = array.shape[1]
    start = first_row * stride + column
    return load(array, start), load(array, start + stride), load(array, start + 2 * stride)


@inlined
def _store_rows(array: Array, first_row: int, column: int, values: tuple[Any, Any, Any]) -> None:
    for k in range(3):
        store(array, (first_row + k) * array.shape[1] + column, values[k])


@inlined
def _load_world_positions(part: Record, vertices: Array, poses: Array, column: int) -> tuple[Any, Any, Any]:
    scaled = add_scaled((0.0, 0.0, 0.0), _load_rows(vertices, POSITION, column), part["scale"])
    return to_world(poses[part["body"]], scaled)


@lean
def project_to_camera(scene: SceneBuffers, poses: Array, camera_pose: Array, intrinsics: Intrinsics) -> None:
    """Write each vertex's place in the camera's frame and on its screen.

    Args:
        scene: Its varyings are written.
        poses: (bodies, 4, 4).
        camera_pose: (4, 4), with OpenCV's axes.
        intrinsics: The camera's.
    """
    for part in scene.parts:
        for column in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = to_local(camera_pose, _load_world_positions(part, scene.vertices, poses, column))
            _store_rows(scene.varyings, CAMERA_POSITION, column, (x, y, z))
            _store_rows(scene.varyings, SCREEN_X, column, project_point(x, y, z, intrinsics))


@lean
def project_to_lamp(scene: SceneBuffers, poses: Array, lamp_pose: Array, size: int) -> None:
    """Write each vertex's place in an orthographic shadow map that just holds the parts that cast shadows.

    Args:
        scene: Its varyings are written: the screen rows for drawing the map, and `SHADOW_POSITION` for reading it.
        poses: (bodies, 4, 4).
        lamp_pose: As in `Lights`.
        size: The map's texels a side.
    """
    varyings = scene.varyings
    # Maxima are kept negated, since SIMD vectors can be reduced only to their minimum.
    min_x = min_y = negated_max_x = negated_max_y = negated_max_z = to_float(lane_indices()) + np.inf
    for part in scene.parts:
        for column in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = to_local(lamp_pose, _load_world_positions(part, scene.vertices, poses, column))
            _store_rows(varyings, SCREEN_X, column, (x, y, z))
            if part.casts_shadow:
                min_x = minimum(x, min_x)
                min_y = minimum(y, min_y)
                negated_max_x = minimum(0 - x, negated_max_x)
                negated_max_y = minimum(0 - y, negated_max_y)
                negated_max_z = minimum(0 - z, negated_max_z)
    left = reduce_min(min_x)
    top = reduce_min(min_y)
    base = 1 - reduce_min(negated_max_z)  # heights start a metre beyond the farthest, so that 0 means empty
    extent = max(-reduce_min(negated_max_x) - left, -reduce_min(negated_max_y) - top)
    texels_per_metre = (size - 2 * (SHADOW_BORDER + 1)) / extent

    for part in scene.parts:
        for column in range(part.vertices[0], part.vertices[1], WIDTH):
            x, y, z = _load_rows(varyings, SCREEN_X, column)
            x = SHADOW_BORDER + texels_per_metre * (x - left)
            y = SHADOW_BORDER + texels_per_metre * (y - top)
            height = base - z
            _store_rows(varyings, SCREEN_X, column, (x, y, height))
            normal = rotate_inverse(lamp_pose, rotate(poses[part.body], _load_rows(scene.vertices, NORMAL, column)))
            # An open mesh has no outside, so it is biased to whichever side the lamp is on.
            keeps_side = normal[2] < (2 if part.is_closed else 0)
            bias = where(keeps_side, SHADOW_NORMAL_BIAS, -SHADOW_NORMAL_BIAS)
            biased_height = height + (SHADOW_DEPTH_BIAS - bias * normal[2]) / texels_per_metre
            _store_rows(varyings, SHADOW_POSITION, column, (x + bias * normal[0], y + bias * normal[1], biased_height))


@inlined
def _encode_srgb(table: Array, irradiance: Any) -> Any:
    fraction = minimum(maximum(irradiance * (1 / MAX_IRRADIANCE), 0), 1)
    return gather(table, to_int(sqrt(fraction) * (len(table) - 1) + 0.5))


@inlined
def _compute_specular(normal: Any, to_lamp: Vector, to_camera: Any) -> Any:
    """Blinn-Phong's term, with an exponent of 32."""
    halfway = add_scaled(to_lamp, to_camera, 1 / sqrt(dot(to_camera, to_camera)))
    alignment = maximum(dot(normal, halfway), 0)
    specular = maximum(alignment * alignment / (dot(halfway, halfway) + 1e-9), 0.05)  # or its power would be subnormal
    for _ in range(4):
        specular *= specular
    return specular


@lean
def shade_vertices(scene: SceneBuffers, poses: Array, camera_pose: Array, lights: Lights, srgb_table: Array) -> None:
    """Write each vertex's `LIT_COLOUR` and, if there are shadows, its `SHADED_COLOUR` and `LAMP_COLOUR`.

    Args:
        scene: Its varyings are written. If there are shadows, `project_to_lamp` must have run.
        poses: (bodies, 4, 4).
        camera_pose: (4, 4).
        lights: The light.
        srgb_table: `SRGB_TABLE`.
    """
    varyings = scene.varyings
    stride = varyings.shape[1]
    has_shadows = len(lights.shadow_map) > 0
    to_lamp = translation(lights.lamp_pose)
    red, green, blue = lights.colour
    light_srgb = (red ** (1 / GAMMA), green ** (1 / GAMMA), blue ** (1 / GAMMA))
    for part in scene.parts:
        for column in range(part.vertices[0], part.vertices[1], WIDTH):
            normal = rotate(poses[part.body], _load_rows(scene.vertices, NORMAL, column))
            position = _load_world_positions(part, scene.vertices, poses, column)
            to_camera = add_scaled(translation(camera_pose), position, -1.0)
            if not part.is_closed:  # it is lit on whichever side is seen
                normal = add_scaled(normal, normal, where(dot(normal, to_camera) < 0, -2.0, 0.0))
            diffuse = maximum(dot(normal, to_lamp), 0)
            ambient = lights.ambient_intensity * (0.75 + 0.25 * normal[2])
            in_light = _encode_srgb(srgb_table, ambient + lights.lamp_intensity * diffuse)
            highlight = _compute_specular(normal, to_lamp, to_camera)
            highlight *= HIGHLIGHT_STRENGTH * part.gloss * minimum(8 * diffuse, 1) * in_light  # none at grazing light
            in_shade = visibility = in_light  # these stand only if there are no shadows, and then cancel or go unused
            if has_shadows:
                in_shade = _encode_srgb(srgb_table, ambient)
                visibility = sample_shadow_map(lights.shadow_map, *_load_rows(varyings, SHADOW_POSITION, column))
            for k, vertex_colour in enumerate(_load_rows(scene.vertices, COLOUR, column)):
                tinted = vertex_colour * part.tint[k]
                albedo = (tinted + part.coating_cover * (part.coating_colour[k] - tinted)) * light_srgb[k]
                shaded = albedo * in_shade
                from_lamp = albedo * (in_light - in_shade) + highlight
                lit = shaded + (visibility * from_lamp if has_shadows else from_lamp)
                store(varyings, (LIT_COLOUR + k) * stride + column, lit)
                if has_shadows:
                    store(varyings, (SHADED_COLOUR + k) * stride + column, shaded)
                    store(varyings, (LAMP_COLOUR + k) * stride + column, from_lamp)
