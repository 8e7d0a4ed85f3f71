"""A NAO, through NAOqi's services."""

import time
from abc import ABC
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.assets.robots.nao import BODY
from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, check_positive, check_range
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.camera import framed
from polysense.hardware_bridge.motors import Drive

CYCLE = 0.01  # s: how often its memory is renewed
WAIT = 1000  # ms for an answer
WIDTHS, RGB = {160: 0, 320: 1, 640: 2, 1280: 3}, 11  # NAOqi's numbers for resolutions, and for the colour space
ANGLE, CURRENT = "Device/SubDeviceList/{}/Position/Sensor/Value", "Device/SubDeviceList/{}/ElectricCurrent/Sensor/Value"
CLOCK = "DCM/Time"  # ms


@dataclass(eq=False)
class _Session(Device, ABC):
    url: str = "tcp://nao.local:9559"

    def open(self) -> None:
        qi = require_module("qi", "hardware")
        qi.logging.setLevel(qi.logging.SILENT)
        self._session = qi.Session()
        self._session.connect(self.url, _async=True).value(3 * WAIT)

    def _service(self, name: str) -> Any:
        return self._session.service(name, _async=True).value(WAIT)

    def close(self) -> None:
        self._session.close()


@dataclass(eq=False)
class Nao(_Session, Drive):
    """A T14's fourteen joints and currents. When it is first moved its motors get `stiffness`, and they keep it, since
    a limp arm falls. A motor that draws more than `current` amperes stops them all."""

    outputs, names, lead = ("joints", "currents"), tuple(BODY), 0.25
    stiffness: float = 0.6
    current: float = 1.0

    def __post_init__(self) -> None:
        check_range("the NAO's stiffness", self.stiffness, 0, 1)
        check_positive("the NAO's current", self.current)

    def open(self) -> None:
        super().open()
        self._motion, self._memory = self._service("ALMotion"), self._service("ALMemory")
        if absent := set(self.names) - set(self._motion.getBodyNames("Body", _async=True).value(WAIT)):
            raise DeviceError(f"this NAO has no {', '.join(sorted(absent))}")
        self._keys = [CLOCK, *(key.format(name) for key in (ANGLE, CURRENT) for name in self.names)]
        self._stiff, self._millis = False, None

    def poll(self) -> Iterator[Sample]:
        time.sleep(CYCLE / 2)
        millis, *values = self._memory.getListData(self._keys, _async=True).value(WAIT)
        if millis != self._millis:  # its memory answers even when the board behind it has stopped
            angles, currents = np.reshape(values, (2, -1))
            self._millis = millis
            yield Sample("joints", angles, millis / 1000)
            yield Sample("currents", currents, millis / 1000)
            yield Sample("load", currents.max() / self.current, millis / 1000)

    def _set(self, angles: Array) -> None:
        self._motion.setAngles(list(self.names), angles.tolist(), 1.0, _async=True).value(WAIT // 5)

    def command(self, targets: Array, dt: float) -> None:
        self._set(targets)
        if not self._stiff:  # only now, or it would jump to an old target
            self._motion.setStiffnesses(list(self.names), float(self.stiffness), _async=True).value(WAIT // 5)
            self._stiff = True

    def halt(self) -> None:
        # A stale position is no place to go to. Its last target is close to where it is, and it stays there.
        if self.link.age("joints") < 5 * CYCLE:
            self._set(self.link.buffers["joints"][-1].value)


@dataclass(eq=False)
class NaoCamera(_Session):
    """`camera` is 1 for the lower one, and 0 for the upper."""

    camera: int = 1

    def fit(self, output: str, spec: StreamSpec) -> None:
        self._spec = spec

    def open(self) -> None:
        super().open()
        size = WIDTHS[min((width for width in WIDTHS if width >= self._spec.shape[1]), default=1280)]
        self._video, self._stamp = self._service("ALVideoDevice"), None
        rate = min(max(round(self._spec.rate), 1), 30)
        self._handle = self._video.subscribeCamera("polysense", self.camera, size, RGB, rate, _async=True).value(WAIT)
        if not self._handle:
            raise DeviceError("it refused a subscription to its camera")

    def poll(self) -> Iterator[Sample]:
        time.sleep(min(0.25 / self._spec.rate, 0.1))
        image = self._video.getImageRemote(self._handle, _async=True).value(3 * WAIT)
        if image and (stamp := image[4] + image[5] / 1e6) != self._stamp:
            self._stamp = stamp
            yield Sample(
                "value", framed(np.frombuffer(image[6], np.uint8).reshape(image[1], image[0], 3), self._spec), stamp
            )

    def close(self) -> None:
        try:
            self._video.unsubscribe(self._handle, _async=True).value(WAIT)
        finally:
            super().close()
