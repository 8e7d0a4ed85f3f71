"""Errors that a user can act on, and the checks that raise them. Each message is one line and names the cause."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import TypeGuard


class PolysenseError(Exception):
    """The root of every error that polysense raises on purpose."""


class InputError(PolysenseError, ValueError):
    """An argument, action or setting cannot be used."""


class MeshError(InputError):
    """A mesh cannot be read, or cannot be the size that it says."""


class DatasetError(PolysenseError):
    """A dataset cannot be read, or cannot be written where it was asked for."""


class DeviceError(PolysenseError):
    """A real device cannot be reached, or its motors have been stopped."""


def pick(kind: str, name: object, known: Iterable[str]) -> str:
    """Look up a name that a user gave. An exact match wins; otherwise letter case and outer spaces are ignored.

    Args:
        kind: What is being named, for the error: "stream", "material".
        name: What the user gave.
        known: The valid names.

    Returns:
        The name as `known` spells it.

    Raises:
        InputError: If it matches no valid name, or several. The message lists them all.
    """
    valid = list(known)
    if isinstance(name, str):
        if name in valid:
            return name
        matches = [each for each in valid if each.lower() == name.strip().lower()]
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"unknown {kind} {name!r}; choose from: {', '.join(valid) or '(none)'}")


def pick_all(kind: str, names: Iterable[str], known: Iterable[str]) -> tuple[str, ...]:
    """Look up several names, as `pick` does one.

    Args:
        kind: What is being named, for the error.
        names: What the user gave: several names, or a single one.
        known: The valid names.

    Returns:
        The names as `known` spells them, in the order given and without repeats.
    """
    if not isinstance(names, Iterable):
        raise InputError(f"expected a list of {kind} names, not {names!r}")
    if isinstance(names, str):
        names = [names]
    return tuple(dict.fromkeys(pick(kind, name, known) for name in names))


def check_range(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Raise an `InputError` for anything but a finite number within bounds.

    Args:
        name: What the value is, for the error.
        value: What the user gave. A bool is not a number.
        low: The smallest value allowed.
        high: The largest value allowed.
    """
    if _is_finite_number(value) and low <= value <= high:
        return
    if low == -math.inf:
        bounds = ""
    elif high == math.inf:
        bounds = f" of at least {low:g}"
    else:
        bounds = f" from {low:g} to {high:g}"
    raise InputError(f"{name} must be a number{bounds}, not {value!r}")


def check_positive(name: str, value: object) -> None:
    """Raise an `InputError` for anything but a finite number above zero.

    Args:
        name: What the value is, for the error.
        value: What the user gave. A bool is not a number.
    """
    if not (_is_finite_number(value) and value > 0):
        raise InputError(f"{name} must be a number above 0, not {value!r}")


def _is_finite_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
