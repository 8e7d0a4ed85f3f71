"""Trained models on disk: one .npz file of arrays and JSON. Loading one runs none of its author's code.

A file holds each model's class name and the keys of its `vars`, so renaming either one changes the format.
Format 1 lists a neural network's weights by position. Format 2 names them, as its torch module's state dict does.
"""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense import recognition
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import atomic_write, read_arrays
from polysense.recognition.neural import NeuralClassifier

FORMAT = 2
# The only classes that a file may name.
STORABLE_CLASSES = (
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
    """Write a fitted model's settings and learnt parameters.

    Args:
        model: Any fitted classifier of this package.
        path: The .npz file to write. It is replaced whole or not at all.

    Raises:
        InputError: If the model is not fitted, or is not one of this package's.
    """
    if type(model).__name__ not in STORABLE_CLASSES or not any(name.endswith("_") for name in vars(model)):
        raise InputError(f"only a fitted {', '.join(STORABLE_CLASSES)} can be saved, not {model!r}")
    arrays: list[Array] = []
    header = json.dumps({"format": FORMAT, "model": _serialise(model, arrays)})
    with atomic_write(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, *arrays, header=header)


def load_model(path: str | PathLike[str]) -> Any:
    """Read a model that `save_model` wrote, in this release or an earlier one.

    Args:
        path: The .npz file.

    Returns:
        The fitted model.

    Raises:
        InputError: If the file is missing, is damaged, is no model, or is in a newer format.
    """
    not_a_model = "is not a model that polysense saved"
    arrays = read_arrays(Path(path), not_a_model)
    try:
        header = json.loads(arrays["header"].item())
        if header["format"] <= FORMAT:
            model = _deserialise(header["model"], arrays)
            if header["format"] == 1 and isinstance(model, NeuralClassifier):
                model.migrate_weights(vars(model)["weights_"])
            return model
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged, or {not_a_model}") from None
    raise InputError(f"{path} is in model format {header['format']}; upgrade polysense, which reads up to {FORMAT}")


def _serialise(value: Any, arrays: list[Array]) -> Any:
    """JSON in which each object has one key: `array`, `dict`, or a model's class. Arrays are appended to `arrays`."""
    if isinstance(value, np.ndarray):
        if value.dtype == object:  # as labels from a table are
            value = np.array(value.tolist())
        if value.dtype == object:  # NumPy would pickle it
            raise InputError("a model that holds an array of Python objects cannot be saved")
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, list | tuple):
        return [_serialise(item, arrays) for item in value]
    kind = type(value).__name__
    if kind == "dict" or kind in STORABLE_CLASSES:
        fields = value if kind == "dict" else vars(value)
        return {kind: {name: _serialise(field, arrays) for name, field in fields.items()}}
    if not isinstance(value, np.generic | str | int | float | None):
        raise InputError(f"a model that holds a {kind} cannot be saved")
    return value.item() if isinstance(value, np.generic) else value


def _deserialise(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return [_deserialise(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    fields = {name: _deserialise(field, arrays) for name, field in content.items()}
    if kind == "dict":
        return fields
    if kind not in STORABLE_CLASSES:
        raise KeyError(kind)
    model = getattr(recognition, kind)()
    vars(model).update(fields)
    return model
