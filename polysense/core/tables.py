"""Tables as people save them: CSV with any usual separator, or xlsx."""

import csv
import io
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import unzipped_size

TABLES = (".csv", ".tsv", ".txt", ".xlsx")
BLANK = ("", "-", "n/a", "na", "null", "none", "nan")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_POINTED = re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\s\d{3})+(,\d+)?)")  # as 1.200,5 or 1 200
_WITH_UNIT = re.compile(_NUMBER.pattern + r"\s?[^\d\s.,:_-]{1,5}")
_SAMPLED = 200  # rows that decide the separator


def readings(path: Path, marks: str = ",;\t|") -> list[Any]:
    """The file's rows under each separator that it might have, as iterators."""
    try:
        if path.suffix.lower() == ".xlsx":
            import openpyxl

            with zipfile.ZipFile(path) as archive:  # a cell takes about four times as much as it would in CSV
                limits.TEXT_FILE.check(path.name, unzipped_size(archive) / 4)
            sheet = openpyxl.load_workbook(path, data_only=True).worksheets[0]
            return [(["" if cell is None else cell for cell in row] for row in sheet.values)]
        limits.TEXT_FILE.check(path.name, path.stat().st_size)
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8, or as xlsx") from None
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return [_rows(path, text, mark) for mark in marks]


def _rows(path: Path, text: str, mark: str) -> Any:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None


@dataclass(frozen=True)
class Table:
    """Columns of measurements, as text. `lines` are the rows' numbers in the file."""

    path: Path
    names: list[str]  # empty text where there is no heading
    columns: list[tuple[str, ...]]
    lines: list[int]

    def is_numeric(self, column: int) -> bool:
        filled = [cell for cell in self.columns[column][:_SAMPLED] if cell.lower() not in BLANK]
        return 2 * sum(bool(_is_number(cell) or _WITH_UNIT.fullmatch(cell)) for cell in filled) > len(filled)

    def numbers(self, column: int) -> Array:
        """NaN where a cell is blank."""
        cells, name = self.columns[column], self.names[column] or f"column {column + 1}"
        if any(map(_POINTED.fullmatch, cells)):
            cells = tuple(re.sub(r"[.\s](?=\d{3}\b)", "", cell) for cell in cells)
        commas = [cell for cell in cells if "," in cell]
        grouped = bool(commas) and all(_GROUPED.fullmatch(cell) for cell in commas)
        if grouped and not any("." in cell or cell.count(",") > 1 for cell in cells):
            raise InputError(
                f"{self.path.name}: in {name}, the comma of {commas[0]} could mark thousands or decimals; "
                "save it with decimal points and no thousands marks"
            )
        found = np.full(len(cells), np.nan)
        for i, cell in enumerate(cells):
            if _NUMBER.fullmatch(plain := cell.replace(",", "" if grouped else ".")):
                found[i] = float(plain)
            elif cell.lower() not in BLANK:
                raise InputError(f"{self.path.name}, line {self.lines[i]}: {name} must be a number, not {cell!r}")
        return found


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell) or _POINTED.fullmatch(cell))


def _cleaned(row: list[Any]) -> list[str]:
    cells = [str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def read_measurements(path: Path) -> Table:
    """A table that is mostly numbers. Titles above it, empty rows and repeats of its headings are passed over."""
    best: tuple[float, list[list[str]], Any, int] = (0, [], (), 0)
    for mark, rows in enumerate(readings(path, ",;\t| ")):
        first = [_cleaned(row) for _, row in zip(range(_SAMPLED), rows, strict=False)]
        cells = [cell for row in first for cell in row if cell]
        # The right separator leaves the greatest share of cells as numbers. The first wins a tie.
        count = sum(_is_number(cell) and (len(row) > 1 or " " not in cell) for row in first for cell in row)
        if (score := round(count / max(len(cells), 1), 1) + count / (count + 1) / 100) > best[0] + 0.005:
            best = score, first, rows, mark
    numbered = [(line, row) for line, row in enumerate([*best[1], *map(_cleaned, best[2])], 1) if row]
    usual = Counter(count for _, row in numbered[:_SAMPLED] if (count := sum(map(_is_number, row)))).most_common(1)
    if not usual:
        raise InputError(f"{path.name} holds no rows of numbers")
    start = next(i for i, (_, row) in enumerate(numbered) if 2 * sum(map(_is_number, row)) > usual[0][0])
    width = Counter(len(row) for _, row in numbered[start:]).most_common(1)[0][0]
    headings = next((row for _, row in numbered[:start] if len(row) >= width), [])
    if width == 2 and not headings and start and len(numbered[start - 1][1]) == 1 and best[3] == 0:
        raise InputError(
            f"{path.name} has one heading over two columns; if its commas are decimal, save it with points"
        )
    width, body = max(width, len(headings)), [(line, row) for line, row in numbered[start:] if row != headings]
    for line, row in body:
        if len(row) > width:
            raise InputError(f"{path.name}, line {line}: it has {len(row)} cells, where the others have {width}")
    columns = list(zip(*(row + [""] * (width - len(row)) for _, row in body), strict=True))
    names = headings + [""] * (width - len(headings))
    used = [i for i in range(width) if names[i] or any(columns[i])]
    return Table(path, [names[i] for i in used], [columns[i] for i in used], [line for line, _ in body])
