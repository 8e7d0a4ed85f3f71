"""A software renderer that needs no OpenGL and repeats bit for bit.

Shading is Gouraud's: ambient light that is brighter from above, plus one directional lamp with a Blinn-Phong highlight
and a shadow map. Textures are filtered bilinearly from mipmaps. Edges are not antialiased.
"""

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.simd import WIDTH
from polysense.core.transforms import look_at
from polysense.sim.conditions import Conditions
from polysense.sim.sensors.vision.buffers import Intrinsics, RenderTarget, pack_scene
from polysense.sim.sensors.vision.rasteriser import COLOUR_PASS, GEOMETRY_PASS, SHADOW_PASS, draw_triangles
from polysense.sim.sensors.vision.renderer import FAR, Pinhole, Renderer, compute_background
from polysense.sim.sensors.vision.vertex_shading import (
    SRGB_TABLE,
    Lights,
    project_to_camera,
    project_to_lamp,
    shade_vertices,
)
from polysense.sim.state import State

MIN_SHADOW_MAP_SIZE = 256  # texels a side; between these two, it has as many as the image's longer side has pixels
MAX_SHADOW_MAP_SIZE = 1024
_EMPTY_BUFFER = np.zeros((0, 0), np.float32)  # as a shadow map, it means that there are no shadows
_NO_PIXELS = np.zeros(0, np.uint8)
_NO_INTRINSICS = Intrinsics(1.0, 0.0, 0.0)  # the lamp's view is orthographic, and nothing in it is clipped


class RasterRenderer(Renderer):
    """A renderer that rasterises on one processor core.

    Args:
        state: The physical state.
        show_robot: False leaves out every robot's links.
    """

    def __init__(self, state: State, show_robot: bool = True) -> None:
        super().__init__(state, show_robot)
        self._scene = pack_scene(self.solids, state.layout.grounds)
        self._has_shadow_casters = bool(self._scene.parts["casts_shadow"].any())
        self._inverse_depth = _EMPTY_BUFFER
        self._shadow_map = _EMPTY_BUFFER
        self._conditions: Conditions | None = None  # those that the coatings and the lamp's pose were set for
        self._lamp_pose = np.eye(4)
        self._background_key: tuple[float, int] | None = None  # the exposure and width that the row was made for
        self._background_row = _NO_PIXELS

    @override
    def render_colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        """Draw the shadow map, shade the vertices, and then draw the image."""
        if self.state.conditions is not self._conditions:
            self._apply_conditions()
        lighting = self.state.conditions.lighting
        has_shadows = lighting.shadows and lighting.intensity > 0 and self._has_shadow_casters
        shadow_map = self._draw_shadow_map(lens) if has_shadows else _EMPTY_BUFFER
        red, green, blue = map(float, lighting.colour)
        lights = Lights(
            lamp_pose=self._lamp_pose,
            lamp_intensity=float(exposure * lighting.intensity),
            ambient_intensity=float(exposure * lighting.ambient),
            colour=(red, green, blue),
            shadow_map=shadow_map,
        )
        shade_vertices(self._scene, self.state.poses, pose, lights, SRGB_TABLE)
        if self._background_key != (exposure, lens.width):
            self._background_key = (exposure, lens.width)
            background = np.round(255 * compute_background(lighting, exposure)).astype(np.uint8)
            self._background_row = np.tile(background, (lens.width, 1))  # a whole row is far quicker to copy
        return self._draw_image(COLOUR_PASS, pose, lens, shadow_map, self._background_row)

    @override
    def render_geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        """Draw each body's number in the first two bytes of its pixels."""
        image = self._draw_image(GEOMETRY_PASS, pose, lens, _EMPTY_BUFFER, 0)
        mask = image[..., :2].view("<u2")[..., 0].copy()
        depth = (mask > 0) / self._inverse_depth[:, : lens.width]
        return depth, mask

    def _apply_conditions(self) -> None:
        self._conditions = self.state.conditions
        self._lamp_pose = look_at(self._conditions.lighting.towards_lamp, (0, 0, 0))
        self._background_key = None
        for part in self._scene.parts:
            coating = self.state.coating(part["body"])
            part["coating_colour"] = coating.colour
            part["coating_cover"] = coating.cover

    def _draw_image(
        self, render_pass: int, pose: Array, lens: Pinhole, shadow_map: Array, background: Array | int
    ) -> Array:
        if self._inverse_depth.shape != (lens.height, lens.width + WIDTH):
            self._inverse_depth = np.empty((lens.height, lens.width + WIDTH), np.float32)
        self._inverse_depth.fill(1 / FAR)
        pixels = np.empty(3 * (lens.height * lens.width + WIDTH), np.uint8)
        image = pixels[: -3 * WIDTH].reshape(lens.height, lens.width, 3)
        image[:] = background
        intrinsics = Intrinsics(float(lens.focal), float(lens.cx), float(lens.cy))
        project_to_camera(self._scene, self.state.poses, pose, intrinsics)
        target = RenderTarget(self._inverse_depth, pixels, int(lens.width))
        draw_triangles(render_pass, self._scene, intrinsics, shadow_map, target)
        return image

    def _draw_shadow_map(self, lens: Pinhole) -> Array:
        size = int(min(max(lens.width, lens.height, MIN_SHADOW_MAP_SIZE), MAX_SHADOW_MAP_SIZE))
        if len(self._shadow_map) != size:
            self._shadow_map = np.empty((size, size + WIDTH), np.float32)
        self._shadow_map.fill(0)
        project_to_lamp(self._scene, self.state.poses, self._lamp_pose, size)
        target = RenderTarget(self._shadow_map, _NO_PIXELS, size)
        draw_triangles(SHADOW_PASS, self._scene, _NO_INTRINSICS, _EMPTY_BUFFER, target)
        return self._shadow_map
