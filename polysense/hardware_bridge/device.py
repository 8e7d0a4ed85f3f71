"""The base of every driver: something that can be opened, polled and closed."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

from polysense.core.errors import InputError, check_range
from polysense.core.streams import Source, SourceMaker, StreamSpec
from polysense.hardware_bridge.link import Link
from polysense.hardware_bridge.live import LiveSource


class Sample(NamedTuple):
    """One sample of a device's output, or a block of audio samples.

    Attributes:
        output: One of the device's `outputs`.
        value: Numbers in the stream's shape and unit, with a leading time axis for audio. None says only that the
            device is alive, as while it measures a baseline.
        time: When it was taken (for audio, the block's last sample), in s on the device's clock. With None, it is
            timed as it arrives.
    """

    output: str
    value: Any
    time: float | None = None


@dataclass(eq=False, kw_only=True)
class Device(SourceMaker):
    """The base of every driver. A subclass implements `open`, `poll` and `close`.

    Its `link` polls it in a thread, maps its clock, and opens it again after any error or silence. A copy has the same
    settings, and is not connected.

    Attributes:
        outputs: The names of what it gives. With just one, it can be the source of a stream of any name.
        uses_host_clock: Whether its samples' times are `time.monotonic()` already, and need no mapping.
        latency: Seconds that even its quickest sample takes to arrive.
        patience: Seconds of silence after which it is opened again; three of its periods if that is longer.
        timeout: Seconds to wait for it at a reset, beyond `boot_time`.
        boot_time: Seconds of silence to allow after each opening, for a board that resets when its port opens.
    """

    outputs: ClassVar[tuple[str, ...]] = ("value",)
    uses_host_clock: ClassVar[bool] = False
    latency: float = 0.0
    patience: float = 1.0
    timeout: float = 10.0
    boot_time: float = 0.0

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Keep the constructor's arguments, so that a subclass with an `__init__` of its own can be copied too."""
        device = super().__new__(cls)
        vars(device)["_constructor_arguments"] = (args, kwargs)
        return device

    def __reduce__(self) -> tuple:
        return _rebuild_device, (type(self), *vars(self)["_constructor_arguments"], self.get_settings())

    @abstractmethod
    def open(self) -> None:
        """Connect, without moving anything. After any exception it is closed, and tried again."""

    @abstractmethod
    def poll(self) -> Iterable[Sample]:
        """Read what has come, waiting 0.1 s at most. Raise any exception if the device is gone.

        Returns:
            The new samples, oldest first.
        """

    def close(self) -> None:
        """Disconnect. It is also called after an `open` that failed half way."""

    def period(self, output: str) -> float | None:
        """Give an output's sampling period, if it is not the stream's own.

        Args:
            output: One of `outputs`.

        Returns:
            Seconds between samples, or None.
        """
        return None

    def spec(self, name: str, output: str) -> StreamSpec | None:
        """Describe a stream that the rig has no sensor for.

        Args:
            name: The stream's name.
            output: The output that is to give it.

        Returns:
            Its shape, unit and rate, or None if the device cannot know them.
        """
        return None

    def fit(self, output: str, spec: StreamSpec) -> None:
        """Learn which stream an output is to give, before the device is opened.

        Args:
            output: One of `outputs`.
            spec: The stream. Raise `InputError` if the device cannot give it.
        """

    @cached_property
    def link(self) -> Link:
        """Its connection: the buffered samples, and what has gone wrong."""
        for name in ("latency", "patience", "timeout", "boot_time"):
            check_range(f"a device's {name}", getattr(self, name), 0)
        return Link(self)

    def source(self, name: str, spec: StreamSpec | None, control_rate: float) -> Source:
        """Make the source of one stream. Nothing is opened until that is reset.

        Args:
            name: The stream's name, which must be among `outputs` if there are several.
            spec: The rig's own spec for that name, if it has one.
            control_rate: The environment's steps a second.

        Returns:
            A source that shares this device's connection with its other sources.

        Raises:
            InputError: The device cannot give that stream.
        """
        if len(self.outputs) > 1 and name not in self.outputs:
            raise InputError(f"{self.title} gives {' and '.join(self.outputs)}, so it cannot be the source of {name}")
        output = name if name in self.outputs else self.outputs[0]
        spec = spec or self.spec(name, output)
        if spec is None:
            raise InputError(f"the rig has no stream {name!r}, and {self.title} does not say what its own would be")
        self.fit(output, spec)
        return LiveSource(self.link, output, spec, control_rate)

    @property
    def title(self) -> str:
        """Its class and address, for messages."""
        positional = [field.name for field in fields(self) if not field.kw_only]
        if not positional:
            return type(self).__name__
        return f"{type(self).__name__}({getattr(self, positional[0])!r})"

    def get_settings(self) -> dict[str, Any]:
        """Give the present value of each of its constructor's dataclass fields, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}


def _rebuild_device(kind: type[Device], args: tuple, kwargs: dict[str, Any], settings: dict[str, Any]) -> Device:
    device = kind(*args, **kwargs)
    vars(device).update(settings)
    return device
