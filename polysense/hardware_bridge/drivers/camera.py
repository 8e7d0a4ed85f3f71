"""Cameras, through OpenCV."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample

WAITED = 0.01  # s: a frame that takes this long to come was not already in a queue


def framed(picture: Array, spec: StreamSpec) -> Array:
    """The middle of a picture at the stream's size. It is cropped, and never stretched."""
    import cv2

    (height, width), (tall, wide) = picture.shape[:2], spec.shape[:2]
    zoom = min(height / tall, width / wide)
    top, left = round((height - tall * zoom) / 2), round((width - wide * zoom) / 2)
    return cv2.resize(picture[top : height - top, left : width - left], (wide, tall), interpolation=cv2.INTER_AREA)


@dataclass(eq=False)
class Camera(Device):
    """`device` is a number, a path such as /dev/video0, or a stream's URL. `size` is the (width, height) to ask for."""

    device: int | str = 0
    size: tuple[int, int] | None = None
    rate: float | None = None  # frames a second, if fewer than the stream's

    def period(self, output: str) -> float | None:
        return self.rate and 1 / self.rate

    def spec(self, name: str, output: str) -> StreamSpec:
        width, height = self.size or (640, 480)
        return StreamSpec(name, (height, width, 3), "uint8", "sRGB", self.rate or 10.0, 0, 255, "image")

    def fit(self, output: str, spec: StreamSpec) -> None:
        if spec.kind != "image":
            raise InputError(f"a camera gives colour pictures, and {spec.name} is not one")
        self._spec = spec

    def open(self) -> None:
        import cv2

        waits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 4000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 2000]
        self._capture = cv2.VideoCapture(self.device, *([cv2.CAP_FFMPEG, waits] * ("://" in str(self.device))))
        if not self._capture.isOpened():
            raise DeviceError("OpenCV cannot open it")
        for setting, value in zip((cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT), self.size or (), strict=False):
            self._capture.set(setting, value)
        self._caught_up = False

    def poll(self) -> Iterator[Sample]:
        asked = time.monotonic()
        if not self._capture.grab():
            raise DeviceError("it gives no more frames")
        # Frames that queued up while it was opening are of unknown age.
        self._caught_up |= time.monotonic() - asked > WAITED
        if self._caught_up and (found := self._capture.retrieve())[0]:
            yield Sample("value", framed(found[1], self._spec)[..., ::-1])

    def close(self) -> None:
        self._capture.release()
