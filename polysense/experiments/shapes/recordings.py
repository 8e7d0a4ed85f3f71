"""The authors' recordings of a person handling the shapes, and statistics of handling."""

from pathlib import Path
from typing import NamedTuple

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.datasets.importing.shapes.pads import read_pads

RATE = 40  # Hz, of the paper's pads
SERIES = (1, 2, 3, 4)
TEST_SERIES = 4  # the paper trains on the other three
MIN_SAMPLES = 16 * RATE
SOURCE = "github.com/davidmiralles/Naive_Bayes_Classifier"

Series = dict[int, list[Array]]  # by number: (samples, 24) for each of the paper's shapes, True where touched


def read_series(folder: Path) -> Series:
    """Read every series of every shape.

    Args:
        folder: Holds files such as lat00_1.txt, itself or in a folder inside it.

    Returns:
        The recordings.

    Raises:
        InputError: If a file is missing, is there twice, or is too short.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; the recordings are at {SOURCE}")
    files = sorted(folder.glob("*")) + sorted(folder.glob("*/*"))

    def read_file(name: str) -> Array:
        matches = [path for path in files if path.name.lower() == name]
        if len(matches) != 1:
            raise InputError(f"{folder} should hold one {name}, not {len(matches)}; the recordings are at {SOURCE}")
        pads = read_pads(matches[0])
        if len(pads) < MIN_SAMPLES:
            raise InputError(f"{matches[0]} holds {len(pads)} samples, and at least {MIN_SAMPLES} are needed")
        return pads

    return {number: [read_file(f"{shape}_{number}.txt") for shape in PAPER_SHAPES] for number in SERIES}


class Handling(NamedTuple):
    """How a shape is handled.

    Attributes:
        touched: The mean number of pads that are on at once.
        changes: Changes in the state of all the pads, each second.
        duration: The mean time in s that a pad stays on.
    """

    touched: float
    changes: float
    duration: float


def summarise_handling(sequences: list[Array]) -> Handling:
    """Pool the statistics of some sequences of pads.

    Args:
        sequences: Each (samples, 24) at `RATE`.

    Returns:
        Their statistics.
    """
    samples = sum(len(pads) for pads in sequences)
    samples_on = sum(int(pads.sum()) for pads in sequences)
    changes = sum(int((pads[1:] != pads[:-1]).any(axis=1).sum()) for pads in sequences)
    onsets = sum(int((pads[1:] > pads[:-1]).sum() + pads[0].sum()) for pads in sequences)
    return Handling(samples_on / samples, RATE * changes / samples, samples_on / max(onsets, 1) / RATE)
