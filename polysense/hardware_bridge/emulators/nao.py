"""An emulator of a NAO: the parts of ALMotion, ALMemory, ALAutonomousLife and ALVideoDevice that exploring needs."""

import threading
from collections import deque
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.images import resize_linear
from polysense.hardware_bridge.drivers import nao
from polysense.hardware_bridge.emulators.base import MotorEmulator, Snapshot

MAX_SUBSCRIPTIONS = 6  # of one name, as in Aldebaran's documentation of ALVideoDevice
FIELD_OF_VIEW = (0.53, 0.42, -0.53, -0.42)  # rad to the left, top, right and bottom edges
STOP_TOLERANCE = 1e-5  # rad: a target that takes no joint farther than this beyond where it just was is a stop
_CHAINS = {"Head": range(2), "LArm": range(2, 8), "RArm": range(8, 14), "Body": range(14)}


class NaoEmulator(MotorEmulator):
    """A T14 that starts awake, with Autonomous Life off. A joint with no stiffness stays put; a real one would fall.

    In the state `stop` it is at rest, until `wakeUp`. In `life` it has Autonomous Life on, until `setState`; it makes
    none of Life's own movements. A camera subscription outlasts its client.

    Args:
        host: The address to listen on.
        joints: For each joint of NAOqi's `Body`, the index among the rig's driven ones.
        top_speeds: (14,) in rad/s.

    Attributes:
        url: Its address, once it is plugged in.
        subscriptions: By handle, the (width, height) that each camera subscriber asked for.
    """

    states = (*MotorEmulator.states, "life")
    streams = ("joints", "currents")

    def __init__(self, host: str, joints: list[int], top_speeds: Array) -> None:
        super().__init__(joints)
        self.url = f"tcp://{host}:0"
        self.subscriptions: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()  # qi calls the services from its own threads
        self._top_speeds = top_speeds
        self._goals = np.full(14, np.nan)  # until its first step
        self._commanded = np.zeros(14)
        self._speed_fractions = np.ones(14)
        self._stiffnesses = np.ones(14)
        self._recent_angles: deque[Array] = deque(maxlen=10)
        self._memory: dict[str, float] = {}
        self._image: tuple[float, Array] | None = None

    def make_driver(self) -> nao.Nao:
        """Make a driver for its joints. A `NaoCamera` takes the same `url`."""
        return nao.Nao(self.url)

    def plug(self) -> None:
        """Host its services."""
        qi = nao.import_qi()
        self._session = qi.Session()
        self._session.listenStandalone(self.url)
        self.url = next(endpoint for endpoint in self._session.endpoints() if endpoint.startswith("tcp:"))
        self._services = {
            "ALMotion": _Motion(self),
            "ALMemory": _Memory(self),
            "ALAutonomousLife": _AutonomousLife(self),
            "ALVideoDevice": _make_video_device(qi, self),
        }
        for name, service in self._services.items():
            self._session.registerService(name, service)

    def unplug(self) -> None:
        """Close its session. Its joints go on to their last targets."""
        self._session.close()

    def set_state(self, state: str) -> None:
        """Break it, or mend it. It loses its stiffness at rest, and has it back on waking."""
        if "stop" in (state, self.state):
            with self._lock:
                self._stiffnesses[:] = state != "stop"
                self._goals = self._commanded.copy()
        super().set_state(state)

    def steer(self, targets: Array, dt: float) -> None:
        """Move each joint that is stiff towards its last `setAngles`, at the speed that was asked for."""
        with self._lock:
            current = targets[self.joints]
            self._goals = np.where(np.isnan(self._goals), current, self._goals)
            reach = self._top_speeds * self._speed_fractions * dt * (self._stiffnesses > 0)
            self._commanded = current + np.clip(self._goals - current, -reach, reach)
            self._recent_angles.append(self._commanded)
            targets[self.joints] = self._commanded

    def publish(self, snapshot: Snapshot) -> None:
        """Renew its memory and its image."""
        angles = snapshot.observation["joints"][self.joints]
        memory: dict[str, float] = {nao.CLOCK_KEY: round(1000 * snapshot.clock)}
        for key, values in ((nao.ANGLE_KEY, angles), (nao.CURRENT_KEY, snapshot.observation["currents"][self.joints])):
            memory |= dict(zip(map(key.format, nao.Nao.names), self.garble_values(values).tolist(), strict=True))
        with self._lock:
            self._recent_angles.append(angles)
            self._memory = memory
        if "camera" in snapshot.new:
            self._image = (snapshot.clock, snapshot.observation["camera"])


def _find_joints(names: str | list[str]) -> list[int]:
    indices: list[int] = []
    for name in [names] if isinstance(names, str) else names:
        indices += _CHAINS[name] if name in _CHAINS else [nao.Nao.names.index(name)]
    return indices


# The services' methods have NAOqi's names and arguments. qi cannot return NumPy's types.


class _Motion:
    def __init__(self, robot: NaoEmulator) -> None:
        self._robot = robot

    def getBodyNames(self, chain: str) -> list[str]:
        return [nao.Nao.names[index] for index in _find_joints(chain)]

    def getAngles(self, names: Any, use_sensors: bool) -> list[float]:
        if use_sensors:
            return [self._robot._memory[nao.ANGLE_KEY.format(nao.Nao.names[index])] for index in _find_joints(names)]
        return self._robot._commanded[_find_joints(names)].tolist()

    def setAngles(self, names: Any, angles: Any, speed_fraction: float) -> None:
        robot = self._robot
        with robot._lock:
            robot._goals[_find_joints(names)] = angles
            robot._speed_fractions[_find_joints(names)] = speed_fraction
            recent = np.array(robot._recent_angles)
            beyond = np.maximum(robot._goals - recent.max(axis=0), recent.min(axis=0) - robot._goals)
        robot.log_event("stop" if beyond.max() < STOP_TOLERANCE else "move")

    def setStiffnesses(self, names: Any, stiffnesses: Any) -> None:
        if self._robot.state != "stop":
            self._robot._stiffnesses[_find_joints(names)] = stiffnesses

    def getStiffnesses(self, names: Any) -> list[float]:
        return self._robot._stiffnesses[_find_joints(names)].tolist()

    def robotIsWakeUp(self) -> bool:
        return self._robot.state != "stop"

    def wakeUp(self) -> None:
        if self._robot.state == "stop":
            self._robot.set_state("mend")

    def rest(self) -> None:
        self._robot.set_state("stop")


class _Memory:
    def __init__(self, robot: NaoEmulator) -> None:
        self._robot = robot

    def getData(self, key: str) -> float:
        return self._robot._memory[key]

    def getListData(self, keys: list[str]) -> list[float]:
        memory = self._robot._memory
        return [memory[key] for key in keys]


class _AutonomousLife:
    def __init__(self, robot: NaoEmulator) -> None:
        self._robot = robot

    def getState(self) -> str:
        return "solitary" if self._robot.state == "life" else "disabled"

    def setState(self, state: str) -> None:
        if state != "disabled":
            self._robot.set_state("life")
        elif self._robot.state == "life":
            self._robot.set_state("stop")  # turning Life off puts the robot to rest


def _make_video_device(qi: Any, robot: NaoEmulator) -> object:
    widths = {resolution: width for width, resolution in nao.RESOLUTIONS.items()}

    class VideoDevice:
        def subscribeCamera(self, name: str, camera: int, resolution: int, colour_space: int, rate: int) -> str:
            handles = (f"{name}_{number}" for number in range(MAX_SUBSCRIPTIONS))
            handle = next((handle for handle in handles if handle not in robot.subscriptions), "")
            if not handle or camera != 1 or colour_space != nao.RGB or resolution not in widths:
                return ""
            robot.subscriptions[handle] = (widths[resolution], widths[resolution] * 3 // 4)
            return handle

        def getSubscribers(self) -> list[str]:
            return list(robot.subscriptions)

        def unsubscribe(self, handle: str) -> bool:
            return robot.subscriptions.pop(handle, None) is not None

        # Without this signature, qi would mangle the bytes as text.
        @qi.bind(returnType="(iiiiiiriffff)", paramsType=(qi.String,))
        def getImageRemote(self, handle: str) -> tuple:
            if robot._image is None:
                raise RuntimeError("the rig has no camera stream")
            timestamp, image = robot._image
            width, height = robot.subscriptions[handle]
            pixels = bytearray(resize_linear(image, width, height).tobytes())
            if robot.state == "garble":
                del pixels[-1]
            return width, height, 3, nao.RGB, int(timestamp), int(timestamp % 1 * 1e6), pixels, 1, *FIELD_OF_VIEW

    return VideoDevice()
