"""An NI card's analogue inputs, such as the 6255 that reads the sensing hand's taxels."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from polysense.core.errors import InputError, check_positive
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Baseline, Numbers, check_per_channel

INPUT_RANGE = 10.0  # V either way
BUFFER_TIME = 2.0  # s of samples that NI's driver keeps


@dataclass(eq=False)
class NiCard(Device):
    """Single-ended inputs at ±10 V. A sample of the stream is (the mean voltage over its period - `zero`) / `volts`.

    Attributes:
        channels: NI's name for the inputs, one for each of the stream's values.
        rate: Samples a second on each channel.
        volts: Volts for each unit of the stream. The default is for a kPa on the taxels of Liu et al. (2022).
        zero: Volts with no load. Without it, that is measured when the card first opens, when nothing may touch.
        settle: Seconds to measure it over.
        server: The address of NI's gRPC device server, if the card is on another machine.
    """

    channels: str = "Dev1/ai0:69"
    rate: float = 700.0
    volts: Numbers = 0.015
    zero: Numbers | None = None
    settle: float = 0.5
    server: str | None = None

    def fit(self, output: str, spec: StreamSpec) -> None:
        """Keep the stream's size and rate.

        Raises:
            InputError: `rate`, `volts` or `zero` does not fit it.
        """
        check_positive("the card's rate", self.rate)
        self._channel_count = math.prod(spec.shape)
        self._scans_per_sample = max(round(self.rate / spec.rate), 1)
        self._volts = check_per_channel("volts", self.volts, self._channel_count)
        self._zero = Baseline("zero", self.zero, self._channel_count, round(self.settle * spec.rate))

    def open(self) -> None:
        """Start a continuous acquisition."""
        self._resources = ExitStack()
        nidaqmx = require_module("nidaqmx", "ni")
        options = None
        if self.server:
            channel = require_module("grpc", "ni").insecure_channel(self.server, [("grpc.enable_http_proxy", 0)])
            options = nidaqmx.GrpcSessionOptions(self._resources.enter_context(channel), "")
        task = nidaqmx.Task(grpc_options=options)
        self._resources.callback(task.close)
        task.ai_channels.add_ai_voltage_chan(
            self.channels,
            terminal_config=nidaqmx.constants.TerminalConfiguration.RSE,
            min_val=-INPUT_RANGE,
            max_val=INPUT_RANGE,
        )
        count = task.in_stream.num_chans
        if count != self._channel_count:
            raise InputError(f"{self.channels} is {count} channels, and the stream has {self._channel_count}")
        continuous = nidaqmx.constants.AcquisitionType.CONTINUOUS
        task.timing.cfg_samp_clk_timing(
            self.rate, sample_mode=continuous, samps_per_chan=round(BUFFER_TIME * self.rate)
        )
        self._reader = require_module("nidaqmx.stream_readers", "ni").AnalogMultiChannelReader(task.in_stream)
        self._reader.verify_array_shape = False
        self._scans_read = 0
        task.start()

    def poll(self) -> Iterator[Sample]:
        """Read one period of the stream.

        Yields:
            Its mean, timed by counting the card's scans.
        """
        volts = np.empty((self._channel_count, self._scans_per_sample))
        self._reader.read_many_sample(volts, self._scans_per_sample, timeout=self.patience)
        self._scans_read += self._scans_per_sample
        mean = volts.mean(1)
        zero = self._zero.update(mean)
        value = None if zero is None else (mean - zero) / self._volts
        yield Sample("value", value, self._scans_read / self.rate)

    def close(self) -> None:
        """End the acquisition."""
        self._resources.close()
