"""A table of objects, as CSV, TSV or xlsx: a row for each mesh."""

import difflib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from polysense.assets.io.units import metres_per
from polysense.core.errors import InputError, pick
from polysense.core.tables import BLANK, readings

KILOGRAMS = {"kg": 1.0, "g": 1e-3, "mg": 1e-6, "lb": 0.45359237, "oz": 0.028349523}
# `load_object`'s argument for each heading. Other columns are the user's own notes.
COLUMNS = {name: name for name in ("file", "material", "units", "size", "mass", "split")}
COLUMNS |= {"filename": "file", "path": "file", "mesh": "file", "label": "name", "name": "name", "class": "name"}
COLUMNS |= {"unit": "units", "weight": "mass", "wallthickness": "wall_thickness", "wall": "wall_thickness"}
_SPLITS = {"val": "validation", "valid": "validation", "training": "train", "testing": "test"}


def _kilograms_per(unit: str) -> float:
    return KILOGRAMS[pick("unit of mass", unit, KILOGRAMS)]


_MEASURES: dict[str, Callable[[str], float]] = {
    "mass": _kilograms_per,
    "size": metres_per,
    "wall_thickness": metres_per,
}


def read_table(path: Path) -> list[dict[str, Any]]:
    """`load_object`'s arguments for each row, with `file` found from the table's folder."""
    rows = _from_heading(path)
    found: list[dict[Any, Any]] = []
    titles = [str(cell) for cell in next(rows)[1]]
    headings = [_heading(title) for title in titles]
    for title in (title for title in titles if _heading(title)[0] is None):
        if meant := difflib.get_close_matches(title.lower(), COLUMNS, 1, 0.75):
            raise InputError(f"{path.name} has a column {title!r}; call it {meant[0]}, or something less like it")
    names = [name for name, _ in headings if name]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{path.name} has two columns for {twice[0]}")
    for line, cells in rows:
        try:
            if any(str(cell).strip() for cell in cells[len(headings) :]):
                raise InputError("it has more cells than there are headings; is a comma or other separator unquoted?")
            filled = [(heading, cell) for heading, cell in zip(headings, cells, strict=False) if heading[0]]
            row = {name: value for (name, unit), cell in filled if (value := _value(name, unit, cell)) is not None}
            if row and "file" not in row:
                raise InputError("it names no file")
        except InputError as error:
            raise InputError(f"{path.name}, line {line}: {error}") from None
        if row and [_heading(cell) for cell in cells] != headings:
            found.append({**row, "file": path.parent / row["file"].replace("\\", "/")})
    return found


def _from_heading(path: Path) -> Iterator[tuple[int, list[Any]]]:
    """Numbered rows, from the one with the headings. Titles above it are passed over."""
    candidates = [list(rows) for rows in readings(path)]
    # The right separator, and the right row, give the most headings.
    known = [
        (len(set(names) - {None}), -start, -which)
        for which, rows in enumerate(candidates)
        for start, row in enumerate(rows[:50])
        if "file" in (names := [_heading(cell)[0] for cell in row])
    ]
    if not known:
        raise InputError(f"{path.name} needs a row of headings that includes `file`")
    _, start, which = max(known)
    return enumerate(candidates[-which][-start:] if start else candidates[-which], 1 - start)


def _heading(cell: object) -> tuple[str | None, str]:
    """The argument that a heading such as `Wall thickness (mm)` or `mass_g` stands for, and its unit."""
    words = re.findall(r"[^\W_]+", str(cell).lower())
    if "".join(words) in COLUMNS:
        return COLUMNS["".join(words)], ""
    name = COLUMNS.get("".join(word for word in words[:-1] if word != "in"))
    return (name, words[-1]) if name in _MEASURES else (None, "")


def _value(name: Any, unit: str, cell: object) -> Any:
    text = str(cell).strip()
    if not text or (name != "name" and text.lower() in BLANK):
        return None
    if name not in _MEASURES:
        return _SPLITS.get(text.lower(), text) if name == "split" else text
    spelt = re.fullmatch(r"\+?(\d*[.,]?\d+(?:[eE][-+]?\d+)?)\s*([a-zA-Z]*)", text)
    if not spelt:
        raise InputError(f"{name} must be a number above 0, not {text!r}")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", spelt[1]):
        either = spelt[1].replace(",", "."), spelt[1].replace(",", "")
        raise InputError(f"{name} {text!r} could be {either[0]} or {either[1]}; write it as one of those")
    unit = spelt[2] or unit
    return float(spelt[1].replace(",", ".")) * (_MEASURES[name](unit) if unit else 1.0)
