"""A NAO, through NAOqi's services."""

import time
from abc import ABC
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, PolysenseError, check_positive, check_range
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.camera import crop_to_stream
from polysense.hardware_bridge.motors.drive import Drive

# From Aldebaran's documentation of NAOqi 2.1.
MEMORY_PERIOD = 0.01  # s between updates of the sensors' values
ANGLE_KEY = "Device/SubDeviceList/{}/Position/Sensor/Value"  # rad
CURRENT_KEY = "Device/SubDeviceList/{}/ElectricCurrent/Sensor/Value"  # A
CLOCK_KEY = "DCM/Time"  # ms
RESOLUTIONS = {160: 0, 320: 1, 640: 2, 1280: 3}  # by an image's width in pixels
RGB = 11  # the colour space
MAX_FRAME_RATE = 30  # Hz
ARM_JOINTS = ("ShoulderPitch", "ShoulderRoll", "ElbowYaw", "ElbowRoll", "WristYaw", "Hand")
# These are assumed.
CALL_TIMEOUT = 1000  # ms for an answer
MOTION_TIMEOUT = 200  # ms for an answer to a command
WAKE_UP_TIMEOUT = 30_000  # ms
STATUS_PERIOD = 0.02  # s between questions about its state
FRESH_AGE = 0.05  # s: older angles are no place to stop at
MAX_HOLDING_ERROR = 0.1  # rad by which a stopped joint may go on pressing on whatever blocks it
SUBSCRIBER = "polysense"


def import_qi() -> Any:
    """Import NAOqi's client library, with its logging silenced.

    Returns:
        The `qi` module.

    Raises:
        PolysenseError: It is not installed.
    """
    try:
        qi = require_module("qi", "nao")
    except PolysenseError as error:
        raise PolysenseError(f"{error}. It exists only for Linux x86-64 and macOS arm64, up to Python 3.12") from None
    qi.logging.setLevel(qi.logging.SILENT)
    return qi


def _connect(url: str) -> Any:
    session = import_qi().Session()
    try:
        session.connect(url, _async=True).value(3 * CALL_TIMEOUT)
    except RuntimeError as error:
        session.close()
        raise DeviceError(f"NAOqi does not answer at {url}: {error}") from None
    return session


def _call(method: Any, *arguments: object, timeout: int | None = None) -> Any:
    """A plain call would wait for ever on a silent robot."""
    return method(*arguments, _async=True).value(timeout or CALL_TIMEOUT)


def _find_life(session: Any) -> Any:
    """A virtual robot may have no Autonomous Life."""
    names = [service["name"] for service in _call(session.services)]
    return _call(session.service, "ALAutonomousLife") if "ALAutonomousLife" in names else None


@dataclass(eq=False)
class _NaoqiDevice(Device, ABC):
    url: str = "tcp://nao.local:9559"

    def open(self) -> None:
        """Connect to NAOqi."""
        self._session = _connect(self.url)

    def close(self) -> None:
        """Disconnect from NAOqi."""
        self._session.close()


@dataclass(eq=False)
class Nao(_NaoqiDevice, Drive):
    """A NAO T14. It gives `joints` in rad (each hand from 0, closed, to 1), and `currents` in A.

    It moves only while it is awake and Autonomous Life is off: see `wake_up`.

    Attributes:
        url: NAOqi's address.
        stiffness: From 0 to 1. The motors get it when they are first moved, and keep it, since a limp arm falls.
        current: Amperes in any one motor above which the motors stop.
    """

    outputs = ("joints", "currents")
    names = ("HeadYaw", "HeadPitch", *(side + joint for side in "LR" for joint in ARM_JOINTS))
    compliant = ("LHand", "RHand")
    lead = 0.25
    stiffness: float = 0.6
    current: float = 1.0

    def __post_init__(self) -> None:
        self.check_settings()
        self._stop_state: str | None = None

    def check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range."""
        check_range("the NAO's stiffness", self.stiffness, 0, 1)
        check_positive("the NAO's current", self.current)

    def wake_up(self) -> None:
        """Turn Autonomous Life off, and the motors on. Call it before a reset, with the robot clear of obstacles.

        NAOqi moves the robot to do both, at its own speed and outside the guards. So nothing else ever calls this.

        Raises:
            DeviceError: The robot cannot be reached, or refused.
        """
        session = _connect(self.url)
        try:
            life = _find_life(session)
            if life is not None and _call(life.getState) != "disabled":
                _call(life.setState, "disabled", timeout=WAKE_UP_TIMEOUT)
            _call(_call(session.service, "ALMotion").wakeUp, timeout=WAKE_UP_TIMEOUT)
        except RuntimeError as error:
            raise DeviceError(f"{self.title} did not wake up: {error}") from None
        finally:
            session.close()

    def open(self) -> None:
        """Connect, and check that the robot has a T14's joints."""
        super().open()
        self._motion = _call(self._session.service, "ALMotion")
        self._memory = _call(self._session.service, "ALMemory")
        self._life = _find_life(self._session)
        if absent := set(self.names) - set(_call(self._motion.getBodyNames, "Body")):
            raise DeviceError(f"this NAO has no {', '.join(sorted(absent))}")
        self._keys = [CLOCK_KEY, *(key.format(name) for key in (ANGLE_KEY, CURRENT_KEY) for name in self.names)]
        self._is_stiff = False
        self._millis = None
        self._next_status = 0.0

    def poll(self) -> Iterator[Sample]:
        """Read its memory, and now and then its state.

        Yields:
            The joints, the currents and the load, if they are new.
        """
        time.sleep(MEMORY_PERIOD / 2)
        reading = self._memory.getListData(self._keys, _async=True)
        if time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + STATUS_PERIOD
            self._stop_state = self._ask_stop_state()
        millis, *values = reading.value(CALL_TIMEOUT)
        if millis != self._millis:  # its memory answers even when the board behind it has stopped
            self._millis = millis
            angles, currents = np.reshape(values, (2, -1))
            yield Sample("joints", angles, millis / 1000)
            yield Sample("currents", currents, millis / 1000)
            yield Sample("load", currents.max() / self.current, millis / 1000)

    def _ask_stop_state(self) -> str | None:
        is_awake = self._motion.robotIsWakeUp(_async=True)
        life = "disabled" if self._life is None else _call(self._life.getState)
        advice = "call its driver's wake_up(), which moves it"
        if life != "disabled":
            return f"has Autonomous Life on ({life}); {advice}"
        if not is_awake.value(CALL_TIMEOUT):
            self._is_stiff = False
            return f"is at rest, with its motors off; {advice}"
        return None

    def get_stop_state(self) -> str | None:
        """Say so if it is at rest, or if Autonomous Life may move it."""
        return self._stop_state

    def _set_angles(self, angles: Array) -> None:
        _call(self._motion.setAngles, list(self.names), angles.tolist(), 1.0, timeout=MOTION_TIMEOUT)

    def command(self, targets: Array, dt: float) -> None:
        """Send the next setpoint. ALMotion goes there, and stays.

        Args:
            targets: (14,) joint angles in rad.
            dt: Not used, since ALMotion goes there at once.
        """
        self._set_angles(targets)
        if not self._is_stiff:  # only now, or it would jump to an old target
            _call(self._motion.setStiffnesses, list(self.names), float(self.stiffness), timeout=MOTION_TIMEOUT)
            self._is_stiff = True

    def halt(self) -> None:
        """Make where it is its target. That is the only way to end a `setAngles`: killing tasks does not reach it."""
        # ALMotion knows how far its interpolation has come, even when the sensors are silent or garbled. The measured
        # angles would not do: an arm sags under its weight, so each stop would lower it a little more.
        angles = np.array(_call(self._motion.getAngles, list(self.names), False, timeout=MOTION_TIMEOUT))
        if self.link.age("joints") < FRESH_AGE + self.latency:
            measured = self.link.buffers["joints"][-1].value
            angles = angles.clip(measured - MAX_HOLDING_ERROR, measured + MAX_HOLDING_ERROR)
        if not np.isfinite(angles).all():
            raise DeviceError("it gave NaN or infinity")
        self._set_angles(angles)


@dataclass(eq=False)
class NaoCamera(_NaoqiDevice):
    """One of a NAO's cameras, cropped and scaled to the stream's size.

    Attributes:
        url: NAOqi's address.
        camera: 1 for the lower camera, and 0 for the upper.
    """

    camera: int = 1

    def fit(self, output: str, spec: StreamSpec) -> None:
        """Keep the stream's size and rate.

        Args:
            output: Its one output.
            spec: An image stream.
        """
        self._spec = spec

    def open(self) -> None:
        """Subscribe at the smallest resolution that is wide enough."""
        self._handle = ""
        self._timestamp = None
        super().open()
        self._video = _call(self._session.service, "ALVideoDevice")
        self._handle = self._subscribe()
        if not self._handle:
            # One name can subscribe only six times, and a client that was killed has never unsubscribed.
            for handle in _call(self._video.getSubscribers):
                if handle.startswith(SUBSCRIBER):
                    _call(self._video.unsubscribe, handle)
            self._handle = self._subscribe()
        if not self._handle:
            raise DeviceError("it refused a subscription to its camera")

    def _subscribe(self) -> str:
        width = min((width for width in RESOLUTIONS if width >= self._spec.shape[1]), default=max(RESOLUTIONS))
        rate = min(max(round(self._spec.rate), 1), MAX_FRAME_RATE)
        return _call(self._video.subscribeCamera, SUBSCRIBER, self.camera, RESOLUTIONS[width], RGB, rate)

    def poll(self) -> Iterator[Sample]:
        """Fetch the newest image.

        Yields:
            It, as (height, width, 3) RGB, unless it was fetched before.
        """
        time.sleep(min(0.25 / self._spec.rate, 0.1))
        image = _call(self._video.getImageRemote, self._handle, timeout=3 * CALL_TIMEOUT)
        if not image:
            return
        width, height, _, _, seconds, microseconds, pixels = image[:7]
        timestamp = seconds + microseconds / 1e6
        if timestamp != self._timestamp:
            self._timestamp = timestamp
            rgb = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
            yield Sample("value", crop_to_stream(rgb, self._spec), timestamp)

    def close(self) -> None:
        """Unsubscribe, if the robot can still be reached, and disconnect."""
        if self._handle:
            with suppress(RuntimeError):
                _call(self._video.unsubscribe, self._handle)
        super().close()
