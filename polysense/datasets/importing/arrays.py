"""HDF5 and NPZ files. Each array of numbers that is as long as most is a stream."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import read_arrays
from polysense.datasets.importing.series import TIME_NAME, Series, Take, plain_name, seconds_in

RATES = ("sampling_rate", "sample_rate", "samplerate", "rate", "fs", "hz")


def read_hdf5(path: Path) -> list[Take]:
    import h5py

    found: dict[str, Any] = {}

    def take(name: str, node: Any) -> None:
        # What is stored in another file is not this file's to give.
        if isinstance(node, h5py.Dataset) and not (node.external or node.is_virtual) and node.dtype.kind in "biuf":
            found[name] = node

    try:
        with h5py.File(path) as file:
            file.visititems(take)
            limits.ARRAYS.check(path, sum(each.nbytes for each in found.values()))
            return _takes(path, {**file.attrs, **{name: each[()] for name, each in found.items()}})
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def read_npz(path: Path) -> list[Take]:
    return _takes(path, read_arrays(path, "holds Python objects, which are not safe to load"))


def _takes(path: Path, stored: Mapping[str, Any]) -> list[Take]:
    """With an array called `length`, the first axis counts trials, which are padded to the longest."""
    arrays = {
        plain_name(name): array for name, each in stored.items() if (array := np.asarray(each)).dtype.kind in "biuf"
    }
    rate = next((float(arrays[name].flat[0]) for name in RATES if name in arrays and arrays[name].size == 1), None)
    lengths = arrays.pop("length", None)
    arrays = {name: each for name, each in arrays.items() if each.size > 1}
    if not arrays:
        raise InputError(f"{path} holds no arrays of numbers")
    if lengths is None or lengths.ndim == 0:
        return [_take(arrays, rate)]
    own = {name: each for name, each in arrays.items() if len(each) == len(lengths) and each.ndim > 1}
    return [_take({name: each[i, : int(np.max(n))] for name, each in own.items()}, rate) for i, n in enumerate(lengths)]


def _take(arrays: Mapping[str, Array], rate: float | None) -> Take:
    counts = Counter(map(len, arrays.values()))
    usual = max(counts, key=lambda length: (counts[length], length))
    arrays = {name: each for name, each in arrays.items() if len(each) == usual}
    clock = next((name for name, each in arrays.items() if each.ndim == 1 and TIME_NAME.fullmatch(name)), None)
    times = None if clock is None else arrays[clock] * seconds_in(clock)
    return {
        name: Series(each.reshape(usual, -1) if each.ndim == 1 else each, times, rate, _kind(each))
        for name, each in arrays.items()
        if name != clock
    }


def _kind(values: Array) -> str:
    return "image" if values.dtype == np.uint8 and values.ndim == 4 and values.shape[3] == 3 else "series"
