"""HDF5 and NPZ files. Each numeric array that has the commonest length is a stream.

A scalar such as `sampling_rate` gives the rate, and an array such as `time_ms` the times. With an array called
`length`, the first axis counts trials, which are padded to the longest.
"""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import read_arrays
from polysense.datasets.importing.series import TIME_NAME, Series, Take, parse_time_unit, sanitise_name

_RATE_NAMES = ("sampling_rate", "sample_rate", "samplerate", "rate", "fs", "hz")  # in order of preference
_NUMERIC_KINDS = "biuf"


def read_hdf5(path: Path) -> list[Take]:
    """Read an HDF5 file's arrays, in any group, and its top-level attributes. Arrays kept in other files are skipped.

    Args:
        path: The file.

    Returns:
        A take for each trial.
    """
    import h5py

    nodes: dict[str, Any] = {}

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.kind in _NUMERIC_KINDS:
            is_elsewhere = node.external or node.is_virtual
            if not is_elsewhere:
                nodes[name] = node

    try:
        with h5py.File(path) as file:
            file.visititems(collect)
            limits.ARRAYS.check(path, sum(node.nbytes for node in nodes.values()))
            arrays = {name: node[()] for name, node in nodes.items()}
            return _split_trials(path, {**file.attrs, **arrays})
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def read_npz(path: Path) -> list[Take]:
    """Read a NumPy archive. Nothing is unpickled.

    Args:
        path: The file.

    Returns:
        A take for each trial.
    """
    return _split_trials(path, read_arrays(path, "holds Python objects, which are not safe to load"))


def _split_trials(path: Path, stored: Mapping[str, Any]) -> list[Take]:
    arrays = {}
    for name, value in stored.items():
        array = np.asarray(value)
        if array.dtype.kind in _NUMERIC_KINDS:
            arrays[sanitise_name(name)] = array
    rate = _find_rate(arrays)
    lengths = arrays.pop("length", None)
    arrays = {name: array for name, array in arrays.items() if array.size > 1}
    if not arrays:
        raise InputError(f"{path} holds no arrays of numbers")
    if lengths is None or lengths.ndim == 0:
        return [_make_take(arrays, rate)]
    padded = {name: array for name, array in arrays.items() if len(array) == len(lengths) and array.ndim > 1}
    if not padded:
        raise InputError(f"{path} has a `length` for {len(lengths)} trials, but no array with a row for each")
    takes = []
    for trial, length in enumerate(lengths):
        samples = int(np.max(length))  # a trial may have a length for each of its channels
        takes.append(_make_take({name: array[trial, :samples] for name, array in padded.items()}, rate))
    return takes


def _find_rate(arrays: Mapping[str, Array]) -> float | None:
    for name in _RATE_NAMES:
        if name in arrays and arrays[name].size == 1:
            return float(arrays[name].flat[0])
    return None


def _make_take(arrays: Mapping[str, Array], rate: float | None) -> Take:
    counts = Counter(map(len, arrays.values()))
    samples = max(counts, key=lambda length: (counts[length], length))  # the commonest length, or else the longest
    streams = {name: array for name, array in arrays.items() if len(array) == samples}
    time_names = [name for name, array in streams.items() if array.ndim == 1 and TIME_NAME.fullmatch(name)]
    times = streams.pop(time_names[0]) * parse_time_unit(time_names[0]) if time_names else None
    take = {}
    for name, array in streams.items():
        is_rgb_video = array.dtype == np.uint8 and array.ndim == 4 and array.shape[3] == 3
        values = array[:, None] if array.ndim == 1 else array
        take[name] = Series(values, times, rate, kind="image" if is_rgb_video else "series")
    return take
