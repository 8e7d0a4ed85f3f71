"""Reading tables as people save them: CSV with any usual delimiter and number format, or xlsx."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.files import unzipped_size

TABLES = (".csv", ".tsv", ".txt", ".xlsx")  # suffixes of the files that are read as tables
BLANK = ("", "-", "n/a", "na", "null", "none", "nan")  # cells, in lower case, that mean a missing value

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")  # as 1.5, 1,5 or 2e-3
_COMMA_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")  # as 1,200.5
_POINT_OR_SPACE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}((\.\d{3})+,\d+|(\s\d{3})+(,\d+)?)")  # as 1.200,5 or 1 200
_NUMBER_WITH_UNIT = re.compile(_PLAIN_NUMBER.pattern + r"\s?[^\d\s.,:_-]{1,5}")  # as 12 kPa
_MEASUREMENT_DELIMITERS = ",;\t| "  # in order of preference
_SNIFFED_ROWS = 200  # the first rows, which decide the delimiter and each column's type
_XLSX_EXPANSION = 4  # a cell takes about this many times the bytes in a sheet's XML that it would in CSV
_TIE_MARGIN = 0.005  # by which a later delimiter's score must beat an earlier one's


def readings(path: Path, delimiters: str = ",;\t|") -> list[Any]:
    """Parse a table under each delimiter that it might have, for the caller to choose among.

    Args:
        path: A UTF-8 text file, or an xlsx workbook, whose first sheet is read.
        delimiters: The candidates, one character each.

    Returns:
        An iterator of rows (lists of cells) for each delimiter. A workbook gives one, and its cells keep their types.

    Raises:
        InputError: If the file cannot be read, or is larger than `limits.TEXT_FILE`.
    """
    try:
        if path.suffix.lower() == ".xlsx":
            return [_read_sheet(path)]
        limits.TEXT_FILE.check(path.name, path.stat().st_size)
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8, or as xlsx") from None
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return [_parse_csv(path, text, delimiter) for delimiter in delimiters]


def _read_sheet(path: Path) -> Iterator[list[Any]]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        limits.TEXT_FILE.check(path.name, unzipped_size(archive) / _XLSX_EXPANSION)
    sheet = openpyxl.load_workbook(path, data_only=True).worksheets[0]
    return (["" if cell is None else cell for cell in row] for row in sheet.values)


def _parse_csv(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None


@dataclass(frozen=True)
class Table:
    """Columns of measurements, still as text.

    Attributes:
        path: The file that they came from.
        names: Each column's heading, or "" where it has none.
        columns: Each column's cells.
        lines: Each row's line number in the file, counted from 1.
    """

    path: Path
    names: list[str]
    columns: list[tuple[str, ...]]
    lines: list[int]

    def is_numeric(self, column: int) -> bool:
        """Return whether most of a column's first filled cells are numbers, with or without a unit after them.

        Args:
            column: The column's index.
        """
        filled = [cell for cell in self.columns[column][:_SNIFFED_ROWS] if cell.lower() not in BLANK]
        numeric = [cell for cell in filled if _is_number(cell) or _NUMBER_WITH_UNIT.fullmatch(cell)]
        return 2 * len(numeric) > len(filled)

    def numbers(self, column: int) -> Array:
        """Parse a column, working out from all its cells how it marks decimals and thousands.

        Args:
            column: The column's index.

        Returns:
            (rows,) float64, with NaN where a cell is blank.

        Raises:
            InputError: If a cell is not a number, or the column's commas could mark either decimals or thousands.
        """
        cells = self.columns[column]
        name = self.names[column] or f"column {column + 1}"
        if any(map(_POINT_OR_SPACE_THOUSANDS.fullmatch, cells)):
            cells = tuple(re.sub(r"[.\s](?=\d{3}\b)", "", cell) for cell in cells)
        with_comma = [cell for cell in cells if "," in cell]
        commas_mark_thousands = bool(with_comma) and all(map(_COMMA_THOUSANDS.fullmatch, with_comma))
        if commas_mark_thousands and not any("." in cell or cell.count(",") > 1 for cell in cells):
            raise InputError(
                f"{self.path.name}: in {name}, the comma of {with_comma[0]} could mark thousands or decimals; "
                "save it with decimal points and no thousands marks"
            )
        comma_replacement = "" if commas_mark_thousands else "."
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            plain = cell.replace(",", comma_replacement)
            if _PLAIN_NUMBER.fullmatch(plain):
                values[row] = float(plain)
            elif cell.lower() not in BLANK:
                raise InputError(f"{self.path.name}, line {self.lines[row]}: {name} must be a number, not {cell!r}")
        return values


def read_measurements(path: Path) -> Table:
    """Read a table that is mostly numbers. Titles above it, empty rows and repeats of its headings are skipped.

    Args:
        path: A text file delimited by commas, semicolons, tabs, bars or spaces; or an xlsx workbook.

    Returns:
        The columns that have a heading or any content.

    Raises:
        InputError: If it holds no numbers, a row is longer than the others, or its commas are ambiguous.
    """
    delimiter, all_rows = _sniff_rows(path)
    lines = [line for line, row in enumerate(all_rows, 1) if row]
    rows = [row for row in all_rows if row]
    start = _find_first_data_row(path, rows)
    width = _most_common([len(row) for row in rows[start:]])
    headings = next((row for row in rows[:start] if len(row) >= width), [])
    under_one_heading = start > 0 and len(rows[start - 1]) == 1
    if delimiter == "," and width == 2 and not headings and under_one_heading:
        raise InputError(
            f"{path.name} has one heading over two columns; if its commas are decimal, save it with points"
        )
    width = max(width, len(headings))

    data_lines = []
    data_rows = []
    for line, row in zip(lines[start:], rows[start:], strict=True):
        if row == headings:
            continue
        if len(row) > width:
            raise InputError(f"{path.name}, line {line}: it has {len(row)} cells, where the others have {width}")
        data_lines.append(line)
        data_rows.append(_pad_row(row, width))
    columns = list(zip(*data_rows, strict=True))
    names = _pad_row(headings, width)
    used = [i for i in range(width) if names[i] or any(columns[i])]
    return Table(path, [names[i] for i in used], [columns[i] for i in used], data_lines)


def _sniff_rows(path: Path) -> tuple[str, list[list[str]]]:
    """Return the best delimiter (a comma for a workbook), and the rows under it: none, if none gives a number."""
    best_score = 0.0
    best_delimiter = ","
    best_head: list[list[str]] = []
    best_rest: Iterator[list[Any]] = iter(())
    for delimiter, rows in zip(_MEASUREMENT_DELIMITERS, readings(path, _MEASUREMENT_DELIMITERS), strict=False):
        head = [_clean_row(row) for row in islice(rows, _SNIFFED_ROWS)]
        score = _score_rows(head)
        if score > best_score + _TIE_MARGIN:
            best_score = score
            best_delimiter = delimiter
            best_head = head
            best_rest = rows
    return best_delimiter, [*best_head, *map(_clean_row, best_rest)]


def _score_rows(rows: list[list[str]]) -> float:
    """Score a delimiter by the share of cells that it leaves as numbers, to a tenth, and then by their count."""
    filled = sum(bool(cell) for row in rows for cell in row)
    # Alone on its row, "1 200" is taken for two columns that were not split.
    numeric = sum(_is_number(cell) and (len(row) > 1 or " " not in cell) for row in rows for cell in row)
    share = round(numeric / max(filled, 1), 1)
    return share + numeric / (numeric + 1) / 100


def _find_first_data_row(path: Path, rows: list[list[str]]) -> int:
    """Return the index of the first row with more than half as many numbers as is usual."""
    counts = [sum(map(_is_number, row)) for row in rows[:_SNIFFED_ROWS]]
    if not any(counts):
        raise InputError(f"{path.name} holds no rows of numbers")
    usual = _most_common([count for count in counts if count])
    return next(index for index, count in enumerate(counts) if 2 * count > usual)


def _most_common(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _is_number(cell: str) -> bool:
    return bool(
        _PLAIN_NUMBER.fullmatch(cell) or _COMMA_THOUSANDS.fullmatch(cell) or _POINT_OR_SPACE_THOUSANDS.fullmatch(cell)
    )


def _clean_row(row: list[Any]) -> list[str]:
    cells = [str(cell).strip().replace("\N{MINUS SIGN}", "-") for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _pad_row(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))
