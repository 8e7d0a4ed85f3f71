"""Other people's recordings, read from the folder that `POLYSENSE_REAL_DATA` names."""

import os
from pathlib import Path

import h5py
import numpy as np
from scipy.io import wavfile

from polysense.experiments.star_nose.recordings import read_log_resistances

IMU_RATE = 285.714


def folder() -> Path | None:
    return Path(name).resolve() if (name := os.environ.get("POLYSENSE_REAL_DATA")) else None


def _inside(*parts: str) -> Path:
    root = folder()
    if root is None:
        raise SystemExit("set POLYSENSE_REAL_DATA to the folder of recordings; docs/validation.md says where from")
    return root.joinpath(*parts)


def odour_response(name: str, trial: int) -> np.ndarray:
    """-ln(R / baseline) of the six sensors at the end of an exposure. NaN marks a faulty channel.

    The exposure is the deepest fall of the second sensor, which answers to everything.
    """
    path = _inside("star-nose", "odor", f"{'head' if name == 'hair' else name}_{trial}.csv")
    logs = read_log_resistances(path)
    fall = np.maximum.accumulate(logs[:, 1]) - logs[:, 1]
    end = int(fall.argmax())
    start = int(np.flatnonzero(fall[: end + 1] <= 0.05 * fall[end])[-1])
    response = np.median(logs[max(start - 4, 0) : start + 1], 0) - np.median(logs[max(end - 4, start) : end + 1], 0)
    if (name, trial) == ("hair", 2):
        response[4] = np.nan  # this channel steps to a quarter and never comes back
    return response


def still_gyroscope(recording: int) -> np.ndarray:
    """rad/s before the IMU of BROAD's recording 2 or 7 is picked up."""
    with h5py.File(next(_inside("imu").glob(f"{recording:02}_*.hdf5"))) as file:
        moving = int(np.argmax(file["movement"][()].ravel()))
        return file["imu_gyr"][: moving - round(2 * IMU_RATE)]


def knocks(material: str) -> list[np.ndarray]:
    """One-second knocks at 44.1 kHz."""
    return [wavfile.read(path)[1] / 32768 for path in sorted(_inside("knocks", material.title()).glob("*.wav"))]
