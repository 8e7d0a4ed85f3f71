"""Which streams an environment has, and where each comes from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from polysense.core import limits, seeding
from polysense.core.errors import InputError, pick, pick_all
from polysense.core.settings import replace_settings
from polysense.core.signals.faults import Filter, SignalFault
from polysense.core.streams import Source, SourceMaker, StreamSpec
from polysense.datasets import Episode, Recording
from polysense.envs.rig import Rig
from polysense.envs.setup import Setup
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Sensor, SimulatedSource
from polysense.sim.sensors.vision import Camera


class Stream(NamedTuple):
    """A source, and the faults that its readings pass through."""

    name: str
    source: Source
    filters: list[Filter]


def resolve_sensors(rig: Rig, sensors: Mapping[str, Sensor | Mapping[str, Any]], renderer: str) -> dict[str, Sensor]:
    """The rig's sensors, with the user's added, swapped in or adjusted."""
    found = dict(rig.sensors)
    for name, sensor in sensors.items():
        if not isinstance(sensor, Sensor):
            name = pick("sensor", name, found)
            sensor = replace_settings(found[name], sensor)
        found[name] = sensor
    for name, sensor in found.items():
        if isinstance(sensor, Camera):
            found[name] = replace(sensor, renderer=sensor.renderer or renderer)
    return found


def make_spec(rig: Rig, name: str, sensor: Sensor) -> StreamSpec:
    spec = sensor.spec(name, rig.robot, rig.rate if sensor.rate is None else sensor.rate)
    size = math.prod(spec.shape) * np.dtype(spec.dtype).itemsize
    limits.OBSERVATION.check(name, size * max(spec.rate / rig.rate, 1))
    return spec


def default_streams(rig: Rig, sensors: Mapping[str, Any], sources: Mapping[str, Any]) -> list[str]:
    """The streams that are on unless the user lists them: the rig's own, and any that they gave a sensor or a
    source for. A whole stored episode brings just its own."""
    if isinstance(sources, Episode):
        return list(sources)
    return [*(rig.streams or rig.sensors), *(name for name in sensors if isinstance(sensors[name], Sensor)), *sources]


def select_streams(
    rig: Rig, sensors: Mapping[str, Sensor], streams: Sequence[str], sources: Mapping[str, Any]
) -> tuple[dict[str, StreamSpec], dict[str, Source]]:
    """The specs of the streams that are on, and the sources that stand in for sensors."""
    whole_episode = isinstance(sources, Episode)
    names = pick_all("stream", streams, {**sensors, **sources})
    if not names:
        raise InputError(f"at least one stream must be on; choose from: {', '.join(sensors)}")
    specs = {name: make_spec(rig, name, sensors[name]) for name in names if name in sensors}
    sources = {
        name: each.source(name, None if whole_episode else specs.get(name), rig.rate)
        if isinstance(each, SourceMaker)
        else each
        for name, each in sources.items()
    }
    for name, source in sources.items():
        if not isinstance(source, Source):
            raise InputError(f"the source of {name} must be a recording, a device or a Source, not {source!r}")
        if name not in names and not whole_episode:
            raise InputError(f"{name!r} has a source but is not among the streams: {', '.join(names)}")
        if type(source) is Recording and source.control_rate != rig.rate:
            raise InputError(f"{name} was recorded at {source.control_rate:g} steps a second, not {rig.rate:g}")
        # A whole episode brings its own settings, such as its camera's size. One stream has to fit the rig.
        if whole_episode or name not in specs:
            specs[name] = replace(source.spec, name=name)
        for field in ("shape", "dtype", "unit", "rate"):
            theirs, ours = getattr(source.spec, field), getattr(specs[name], field)
            if theirs != ours:
                raise InputError(f"the source of {name} has {field} {theirs}, but the rig's sensor has {ours}")
    return {name: specs[name] for name in names}, {name: sources[name] for name in names if name in sources}


def open_streams(
    specs: Mapping[str, StreamSpec],
    given: Mapping[str, Source],
    setup: Setup,
    world: World | None,
    rate: float,
    noise: bool,
    seed: int,
) -> list[Stream]:
    """Every stream, ready for one episode."""
    streams = []
    for name, spec in specs.items():
        if name in given:
            source = given[name]
        else:
            assert world is not None
            source = SimulatedSource(setup.sensors[name], spec, world, noise)
        own = [f for f in setup.faults if isinstance(f, SignalFault) and pick("stream", f.stream, specs) == name]
        rngs = (seeding.generator(seed, "fault", name, i) for i in range(len(own)))
        streams.append(Stream(name, source, [f.attach(spec, spec.block(rate) > 1, next(rngs)) for f in own]))
    return streams
