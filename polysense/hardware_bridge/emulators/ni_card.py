"""An emulator of an NI card: as much of NI's gRPC device server as reading voltages needs."""

import math
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.drivers.ni_card import BUFFER_TIME, INPUT_RANGE
from polysense.hardware_bridge.emulators.base import Emulator, Snapshot

RESTING_VOLTS = -2.0  # V with no load; assumed
RESOLUTION = 2 * INPUT_RANGE / 2**16  # V: one step of a 16-bit converter
MAX_READ_TIME = 10.0  # s
# NI's own numbers.
ERROR_TIMED_OUT = -200_284
ERROR_OVERRUN = -200_279
CHANNEL_ATTRIBUTES = {0x187F: 10_100, 0x695: 10_322}  # the channel is an analogue input, and measures voltage
_Answer = Callable[[Any], dict[str, Any] | None]


def _import_private_stubs() -> tuple[Any, Any]:
    """nidaqmx keeps the server's classes and messages private, so its extra pins the version."""
    nidaqmx = require_module("nidaqmx", "ni")
    require_module("grpc", "ni")
    try:
        from nidaqmx._stubs import nidaqmx_pb2, nidaqmx_pb2_grpc
    except ImportError:
        raise PolysenseError(f'the emulator cannot use nidaqmx {nidaqmx.__version__}; install ".[ni]"') from None
    return nidaqmx_pb2_grpc, nidaqmx_pb2


class NiCardEmulator(Emulator):
    """It has one task at a time, and holds each simulated sample for as many of the card's scans as fit its period.

    Args:
        host: The address to listen on.
        spec: The stream of pressures in kPa that it serves.
    """

    def __init__(self, host: str, spec: StreamSpec) -> None:
        self.streams = (spec.name,)
        self._host = host
        self._port = 0
        self._input_count = math.prod(spec.shape)
        self._last_clock: float | None = None
        self._scan_rate = 0.0
        self._channel_count = 0
        self._scans: deque[Array] = deque()
        self._scans_owed = 0.0
        self._changed = threading.Condition()
        self._is_running = False
        self._has_overrun = False

    def make_driver(self) -> drivers.NiCard:
        """Make a driver for its server that knows its resting voltage."""
        channels = f"Dev1/ai0:{self._input_count - 1}"
        return drivers.NiCard(channels, zero=RESTING_VOLTS, server=f"{self._host}:{self._port}")

    def plug(self) -> None:
        """Start its gRPC server."""
        stubs, messages = _import_private_stubs()

        def make_method(name: str, answer: _Answer) -> Any:
            return lambda _, request, context: getattr(messages, f"{name}Response")(**(answer(request) or {}))

        answers: dict[str, _Answer] = {
            "GetSystemInfoAttributeUInt32": lambda request: {"value": 25},  # the driver's version
            "CreateTask": lambda request: {"task": {"name": "emulated"}, "new_session_initialized": True},
            "GetTaskAttributeString": lambda request: {"value": "emulated"},
            "CreateAIVoltageChan": self._add_channels,
            "CfgSampClkTiming": self._set_timing,
            "StartTask": lambda request: self._set_running(True),
            "StopTask": lambda request: self._set_running(False),
            "ClearTask": lambda request: self._set_running(False),
            "GetReadAttributeUInt32": lambda request: {"value": self._channel_count},
            "GetReadAttributeString": self._list_channels,
            "GetChanAttributeInt32": lambda request: {"value_raw": CHANNEL_ATTRIBUTES.get(request.attribute_raw, 0)},
            "ReadAnalogF64": self._read,
            "GetErrorString": lambda request: {"error_string": "the samples did not come in time, or were not read"},
        }
        methods = {name: make_method(name, answer) for name, answer in answers.items()}
        self._server = require_module("grpc", "ni").server(ThreadPoolExecutor(4))
        stubs.add_NiDAQmxServicer_to_server(type("Card", (stubs.NiDAQmxServicer,), methods)(), self._server)
        self._port = self._server.add_insecure_port(f"{self._host}:{self._port}")
        self._server.start()

    def unplug(self) -> None:
        """End its task and its server."""
        self._set_running(False)
        self._server.stop(0).wait()

    def _add_channels(self, request: Any) -> None:
        names = require_module("nidaqmx.utils", "ni").unflatten_channel_string(request.physical_channel)
        self._channel_count = min(len(names), self._input_count)

    def _list_channels(self, request: Any) -> dict[str, str]:
        return {"value": ", ".join(f"Dev1/ai{index}" for index in range(self._channel_count))}

    def _set_timing(self, request: Any) -> None:
        self._scan_rate = request.rate

    def _set_running(self, is_running: bool) -> None:
        with self._changed:
            self._scans.clear()
            self._is_running = is_running
            self._has_overrun = False
            self._last_clock = None
            self._changed.notify_all()

    def _read(self, request: Any) -> dict[str, Any]:
        wanted = request.num_samps_per_chan
        with self._changed:
            timeout = min(request.timeout, MAX_READ_TIME)
            self._changed.wait_for(lambda: len(self._scans) >= wanted or not self._is_running, timeout)
            if self._has_overrun or len(self._scans) < wanted:
                return {"status": ERROR_OVERRUN if self._has_overrun else ERROR_TIMED_OUT}
            volts = np.array([self._scans.popleft() for _ in range(wanted)])[:, : self._channel_count]
        return {"read_array": self.garble_values(volts.T.ravel()), "samps_per_chan_read": wanted}

    def observe(self, snapshot: Snapshot) -> None:
        """Lose samples in a stall, and say so, since a real card's clock runs on."""
        self._has_overrun |= self.state == "stall" and self._is_running

    def publish(self, snapshot: Snapshot) -> None:
        """Buffer the scans since the last sample. A card's clock runs on even if the simulation has fallen behind."""
        if not self._is_running or self.streams[0] not in snapshot.new:
            return
        volts = RESTING_VOLTS + drivers.NiCard.volts * snapshot.observation[self.streams[0]].ravel()
        scan = np.round(volts / RESOLUTION) * RESOLUTION
        with self._changed:
            elapsed = 0.0 if self._last_clock is None else snapshot.clock - self._last_clock
            self._last_clock = snapshot.clock
            count, self._scans_owed = divmod(self._scans_owed + self._scan_rate * elapsed + 1e-6, 1)
            self._has_overrun |= len(self._scans) > BUFFER_TIME * self._scan_rate
            if not self._has_overrun:
                self._scans.extend([scan] * int(count))
            self._changed.notify_all()
