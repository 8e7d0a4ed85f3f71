"""Drivers, by the names that a TOML file gives them. Each imports its library only when it is opened."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from polysense.core.errors import InputError, pick
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.allegro import Allegro
from polysense.hardware_bridge.drivers.camera import Camera
from polysense.hardware_bridge.drivers.microphones import Microphones
from polysense.hardware_bridge.drivers.nao import Nao, NaoCamera
from polysense.hardware_bridge.drivers.ni_card import NiCard
from polysense.hardware_bridge.drivers.serial_ports import GasReader, Lines, PaddedShape
from polysense.hardware_bridge.drivers.ur5 import UR5
from polysense.hardware_bridge.motors.drive import Drive
from polysense.hardware_bridge.motors.group import Motors

DRIVERS: dict[str, type[Device]] = {
    "padded_shape": PaddedShape,
    "gas_reader": GasReader,
    "lines": Lines,
    "microphones": Microphones,
    "camera": Camera,
    "ni_card": NiCard,
    "nao": Nao,
    "nao_camera": NaoCamera,
    "ur5": UR5,
    "allegro": Allegro,
}
__all__ = [
    "UR5",
    "Allegro",
    "Camera",
    "Device",
    "Drive",
    "GasReader",
    "Lines",
    "Microphones",
    "Motors",
    "Nao",
    "NaoCamera",
    "NiCard",
    "PaddedShape",
    "Sample",
]


def device_of(settings: Mapping[str, Any]) -> Device:
    """Make a device from its table in a TOML file.

    Args:
        settings: The `driver`, which is a key of `DRIVERS` or `module:Class`, and that class's arguments.

    Returns:
        The device, not yet opened.

    Raises:
        InputError: The driver is unknown, or a setting is unknown or missing.
    """
    given = {key.lower(): value for key, value in settings.items()}
    name = str(given.pop("driver", None))
    try:
        kind = pkgutil.resolve_name(name) if ":" in name else DRIVERS[pick("driver", name.replace("-", "_"), DRIVERS)]
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot find the driver {name!r}: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, Device)):
        raise InputError(f"{name} is not a subclass of Device")
    known = {field.name: field for field in dataclasses.fields(kind) if field.init}
    for key, field in known.items():
        has_default = field.default is not dataclasses.MISSING or field.default_factory is not dataclasses.MISSING
        if key not in given and not has_default:
            raise InputError(f"the {name} driver needs {key} = ...")
    return kind(**{pick(f"setting of the {name} driver", key, known): value for key, value in given.items()})
