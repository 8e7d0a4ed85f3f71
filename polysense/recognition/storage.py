"""Trained models on disk: one .npz file of arrays and JSON. Loading one runs none of its author's code."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense import recognition
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import atomic_write, read_arrays

FORMAT = 1
KINDS = (
    "StateBayes",
    "PadNetwork",
    "OneAgainstAll",
    "GrowingWhenRequired",
    "Whitening",
    "Integration",
    "ReliabilityFusion",
    "BOT",
    "Experts",
    "SenseHealth",
    "CapsuleNetwork",
    "ResNet",
)


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model's settings, and what it has learnt."""
    if type(model).__name__ not in KINDS or not any(name.endswith("_") for name in vars(model)):
        raise InputError(f"only a fitted {', '.join(KINDS)} can be saved, not {model!r}")
    arrays: list[Array] = []
    header = json.dumps({"format": FORMAT, "model": _packed(model, arrays)})
    with atomic_write(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, *arrays, header=header, allow_pickle=False)


def load_model(path: str | PathLike[str]) -> Any:
    stored = read_arrays(Path(path), damaged := "is not a model that polysense saved")
    try:
        header = json.loads(stored["header"].item())
        if header["format"] <= FORMAT:
            return _unpacked(header["model"], stored)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged, or {damaged}") from None
    raise InputError(f"{path} is in model format {header['format']}; upgrade polysense, which reads up to {FORMAT}")


def _packed(value: Any, arrays: list[Array]) -> Any:
    """JSON in which each object has one key: `array`, `dict`, or a kind of model."""
    if isinstance(value, np.ndarray):
        arrays.append(np.array(value.tolist()) if value.dtype == object else value)  # as labels from a table are
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, list | tuple):
        return [_packed(each, arrays) for each in value]
    if (kind := type(value).__name__) in ("dict", *KINDS):
        return {kind: {key: _packed(each, arrays) for key, each in (value if kind == "dict" else vars(value)).items()}}
    if not isinstance(value, np.generic | str | int | float | None):
        raise InputError(f"a model that holds a {kind} cannot be saved")
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_unpacked(each, arrays) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    fields = {key: _unpacked(each, arrays) for key, each in content.items()}
    if kind == "dict":
        return fields
    model = getattr(recognition, KINDS[KINDS.index(kind)])()
    vars(model).update(fields)
    return model
