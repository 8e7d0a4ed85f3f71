"""A renderer that needs no OpenGL and repeats bit for bit.

Light is worked out at the vertices: an even glow that is brighter from above, plus one distant lamp with a
highlight and a shadow map. Textures are filtered bilinearly from mipmaps. Edges are not antialiased.
"""

from functools import lru_cache

import numpy as np

from polysense.arrays import Array, Record, inlined, lean
from polysense.geometry import look_at
from polysense.sim.conditions import Conditions
from polysense.sim.vectors import dot, origin, plus, row, to_local, to_world, turn
from polysense.sim.vision import triangles
from polysense.sim.vision.meshes import Texture, drawables
from polysense.sim.vision.renderer import FAR, GAMMA, Pinhole, Renderer, backdrop
from polysense.sim.vision.triangles import CAMERA, COLUMNS, LAMP, SHADE, SHADOW, UV, draw, project
from polysense.sim.world import World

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
_BRIGHTEST = 8
_ENCODED = (255 * np.linspace(0, np.sqrt(_BRIGHTEST), 4096) ** (2 / GAMMA)).astype(np.float32)
_NO_SHADOWS, _NO_IMAGE, _NO_MASK = (
    np.zeros((0, 0), np.float32),
    np.zeros((0, 0, 3), np.uint8),
    np.zeros((0, 0), np.uint16),
)


class RasterRenderer(Renderer):
    def __init__(self, world: World, show_robot: bool = True) -> None:
        super().__init__(world, show_robot)
        scene = world.scene
        grounds = [scene.body(i) for i, each in enumerate(scene.placements) if each.is_ground]
        # The ground is drawn last, so that none of it is shaded only to be hidden.
        bodies = sorted(self.bodies, key=grounds.__contains__)
        solids = [(body, solid) for body in bodies if (solid := scene.solids[body])]
        pieces = [(body, solid, piece) for body, solid in solids for piece in drawables(solid.shape)]
        textures = {piece.texture: _mipmaps(piece.texture) for *_, piece in pieces if piece.texture}
        starts = dict(zip(textures, np.cumsum([0, *(len(t) for t, _ in textures.values())]), strict=False))
        self._parts, vertices, faces = np.zeros(len(pieces), PART), 0, 0
        for part, (body, solid, piece) in zip(self._parts, pieces, strict=True):
            part["body"], part["closed"], part["casts"] = body, piece.closed, body not in grounds
            part["vertices"] = vertices, (vertices := vertices + len(piece.vertices))
            part["faces"] = faces, (faces := faces + len(piece.faces))
            part["scale"], part["gloss"] = solid.scale, solid.material.gloss
            part["tint"] = np.multiply(solid.tint, 1 if piece.painted else solid.material.colour)
            if piece.texture:
                part["mips"] = MIPS
                part["levels"] = textures[piece.texture][1] + np.array([starts[piece.texture], 0, 0])
        self._vertices = np.concatenate([np.zeros((0, 11), np.float32), *(p.vertices for *_, p in pieces)])
        self._faces = np.concatenate([np.zeros((0, 3), np.int32), *(p.faces for *_, p in pieces)])
        self._texels = np.concatenate([np.zeros(0, np.uint64), *(texels for texels, _ in textures.values())])
        self._points = np.zeros((vertices + 4, COLUMNS), np.float32)
        self._depth = self._shadows = _NO_SHADOWS
        self._conditions: Conditions | None = None

    def colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        world, lighting = self.world, self.world.conditions.lighting
        if world.conditions is not self._conditions:
            self._conditions, self._lamp = world.conditions, look_at(lighting.towards_lamp, (0, 0, 0))
            for part in self._parts:
                coat = world.coating(part["body"])
                part["coat"], part["cover"] = coat.colour, coat.cover
        shadowed = lighting.shadows and lighting.intensity > 0 and bool(self._parts["casts"].any())
        shadows = self._cast_shadows(lens) if shadowed else _NO_SHADOWS
        light = np.array([exposure * lighting.intensity, exposure * lighting.ambient, *lighting.colour])
        _light(self._parts, self._vertices, world.poses, pose, self._lamp, light, _ENCODED, shadowed, self._points)
        image = np.empty((lens.height, lens.width, 3), np.uint8)
        image[0] = np.round(255 * backdrop(lighting, exposure))
        image[1:] = image[0]
        self._draw(triangles.COLOUR, pose, lens, shadows, image, _NO_MASK)
        return image

    def geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        mask = np.zeros((lens.height, lens.width), np.uint16)
        self._draw(triangles.GEOMETRY, pose, lens, _NO_SHADOWS, _NO_IMAGE, mask)
        return (mask > 0) / self._depth, mask

    def _draw(self, job: int, pose: Array, lens: Pinhole, shadows: Array, image: Array, mask: Array) -> None:
        if self._depth.shape != (lens.height, lens.width):
            self._depth = np.empty((lens.height, lens.width), np.float32)
        self._depth.fill(1 / FAR)
        optics = float(lens.focal), float(lens.cx), float(lens.cy)
        _view(self._parts, self._vertices, self.world.poses, pose, optics, self._points)
        draw(job, self._parts, self._faces, self._points, optics, self._texels, shadows, self._depth, image, mask)

    def _cast_shadows(self, lens: Pinhole) -> Array:
        size = min(max(max(lens.width, lens.height), 256), 1024)
        if len(self._shadows) != size:
            self._shadows = np.empty((size, size), np.float32)
        self._shadows.fill(0)
        _face_lamp(self._parts, self._vertices, self.world.poses, self._lamp, size, self._points)
        unused = (1.0, 0.0, 0.0), self._texels, _NO_SHADOWS
        draw(triangles.OCCLUDERS, self._parts, self._faces, self._points, *unused, self._shadows, _NO_IMAGE, _NO_MASK)
        return self._shadows


@lru_cache(maxsize=32)
def _mipmaps(texture: Texture) -> tuple[Array, Array]:
    """A texture at halving sizes, each with a border that repeats it, and where each level starts."""
    import cv2

    picture, first, packed, levels = texture.pixels, 0, [], []
    for _ in range(MIPS):
        height, width = picture.shape[:2]
        bordered = np.pad(picture, ((1, 1), (1, 1), (0, 0)), "wrap").reshape(-1, 3)
        packed.append(bordered @ np.array([1, 1 << 16, 1 << 32], np.uint64))
        levels.append((first, width, height))
        first += len(bordered)
        picture = cv2.resize(picture, (max(width // 2, 1), max(height // 2, 1)), interpolation=cv2.INTER_AREA)
    return np.concatenate(packed), np.array(levels)


@inlined
def _placed(part: Record, vertices: Array, poses: Array, i: int) -> tuple[float, float, float]:
    return to_world(poses[part["body"]], plus((0.0, 0.0, 0.0), row(vertices, i), part["scale"]))


@inlined
def _normal(part: Record, vertices: Array, poses: Array, i: int) -> tuple[float, float, float]:
    return turn(poses[part["body"]], (vertices[i, 3], vertices[i, 4], vertices[i, 5]))


@lean
def _view(
    parts: Array, vertices: Array, poses: Array, eye: Array, lens: tuple[float, float, float], points: Array
) -> None:
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1]):
            points[i, CAMERA], points[i, CAMERA + 1], points[i, CAMERA + 2] = to_local(
                eye, _placed(part, vertices, poses, i)
            )
            project(points, i, *lens)


@lean
def _face_lamp(parts: Array, vertices: Array, poses: Array, lamp: Array, size: int, points: Array) -> None:
    """Put every vertex in a shadow map that just holds the bodies that cast shadows."""
    low, high = (np.inf, np.inf, np.inf), (-np.inf, -np.inf, -np.inf)
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1]):
            x, y, z = points[i, 0], points[i, 1], points[i, 2] = to_local(lamp, _placed(part, vertices, poses, i))
            if part.casts:
                low = min(low[0], x), min(low[1], y), min(low[2], z)
                high = max(high[0], x), max(high[1], y), max(high[2], z)
    zoom = (size - 6) / max(high[0] - low[0], high[1] - low[1])
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1]):
            x, y, near = (
                2 + zoom * (points[i, 0] - low[0]),
                2 + zoom * (points[i, 1] - low[1]),
                1 + high[2] - points[i, 2],
            )
            points[i, 0], points[i, 1], points[i, 2] = x, y, near
            # A surface looks itself up a little way off, or it would shadow itself.
            dx, dy, dz = plus(to_local(lamp, _normal(part, vertices, poses, i)), to_local(lamp, (0.0, 0.0, 0.0)), -1.0)
            off = 1.5 if part.closed or dz < 0 else -1.5
            points[i, SHADOW], points[i, SHADOW + 1], points[i, SHADOW + 2] = (
                x + off * dx,
                y + off * dy,
                near + (0.5 - off * dz) / zoom,
            )


@inlined
def _encode(table: Array, light: float) -> float:
    return table[np.uint64(np.sqrt(min(light / _BRIGHTEST, 1.0)) * (len(table) - 1) + 0.5)]


@lean
def _light(
    parts: Array,
    vertices: Array,
    poses: Array,
    eye: Array,
    lamp: Array,
    light: Array,
    table: Array,
    shadowed: bool,
    points: Array,
) -> None:
    """Each vertex's colour out of the lamp's light, and what that adds; or, with no shadows, their sum."""
    towards, hue = origin(lamp), (light[2] ** (1 / GAMMA), light[3] ** (1 / GAMMA), light[4] ** (1 / GAMMA))
    for part in parts:
        for i in range(part.vertices[0], part.vertices[1]):
            normal, view = (
                _normal(part, vertices, poses, i),
                plus(origin(eye), _placed(part, vertices, poses, i), -1.0),
            )
            if not part.closed and dot(normal, view) < 0:
                normal = plus(normal, normal, -2.0)
            half = plus(towards, view, 1 / np.sqrt(dot(view, view)))
            facing, glint = (
                max(dot(normal, towards), 0.0),
                max(dot(normal, half), 0.0) ** 2 / (dot(half, half) + 1e-9),
            )
            glow = light[1] * (0.75 + 0.25 * normal[2])
            lit, glint = (_encode(table, glow + light[0] * facing), glint**16 * part.gloss * min(8 * facing, 1.0))
            dim, glint = _encode(table, glow) if shadowed else lit, 0.35 * glint * lit
            for k in range(3):
                own = vertices[i, 6 + k] * part.tint[k]
                own = (own + part.cover * (part.coat[k] - own)) * hue[k]
                points[i, SHADE + k] = own * dim + (0.0 if shadowed else glint)
                points[i, LAMP + k] = own * (lit - dim) + glint
            points[i, UV], points[i, UV + 1] = vertices[i, 9], vertices[i, 10]
