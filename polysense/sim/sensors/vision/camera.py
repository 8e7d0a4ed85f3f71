"""A camera: a pinhole, then OpenCV's lens distortion. Its shutter is global and instant."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, check_range, pick
from polysense.core.images import remap
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.transforms import look_at
from polysense.sim.layout import Articulation
from polysense.sim.sensors.mounts import check_body_names
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.vision.distortion import trace_pixels
from polysense.sim.sensors.vision.renderer import DEFAULT_RENDERER, FAR, RENDERERS, Pinhole, make_renderer
from polysense.sim.state import State

OUTPUTS = ("colour", "depth", "mask")
MAX_SIDE = 8192  # pixels
MAX_UNDISTORTED_GROWTH = 4  # how many times wider than the image its undistorted source may be
PIXEL_NOISE = Transducer(noise=0.7, shot_noise=0.01)  # of a fair webcam; assumed


@dataclass(frozen=True)
class Camera(Sensor):
    """A colour, depth or segmentation camera.

    Attributes:
        position: Its optical centre in metres, in the frame of the body that it is `on`, or else the world's.
        target: A point on its optical axis, in the same frame.
        on: The name of the body that carries it, or None if it is fixed in the world.
        up: The direction that is up in the image, in the same frame.
        width: In pixels.
        height: In pixels.
        fov: The vertical field of view, in degrees.
        distortion: OpenCV's k1, k2, p1, p2 and optionally k3.
        exposure: A factor on all light.
        output: Which stream it gives. `"colour"` is (height, width, 3) uint8 sRGB. `"depth"` is (height, width) metres
            along the optical axis. `"mask"` is (height, width), each pixel's body index plus one. The last two are 0
            where nothing is.
        renderer: `"raster"` or `"pyrender"`. By default the environment's, or else `"raster"`.
        show_robot: False leaves every robot's links, and their shadows, out of the image.
    """

    position: Vector
    target: Vector
    on: str | None = None
    up: Vector = (0.0, 0.0, 1.0)
    width: int = 320
    height: int = 240
    fov: float = 45.0
    distortion: tuple[float, ...] = ()
    exposure: float = 1.0
    output: Literal["colour", "depth", "mask"] = "colour"
    renderer: str | None = None
    show_robot: bool = True

    def __post_init__(self) -> None:
        for name in ("width", "height"):
            pixels = getattr(self, name)
            if not isinstance(pixels, int | np.integer) or not 1 <= pixels <= MAX_SIDE:
                raise InputError(f"a camera's {name} must be a whole number from 1 to {MAX_SIDE}, not {pixels!r}")
        if not isinstance(self.show_robot, bool):
            raise InputError(f"a camera's show_robot must be True or False, not {self.show_robot!r}")
        check_range("a camera's fov in degrees", self.fov, 1, 170)
        check_range("a camera's exposure", self.exposure, 0)
        if len(self.distortion) not in (0, 4, 5):
            raise InputError("a camera's distortion must be k1, k2, p1, p2 and optionally k3")
        object.__setattr__(self, "output", pick("camera output", self.output, OUTPUTS))
        pick("renderer", self.renderer or DEFAULT_RENDERER, RENDERERS)
        look_at(self.position, self.target, self.up)  # refuses a target at the position

    @property
    def lens(self) -> Pinhole:
        """Its intrinsics, apart from distortion."""
        focal = self.height / 2 / np.tan(np.radians(self.fov) / 2)
        return Pinhole(self.width, self.height, float(focal), (self.width - 1) / 2, (self.height - 1) / 2)

    @property
    def projection(self) -> Array:
        """(3, 4) K [R t]: from a point in the frame that it is fixed in, to an undistorted pixel."""
        return self.lens.matrix @ np.linalg.inv(look_at(self.position, self.target, self.up))[:3]

    @override
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe its stream of images."""
        if self.on is not None:
            check_body_names(robot, [self.on])
        size = (self.height, self.width)
        if self.output == "colour":
            return StreamSpec(name, (*size, 3), "uint8", "sRGB", rate, 0, 255, "image")
        if self.output == "depth":
            return StreamSpec(name, size, "float32", "m", rate, 0, FAR, "depth")
        return StreamSpec(name, size, "uint16", "body", rate, 0, 65_535, "mask")

    @override
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Render through a pinhole, and then resample the image if the lens distorts."""
        renderer = make_renderer(self.renderer or DEFAULT_RENDERER, world, self.show_robot)
        mounting = look_at(self.position, self.target, self.up)
        carrier = None if self.on is None else world.layout.index(self.on)

        def render(lens: Pinhole) -> Array:
            pose = mounting if carrier is None else world.poses[carrier] @ mounting
            if self.output == "colour":
                return renderer.render_colour(pose, lens, self.exposure)
            depth, mask = renderer.render_geometry(pose, lens)
            return depth if self.output == "depth" else mask

        lens = self.lens
        if not any(self.distortion):
            return lambda: render(lens)

        if self.output == "colour":
            wide_lens, source_pixels = _map_distortion(lens, tuple(self.distortion), 1)
            return lambda: remap(render(wide_lens), source_pixels)
        # Depth and masks cannot be interpolated, so they are rendered finer and the nearest pixel is taken.
        wide_lens, source_pixels = _map_distortion(lens, tuple(self.distortion), 2)
        nearest = np.rint(source_pixels).astype(int)
        indices = nearest[..., 1] * wide_lens.width + nearest[..., 0]
        return lambda: render(wide_lens).take(indices)


@lru_cache(maxsize=8)
def _map_distortion(lens: Pinhole, distortion: tuple[float, ...], supersampling: int) -> tuple[Pinhole, Array]:
    """A pinhole wide enough to see all that the real lens does, and where each pixel lies in that pinhole's image."""
    rays = trace_pixels(lens, distortion).reshape(-1, 2)
    undistorted = rays * lens.focal * supersampling
    corner = np.floor(undistorted.min(0)) - 1
    size = np.ceil(np.ptp(undistorted, axis=0)) + 4
    if not size.max() <= MAX_UNDISTORTED_GROWTH * supersampling * max(lens.width, lens.height) + 4:
        raise InputError(f"the distortion {distortion} is too strong for this field of view")
    wide_lens = Pinhole(int(size[0]), int(size[1]), lens.focal * supersampling, -corner[0], -corner[1])
    return wide_lens, np.ascontiguousarray((undistorted - corner).reshape(lens.height, lens.width, 2), np.float32)
