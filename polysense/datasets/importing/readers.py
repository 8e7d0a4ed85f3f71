"""The registry of built-in readers: which function reads which kind of file."""

from collections.abc import Callable
from pathlib import Path

from polysense.core.tables import TABLES
from polysense.datasets.importing import arrays, bags, media, tables
from polysense.datasets.importing.series import Take
from polysense.datasets.importing.shapes import pads


def _read_text_or_workbook(path: Path) -> list[Take]:
    return pads.read_pad_states(path) if pads.holds_pad_states(path) else tables.read_table(path)


READERS: dict[str, Callable[[Path], list[Take]]] = {  # by suffix, in lower case
    **dict.fromkeys(TABLES, _read_text_or_workbook),
    **dict.fromkeys((".h5", ".hdf5"), arrays.read_hdf5),
    **dict.fromkeys((".mp4", ".avi", ".mkv", ".mov", ".webm"), media.read_video),
    **dict.fromkeys((".jpg", ".jpeg", ".png"), media.read_image),
    **dict.fromkeys((".bag", ".db3", ".mcap"), bags.read_bag),
    ".npz": arrays.read_npz,
    ".wav": media.read_wav,
}
