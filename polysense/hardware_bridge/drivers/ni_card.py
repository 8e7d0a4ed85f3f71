"""An NI card's analogue inputs, such as the 6255 that reads the sensing hand's force cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polysense.core.errors import InputError, check_positive
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Numbers, Resting, per_channel


@dataclass(eq=False)
class NiCard(Device):
    """Single-ended, at ±10 V. A sample of the stream is (the mean volts over its period - `zero`) / `volts`. Without
    `zero`, that is measured over the first `settle` seconds, when nothing may touch. `server` is the address of NI's
    gRPC device server, if the card is on another machine."""

    channels: str = "Dev1/ai0:69"
    rate: float = 700.0  # samples a second on each channel
    volts: Numbers = 0.015  # for each unit of the stream; the paper's cells give this for each kPa
    zero: Numbers | None = None
    settle: float = 0.5
    server: str | None = None

    def fit(self, output: str, spec: StreamSpec) -> None:
        check_positive("the card's rate", self.rate)
        self._count, self._each = math.prod(spec.shape), max(round(self.rate / spec.rate), 1)
        self._volts = per_channel("volts", self.volts, self._count)
        self._resting = Resting("zero", self.zero, self._count, round(self.settle * spec.rate))

    def open(self) -> None:
        ni, options = require_module("nidaqmx", "hardware"), None
        if self.server:
            self._channel = require_module("grpc", "hardware").insecure_channel(
                self.server, [("grpc.enable_http_proxy", 0)]
            )
            options = ni.GrpcSessionOptions(self._channel, "")
        self._task = task = ni.Task(grpc_options=options)
        single = ni.constants.TerminalConfiguration.RSE
        task.ai_channels.add_ai_voltage_chan(self.channels, terminal_config=single, min_val=-10, max_val=10)
        if (count := task.in_stream.num_chans) != self._count:
            raise InputError(f"{self.channels} is {count} channels, and the stream has {self._count}")
        endless = ni.constants.AcquisitionType.CONTINUOUS
        task.timing.cfg_samp_clk_timing(self.rate, sample_mode=endless, samps_per_chan=round(2 * self.rate))
        self._reader = require_module("nidaqmx.stream_readers").AnalogMultiChannelReader(task.in_stream)
        self._reader.verify_array_shape, self._read = False, 0
        task.start()

    def poll(self) -> Iterator[Sample]:
        volts = np.empty((self._count, self._each))
        self._reader.read_many_sample(volts, self._each, timeout=self.patience)
        self._read += self._each
        mean = volts.mean(1)
        value = None if (zero := self._resting(mean)) is None else (mean - zero) / self._volts
        yield Sample("value", value, self._read / self.rate)

    def close(self) -> None:
        try:
            if task := vars(self).pop("_task", None):
                task.close()
        finally:
            if self.server:
                self._channel.close()
