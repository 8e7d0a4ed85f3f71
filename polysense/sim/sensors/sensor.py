"""A sensor is a description. Attached to a physical state, it becomes the source of one stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from typing_extensions import override

from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Instrument, Transducer
from polysense.core.streams import TIME_TOLERANCE, Reading, Source, StreamSpec
from polysense.sim.layout import Articulation
from polysense.sim.state import State

Probe = Callable[[], Array]  # gives a sensor's ideal signal now


@dataclass(frozen=True, kw_only=True)
class Sensor(ABC):
    """The base of every sensor. A new kind implements `spec` and `attach`.

    Attributes:
        rate: Samples a second. By default, one each control step.
        transducer: The noise, lag and other imperfections between the ideal signal and the reading.
    """

    rate: float | None = None
    transducer: Transducer = field(default_factory=Transducer)

    @abstractmethod
    def spec(self, name: str, robot: Articulation, rate: float) -> StreamSpec:
        """Describe the sensor's stream, before any episode exists. It must load no physics engine.

        Args:
            name: The stream's name.
            robot: A rig's robot, which knows only its links, or the layout of every body of a host.
            rate: The stream's samples a second.

        Returns:
            The shape, type, unit and range of one sample.
        """

    @abstractmethod
    def attach(self, world: State, rng: np.random.Generator) -> Probe:
        """Connect the sensor to one episode. It is called at each reset, so it should be quick.

        Args:
            world: The read-only physical state, from a rig or a host.
            rng: The source of any randomness in the ideal signal.

        Returns:
            A function that gives the ideal signal now, as a new array each time. It is called at the stream's rate.
            If that is above the control rate, it is called once a control step and gives the block of samples that
            leads up to now.
        """

    def instrument(
        self, transducer: Transducer, spec: StreamSpec, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        """Build the measurement model for one episode.

        Args:
            transducer: The sensor's transducer, or an ideal one if noise is off.
            spec: The sensor's stream.
            rng: The source of its noise.

        Returns:
            A function from each ideal signal to the reading that is reported.
        """
        return Instrument(transducer, spec, rng)


class SimulatedSource(Source):
    """A simulated stream: the ideal signal and then the transducer, at the sensor's own rate.

    Args:
        sensor: What to simulate.
        spec: Its stream.
        state: The physical state that it reads.
        noise: False bypasses the transducer's imperfections.
    """

    origin = "simulated"

    def __init__(self, sensor: Sensor, spec: StreamSpec, state: State, noise: bool = True) -> None:
        self.spec = spec
        self._shape = spec.observed_shape(state.rate)
        self._probe = sensor.attach(state, seeding.generator(state.seed, "signal", spec.name))
        transducer = sensor.transducer if noise else Transducer()
        self._instrument = sensor.instrument(transducer, spec, seeding.generator(state.seed, "transducer", spec.name))
        self._ideal = np.zeros(self._shape, spec.dtype)
        self._reading = Reading(self._ideal, 0.0, False)
        # No block of samples can end at time zero, so a stream that is faster than control starts empty.
        self._last_sample = 0 if spec.block(state.rate) > 1 else -1

    @property
    def clean(self) -> Reading:
        """The last ideal signal."""
        return self._reading._replace(value=self._ideal)

    @override
    def read(self, time: float) -> Reading:
        """Take a sample if one is due, and otherwise hold the last."""
        due_sample = math.floor((time + TIME_TOLERANCE) * self.spec.rate)
        if due_sample > self._last_sample:
            self._last_sample = due_sample
            ideal = self._probe()
            if ideal.shape != self._shape:
                raise InputError(
                    f"the sensor of {self.spec.name} gave shape {ideal.shape} where {self._shape} is "
                    "needed; it may not be able to run faster than the control rate"
                )
            self._reading = Reading(self._instrument(ideal), time)
            self._ideal = ideal
        return self._reading
