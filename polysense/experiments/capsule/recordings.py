"""Real pressure images of 22 objects (Gandarias, García-Cerezo and Gómez-de-Gabriel)."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePath

import cv2
import numpy as np

from polysense.core.errors import InputError
from polysense.experiments.capsule.classifiers import Pictures

SOURCE = "github.com/TaISLab/CNN-based-Methods-for-Tactile-Object-Recognition"
SHARES = {"train": 0.7, "validation": 0.9, "test": 1.0}


def _files(folder: Path) -> Iterator[tuple[PurePath, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in (".jpg", ".jpeg"):
            yield path, path.read_bytes()
        elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if name.lower().endswith((".jpg", ".jpeg"))]
                yield from ((PurePath(name), archive.read(name)) for name in names if "__MACOSX" not in name)


def read_images(folder: Path, side: int) -> dict[str, Pictures]:
    """JPEGs in a folder for each object, zipped or not, centred on a square. Each object's are split in the order of
    their numbers, so that neighbours, which may be alike, mostly stay together."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; the pictures are at {SOURCE}")
    within = next((each for each in folder.iterdir() if each.name.lower() == "pressure-images"), folder)
    found: dict[str, dict[tuple[int, str], np.ndarray]] = {}
    for path, data in _files(within):
        if not data or (grey := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)) is None:
            raise InputError(f"{path} is not a picture that can be read")
        spare = [(max(grey.shape) - length) // 2 for length in grey.shape]
        square = np.pad(grey, [(each, each) for each in spare]).astype(np.float32)
        order = int(["0", *re.findall(r"\d+", path.stem)][-1]), path.name
        found.setdefault(path.parent.name, {})[order] = cv2.resize(square, (side, side), interpolation=cv2.INTER_AREA)
    if len(found) < 2 or min(map(len, found.values())) < 15:
        raise InputError(f"{within} should hold a folder of 15 JPEGs or more for each object; they are at {SOURCE}")
    rows = [(own[key], label, i / len(own)) for label, own in found.items() for i, key in enumerate(sorted(own))]
    pictures, labels, places = map(np.array, zip(*rows, strict=True))
    splits = np.searchsorted(list(SHARES.values()), places + 1e-9)
    return {name: Pictures(pictures[splits == i], labels[splits == i], 1) for i, name in enumerate(SHARES)}
