"""Labels for files: from a table, or else from their folders' names, or else from their own."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from polysense.core import seeding
from polysense.core.errors import InputError, pick
from polysense.core.tables import readings
from polysense.datasets.days import day_of

_COLUMN_OF_HEADING = {
    "file": "file",
    "filename": "file",
    "path": "file",
    "label": "label",
    "class": "label",
    "instance": "instance",
    "day": "day",
    "date": "day",
    "split": "split",
}
_HEADING_SEARCH_ROWS = 50  # a title may lie above the headings
_TRAILING_NUMBER = re.compile(r"[-_ ]+\(?\d+\)?$")  # as in "lime_2" or "lime (2)"


def infer_labels(names: Sequence[PurePath]) -> list[dict[str, str]]:
    """Label files by their folders if they are in several, and otherwise by their own names without the number.

    Args:
        names: The files' paths, from the name of what the user pointed to.

    Returns:
        For each file, a row with its `label`.
    """
    if len({name.parent for name in names}) > 1:
        return [{"label": name.parent.name or name.stem} for name in names]
    return [{"label": _TRAILING_NUMBER.sub("", name.stem) or name.stem} for name in names]


def read_labels(names: Sequence[PurePath], path: Path) -> list[dict[str, str]]:
    """Label files from a table. It may name a file in any letter case, by the end of its path, and without its suffix.

    Args:
        names: The files' paths, from the name of what the user pointed to.
        path: A table with the columns `file` and `label`, and any of `instance`, `day` and `split`.

    Returns:
        For each file, a row with its `label` and whichever of the other columns are filled in.

    Raises:
        InputError: If the table lacks those columns, or gives a file no label or several.
    """
    listed = []
    for row in _read_rows(path):
        if "file" in row:
            listed_path = PurePath(row.pop("file").replace("\\", "/").lower())
            listed.append((listed_path.parts, row))
    rows = []
    for name in names:
        lower = PurePath(str(name).lower())
        spellings = (lower.parts, lower.with_suffix("").parts)
        matches = [row for parts, row in listed if any(_end_alike(parts, each) for each in spellings)]
        if not matches or "label" not in matches[0] or any(row != matches[0] for row in matches):
            raise InputError(f"{path.name} gives {name} {'several labels' if len(matches) > 1 else 'no label'}")
        rows.append(_normalise_row(matches[0]))
    return rows


def _read_rows(path: Path) -> list[dict[str, str]]:
    """Return the filled cells of known columns, under the first delimiter that gives the required headings."""
    for reading in readings(path):
        rows = [[str(cell).strip() for cell in row] for row in reading]
        for index, headings in enumerate(rows[:_HEADING_SEARCH_ROWS]):
            columns = [_COLUMN_OF_HEADING.get(re.sub(r"[\W_]", "", heading.lower())) for heading in headings]
            if "file" in columns and "label" in columns:
                return [
                    {column: cell for column, cell in zip(columns, row, strict=False) if column and cell}
                    for row in rows[index + 1 :]
                ]
    raise InputError(f"{path.name} needs a row of headings that includes `file` and `label`")


def _end_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Return whether the shorter of two paths is the end of the longer."""
    return first[-len(second) :] == second[-len(first) :]


def _normalise_row(row: dict[str, str]) -> dict[str, str]:
    normalised = dict(row)
    if "day" in row:
        normalised["day"] = day_of(row["day"].removesuffix(" 00:00:00"))  # a workbook's dates have a time
    if "split" in row:
        normalised["split"] = pick("split", row["split"], seeding.SPLITS)
    return normalised
