"""A dataset in other people's formats. Each module's `write` fills an empty folder."""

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
    """Write a new folder, whole or not at all. Episodes are numbered by their place in the dataset."""
    writer, folder = import_module(f"{__name__}.{pick('format', format, FORMATS)}"), Path(out).expanduser().resolve()
    if not len(dataset):
        raise InputError(f"{dataset.folder} has no episodes yet")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; choose a new one")
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
    try:
        (inside := scratch / folder.name).mkdir()
        with tqdm(dataset, unit="episode", disable=not progress) as episodes:
            writer.write(dataset, episodes, inside)
        inside.replace(folder)
    finally:
        shutil.rmtree(scratch)
    return folder
