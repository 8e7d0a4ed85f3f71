"""Trained models on disk: one .npz file of arrays and JSON. Loading one runs none of its author's code."""

import dataclasses
import json
import pkgutil
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from polysense.errors import InputError
from polysense.files import whole_file

FORMAT = 1
KINDS = {"StateBayes": "naive_bayes", "PadNetwork": "pad_network", "OneAgainstAll": "one_against_all"}


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model's settings, and what it has learnt: the attributes that end in `_`."""
    learnt = {name: value for name, value in vars(model).items() if name.endswith("_")}
    if type(model).__name__ not in KINDS or not learnt:
        raise InputError(f"only a fitted {' or '.join(KINDS)} can be saved, not {model!r}")
    arrays: dict[str, Any] = {}
    lists = {name: len(value) for name, value in learnt.items() if isinstance(value, list)}
    for name, value in learnt.items():
        arrays |= {f"{name}{i}": each for i, each in enumerate(value)} if name in lists else {name: value}
    # Labels from a table come as Python objects, which only pickle could hold.
    arrays = {
        name: np.array(each.tolist()) if np.asarray(each).dtype == object else each for name, each in arrays.items()
    }
    header = {"format": FORMAT, "kind": type(model).__name__, "settings": dataclasses.asdict(model), "lists": lists}
    with whole_file(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, header=json.dumps(header, default=np.generic.item), allow_pickle=False, **arrays)


def load_model(path: str | PathLike[str]) -> Any:
    try:
        with Path(path).open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        header = json.loads(arrays.pop("header").item())
        if header["format"] <= FORMAT:
            kind = pkgutil.resolve_name(f"polysense.recognition.{KINDS[header['kind']]}:{header['kind']}")
            model = kind(**header["settings"])
            for name, count in header["lists"].items():
                vars(model)[name] = [arrays.pop(f"{name}{i}") for i in range(count)]
            vars(model).update({name: each if each.ndim else each.item() for name, each in arrays.items()})
            return model
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged, or is not a model that polysense saved") from None
    raise InputError(f"{path} is in model format {header['format']}; upgrade polysense, which reads up to {FORMAT}")
