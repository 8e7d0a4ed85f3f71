"""The twin of a NAO: the parts of ALMotion, ALMemory and ALVideoDevice that exploring needs."""

import threading
from typing import Any

import cv2
import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.extras import require_module
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.drivers.nao import ANGLE, CLOCK, CURRENT, RGB, WIDTHS
from polysense.hardware_bridge.twin.server import Moment, Server

_CHAINS = {"Head": slice(2), "LArm": slice(2, 8), "RArm": slice(8, 14), "Body": slice(14)}


class NaoServer(Server):
    """A joint with no stiffness stays where it is; a real one would fall."""

    streams = ("joints", "currents")

    def __init__(self, host: str, robot: Robot) -> None:
        self.url, self._names, self._lock = f"tcp://{host}:0", list(robot.actions.names), threading.Lock()
        self._speeds = np.array([robot.joints[i].speed for i in robot.driven])
        self._goals = robot.home[robot.driven]
        self._paces, self._stiffness = np.ones(14), np.zeros(14)
        self._memory: dict[str, float] = {}
        self._picture: tuple[float, Array] | None = None

    @property
    def device(self) -> drivers.Nao:  # type: ignore[override]
        return drivers.Nao(self.url)

    def _places(self, names: Any) -> list[int]:
        listed = [names] if isinstance(names, str) else names
        return [
            i for name in listed for i in (range(14)[_CHAINS[name]] if name in _CHAINS else [self._names.index(name)])
        ]

    def plug(self) -> None:
        qi, twin, sizes = require_module("qi", "hardware"), self, {}

        class Motion:
            def getBodyNames(self, chain: str) -> list[str]:
                return [twin._names[i] for i in twin._places(chain)]

            def getAngles(self, names: Any, sensed: bool) -> list[float]:
                places = twin._places(names)
                return (
                    [twin._memory[ANGLE.format(twin._names[i])] for i in places]
                    if sensed
                    else twin._goals[places].tolist()
                )

            def setAngles(self, names: Any, angles: Any, pace: float) -> None:
                with twin._lock:
                    twin._goals[twin._places(names)], twin._paces[twin._places(names)] = angles, pace

            def setStiffnesses(self, names: Any, values: Any) -> None:
                twin._stiffness[twin._places(names)] = values

            def getStiffnesses(self, names: Any) -> list[float]:
                return twin._stiffness[twin._places(names)].tolist()

        class Memory:
            def getData(self, key: str) -> float:
                return twin._memory[key]

            def getListData(self, keys: list[str]) -> list[float]:
                return list(map(twin._memory.__getitem__, keys))

        class Video:
            def subscribeCamera(self, name: str, camera: int, resolution: int, colours: int, rate: int) -> str:
                width = {number: width for width, number in WIDTHS.items()}.get(resolution)
                if camera != 1 or colours != RGB or not width:
                    return ""
                sizes[handle := f"{name}_{resolution}"] = width, width * 3 // 4
                return handle

            def unsubscribe(self, handle: str) -> bool:
                return handle in sizes

            # Without this signature, qi would mangle the bytes as text.
            @qi.bind(returnType="(iiiiiiriffff)", paramsType=(qi.String,))
            def getImageRemote(self, handle: str) -> tuple:
                assert twin._picture is not None
                (time, picture), (width, height) = twin._picture, sizes[handle]
                data = bytearray(
                    cv2.resize(picture, (width, height)).tobytes()[: -1 if twin.state == "garble" else None]
                )
                return width, height, 3, RGB, int(time), int(time % 1 * 1e6), data, 1, 0.53, 0.42, -0.53, -0.42

        qi.logging.setLevel(qi.logging.SILENT)
        self._session = qi.Session()
        self._session.listenStandalone(self.url)
        self.url = next(each for each in self._session.endpoints() if each.startswith("tcp:"))
        self._services = {"ALMotion": Motion(), "ALMemory": Memory(), "ALVideoDevice": Video()}
        for name, service in self._services.items():
            self._session.registerService(name, service)

    def unplug(self) -> None:
        self._session.close()

    def steer(self, targets: Array, dt: float) -> None:
        with self._lock:
            reach = self._speeds * self._paces * dt * (self._stiffness > 0)
            targets += np.clip(self._goals - targets, -reach, reach)

    def publish(self, moment: Moment) -> None:
        memory = {CLOCK: round(1000 * moment.clock)}
        for key, stream in ((ANGLE, "joints"), (CURRENT, "currents")):
            values = moment.observation[stream] * (np.nan if self.state == "garble" else 1)
            memory |= dict(zip(map(key.format, self._names), values.tolist(), strict=True))
        self._memory = memory  # type: ignore[assignment]
        if "camera" in moment.new:
            self._picture = moment.clock, moment.observation["camera"]
