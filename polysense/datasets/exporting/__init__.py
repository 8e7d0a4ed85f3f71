"""Exporting a dataset to other formats. Each format is a module whose `write` fills an empty folder."""

import shutil
import tempfile
from importlib import import_module
from os import PathLike
from pathlib import Path

from tqdm import tqdm

from polysense.core.errors import InputError, pick
from polysense.datasets.dataset import Dataset

FORMATS = ("minari", "webdataset", "mcap", "plain")


def export(dataset: Dataset, out: str | PathLike[str], format: str, *, progress: bool = False) -> Path:
    """Write a dataset in another format, whole or not at all. Ground truth is left out.

    Args:
        dataset: The episodes. They are numbered afresh, by their position in it.
        out: A folder that is new or empty.
        format: "minari", "webdataset", "mcap", or "plain" for WAV, MP4 and CSV files.
        progress: Whether to show a progress bar.

    Returns:
        The folder's absolute path.

    Raises:
        InputError: If the dataset is empty, the folder is not, or the format cannot hold these episodes.
    """
    writer = import_module(f"{__name__}.{pick('format', format, FORMATS)}")
    folder = Path(out).expanduser().resolve()
    if not len(dataset):
        raise InputError(f"{dataset.folder} has no episodes yet")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose a new one")
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        staged = scratch / folder.name  # under its final name, which Minari takes for its id
        staged.mkdir()
        with tqdm(dataset, unit="episode", disable=not progress) as episodes:
            writer.write(dataset, episodes, staged)
        if folder.exists():  # Windows does not rename on to a folder, even an empty one
            folder.rmdir()
        staged.replace(folder)
    finally:
        shutil.rmtree(scratch)
    return folder
