"""Labels for files: from a table, or else from their folders' names, or else from their own."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from polysense.core import seeding
from polysense.core.errors import InputError, pick
from polysense.core.tables import readings
from polysense.datasets.days import day_of

COLUMNS = {name: name for name in ("file", "label", "instance", "day", "split")}
COLUMNS |= {"filename": "file", "path": "file", "class": "label", "date": "day"}


def named(names: Sequence[PurePath]) -> list[dict[str, str]]:
    """By folder if they are in several, and otherwise by the file's name without its number."""
    if len({name.parent for name in names}) > 1:
        return [{"label": name.parent.name or name.stem} for name in names]
    return [{"label": re.sub(r"[-_ ]+\(?\d+\)?$", "", name.stem) or name.stem} for name in names]


def tabled(names: Sequence[PurePath], path: Path) -> list[dict[str, str]]:
    """From the columns `file` and `label`, and any of `instance`, `day` and `split`."""
    tables = [[[str(cell).strip() for cell in row] for row in rows] for rows in readings(path)]
    starts = [
        (rows[at + 1 :], [COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in row])
        for rows in tables
        for at, row in enumerate(rows[:50])
    ]
    body, headings = next((each for each in starts if {"file", "label"} <= set(each[1])), ([], []))
    if not headings:
        raise InputError(f"{path.name} needs a row of headings that includes `file` and `label`")
    rows = [{key: cell for key, cell in zip(headings, row, strict=False) if key and cell} for row in body]
    listed = [(PurePath(row.pop("file").replace("\\", "/").lower()).parts, row) for row in rows if "file" in row]
    found = []
    for name in names:
        own = PurePath(str(name).lower())
        ends = own.parts, own.with_suffix("").parts
        matches = [row for parts, row in listed if any(end[-len(parts) :] == parts[-len(end) :] for end in ends)]
        if not matches or "label" not in matches[0] or any(each != matches[0] for each in matches):
            raise InputError(f"{path.name} gives {name} {'several labels' if matches[1:] else 'no label'}")
        row = dict(matches[0])
        row |= {"day": day_of(row["day"].removesuffix(" 00:00:00"))} if "day" in row else {}
        found.append(row | ({"split": pick("split", row["split"], seeding.SPLITS)} if "split" in row else {}))
    return found
