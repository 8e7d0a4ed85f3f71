"""Tables of measurements, and pad states."""

import datetime
import re
from pathlib import Path

import numpy as np

from polysense.assets.geometry.sides import PADS
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.tables import Table, read_measurements
from polysense.datasets.importing.series import TIME_NAME, Series, Take, plain_name, seconds_in

PAD_RATE = 40.0
_CLOCK = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d{2}(?:[.,]\d+)?)\s*([ap]m)?", re.IGNORECASE)
_PAD_LINE = re.compile(rb"^[01]{24}\r?$", re.MULTILINE)


def read_pads(path: Path) -> Array:
    """(samples, 24) from a line for each sample, in which 0 is touched and 1 is not."""
    limits.TEXT_FILE.check(path.name, path.stat().st_size)
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        bits = re.sub(r"""[\s,;|"']""", "", line)
        if re.fullmatch(f"[01]{{{len(PADS)}}}", bits):
            rows.append(bits)
        elif bits and (rows or bits.isdigit()):  # words above the first sample are a title
            raise InputError(f"line {number} of {path} should be {len(PADS)} digits, each 0 or 1, not {line[:60]!r}")
    if not rows:
        raise InputError(f"{path} holds no samples: each should be a line of {len(PADS)} digits, in UTF-8 text")
    return np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1) == ord("0")


def _clock_seconds(table: Table, column: int) -> Array:
    """From ISO dates, or from the time of day in any other spelling. Only differences matter, so the date is not
    needed: the clock is unwrapped at midnight, or at the hour if it never shows one."""
    cells = table.columns[column]
    try:
        stamps = [datetime.datetime.fromisoformat(cell) for cell in cells]
        return np.array([(each - stamps[0]).total_seconds() for each in stamps])
    except (ValueError, TypeError):
        found = []
    for cell, line in zip(cells, table.lines, strict=True):
        if not (clock := _CLOCK.search(cell)):
            raise InputError(f"{table.path.name}, line {line}: {cell!r} is not a time")
        if clock[1] is None and not re.search("[.,]", clock[3]):
            raise InputError(
                f"{table.path.name}: {cell!r} could be hours or minutes; save its times with all three parts"
            )
        hours = int(clock[1] or 0) % (12 if clock[4] else 24) + 12 * ((clock[4] or "").lower() == "pm")
        found.append(3600 * hours + 60 * int(clock[2]) + float(clock[3].replace(",", ".")))
    turn = 3600 if max(found) < 3600 else 86_400
    return found + turn * np.cumsum(np.diff(found, prepend=found[0]) < -turn / 2)


def read_table(path: Path) -> list[Take]:
    """One stream, of every column of numbers but the time's."""
    with path.open("rb") as file:
        if _PAD_LINE.search(file.read(4096)):
            return [{"pads": Series(read_pads(path).astype(np.uint8), None, PAD_RATE, "switches", "touched")}]
    table = read_measurements(path)
    numeric = [i for i in range(len(table.names)) if table.is_numeric(i)]
    clocks = [i for i, cells in enumerate(table.columns) if i not in numeric and _CLOCK.search(cells[0])]
    named = [i for i in numeric if TIME_NAME.fullmatch(plain_name(table.names[i])) and table.names[i] != "T"]
    if len(named) > 1:
        raise InputError(f"{path.name} has two columns of times, {' and '.join(table.names[i] for i in named[:2])}")
    times = table.numbers(named[0]) * seconds_in(table.names[named[0]]) if named else None
    times = _clock_seconds(table, clocks[0]) if clocks and not named else times
    if times is not None and (wrong := np.flatnonzero(~(np.diff(times) >= 0))).size:
        raise InputError(f"{path.name}, line {table.lines[wrong[0] + 1]}: its time is missing, or goes backwards")
    if times is not None and len(times) > 2 and np.median(np.diff(times)) > 1e4 and times[0] > 1e11:
        raise InputError(f"{path.name}: its times are not seconds; put the unit in the heading, as in `time (ns)`")
    if not (kept := [i for i in numeric if i not in named]):
        raise InputError(f"{path.name} has no column of measurements")
    names = tuple(table.names[i] for i in kept)
    return [{"values": Series(np.column_stack([table.numbers(i) for i in kept]), times, channels=names * all(names))}]
