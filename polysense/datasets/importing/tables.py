"""Tables of measurements, as data loggers and spreadsheets save them."""

import datetime
import re
from pathlib import Path

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.tables import Table, read_measurements
from polysense.datasets.importing.series import TIME_NAME, Series, Take, parse_time_unit, sanitise_name

_CLOCK_TIME = re.compile(
    r"(?:(?P<hours>\d{1,2}):)?(?P<minutes>\d{1,2}):(?P<seconds>\d{2}(?:[.,]\d+)?)\s*(?P<half_day>[ap]m)?", re.IGNORECASE
)
_HOUR = 3600  # s
_DAY = 86_400  # s
# Times that pass both of these are taken for Unix time in a unit that the heading does not give.
_MAX_PLAUSIBLE_INTERVAL = 1e4  # s between samples (assumed)
_MAX_PLAUSIBLE_START = 1e11  # s, which as Unix time is after the year 5000


def read_table(path: Path) -> list[Take]:
    """Read a table with a row for each sample.

    Args:
        path: A delimited text file, or an xlsx workbook.

    Returns:
        One take, with the stream `values`: (rows, channels) float64, of every numeric column but the time's.

    Raises:
        InputError: If it has no measurements, or its times are ambiguous or go backwards.
    """
    table = read_measurements(path)
    numeric = [column for column in range(len(table.names)) if table.is_numeric(column)]
    time_column = _find_time_column(table, numeric)
    times = _read_times(table, time_column, numeric)
    if times is not None:
        _check_times(table, times)
    measured = [column for column in numeric if column != time_column]
    if not measured:
        raise InputError(f"{path.name} has no column of measurements")
    values = np.column_stack([table.numbers(column) for column in measured])
    names = tuple(table.names[column] for column in measured)
    return [{"values": Series(values, times, channels=names if all(names) else ())}]


def _find_time_column(table: Table, numeric: list[int]) -> int | None:
    """Return the numeric column that is headed as a time, if any is."""
    found = []
    for column in numeric:
        name = table.names[column]
        if TIME_NAME.fullmatch(sanitise_name(name)) and name != "T":  # T is a temperature
            found.append(column)
    if len(found) > 1:
        names = " and ".join(table.names[column] for column in found[:2])
        raise InputError(f"{table.path.name} has two columns of times, {names}")
    return found[0] if found else None


def _read_times(table: Table, time_column: int | None, numeric: list[int]) -> Array | None:
    """Return seconds from the numeric column of times, or else from the first column of clock times, if any."""
    if time_column is not None:
        return table.numbers(time_column) * parse_time_unit(table.names[time_column])
    for column, cells in enumerate(table.columns):
        if column not in numeric and _CLOCK_TIME.search(cells[0]):
            return _parse_clock_column(table, cells)
    return None


def _check_times(table: Table, times: Array) -> None:
    intervals = np.diff(times)
    wrong = np.flatnonzero(~(intervals >= 0))  # which NaN is too
    if wrong.size:
        line = table.lines[wrong[0] + 1]
        raise InputError(f"{table.path.name}, line {line}: its time is missing, or goes backwards")
    if len(times) > 2 and np.median(intervals) > _MAX_PLAUSIBLE_INTERVAL and times[0] > _MAX_PLAUSIBLE_START:
        raise InputError(
            f"{table.path.name}: its times are not seconds; put the unit in the heading, as in `time (ns)`"
        )


def _parse_clock_column(table: Table, cells: tuple[str, ...]) -> Array:
    """Return seconds from ISO 8601 timestamps, or from the time of day in any other format.

    Only differences matter, so the date is not needed: the clock is unwrapped at midnight, or at the hour if it never
    shows one.
    """
    try:
        stamps = [datetime.datetime.fromisoformat(cell) for cell in cells]
        return np.array([(stamp - stamps[0]).total_seconds() for stamp in stamps])
    except (ValueError, TypeError):  # the second, if only some have a time zone
        pass
    seconds = np.array([_parse_clock_time(table.path, *each) for each in zip(cells, table.lines, strict=True)])
    period = _HOUR if seconds.max() < _HOUR else _DAY
    wraps = np.diff(seconds, prepend=seconds[0]) < -period / 2
    return seconds + period * np.cumsum(wraps)


def _parse_clock_time(path: Path, cell: str, line: int) -> float:
    """Return the seconds since midnight, or since the hour if the cell shows no hours."""
    clock = _CLOCK_TIME.search(cell)
    if not clock:
        raise InputError(f"{path.name}, line {line}: {cell!r} is not a time")
    seconds = clock["seconds"].replace(",", ".")
    if clock["hours"] is None and "." not in seconds:
        raise InputError(f"{path.name}: {cell!r} could be hours or minutes; save its times with all three parts")
    hours = int(clock["hours"] or 0) % 24
    if clock["half_day"]:
        hours = hours % 12 + (12 if clock["half_day"].lower() == "pm" else 0)
    return _HOUR * hours + 60 * int(clock["minutes"]) + float(seconds)
