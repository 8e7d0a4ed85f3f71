"""A profile: what calibration has fitted of sensors and materials. It is a JSON file that any environment loads."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from polysense.assets.materials import MATERIALS
from polysense.assets.rigid_object import Object
from polysense.core import limits
from polysense.core.errors import InputError
from polysense.core.files import atomic_write
from polysense.core.settings import replace_settings
from polysense.sim.sensors.sensor import Sensor

FORMAT = "polysense-profile"
VERSION = 1


@dataclass(frozen=True)
class Profile:
    """What calibration has fitted, for any environment or host to load.

    Attributes:
        sensors: By stream: fields of its sensor.
        materials: By a material's or an object's name: fields of the material.
        fitted_to: Fingerprints of the recordings, which validation leaves out.
    """

    sensors: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    materials: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    fitted_to: tuple[str, ...] = ()

    def sensors_of(self, own: Mapping[str, Sensor], added: Mapping[str, Any]) -> dict[str, Sensor]:
        """Some sensors, as fitted. Streams that are not among them are passed over, unless nothing else is left.

        Args:
            own: By stream: the sensors to fit.
            added: By stream: any others that there will be.
        """
        if self.sensors and not self.materials and not set(self.sensors) & {*own, *added}:
            raise InputError(f"the profile is for {', '.join(self.sensors)}, and this rig has {', '.join(own)}")
        return {name: self.sensor(name, sensor) for name, sensor in own.items()}

    def sensor(self, name: str, sensor: Sensor) -> Sensor:
        """One sensor, as fitted.

        Args:
            name: Its stream's name.
            sensor: The sensor.
        """
        try:
            return replace_settings(sensor, self.sensors[name]) if name in self.sensors else sensor
        except (TypeError, AttributeError):
            raise InputError(f"the profile's settings for {name} are not of the kind that its sensor takes") from None

    def applied(self, thing: Object) -> Object:
        """An object whose material is as fitted.

        Args:
            thing: The object, which is looked up by its material's name and then by its own.
        """
        for name in dict.fromkeys((thing.material.name, thing.name)):
            if name in self.materials:
                thing = replace(thing, material=replace_settings(thing.material, self.materials[name]))
        return thing

    def save(self, path: str | PathLike[str]) -> None:
        """Write the profile as JSON, whole or not at all.

        Args:
            path: The file.
        """
        with atomic_write(Path(path)) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, "version": VERSION, **asdict(self)}, indent=1), "utf-8")


def load_profile(path: str | PathLike[str]) -> Profile:
    """Read a profile.

    Args:
        path: A file that `polysense calibrate` or `Profile.save` wrote.

    Raises:
        InputError: It cannot be read, is damaged, or is from a later release.
    """
    try:
        limits.TEXT_FILE.check("it", Path(path).stat().st_size)
        stored = json.loads(Path(path).read_text("utf-8-sig"))
        if stored["format"] != FORMAT:
            raise ValueError
        if stored["version"] <= VERSION:
            for changes in stored["materials"].values():
                replace_settings(MATERIALS["plastic"], changes)
            return Profile(dict(stored["sensors"]), stored["materials"], tuple(stored["fitted_to"]))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"in {path}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged, or is not a profile that `polysense calibrate` wrote") from None
    raise InputError(f"{path} has profile format {stored['version']}; upgrade polysense, which reads up to {VERSION}")
