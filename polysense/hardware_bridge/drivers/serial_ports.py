"""Boards on a serial port: the padded shape and the gas reader, which send packets, and any that prints numbers."""

import re
from abc import ABC
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError, check_positive, pick
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import packets
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Numbers, Resting, per_channel

LONGEST_LINE = 4096
_FIELD = re.compile(r"(?:[A-Za-z_][\w/]*[:=])?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


@dataclass(eq=False)
class _Serial(Device, ABC):
    port: str
    baud: int = 115_200

    def open(self) -> None:
        self._port = require_module("serial", "hardware").serial_for_url(self.port, self.baud, timeout=0.05)
        self._port.reset_input_buffer()  # whatever waited there is of unknown age

    def _read(self) -> bytes:
        first = self._port.read(1)
        return first + self._port.read(self._port.in_waiting)

    def close(self) -> None:
        self._port.close()


@dataclass(eq=False)
class _Packets(_Serial, ABC):
    def _listen_for(self, kind: int, length: int) -> None:
        self._parser = packets.Parser(kind, length)

    def _packets(self) -> list[packets.Packet]:
        data, parser = self._read(), self._parser
        found = parser.feed(data)
        self.link.counts.update(garbled=parser.garbled, lost=parser.lost)
        if parser.garbled or (len(data) > 64 and not found):
            self.link.problem = "its packets are garbled, or are another device's"
        parser.garbled = parser.lost = 0
        return found


@dataclass(eq=False)
class PaddedShape(_Packets):
    """24 pads and an orientation, in one packet."""

    outputs = ("pads", "orientation")

    def open(self) -> None:
        self._listen_for(packets.SHAPE, 11)
        super().open()

    def poll(self) -> Iterator[Sample]:
        for _, time, payload in self._packets():
            for output, value in zip(self.outputs, packets.shape_of(payload), strict=True):
                yield Sample(output, value, time)


@dataclass(eq=False)
class GasReader(_Packets):
    """A float32 resistance for each sensor, given as R/R0. `baseline` is R0 in ohms. Without it, R0 is measured over
    the first `settle` seconds, when the air must be clean."""

    sensors: int = 6
    rate: float = 10.0
    baseline: Numbers | None = None
    settle: float = 2.0

    def __post_init__(self) -> None:
        check_positive("the gas reader's rate", self.rate)
        self._resting = Resting("the baseline", self.baseline, self.sensors, round(self.settle * self.rate))

    def period(self, output: str) -> float:
        return 1 / self.rate

    def open(self) -> None:
        self._listen_for(packets.GAS, 4 * self.sensors)
        super().open()

    def poll(self) -> Iterator[Sample]:
        for _, time, payload in self._packets():
            ohms = np.frombuffer(payload, "<f4")
            yield Sample("value", None if (clean := self._resting(ohms)) is None else ohms / clean, time)


@dataclass(eq=False)
class Lines(_Serial):
    """Any board that prints a line of numbers for each sample, apart by commas, semicolons, tabs or spaces, perhaps as
    `name:value`. Other lines are passed over. `columns` counts from 0; by default it is all but the time's.

    A reading is first `scale` x number + `offset`. `convert` then says what that is:

    - `plain`: the value itself;
    - `resistance`: a gas sensor's, which is divided by its `baseline`;
    - `divider`: the voltage over the load resistor under a gas sensor, out of `supply`. The load cancels in R/R0.

    The baseline is in the same terms as the reading. Without it, it is measured in clean air over the first `settle` s.
    """

    columns: Sequence[int] | None = None
    rate: float | None = None  # lines a second, if not the stream's rate
    time_column: int | None = None
    time_unit: float = 1e-3  # s
    scale: Numbers = 1.0
    offset: Numbers = 0.0
    convert: str = "plain"
    supply: float = 5.0
    baseline: Numbers | None = None
    settle: float = 2.0
    unit: str = ""  # for a stream that the rig does not have

    def __post_init__(self) -> None:
        self.convert = pick("conversion", self.convert, ("plain", "resistance", "divider"))
        if self.rate is not None:
            check_positive("the rate of lines", self.rate)

    def period(self, output: str) -> float | None:
        return self.rate and 1 / self.rate

    def spec(self, name: str, output: str) -> StreamSpec | None:
        if not (self.columns and self.rate):
            raise InputError(f"the rig has no stream {name!r}, so give its lines' columns and rate")
        top, gas = float(np.finfo(np.float32).max), self.convert != "plain"
        unit, kind = ("R/R0", "gas") if gas else (self.unit, "series")
        return StreamSpec(name, (len(self.columns),), "float32", unit, self.rate, -top, top, kind)

    def fit(self, output: str, spec: StreamSpec) -> None:
        self._count = count = int(np.prod(spec.shape))
        if self.columns is not None and len(self.columns) != count:
            raise InputError(f"{spec.name} has {count} values, but {len(self.columns)} columns are given")
        if spec.kind == "gas" and self.convert == "plain" and np.all(np.equal(self.scale, 1)) and self.unit != "R/R0":
            raise InputError(f'{spec.name} is R/R0: give convert = "resistance" or "divider", or else unit = "R/R0"')
        self._scale, self._offset = per_channel("scale", self.scale, count), per_channel("offset", self.offset, count)
        self._resting = Resting("the baseline", self.baseline, count, round(self.settle * (self.rate or spec.rate)))

    def open(self) -> None:
        super().open()
        self._waiting, self._whole, self._width = b"", False, 0

    def poll(self) -> Iterable[Sample]:
        *lines, self._waiting = re.split(rb"[\r\n]", self._waiting + self._read())
        # The first line may have begun before the port was opened.
        lines, self._whole = lines[not self._whole :], self._whole or bool(lines)
        if len(self._waiting) > LONGEST_LINE:
            raise DeviceError("it sends no ends of lines; is the baud rate right?")
        return [sample for line in lines if line.strip() and (sample := self._sample(line))]

    def _sample(self, line: bytes) -> Sample | None:
        text = re.sub(r"([:=])\s+", r"\1", line.decode("latin-1").strip().rstrip(",;"))
        text = text.replace(",", ".") if re.search(r"[;\t]", text) and not re.search(r",\s", text) else text
        parts = [_FIELD.fullmatch(each) for each in re.split(r"\s*[,;]\s*|\s+", text)]
        columns = list(self.columns or (i for i in range(len(parts)) if i != self.time_column))
        # A line of another length than the first good one has lost or gained something.
        enough = len(columns) == self._count and max([*columns, self.time_column or 0]) < len(parts)
        if not all(parts) or not enough or self._width not in (0, len(parts)):
            self.link.counts["garbled"] += 1
            self.link.problem = f"it printed {text[:60]!r}, where {self._count} numbers are wanted"
            return None
        numbers, self._width = np.array([float(part[1]) for part in parts if part]), len(parts)
        time = None if self.time_column is None else numbers[self.time_column] * self.time_unit
        return Sample("value", self._converted(numbers[columns] * self._scale + self._offset), time)

    def _converted(self, reading: Array) -> Array | None:
        if self.convert == "plain":
            return reading
        if (clean := self._resting(reading)) is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            return (
                reading / clean
                if self.convert == "resistance"
                else (self.supply / reading - 1) / (self.supply / clean - 1)
            )
