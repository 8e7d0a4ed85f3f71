"""Errors that a user can act on. Each message is one line and names the cause."""

import math
from collections.abc import Iterable
from numbers import Real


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
    """The member of `known` that `name` means, whatever its letter case."""
    names = list(known)
    if isinstance(name, str):
        matches = [name] if name in names else [n for n in names if n.lower() == name.strip().lower()]
        if len(matches) == 1:
            return matches[0]
    raise InputError(f"unknown {kind} {name!r}; choose from: {', '.join(names) or '(none)'}")


def pick_all(kind: str, names: Iterable[str], known: Iterable[str]) -> tuple[str, ...]:
    """`pick` for each of `names`, or for just one, without repeats."""
    if not isinstance(names, Iterable):
        raise InputError(f"expected a list of {kind} names, not {names!r}")
    return tuple(dict.fromkeys(pick(kind, name, known) for name in ([names] if isinstance(names, str) else names)))


def check_range(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if not _is_number(value) or not low <= value <= high:  # type: ignore[operator]
        bounds = f" from {low:g} to {high:g}" if high < math.inf else f" of at least {low:g}"
        raise InputError(f"{name} must be a number{bounds if low > -math.inf else ''}, not {value!r}")


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a finite number above zero."""
    if not _is_number(value) or value <= 0:  # type: ignore[operator]
        raise InputError(f"{name} must be a number above 0, not {value!r}")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
