"""A camera: a pinhole, then OpenCV's lens distortion. Its shutter is global and instant."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, check_range, pick
from polysense.core.signals.transducer import Transducer
from polysense.core.streams import StreamSpec
from polysense.core.transforms import look_at
from polysense.sim.layout import Articulation
from polysense.sim.sensors.sensor import Probe, Sensor
from polysense.sim.sensors.vision.renderer import FAR, RENDERERS, Pinhole, make_renderer
from polysense.sim.state import State

LARGEST = 8192  # pixels a side
PIXEL_NOISE = Transducer(noise=0.7, shot_noise=0.01)  # of a fair webcam; assumed


@dataclass(frozen=True)
class Camera(Sensor):
    """A camera at `position`, looking at `target`: in the frame of the link it is `on`, or else the world's.

    `output` chooses the stream: `colour` (height, width, 3) uint8 sRGB; `depth` (height, width), metres along
    the axis; or `mask` (height, width), the body's number plus one. The last two are 0 where nothing is.
    """

    position: Vector
    target: Vector
    on: str | None = None
    up: Vector = (0.0, 0.0, 1.0)
    width: int = 320
    height: int = 240
    fov: float = 45.0  # degrees, from top to bottom
    distortion: tuple[float, ...] = ()  # k1, k2, p1, p2 and optionally k3
    exposure: float = 1.0
    output: Literal["colour", "depth", "mask"] = "colour"
    renderer: str | None = None  # by default the environment's
    show_robot: bool = True  # False leaves it and its shadow out of the picture

    def __post_init__(self) -> None:
        for name in ("width", "height"):
            pixels = getattr(self, name)
            if not isinstance(pixels, int | np.integer) or not 1 <= pixels <= LARGEST:
                raise InputError(f"a camera's {name} must be a whole number from 1 to {LARGEST}, not {pixels!r}")
        if not isinstance(self.show_robot, bool):
            raise InputError(f"a camera's show_robot must be True or False, not {self.show_robot!r}")
        check_range("a camera's fov in degrees", self.fov, 1, 170)
        check_range("a camera's exposure", self.exposure, 0)
        if len(self.distortion) not in (0, 4, 5):
            raise InputError("a camera's distortion must be k1, k2, p1, p2 and optionally k3")
        object.__setattr__(self, "output", pick("camera output", self.output, ("colour", "depth", "mask")))
        pick("renderer", self.renderer or "raster", RENDERERS)
        look_at(self.position, self.target, self.up)

    @property
    def lens(self) -> Pinhole:
        focal = self.height / 2 / np.tan(np.radians(self.fov) / 2)
        return Pinhole(self.width, self.height, float(focal), (self.width - 1) / 2, (self.height - 1) / 2)

    @property
    def projection(self) -> Array:
        """Its calibration, K [R t]: from a point in the frame that it is fixed in to an undistorted pixel."""
        return self.lens.matrix @ np.linalg.inv(look_at(self.position, self.target, self.up))[:3]

    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        size = self.height, self.width
        if self.output == "colour":
            return StreamSpec(name, (*size, 3), "uint8", "sRGB", rate, 0, 255, "image")
        if self.output == "depth":
            return StreamSpec(name, size, "float32", "m", rate, 0, FAR, "depth")
        return StreamSpec(name, size, "uint16", "body", rate, 0, 65_535, "mask")

    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        renderer = make_renderer(self.renderer or "raster", world, self.show_robot)
        fixed = look_at(self.position, self.target, self.up)
        body = None if self.on is None else world.layout.index(self.on)
        fineness = 1 if self.output == "colour" else 2  # depth and masks cannot be blended, so they are drawn finer
        lens, bent = (
            _bending(self.lens, tuple(self.distortion), fineness) if any(self.distortion) else (self.lens, None)
        )

        def probe() -> Array:
            pose = fixed if body is None else world.poses[body] @ fixed
            if self.output == "colour":
                image = renderer.colour(pose, lens, self.exposure)
            else:
                image = renderer.geometry(pose, lens)[self.output == "mask"]
            if bent is None:
                return image
            import cv2

            return cv2.remap(image, bent, None, cv2.INTER_LINEAR if self.output == "colour" else cv2.INTER_NEAREST)

        return probe


@lru_cache(maxsize=8)
def _bending(lens: Pinhole, distortion: tuple[float, ...], fineness: int) -> tuple[Pinhole, Array]:
    """A pinhole wide enough to see all that the real lens does, and where each pixel lies in its picture."""
    import cv2

    pixels = np.indices((lens.height, lens.width))[::-1].reshape(2, -1).T.astype(float)
    exactly = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4
    rays = cv2.undistortPoints(
        np.ascontiguousarray(pixels[:, None]), lens.matrix, np.array(distortion), criteria=exactly
    )
    places = rays[:, 0] * lens.focal * fineness
    low, size = np.floor(places.min(0)) - 1, np.ceil(np.ptp(places, axis=0)) + 4
    if not size.max() <= 4 * fineness * max(lens.width, lens.height) + 4:
        raise InputError(f"the distortion {distortion} is too strong for this field of view")
    wide = Pinhole(int(size[0]), int(size[1]), lens.focal * fineness, -low[0], -low[1])
    return wide, (places - low).reshape(lens.height, lens.width, 2).astype(np.float32)
