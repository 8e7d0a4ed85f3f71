"""Microphones, through PortAudio."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polysense.core.errors import DeviceError, InputError, PolysenseError
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Numbers, per_channel

_OPEN: set["Microphones"] = set()


@dataclass(eq=False)
class Microphones(Device):
    """`device` is a name or number from `python -m sounddevice`. `channels` gives the card's input, from 0, for each of
    the stream's. If the card's `rate` is not the stream's, it is resampled. `gain` is the stream's value at full
    scale."""

    device: str | int | None = None
    channels: Sequence[int] | None = None
    rate: float | None = None
    gain: Numbers = 1.0

    def spec(self, name: str, output: str) -> StreamSpec:
        top = float(np.max(np.abs(self.gain)))
        return StreamSpec(name, (len(self.channels or [0]),), "float32", "full scale", 44_100.0, -top, top, "audio")

    def fit(self, output: str, spec: StreamSpec) -> None:
        self._inputs, self._wanted = list(self.channels or range(spec.shape[0])), spec.rate
        if spec.kind != "audio" or len(self._inputs) != spec.shape[0] or min(self._inputs) < 0:
            raise InputError(
                f"{spec.name} must be sound, with one of the card's channels for each of its {spec.shape[0]}"
            )
        self._gain = per_channel("the gain", self.gain, len(self._inputs)).astype(np.float32)

    def open(self) -> None:
        try:
            library = require_module("sounddevice", "hardware")
        except OSError:
            raise PolysenseError("microphones need PortAudio; on Debian, run: apt install libportaudio2") from None
        self._rate, self._given = self.rate or self._wanted, 0
        self._resampler = require_module("soxr", "hardware").ResampleStream(
            self._rate, self._wanted, len(self._inputs), quality="LQ"
        )
        try:
            self._stream = library.InputStream(self._rate, 0, self.device, max(self._inputs) + 1, "float32", 0.05)
        except Exception:
            # PortAudio lists its devices only as it starts, so one that was plugged in later needs that done anew.
            # That would pull other cards' streams from under them.
            if not _OPEN:
                library._terminate()
                library._initialize()
            raise
        _OPEN.add(self)
        self._stream.start()

    def poll(self) -> Iterator[Sample]:
        time.sleep(0.004)
        if (waiting := self._stream.read_available) <= 0:
            return
        frames, overflowed = self._stream.read(waiting)
        if overflowed:
            raise DeviceError("some of its sound was lost")
        sound = np.ascontiguousarray(frames[:, self._inputs]) * self._gain
        sound = sound if self._rate == self._wanted else self._resampler.resample_chunk(sound)
        if len(sound):
            self._given += len(sound)
            yield Sample("value", sound, self._given / self._wanted)

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            _OPEN.discard(self)
