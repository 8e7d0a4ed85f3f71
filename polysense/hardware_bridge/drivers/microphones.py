"""Microphones, through PortAudio."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.errors import DeviceError, InputError, PolysenseError
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Numbers, check_per_channel

DEFAULT_RATE = 44_100.0  # Hz, for a stream that the rig does not have
BUFFER_TIME = 0.05  # s of audio that PortAudio is asked to buffer; assumed
POLL_PERIOD = 0.004  # s
_open_cards: set["Microphones"] = set()


def _import_sounddevice() -> Any:
    try:
        sounddevice = require_module("sounddevice", "microphones")
    except OSError:
        raise PolysenseError("microphones need PortAudio; on Debian, run: apt install libportaudio2") from None
    if not (hasattr(sounddevice, "_terminate") and hasattr(sounddevice, "_initialize")):
        raise PolysenseError(f'sounddevice {sounddevice.__version__} is not supported; install ".[microphones]"')
    return sounddevice


def _rescan_cards(sounddevice: Any) -> None:
    """PortAudio lists its devices only as it starts, and sounddevice restarts it only through these private calls."""
    sounddevice._terminate()
    sounddevice._initialize()


@dataclass(eq=False)
class Microphones(Device):
    """A sound card's inputs.

    Attributes:
        device: A name or number from `python -m sounddevice`. By default it is the system's input.
        channels: For each of the stream's channels, the card's input, from 0.
        rate: The card's samples a second. If that is not the stream's rate, the audio is resampled.
        gain: The stream's value at full scale; one number, or one for each channel.
    """

    device: str | int | None = None
    channels: Sequence[int] | None = None
    rate: float | None = None
    gain: Numbers = 1.0

    def spec(self, name: str, output: str) -> StreamSpec:
        """Describe an audio stream with one channel for each of `channels`, for a rig that has no such microphones."""
        full_scale = float(np.max(np.abs(self.gain)))
        shape = (len(self.channels or [0]),)
        return StreamSpec(name, shape, "float32", "full scale", DEFAULT_RATE, -full_scale, full_scale, "audio")

    def fit(self, output: str, spec: StreamSpec) -> None:
        """Keep the stream's rate and channels.

        Raises:
            InputError: The stream is not audio, or `channels` or `gain` does not fit it.
        """
        self._inputs = list(self.channels or range(spec.shape[0]))
        self._stream_rate = spec.rate
        if spec.kind != "audio" or len(self._inputs) != spec.shape[0] or min(self._inputs) < 0:
            raise InputError(
                f"{spec.name} must be sound, with one of the card's channels for each of its {spec.shape[0]}"
            )
        self._gain = check_per_channel("the gain", self.gain, len(self._inputs)).astype(np.float32)

    def open(self) -> None:
        """Start recording."""
        sounddevice = _import_sounddevice()
        soxr = require_module("soxr", "microphones")
        self._card_rate = self.rate or self._stream_rate
        self._samples_given = 0
        self._resampler = soxr.ResampleStream(self._card_rate, self._stream_rate, len(self._inputs), quality="LQ")
        try:
            self._stream = sounddevice.InputStream(
                samplerate=self._card_rate,
                blocksize=0,
                device=self.device,
                channels=max(self._inputs) + 1,
                dtype="float32",
                latency=BUFFER_TIME,
            )
        except Exception:
            # It may have been plugged in since PortAudio started. A restart would end other cards' streams.
            if not _open_cards:
                _rescan_cards(sounddevice)
            raise
        _open_cards.add(self)
        self._stream.start()

    def poll(self) -> Iterator[Sample]:
        """Read what the card has recorded.

        Yields:
            A (samples, channels) block, timed by counting samples.
        """
        time.sleep(POLL_PERIOD)
        available = self._stream.read_available
        if available <= 0:
            return
        frames, has_overflowed = self._stream.read(available)
        if has_overflowed:
            raise DeviceError("some of its sound was lost")
        audio = np.ascontiguousarray(frames[:, self._inputs]) * self._gain
        if self._card_rate != self._stream_rate:
            audio = self._resampler.resample_chunk(audio)
        if len(audio):
            self._samples_given += len(audio)
            yield Sample("value", audio, self._samples_given / self._stream_rate)

    def close(self) -> None:
        """Stop recording."""
        try:
            self._stream.close()
        finally:
            _open_cards.discard(self)
