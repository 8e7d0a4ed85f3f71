"""Faults by name, as command lines and TOML files give them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from polysense.core.errors import InputError, pick
from polysense.core.signals.faults import Blur, DeadCells, Delay, Dropout, Fault, Noise, Occlusion
from polysense.sim.hazards import Coat, Darkness, InterferingGas

FaultLike = Fault | str | Mapping[str, Any]
FAULTS: dict[str, type[Fault]] = {
    "blur": Blur,
    "occlusion": Occlusion,
    "dead": DeadCells,
    "noise": Noise,
    "delay": Delay,
    "dropout": Dropout,
    "darkness": Darkness,
    "gas": InterferingGas,
    "coat": Coat,
}


def as_fault(given: FaultLike) -> Fault:
    """A fault, from any of the forms that users give one in.

    Args:
        given: A `Fault`; text such as `blur:stream=camera,size=20,start=2`; or a mapping with a `kind`.
    """
    if isinstance(given, Fault):
        return given
    if isinstance(given, Mapping):
        settings = dict(given)
        kind = settings.pop("kind", None)
    else:
        kind, _, rest = str(given).partition(":")
        pairs = [pair.partition("=") for pair in rest.split(",") if pair.strip()]
        if not all(equals for _, equals, _ in pairs):
            raise InputError(f"write a fault as KIND:name=value,... (blur:stream=camera,size=20), not {given!r}")
        settings = {name.strip(): value.strip() for name, _, value in pairs}
    kind = pick("fault", kind, FAULTS)
    fields = {field.name: field for field in dataclasses.fields(FAULTS[kind])}
    values = {}
    for key, value in settings.items():
        name = pick(f"setting of the {kind} fault", key, fields)
        try:
            values[name] = value if fields[name].type is str else float(value)
        except (TypeError, ValueError):
            raise InputError(f"the {kind} fault's {name} must be a number, not {value!r}") from None
    for name, field in fields.items():
        if name not in values and field.default is dataclasses.MISSING:
            raise InputError(f"the {kind} fault needs {name}=...")
    return FAULTS[kind](**values)
