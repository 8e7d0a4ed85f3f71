"""Physically based shading through pyrender, on a GPU if there is one. It needs EGL, and no display."""

import os
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.core.transforms import look_at
from polysense.sim.conditions import Conditions
from polysense.sim.sensors.vision.meshes import drawables
from polysense.sim.sensors.vision.renderer import FAR, GAMMA, NEAR, Pinhole, Renderer, backdrop

INSTALL = "apt-get install libegl1 libgl1 libgl1-mesa-dri libegl-mesa0"
_TO_OPENGL = np.diag([1.0, -1.0, -1.0, 1.0])


@cache
def _opened() -> tuple[Any, Any, int]:
    """pyrender, and the one context that all of this process's cameras share: closing one of several would
    end them all."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    # torch's optimisers load triton, whose own LLVM crashes the process if Mesa's is there first.
    with suppress(ImportError):
        import_module("triton")
    try:
        from OpenGL.extensions import ExtensionQuerier

        # The PyOpenGL that pyrender pins mixes str with bytes, and trips if EGL was loaded first, as by MuJoCo.
        for querier in ExtensionQuerier.registered:
            querier.prefix, querier.version_prefix = (os.fsencode(querier.prefix), os.fsencode(querier.version_prefix))
        import pyrender

        return pyrender, pyrender.OffscreenRenderer(64, 64), os.getpid()
    except Exception as error:  # each layer of the OpenGL stack fails in its own way
        raise PolysenseError(
            f"renderer='pyrender' found no OpenGL ({type(error).__name__}: {' '.join(str(error).split())[:100]}); "
            f"on Debian or Ubuntu run `{INSTALL}`, or use renderer='raster'"
        ) from error


def _context() -> tuple[Any, Any]:
    pyrender, context, owner = _opened()
    if owner != os.getpid():
        raise PolysenseError(
            "OpenGL cannot be used in a process forked from one that has already drawn; "
            "start workers with the 'spawn' method (make_vec: vector_kwargs={'context': 'spawn'})"
        )
    return pyrender, context


def describe_opengl() -> str:
    """The OpenGL that pyrender would draw with."""
    _context()[1]._platform.make_current()
    from OpenGL import GL

    return ", ".join(GL.glGetString(name).decode() for name in (GL.GL_RENDERER, GL.GL_VERSION))


class OpenGLRenderer(Renderer):
    _conditions: Conditions | None = None

    def colour(self, pose: Array, lens: Pinhole, exposure: float = 1.0) -> Array:
        flags, lighting = _context()[0].RenderFlags, self.world.conditions.lighting
        self._arrange(pose, lens)
        self._scene.bg_color = backdrop(lighting, exposure)
        self._scene.ambient_light = 0.85 * exposure * lighting.ambient * np.array(lighting.colour)
        self._lamp.intensity = np.pi * exposure * lighting.intensity
        return self._render(lens, flags.SHADOWS_DIRECTIONAL if lighting.shadows else flags.NONE)[0].copy()

    def geometry(self, pose: Array, lens: Pinhole) -> tuple[Array, Array]:
        self._arrange(pose, lens)
        codes = {node: np.array([(body + 1) % 256, (body + 1) // 256, 0]) for body, node in self._nodes.items()}
        image, depth = self._render(lens, _context()[0].RenderFlags.SEG, codes)
        return depth, (image[..., 0] + 256 * image[..., 1].astype(np.uint16)) * (depth > 0)

    def _render(self, lens: Pinhole, flags: int, codes: Any = None) -> tuple[Array, Array]:
        context = _context()[1]
        context.viewport_width, context.viewport_height = lens.width, lens.height
        return context.render(self._scene, flags, codes)

    def _arrange(self, pose: Array, lens: Pinhole) -> None:
        if self.world.conditions is not self._conditions:
            self._build()
        for body, node in self._nodes.items():
            self._scene.set_pose(node, self.world.poses[body])
        camera = self._camera.camera
        # OpenGL puts the first pixel's centre at one half.
        camera.fx, camera.fy, camera.cx, camera.cy = lens.focal, lens.focal, lens.cx + 0.5, lens.cy + 0.5
        self._scene.set_pose(self._camera, pose @ _TO_OPENGL)

    def _build(self) -> None:
        pyrender, world = _context()[0], self.world
        self._conditions, lighting = world.conditions, world.conditions.lighting

        class Mesh(pyrender.Mesh):  # type: ignore[name-defined]
            @property
            def bounds(self) -> Array:  # pyrender's own uses a name that NumPy 2 removed
                each = np.array([primitive.bounds for primitive in self.primitives])
                return np.array([each[:, 0].min(0), each[:, 1].max(0)])

        self._scene, self._nodes = pyrender.Scene(), {}
        for body in self.bodies:
            if world.layout.solids[body]:
                self._nodes[body] = self._scene.add(Mesh(list(self._primitives(body))))
        self._lamp = pyrender.DirectionalLight(np.array(lighting.colour, dtype=float))
        self._scene.add(self._lamp, pose=look_at(lighting.towards_lamp, (0, 0, 0)) @ _TO_OPENGL)
        self._camera = self._scene.add(pyrender.IntrinsicsCamera(1, 1, 0, 0, NEAR, FAR))

    def _primitives(self, body: int) -> Any:
        pyrender, solid, coat = _context()[0], self.world.layout.solids[body], self.world.coating(body)
        assert solid is not None
        for piece in drawables(solid.shape):
            data = piece.vertices
            colours = data[:, 6:9] * solid.tint * (1 if piece.painted else np.array(solid.material.colour))
            colours += coat.cover * (coat.colour - colours)
            # pyrender takes a picture's width to be a multiple of four bytes, so give it four channels.
            opaque = {"pad_width": ((0, 0), (0, 0), (0, 1)), "constant_values": 255}
            texture = piece.texture and np.pad(piece.texture.pixels, **opaque)  # type: ignore[call-overload]
            paint = pyrender.MetallicRoughnessMaterial(
                baseColorFactor=np.ones(4),
                baseColorTexture=texture,
                metallicFactor=0.0,
                roughnessFactor=0.9 - 0.7 * solid.material.gloss,
                doubleSided=not piece.closed,
            )
            yield pyrender.Primitive(
                data[:, :3] * solid.scale,
                data[:, 3:6],
                texcoord_0=None if texture is None else data[:, 9:],
                color_0=np.column_stack([colours.clip(0, 1) ** GAMMA, np.ones(len(data))]),
                indices=piece.faces,
                material=paint,
            )
