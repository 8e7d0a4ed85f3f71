"""Boards on a serial port: the padded shape and the gas reader, which send packets, and any that prints numbers."""

import re
from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import DeviceError, InputError, check_positive, pick
from polysense.core.extras import require_module
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import packets
from polysense.hardware_bridge.device import Device, Sample
from polysense.hardware_bridge.drivers.conversion import Baseline, Numbers, check_per_channel

# Opening the port resets an Arduino Uno, Nano or Mega, and its bootloader then waits for about 1 s.
BOOT_TIME = 2.0  # s; the usual advice
READ_TIMEOUT = 0.05  # s
MAX_LINE_LENGTH = 4096  # bytes
MAX_FOREIGN_BYTES = 64  # that one read may hold without a packet, before the port is taken for another device's
_NUMBER_FIELD = re.compile(r"(?:[A-Za-z_][\w/]*[:=])?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")


@dataclass(eq=False)
class _SerialDevice(Device, ABC):
    port: str
    baud: int = 115_200
    boot_time: float = field(default=BOOT_TIME, kw_only=True)

    def open(self) -> None:
        """Open the port."""
        self._port = require_module("serial", "serial").serial_for_url(self.port, self.baud, timeout=READ_TIMEOUT)
        self._port.reset_input_buffer()  # whatever waited there is of unknown age

    def _read(self) -> bytes:
        first = self._port.read(1)
        return first + self._port.read(self._port.in_waiting)

    def _read_packets(self, parser: packets.Parser) -> list[packets.Packet]:
        data = self._read()
        found = parser.feed(data)
        self.link.counts.update(garbled=parser.garbled, lost=parser.lost)
        if parser.garbled or (len(data) > MAX_FOREIGN_BYTES and not found):
            self.link.problem = "its packets are garbled, or are another device's"
        parser.garbled = 0
        parser.lost = 0
        return found

    def close(self) -> None:
        """Close the port."""
        self._port.close()


@dataclass(eq=False)
class PaddedShape(_SerialDevice):
    """A shape with 24 touch pads and an IMU. It gives `pads` and `orientation` in one packet.

    Attributes:
        port: A serial port, or any URL that pyserial opens.
        baud: Bits a second.
    """

    outputs = ("pads", "orientation")

    def open(self) -> None:
        """Open the port, and forget any part of a packet."""
        self._parser = packets.Parser(packets.SHAPE, packets.SHAPE_PAYLOAD.size)
        super().open()

    def poll(self) -> Iterator[Sample]:
        """Read the packets that have come.

        Yields:
            From each, the (24,) pads and the (4,) quaternion.
        """
        for packet in self._read_packets(self._parser):
            pads, orientation = packets.decode_shape(packet.payload)
            yield Sample("pads", pads, packet.time)
            yield Sample("orientation", orientation, packet.time)


@dataclass(eq=False)
class GasReader(_SerialDevice):
    """A board that sends each gas sensor's resistance in a packet. It gives R/R0.

    Attributes:
        port: A serial port, or any URL that pyserial opens.
        baud: Bits a second.
        sensors: How many it reads.
        rate: Packets a second.
        baseline: R0 in ohms. Without it, that is measured when the board first opens, when the air must be clean.
        settle: Seconds to measure it over.
    """

    sensors: int = 6
    rate: float = 10.0
    baseline: Numbers | None = None
    settle: float = 2.0

    def __post_init__(self) -> None:
        check_positive("the gas reader's rate", self.rate)
        self._clean_air = Baseline("the baseline", self.baseline, self.sensors, round(self.settle * self.rate))

    def period(self, output: str) -> float:
        """Give the seconds between packets."""
        return 1 / self.rate

    def open(self) -> None:
        """Open the port, and forget any part of a packet."""
        self._parser = packets.Parser(packets.GAS, 4 * self.sensors)
        super().open()

    def poll(self) -> Iterator[Sample]:
        """Read the packets that have come.

        Yields:
            From each, the (sensors,) values of R/R0.
        """
        for packet in self._read_packets(self._parser):
            ohms = np.frombuffer(packet.payload, "<f4")
            clean = self._clean_air.update(ohms)
            yield Sample("value", None if clean is None else ohms / clean, packet.time)


@dataclass(eq=False)
class Lines(_SerialDevice):
    """Any board that prints a line of numbers for each sample. Other lines are passed over.

    The numbers are apart by commas, semicolons, tabs or spaces, and may be written `name:value`. A reading is
    `scale` x number + `offset`.

    Attributes:
        port: A serial port, or any URL that pyserial opens.
        baud: Bits a second.
        columns: Which numbers to take, from 0. By default it is all but the time.
        rate: Lines a second, if that is not the stream's rate.
        time_column: The column of the board's own clock, if it prints one.
        time_unit: Seconds in a unit of that column.
        scale: One number, or one for each column.
        offset: One number, or one for each column.
        convert: What a reading is. `plain`: the value itself. `resistance`: a gas sensor's, which is divided by its
            `baseline`. `divider`: the voltage over the load resistor under a gas sensor; the load cancels in R/R0.
        supply: Volts over the divider.
        baseline: The reading in clean air. Without it, that is measured when the board first opens.
        settle: Seconds to measure it over.
        unit: The unit of a stream that the rig does not have; or `R/R0` for a board that prints that ratio.
    """

    columns: Sequence[int] | None = None
    rate: float | None = None
    time_column: int | None = None
    time_unit: float = 1e-3
    scale: Numbers = 1.0
    offset: Numbers = 0.0
    convert: str = "plain"
    supply: float = 5.0
    baseline: Numbers | None = None
    settle: float = 2.0
    unit: str = ""

    def __post_init__(self) -> None:
        self.convert = pick("conversion", self.convert, ("plain", "resistance", "divider"))
        if self.rate is not None:
            check_positive("the rate of lines", self.rate)
        self._line_rate = self.rate

    def period(self, output: str) -> float | None:
        """Give the seconds between lines, so that a slow board is not taken for a silent one."""
        return 1 / self._line_rate if self._line_rate else None

    def spec(self, name: str, output: str) -> StreamSpec | None:
        """Describe a stream with a value for each of `columns`, for a rig that has no such sensor.

        Raises:
            InputError: `columns` or `rate` is not set.
        """
        if not (self.columns and self.rate):
            raise InputError(f"the rig has no stream {name!r}, so give its lines' columns and rate")
        largest = float(np.finfo(np.float32).max)
        is_gas = self.convert != "plain"
        unit = "R/R0" if is_gas else self.unit
        kind = "gas" if is_gas else "series"
        return StreamSpec(name, (len(self.columns),), "float32", unit, self.rate, -largest, largest, kind)

    def fit(self, output: str, spec: StreamSpec) -> None:
        """Keep the stream's size and rate.

        Raises:
            InputError: A setting does not fit it, or it is of gas and nothing says how to get R/R0.
        """
        self._count = int(np.prod(spec.shape))
        self._line_rate = self.rate or spec.rate
        if self.columns is not None and len(self.columns) != self._count:
            raise InputError(f"{spec.name} has {self._count} values, but {len(self.columns)} columns are given")
        if spec.kind == "gas" and self.convert == "plain" and np.all(np.equal(self.scale, 1)) and self.unit != "R/R0":
            raise InputError(f'{spec.name} is R/R0: give convert = "resistance" or "divider", or else unit = "R/R0"')
        self._scale = check_per_channel("scale", self.scale, self._count)
        self._offset = check_per_channel("offset", self.offset, self._count)
        self._clean_air = Baseline("the baseline", self.baseline, self._count, round(self.settle * self._line_rate))

    def open(self) -> None:
        """Open the port, and forget any part of a line."""
        super().open()
        self._partial_line = b""
        self._has_seen_line_end = False
        self._field_count: int | None = None

    def poll(self) -> Iterator[Sample]:
        """Read the lines that have come.

        Yields:
            From each line of numbers, the converted readings.
        """
        *lines, self._partial_line = re.split(rb"[\r\n]", self._partial_line + self._read())
        if len(self._partial_line) > MAX_LINE_LENGTH:
            raise DeviceError("it sends no ends of lines; is the baud rate right?")
        if lines and not self._has_seen_line_end:  # the first may have begun before the port was opened
            self._has_seen_line_end = True
            del lines[0]
        for line in lines:
            if line.strip() and (sample := self._parse_line(line.decode("latin-1"))):
                yield sample

    def _parse_line(self, line: str) -> Sample | None:
        text = re.sub(r"([:=])\s+", r"\1", line.strip().rstrip(",;"))
        if re.search(r"[;\t]", text) and not re.search(r",\s", text):  # then a comma is a decimal comma
            text = text.replace(",", ".")
        matches = [_NUMBER_FIELD.fullmatch(part) for part in re.split(r"\s*[,;]\s*|\s+", text)]
        columns = list(self.columns or (column for column in range(len(matches)) if column != self.time_column))
        has_columns = len(columns) == self._count and max([*columns, self.time_column or 0]) < len(matches)
        # A line of another length than the first good one has lost or gained something.
        if not all(matches) or not has_columns or self._field_count not in (None, len(matches)):
            self.link.counts["garbled"] += 1
            self.link.problem = f"it printed {text[:60]!r}, where {self._count} numbers are wanted"
            return None
        self._field_count = len(matches)
        numbers = np.array([float(match[1]) for match in matches if match])
        time = None if self.time_column is None else numbers[self.time_column] * self.time_unit
        return Sample("value", self._convert(numbers[columns] * self._scale + self._offset), time)

    def _convert(self, reading: Array) -> Array | None:
        if self.convert == "plain":
            return reading
        clean = self._clean_air.update(reading)
        if clean is None:
            return None
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.convert == "resistance":
                return reading / clean
            return (self.supply / reading - 1) / (self.supply / clean - 1)
