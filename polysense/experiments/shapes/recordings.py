"""The authors' recordings of a person handling the shapes, and how handling is summed up."""

from pathlib import Path
from typing import NamedTuple

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.datasets.importing.shapes.pads import read_pads

RATE = 40
SERIES = (1, 2, 3, 4)  # the paper trains on the first three
SOURCE = "github.com/davidmiralles/Naive_Bayes_Classifier"
Series = dict[int, list[Array]]  # by number: (samples, 24) for each of the paper's shapes, True where touched


def read_series(folder: Path) -> Series:
    """All the recordings, from files such as lat00_1.txt in `folder` or in a folder inside it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; the recordings are at {SOURCE}")
    files = [path for pattern in ("*", "*/*") for path in sorted(folder.glob(pattern))]

    def read(name: str) -> Array:
        found = [path for path in files if path.name.lower() == name]
        if len(found) != 1:
            raise InputError(f"{folder} should hold one {name}, not {len(found)}; the recordings are at {SOURCE}")
        if len(pads := read_pads(found[0])) < 16 * RATE:
            raise InputError(f"{found[0]} holds {len(pads)} samples, and at least {16 * RATE} are needed")
        return pads

    return {number: [read(f"{shape}_{number}.txt") for shape in PAPER_SHAPES] for number in SERIES}


class Handling(NamedTuple):
    touched: float  # pads at once
    changes: float  # of the whole state, each second
    duration: float  # s that a pad stays on


def summarise_handling(sequences: list[Array]) -> Handling:
    """Pooled over sequences of pads."""
    samples, touched = sum(map(len, sequences)), sum(int(each.sum()) for each in sequences)
    changes = sum(int((each[1:] != each[:-1]).any(1).sum()) for each in sequences)
    touches = sum(int((each[1:] > each[:-1]).sum() + each[0].sum()) for each in sequences)
    return Handling(touched / samples, RATE * changes / samples, touched / max(touches, 1) / RATE)
