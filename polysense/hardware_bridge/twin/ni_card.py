"""The twin of an NI card: as much of NI's gRPC device server as reading voltages needs."""

import math
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.twin.server import Moment, Server

VOLTS, REST, STEP = 0.015, -2.0, 20 / 2**16  # for each kPa; with no load; and of the converter
TIMED_OUT, OVERRUN = -200_284, -200_279  # NI's codes
_ATTRIBUTES = {0x187F: 10_100, 0x695: 10_322}  # the channel is an analogue input, and measures voltage


class NiServer(Server):
    """It has one task at a time, and holds each simulated sample for as many of the card's as fit its period."""

    def __init__(self, host: str, spec: StreamSpec) -> None:
        self.streams, self._count, self._dt = (spec.name,), math.prod(spec.shape), 1 / spec.rate
        self._host, self._port, self._rate, self._channels = host, 0, 0.0, 0
        self._samples: deque[Array] = deque()
        self._ready, self._running, self._owed, self._overrun = threading.Condition(), False, 0.0, False

    @property
    def device(self) -> drivers.NiCard:  # type: ignore[override]
        return drivers.NiCard(f"Dev1/ai0:{self._count - 1}", zero=REST, server=f"{self._host}:{self._port}")

    def plug(self) -> None:
        grpc, stubs = require_module("grpc", "hardware"), require_module("nidaqmx._stubs.nidaqmx_pb2_grpc", "hardware")
        messages = require_module("nidaqmx._stubs.nidaqmx_pb2")

        def method(name: str, answer: Any) -> Any:
            return lambda _, request, context: getattr(messages, f"{name}Response")(**(answer(request) or {}))

        def names(request: Any) -> dict[str, str]:
            return {"value": ", ".join(f"Dev1/ai{i}" for i in range(self._channels))}

        answers = {
            "GetSystemInfoAttributeUInt32": lambda request: {"value": 25},
            "CreateTask": lambda request: {"task": {"name": "twin"}, "new_session_initialized": True},
            "GetTaskAttributeString": lambda request: {"value": "twin"},
            "CreateAIVoltageChan": self._add_channels,
            "CfgSampClkTiming": lambda request: setattr(self, "_rate", request.rate),
            "StartTask": lambda request: self._run(True),
            "StopTask": lambda request: self._run(False),
            "ClearTask": lambda request: self._run(False),
            "GetReadAttributeUInt32": lambda request: {"value": self._channels},
            "GetReadAttributeString": names,
            "GetChanAttributeInt32": lambda request: {"value_raw": _ATTRIBUTES.get(request.attribute_raw, 0)},
            "ReadAnalogF64": self._read,
            "GetErrorString": lambda request: {"error_string": "the samples did not come in time, or were not read"},
        }
        servicer = type("Card", (stubs.NiDAQmxServicer,), {name: method(name, each) for name, each in answers.items()})
        self._server = grpc.server(ThreadPoolExecutor(4))
        stubs.add_NiDAQmxServicer_to_server(servicer(), self._server)
        self._port = self._server.add_insecure_port(f"{self._host}:{self._port}")
        self._server.start()

    def unplug(self) -> None:
        self._run(False)
        self._server.stop(0).wait()

    def _add_channels(self, request: Any) -> None:
        self._channels = min(
            len(require_module("nidaqmx.utils").unflatten_channel_string(request.physical_channel)), self._count
        )

    def _run(self, running: bool) -> None:
        with self._ready:
            self._samples.clear()
            self._running, self._overrun = running, False
            self._ready.notify_all()

    def _read(self, request: Any) -> dict[str, Any]:
        wanted = request.num_samps_per_chan
        with self._ready:
            self._ready.wait_for(lambda: len(self._samples) >= wanted or not self._running, min(request.timeout, 10))
            if self._overrun or len(self._samples) < wanted:
                return {"status": OVERRUN if self._overrun else TIMED_OUT}
            volts = np.array([self._samples.popleft() for _ in range(wanted)])[:, : self._channels]
        return {
            "read_array": volts.T.ravel() * (np.nan if self.state == "garble" else 1),
            "samps_per_chan_read": wanted,
        }

    def steer(self, targets: Array, dt: float) -> None:
        # A real card's clock runs on through a stall, so that loses samples, and it says so.
        self._overrun |= self.state == "stall" and self._running

    def publish(self, moment: Moment) -> None:
        if self._running and self.streams[0] in moment.new:
            volts = np.round((REST + VOLTS * moment.observation[self.streams[0]].ravel()) / STEP) * STEP
            with self._ready:
                count, self._owed = divmod(self._owed + self._rate * self._dt + 1e-9, 1)
                self._overrun |= len(self._samples) > 2 * self._rate
                self._samples.extend([volts] * (0 if self._overrun else int(count)))
                self._ready.notify_all()
