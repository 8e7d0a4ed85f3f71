"""A renderer that needs no OpenGL and repeats bit for bit.

Light is worked out at the vertices: an even glow that is brighter from above, plus one distant lamp with a
highlight and a shadow map. Textures are filtered bilinearly from mipmaps. Edges are not antialiased.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.simd import WIDTH, pad_to_width
from polysense.core.transforms import look_at
from polysense.sim.conditions import Conditions
from polysense.sim.sensors.vision import triangles
from polysense.sim.sensors.vision.meshes import Texture, drawables
from polysense.sim.sensors.vision.renderer import FAR, Pinhole, Renderer, backdrop
from polysense.sim.sensors.vision.triangles import ROWS, UV, draw
from polysense.sim.sensors.vision.vertices import ENCODED, face_lamp, light, view
from polysense.sim.state import State

MIPS = 8
PART = np.dtype(
    [
        *((name, "i8") for name in ("body", "closed", "casts", "mips")),
        *((name, "i8", 2) for name in ("vertices", "faces")),
        *((name, "f8") for name in ("scale", "gloss", "cover")),
        *((name, "f8", 3) for name in ("tint", "coat")),
        ("levels", "i8", (MIPS, 3)),
    ]
)
_NO_SHADOWS, _NO_IMAGE = np.zeros((0, 0), np.float32), np.zeros(0, np.uint8)


class RasterRenderer(Renderer):
    def __init__(self, world: State, show_robot: bool = True) -> None:
        super().__init__(world, show_robot)
        scene, grounds = world.layout, world.layout.grounds
        # The ground is drawn last, so that none of it is shaded only to be hidden.
        bodies = sorted(self.bodies, key=grounds.__contains__)
        solids = [(body, solid) for body in bodies if (solid := scene.solids[body])]
        pieces = [(body, solid, piece) for body, solid in solids for piece in drawables(solid.shape)]
        textures = {piece.texture: _mipmaps(piece.texture) for *_, piece in pieces if piece.texture}
        starts = dict(zip(textures, np.cumsum([0, *(len(t) for t, _ in textures.values())]), strict=False))
        self._parts, vertices, faces = np.zeros(len(pieces), PART), 0, 0
        for part, (body, solid, piece) in zip(self._parts, pieces, strict=True):
            part["body"], part["closed"], part["casts"] = body, piece.closed, body not in grounds
            part["vertices"] = vertices, (vertices := vertices + pad_to_width(len(piece.vertices)))
            part["faces"] = faces, (faces := faces + len(piece.faces))
            part["scale"], part["gloss"] = solid.scale, solid.material.gloss
            part["tint"] = np.multiply(solid.tint, 1 if piece.painted else solid.material.colour)
            if piece.texture:
                part["mips"] = MIPS
                part["levels"] = textures[piece.texture][1] + np.array([starts[piece.texture], 0, 0])
        columns = np.hstack(
            [
                np.zeros((11, 0), np.float32),
                *(
                    piece.vertices[np.arange(pad_to_width(len(piece.vertices))) % len(piece.vertices)].T
                    for *_, piece in pieces
                ),
            ]
        )
        self._vertices, self._points = np.ascontiguousarray(columns), np.zeros((ROWS, vertices + WIDTH), np.float32)
        self._points[UV : UV + 2, :vertices] = columns[9:]
        self._faces = np.concatenate([np.zeros((0, 3), np.int32), *(piece.faces for *_, piece in pieces)])
        self._texels = np.concatenate([np.zeros(0, np.int32), *(texels for texels, _ in textures.values())])
        self._queue, self._depth, self._shadows = np.empty(faces + 1, np.int32), _NO_SHADOWS, _NO_SHADOWS
        self._conditions: Conditions | None = None
        self._backdrop: tuple[Any, Any] = None, None  # a row of it, and what for

    def colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        world, lighting = self.world, self.world.conditions.lighting
        if world.conditions is not self._conditions:
            self._conditions, self._lamp = world.conditions, look_at(lighting.towards_lamp, (0, 0, 0))
            for part in self._parts:
                coat = world.coating(part["body"])
                part["coat"], part["cover"] = coat.colour, coat.cover
        shadowed = lighting.shadows and lighting.intensity > 0 and bool(self._parts["casts"].any())
        shadows = self._cast_shadows(lens) if shadowed else _NO_SHADOWS
        levels = np.array([exposure * lighting.intensity, exposure * lighting.ambient, *lighting.colour])
        light(self._parts, self._vertices, world.poses, pose, self._lamp, levels, ENCODED, shadows, self._points)
        if self._backdrop[0] != (lighting, exposure, lens.width):
            row = np.tile(np.round(255 * backdrop(lighting, exposure)).astype(np.uint8), (lens.width, 1))
            self._backdrop = (lighting, exposure, lens.width), row
        return self._drawn(triangles.COLOUR, pose, lens, shadows, self._backdrop[1])

    def geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        numbers = self._drawn(triangles.GEOMETRY, pose, lens, _NO_SHADOWS, 0)
        mask = numbers[..., :2].view("<u2")[..., 0].copy()
        return (mask > 0) / self._depth[:, : lens.width], mask

    def _drawn(self, job: int, pose: Array, lens: Pinhole, shadows: Array, behind: Array | int) -> Array:
        if self._depth.shape != (lens.height, lens.width + WIDTH):
            self._depth = np.empty((lens.height, lens.width + WIDTH), np.float32)
        self._depth.fill(1 / FAR)
        flat = np.empty(3 * (lens.height * lens.width + WIDTH), np.uint8)
        image = flat[: -3 * WIDTH].reshape(lens.height, lens.width, 3)
        image[:] = behind
        optics, targets = (float(lens.focal), float(lens.cx), float(lens.cy)), (self._depth, flat, int(lens.width))
        view(self._parts, self._vertices, self.world.poses, pose, optics, self._points)
        draw(job, self._parts, self._faces, self._points, optics, (self._texels, shadows), targets, self._queue)
        return image

    def _cast_shadows(self, lens: Pinhole) -> Array:
        size = min(max(max(lens.width, lens.height), 256), 1024)
        if len(self._shadows) != size:
            self._shadows = np.empty((size, size + WIDTH), np.float32)
        self._shadows.fill(0)
        face_lamp(self._parts, self._vertices, self.world.poses, self._lamp, size, self._points)
        unused, targets = ((1.0, 0.0, 0.0), (self._texels, _NO_SHADOWS)), (self._shadows, _NO_IMAGE, int(size))
        draw(triangles.OCCLUDERS, self._parts, self._faces, self._points, *unused, targets, self._queue)
        return self._shadows


@lru_cache(maxsize=32)
def _mipmaps(texture: Texture) -> tuple[Array, Array]:
    """A texture at halving sizes, each with a border that repeats it, and where each level starts."""
    import cv2

    picture, first, packed, levels = texture.pixels, 0, [], []
    for _ in range(MIPS):
        height, width = picture.shape[:2]
        bordered = np.pad(picture, ((1, 1), (1, 1), (0, 0)), "wrap").reshape(-1, 3)
        packed.append(bordered @ np.array([1, 1 << 8, 1 << 16], np.int32))
        levels.append((first, width, height))
        first += len(bordered)
        picture = cv2.resize(picture, (max(width // 2, 1), max(height // 2, 1)), interpolation=cv2.INTER_AREA)
    return np.concatenate(packed), np.array(levels)
