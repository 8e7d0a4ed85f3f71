"""Settings are frozen dataclasses. This describes them for a manifest and changes them by name."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from polysense.core.errors import InputError, pick

_Settings = TypeVar("_Settings")


def describe(value: Any) -> Any:
    """Plain data for JSON that differs whenever the settings do."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if hasattr(value, "describe"):
        return value.describe()
    if dataclasses.is_dataclass(value):
        fields = {field.name: describe(getattr(value, field.name)) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def replace_settings(settings: _Settings, changes: Mapping[str, Any]) -> _Settings:
    """A copy with some fields replaced. A mapping given for a nested dataclass changes that in turn."""
    if not isinstance(changes, Mapping):
        raise InputError(f"expected settings of {type(settings).__name__} by name, not {changes!r}")
    fields = {}
    for key, value in changes.items():
        name = _field(settings, key)
        old = getattr(settings, name)
        nested = dataclasses.is_dataclass(old) and isinstance(value, Mapping)
        if dataclasses.is_dataclass(old) and isinstance(value, str | int | float | list):
            raise InputError(f"expected settings of {type(old).__name__} by name for {name}, not {value!r}")
        fields[name] = replace_settings(old, value) if nested else tuple(value) if isinstance(value, list) else value
    return dataclasses.replace(settings, **fields)  # type: ignore[type-var]


def replace_setting_at(settings: Any, path: list[str], value: Any) -> Any:
    """A copy with the one number at `path` replaced, through dataclasses, mappings and sequences."""
    if not path:
        if not isinstance(settings, int | float | None):
            raise InputError(f"it is a {type(settings).__name__}, not a number")
        return value
    key, rest = path[0], path[1:]
    if dataclasses.is_dataclass(settings):
        name = _field(settings, key)
        return replace_settings(settings, {name: replace_setting_at(getattr(settings, name), rest, value)})
    if isinstance(settings, Mapping):
        name = pick("setting", key, settings) if rest else key
        return {**settings, name: replace_setting_at(settings.get(name), rest, value)}
    count = len(settings) if isinstance(settings, list | tuple) else 0
    index = int(pick("position", key, map(str, range(count))))
    return (*settings[:index], replace_setting_at(settings[index], rest, value), *settings[index + 1 :])


def _field(settings: Any, key: str) -> str:
    names = [field.name for field in dataclasses.fields(settings)] if dataclasses.is_dataclass(settings) else []
    return pick(f"setting of {type(settings).__name__}", key, names)
