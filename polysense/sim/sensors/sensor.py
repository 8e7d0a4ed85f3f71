"""A sensor is a description. Attached to a world, it becomes the source of one stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from polysense.assets.robot import Robot
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import TIME_TOLERANCE, Reading, Source, StreamSpec
from polysense.sim.physics.world import World

Probe = Callable[[], Array]


@dataclass(frozen=True, kw_only=True)
class Sensor(ABC):
    """The base of every sensor. A new kind gives `spec` and `attach`."""

    rate: float | None = None  # samples a second; by default one each control step
    transducer: Transducer = field(default_factory=Transducer)

    @abstractmethod
    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        """Its stream, called `name` and running at `rate`. It must load no engine."""

    @abstractmethod
    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        """A function that gives the ideal signal now, as a new array each time.

        It is called at the stream's rate. If that is above the control rate, it is called once a control
        step and gives the block of samples that leads up to now.
        """

    def instrument(self, flaws: Transducer, spec: StreamSpec, rng: np.random.Generator) -> Callable[[Array], Array]:
        """From each ideal signal to the one that is reported. `flaws` is the transducer, or none if noise is off."""
        return Instrument(flaws, spec, rng)


class SimulatedSource(Source):
    """Ideal signal, then transducer, at the sensor's own rate."""

    origin = "simulated"

    def __init__(self, sensor: Sensor, spec: StreamSpec, world: World, noise: bool = True) -> None:
        self.spec, self._shape = spec, spec.observed_shape(world.rate)
        self._probe = sensor.attach(world, seeding.generator(world.seed, "signal", spec.name))
        flaws = sensor.transducer if noise else Transducer()
        self._instrument = sensor.instrument(flaws, spec, seeding.generator(world.seed, "transducer", spec.name))
        # No block of samples can end at time zero, so a fast stream starts empty.
        self._ideal = np.zeros(self._shape, spec.dtype)
        self._last, self._taken = Reading(self._ideal, 0.0, False), 0 if spec.block(world.rate) > 1 else -1

    @property
    def clean(self) -> Reading:
        """The last ideal signal."""
        return self._last._replace(value=self._ideal)

    def read(self, time: float) -> Reading:
        due = math.floor((time + TIME_TOLERANCE) * self.spec.rate)
        if due > self._taken:
            self._taken, ideal = due, self._probe()
            if ideal.shape != self._shape:
                raise InputError(
                    f"the sensor of {self.spec.name} gave shape {ideal.shape} where {self._shape} is "
                    "needed; it may not be able to run faster than the control rate"
                )
            self._last, self._ideal = Reading(self._instrument(ideal), time), ideal
        return self._last
