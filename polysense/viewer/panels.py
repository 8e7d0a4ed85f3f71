"""What the page needs of each kind of stream, as plain data."""

import base64
import io
import wave
from typing import Any

import cv2
import numpy as np

from polysense.core.arrays import Array
from polysense.core.signals.colour_maps import pseudo_colour
from polysense.datasets import Recording
from polysense.recognition.tactile_images import Prints

MOST_FRAMES, MOST_POINTS, MOST_LINES = 500, 2000, 16
MOST_PRINTS = 120
WIDEST_FRAME = 640
DYNAMIC_RANGE = 80.0  # dB that a spectrogram shows
LOWEST_PITCH = 40.0  # Hz


def panel(recording: Recording) -> dict[str, Any]:
    spec = recording.spec
    kinds = {
        "image": _video,
        "depth": _video,
        "mask": _video,
        "pressure": _pressure,
        "audio": _audio,
        "switches": _switches,
    }
    drawn = kinds.get(spec.kind, _curves)(recording) if len(recording.times) else {"kind": "empty"}
    return {"name": spec.name, "unit": spec.unit, "origin": recording.origin, **drawn}


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def picture_url(bgr: Array, kind: str) -> str:
    return _data_url(f"image/{kind}", cv2.imencode(f".{kind}", bgr)[1].tobytes())


def _heat(levels: Array) -> Array:
    return cv2.applyColorMap((levels.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)


def _thinned(recording: Recording, most: int) -> tuple[list[float], Array]:
    stride = -(-len(recording.times) // most)
    return recording.times[::stride].round(5).tolist(), np.nan_to_num(recording.part(slice(None, None, stride)))


def _short(values: Array) -> list[Any]:
    """Numbers to five digits of the largest, which keeps the page small."""
    return values.astype(float).round(4 - int(np.log10(np.abs(values).max() + 1e-12))).tolist()


def _video(recording: Recording) -> dict[str, Any]:
    times, frames = _thinned(recording, MOST_FRAMES)
    top, zoom = max(float(frames.max()), 1e-9), min(1.0, WIDEST_FRAME / frames.shape[2])
    coloured = (frame[..., ::-1] if recording.spec.kind == "image" else _heat(frame / top) for frame in frames)
    shrunk = (cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for frame in coloured)
    return {"kind": "video", "times": times, "frames": [picture_url(frame, "jpeg") for frame in shrunk]}


def _curves(recording: Recording) -> dict[str, Any]:
    times, values = _thinned(recording, MOST_POINTS)
    if values.ndim > 2:  # too many to draw, so give the largest along each first index
        values = np.abs(values.reshape(*values.shape[:2], -1)).max(2)
    values = values.reshape(len(values), -1)[:, :MOST_LINES]
    names = recording.spec.channels or [str(i) for i in range(values.shape[1])]
    return {"kind": "curves", "times": times, "lines": _short(values.T), "names": list(names)[:MOST_LINES]}


def _switches(recording: Recording) -> dict[str, Any]:
    """A row for each switch, dark while it is on."""
    values = recording.values.reshape(len(recording.times), -1)
    shade = np.where(values.T[::-1, :, None] > 0, np.array([178, 114, 0], np.uint8), np.uint8(255))
    return {
        "kind": "switches",
        "picture": picture_url(shade, "png"),
        "count": values.shape[1],
        "span": recording.times[[0, -1]].tolist(),
    }


def _pressure(recording: Recording) -> dict[str, Any]:
    """Each patch's peak over time, and a picture of all the patches for each moment."""
    if recording.spec.pitch:
        return _prints(recording)
    spec, (times, values) = recording.spec, _thinned(recording, MOST_FRAMES)
    top = max(float(np.percentile(values.reshape(len(values), -1).max(1), 98)), 1e-6)
    if values.ndim == 3:
        rows = spec.rows or (values.shape[2],)
        width, starts = int(np.lcm.reduce(rows)), np.cumsum([0, *rows])
        values = values[
            :, :, [start + np.arange(width) * row // width for start, row in zip(starts, rows, strict=False)]
        ]
    # Patches stand side by side, with their first row (a finger's knuckle) at the bottom.
    maps = [picture_url(_heat(np.hstack(list(frame[:, ::-1] / top))), "png") for frame in values]
    scale = picture_url(_heat(np.linspace(0, 1, 128)[None]), "png")
    return {
        **_curves(recording),
        "maps": {"times": times, "frames": maps, "top": top, "scale": scale, "round": bool(spec.rows)},
    }


def _prints(recording: Recording) -> dict[str, Any]:
    """Skin images: each one's force over time, and for each moment its sharpened print in pseudo-colour, with the edge
    in white and what Eq. 8 makes of it."""
    prints, (times, values) = Prints(recording.spec), _thinned(recording, MOST_PRINTS)
    top = max(float(np.percentile(prints.pressure(values.max((1, 2, 3))), 90)), 5.0)
    maps, notes, forces = [], [], prints.forces(values)
    for frame, pressed in zip(values, forces > 0.02, strict=True):
        colours, note = np.zeros((*frame.shape, 3), np.uint8), [""] * len(frame)
        for i in np.flatnonzero(pressed):
            contact = prints.contact(frame[i])
            colours[i] = pseudo_colour(prints.sharpened(frame[i]) * contact.inside / top)
            colours[i, prints.edges(frame[i])] = 255
            note[i] = f"{contact.force:.2f} N\n{contact.area * 1e6:.0f} mm²"
        maps.append(picture_url(np.hstack(list(colours[:, ::-1, :, ::-1])), "png"))
        notes.append(note)
    (rows, columns), (down, across) = values.shape[2:], recording.spec.pitch
    scale = picture_url(pseudo_colour(np.linspace(0, 1, 128)[None])[..., ::-1], "png")
    drawn = {"times": times, "frames": maps, "top": top, "scale": scale, "notes": notes}
    curves = {"kind": "curves", "times": times, "lines": _short(forces.T), "names": list(recording.spec.channels)}
    return {**curves, "unit": "kPa", "about": "force, N", "maps": {**drawn, "aspect": columns * across / (rows * down)}}


def _audio(recording: Recording) -> dict[str, Any]:
    rate, times = recording.spec.rate, recording.times
    # Put each sample at its own time, so that a dropout is a silence.
    places = np.round(times * rate).astype(int)
    size, columns = 1024, 1200
    sound = np.zeros(max(places.max() + 1, size))
    sound[places] = recording.values.reshape(len(places), -1).mean(1)
    starts = np.linspace(0, len(sound) - 1, columns).astype(int)
    frames = np.pad(sound, size // 2)[starts[:, None] + np.arange(size)]
    power = 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))) + 1e-12)
    pitches = np.geomspace(rate / 2, min(LOWEST_PITCH, rate / 100), 160)
    rows = np.array([np.interp(pitches, np.fft.rfftfreq(size, 1 / rate), column) for column in power]).T
    floor = max(rows.max() - DYNAMIC_RANGE, float(np.percentile(rows, 15)))
    # A knock is a thousand times as strong as a rub, so the loudest moments are squeezed for the ear.
    squeezed = np.tanh(sound / (np.percentile(np.abs(sound), 99.5) * 2 + 1e-12))
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, round(rate), 0, "NONE", ""))
        file.writeframes((squeezed * 24_000).astype("<i2").tobytes())
    return {
        "kind": "audio",
        "end": len(sound) / rate,
        "pitches": [float(pitches[-1]), float(pitches[0])],
        "peak": float(np.abs(sound).max()),
        "picture": picture_url(_heat((rows - floor) / (rows.max() - floor + 1e-9)), "jpeg"),
        "wav": _data_url("audio/wav", buffer.getvalue()),
    }
