"""Fitting the senses' clock to a host's."""

import dataclasses
import math

from polysense.core.errors import InputError, check_positive
from polysense.sim.hosts.host import Host
from polysense.sim.sensors.sensor import Sensor

DEFAULT_PERIOD = 0.02  # s, where neither the user nor an environment gives one
_TOLERANCE = 1e-4  # share of a period: enough for a time step that was typed as 0.0041667


def choose_rate(host: Host, rate: float | None) -> float:
    """Control periods a second.

    Args:
        host: Whose steps the periods are made of.
        rate: The user's. By default that of the host's environment, or else the nearest to 50 Hz that its steps allow.
    """
    if rate is not None:
        check_positive("the rate of the senses", rate)
        return rate
    period = host.control_period or host.timestep * max(round(DEFAULT_PERIOD / host.timestep), 1)
    return float(f"{1 / period:.12g}")  # so that 1 / (20 x 0.002) is 25 exactly


def count_substeps(timestep: float, rate: float) -> int:
    """The host's steps in one control period.

    Args:
        timestep: The seconds in one of its steps.
        rate: Control periods a second.

    Raises:
        InputError: They are not a whole number. The message gives the nearest rates for which they are.
    """
    steps = 1 / (rate * timestep)
    if abs(steps - round(steps)) > _TOLERANCE * steps:
        nearest = sorted({1 / (timestep * max(whole(steps), 1)) for whole in (math.floor, math.ceil)})
        raise InputError(
            f"a period at {rate:g} Hz would be {steps:.4g} of the host's {timestep:g} s steps, which is not a whole "
            f"number; use rate={' or '.join(f'{each:.6g}' for each in nearest)}"
        )
    return round(steps)


def fit_default_rate(sensor: Sensor, rate: float) -> Sensor:
    """A fast sensor whose rate was left at its default gets the nearest one that fills each period evenly.

    A microphone at 44,100 Hz on a host at 40 Hz becomes one at 44,080 Hz. A rate that the user chose is left alone.

    Args:
        sensor: Any sensor.
        rate: Control periods a second.
    """
    default = next(field.default for field in dataclasses.fields(sensor) if field.name == "rate")
    if sensor.rate is None or sensor.rate != default or sensor.rate <= rate:
        return sensor
    fitted = round(sensor.rate / rate) * rate
    return sensor if math.isclose(fitted, sensor.rate, rel_tol=1e-13) else dataclasses.replace(sensor, rate=fitted)
