"""The episode page's panels: what `page.js` needs of each kind of stream, as plain data."""

import base64
import io
import math
import wave
from typing import Any

import numpy as np

from polysense.core import image_codecs
from polysense.core.arrays import Array
from polysense.core.images import resize_area
from polysense.core.signals.colour_maps import apply_inferno, pseudo_colour
from polysense.datasets import Recording
from polysense.recognition.tactile_images import Prints

Panel = dict[str, Any]

MAX_FRAMES = 500  # of a video, or of a skin's pressure maps
MAX_TACTILE_FRAMES = 120  # of high-resolution tactile images
MAX_FRAME_WIDTH = 640  # pixels
MAX_POINTS = 2000  # on a curve
MAX_CURVES = 16  # in a plot
MIN_CONTACT_FORCE = 0.02  # N, below which a tactile image is drawn black
MIN_FULL_SCALE = 5.0  # kPa at the top of a tactile image's colour bar
SWITCH_ON_COLOUR = (0, 114, 178)  # RGB
FFT_SIZE = 1024  # samples
SPECTROGRAM_COLUMNS = 1200
SPECTROGRAM_ROWS = 160
DYNAMIC_RANGE = 80.0  # dB that a spectrogram shows
MIN_FREQUENCY = 40.0  # Hz
WAV_PEAK = 24_000  # of a 16-bit sample's 32,767
_COLOUR_BAR_LEVELS = np.linspace(0, 1, 128)[None]


def build_panel(recording: Recording) -> Panel:
    """Prepare one stream for the page.

    Args:
        recording: One stream of an episode.

    Returns:
        Data for JSON: the stream's `name`, `unit` and `origin`, the `kind` of panel, and what that kind draws.
    """
    spec = recording.spec
    builders = {
        "image": _build_video,
        "depth": _build_video,
        "mask": _build_video,
        "pressure": _build_tactile_images if spec.pitch else _build_taxel_maps,
        "audio": _build_audio,
        "switches": _build_switches,
    }
    content = builders.get(spec.kind, _build_curves)(recording) if len(recording.times) else {"kind": "empty"}
    return {"name": spec.name, "unit": spec.unit, "origin": recording.origin, **content}


def encode_image(image: Array, image_format: str) -> str:
    """Encode an image so that a page can hold it.

    Args:
        image: (rows, columns, 3) uint8 RGB.
        image_format: `png` or `jpeg`.

    Returns:
        A data URL.
    """
    return _make_data_url(f"image/{image_format}", image_codecs.encode_image(image, image_format))


def _make_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _downsample(recording: Recording, max_samples: int) -> tuple[list[float], Array]:
    """The times and values of evenly spaced samples."""
    stride = math.ceil(len(recording.times) / max_samples)
    times = recording.times[::stride].round(5).tolist()
    return times, np.nan_to_num(recording.part(slice(None, None, stride)))


def _round_for_json(values: Array) -> list[Any]:
    """Numbers to five digits of the largest, which keeps the page small."""
    magnitude = int(np.log10(np.abs(values).max() + 1e-12))
    return values.astype(float).round(4 - magnitude).tolist()


def _build_video(recording: Recording) -> Panel:
    times, frames = _downsample(recording, MAX_FRAMES)
    full_scale = max(float(frames.max()), 1e-9)
    width = min(frames.shape[2], MAX_FRAME_WIDTH)
    height = max(round(frames.shape[1] * width / frames.shape[2]), 1)
    urls = []
    for frame in frames:
        image = frame if recording.spec.kind == "image" else apply_inferno(frame / full_scale)
        urls.append(encode_image(resize_area(image, width, height), "jpeg"))
    return {"kind": "video", "times": times, "frames": urls}


def _build_curves(recording: Recording) -> Panel:
    times, values = _downsample(recording, MAX_POINTS)
    if values.ndim > 2:  # too many to draw, so give the largest along each first index
        values = np.abs(values.reshape(*values.shape[:2], -1)).max(axis=2)
    values = values.reshape(len(values), -1)[:, :MAX_CURVES]
    names = recording.spec.channels or [str(i) for i in range(values.shape[1])]
    return {"kind": "curves", "times": times, "lines": _round_for_json(values.T), "names": list(names)[:MAX_CURVES]}


def _build_switches(recording: Recording) -> Panel:
    """A raster with a row for each switch, dark while it is on."""
    values = recording.values.reshape(len(recording.times), -1)
    is_on = values.T[::-1, :, None] > 0
    raster = np.where(is_on, np.array(SWITCH_ON_COLOUR, np.uint8), np.uint8(255))
    return {
        "kind": "switches",
        "image": encode_image(raster, "png"),
        "count": values.shape[1],
        "span": recording.times[[0, -1]].tolist(),
    }


def _arrange_taxels(row_lengths: tuple[int, ...]) -> Array:
    """(rows, columns) indices of taxels, with rows of unequal length stretched to one width."""
    width = int(np.lcm.reduce(row_lengths))
    starts = np.cumsum([0, *row_lengths[:-1]])
    rows = [start + np.arange(width) * length // width for start, length in zip(starts, row_lengths, strict=True)]
    return np.array(rows)


def _build_taxel_maps(recording: Recording) -> Panel:
    """Each patch's peak pressure over time, and a pressure map of all the patches for each moment."""
    spec = recording.spec
    times, values = _downsample(recording, MAX_FRAMES)
    peaks = values.reshape(len(values), -1).max(axis=1)
    full_scale = max(float(np.percentile(peaks, 98)), 1e-6)
    if values.ndim == 3:  # (samples, patches, taxels)
        values = values[:, :, _arrange_taxels(spec.rows or (values.shape[2],))]

    frames = []
    for patches in values:
        # Patches stand side by side, with their first row (a finger's knuckle) at the bottom.
        strip = np.hstack(list(patches[:, ::-1] / full_scale))
        frames.append(encode_image(apply_inferno(strip), "png"))
    maps = {
        "times": times,
        "frames": frames,
        "fullScale": full_scale,
        "colourBar": encode_image(apply_inferno(_COLOUR_BAR_LEVELS), "png"),
        "rounded": bool(spec.rows),
    }
    return {**_build_curves(recording), "maps": maps}


def _build_tactile_images(recording: Recording) -> Panel:
    """Each patch's force over time, and for each moment its sharpened tactile image in pseudo-colour, with the contact
    patch's edge in white and its force and area."""
    spec = recording.spec
    reader = Prints(spec)
    times, values = _downsample(recording, MAX_TACTILE_FRAMES)
    peaks = reader.pressure(values.max(axis=(1, 2, 3)))
    full_scale = max(float(np.percentile(peaks, 90)), MIN_FULL_SCALE)
    forces = reader.forces(values)

    frames = []
    captions = []
    for patches, in_contact in zip(values, forces > MIN_CONTACT_FORCE, strict=True):
        rgb = np.zeros((*patches.shape, 3), np.uint8)
        captions.append([""] * len(patches))
        for i in np.flatnonzero(in_contact):
            contact = reader.contact(patches[i])
            rgb[i] = pseudo_colour(reader.sharpened(patches[i]) * contact.inside / full_scale)
            rgb[i, reader.edges(patches[i])] = 255
            captions[-1][i] = f"{contact.force:.2f} N\n{contact.area * 1e6:.0f} mm²"
        strip = np.hstack(list(rgb[:, ::-1]))
        frames.append(encode_image(strip, "png"))

    rows, columns = values.shape[2:]
    row_pitch, column_pitch = spec.pitch
    maps = {
        "times": times,
        "frames": frames,
        "fullScale": full_scale,
        "colourBar": encode_image(pseudo_colour(_COLOUR_BAR_LEVELS), "png"),
        "captions": captions,
        "aspect": columns * column_pitch / (rows * row_pitch),
    }
    curves = {"kind": "curves", "times": times, "lines": _round_for_json(forces.T), "names": list(spec.channels)}
    return {**curves, "unit": "kPa", "about": "force, N", "maps": maps}


def _draw_spectrogram(sound: Array, rate: float, frequencies: Array) -> Array:
    """An RGB image, with a row for each of the frequencies."""
    starts = np.linspace(0, len(sound) - 1, SPECTROGRAM_COLUMNS).astype(int)
    frames = np.pad(sound, FFT_SIZE // 2)[starts[:, None] + np.arange(FFT_SIZE)]
    spectra = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(FFT_SIZE))) + 1e-12)
    bins = np.fft.rfftfreq(FFT_SIZE, 1 / rate)
    levels = np.array([np.interp(frequencies, bins, spectrum) for spectrum in spectra]).T
    floor = max(levels.max() - DYNAMIC_RANGE, float(np.percentile(levels, 15)))
    return apply_inferno((levels - floor) / (levels.max() - floor + 1e-9))


def _encode_wav(sound: Array, rate: float) -> str:
    # An impact is a thousand times as strong as a rub, so the dynamic range is compressed for the ear.
    compressed = np.tanh(sound / (np.percentile(np.abs(sound), 99.5) * 2 + 1e-12))
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(round(rate))
        file.writeframes((compressed * WAV_PEAK).astype("<i2").tobytes())
    return _make_data_url("audio/wav", buffer.getvalue())


def _build_audio(recording: Recording) -> Panel:
    """The spectrogram and the sound of all the channels mixed."""
    rate = recording.spec.rate
    # Put each sample at its own time, so that a dropout is a silence.
    indices = np.round(recording.times * rate).astype(int)
    sound = np.zeros(max(indices.max() + 1, FFT_SIZE))
    sound[indices] = recording.values.reshape(len(indices), -1).mean(axis=1)
    frequencies = np.geomspace(rate / 2, min(MIN_FREQUENCY, rate / 100), SPECTROGRAM_ROWS)
    return {
        "kind": "audio",
        "end": len(sound) / rate,
        "frequencyRange": [float(frequencies[-1]), float(frequencies[0])],
        "peak": float(np.abs(sound).max()),
        "image": encode_image(_draw_spectrogram(sound, rate, frequencies), "jpeg"),
        "wav": _encode_wav(sound, rate),
    }
