"""Real pressure images of 22 objects (Gandarias, García-Cerezo and Gómez-de-Gabriel)."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.image_codecs import decode_image
from polysense.core.images import resize_area
from polysense.experiments.capsule.classifiers import ImageSet, Splits

SOURCE = "github.com/TaISLab/CNN-based-Methods-for-Tactile-Object-Recognition"
SPLIT_ENDS = {"train": 0.7, "validation": 0.9, "test": 1.0}  # as shares of each object's images
MIN_IMAGES = 15  # of each object
JPEG_SUFFIXES = (".jpg", ".jpeg")


def read_images(folder: Path, image_size: int) -> Splits:
    """Read the images, and split each object's in the order of their numbers.

    That keeps neighbours, which may be alike, mostly in one split.

    Args:
        folder: Holds a folder of JPEGs for each object, zipped or not, or a folder `pressure-images` that does.
        image_size: Pixels along the side of the square that each image is centred on.

    Returns:
        The training, validation and test images, in grey levels.

    Raises:
        InputError: If there are too few images, or one cannot be read.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; the images are at {SOURCE}")
    root = next((child for child in folder.iterdir() if child.name.lower() == "pressure-images"), folder)
    by_label: dict[str, dict[tuple[int, str], Array]] = defaultdict(dict)
    for path, data in _read_jpegs(root):
        numbers = re.findall(r"\d+", path.stem)
        order = (int(numbers[-1]) if numbers else 0, path.name)
        by_label[path.parent.name][order] = _decode_square(path, data, image_size)
    if len(by_label) < 2 or min(map(len, by_label.values())) < MIN_IMAGES:
        raise InputError(
            f"{root} should hold a folder of {MIN_IMAGES} JPEGs or more for each object; they are at {SOURCE}"
        )

    rows = []
    for label, by_order in by_label.items():
        rows += [(by_order[order], label, i / len(by_order)) for i, order in enumerate(sorted(by_order))]
    images, labels, positions = map(np.array, zip(*rows, strict=True))
    splits = np.searchsorted(list(SPLIT_ENDS.values()), positions + 1e-9)
    return {name: ImageSet(images[splits == i], labels[splits == i], 1) for i, name in enumerate(SPLIT_ENDS)}


def _read_jpegs(folder: Path) -> Iterator[tuple[PurePath, bytes]]:
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in JPEG_SUFFIXES:
            yield path, path.read_bytes()
        elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    if name.lower().endswith(JPEG_SUFFIXES) and "__MACOSX" not in name:
                        yield PurePath(name), archive.read(name)


def _decode_square(path: PurePath, data: bytes, image_size: int) -> Array:
    grey = decode_image(data, path, "L")
    margins = [(max(grey.shape) - length) // 2 for length in grey.shape]
    square = np.pad(grey, [(margin, margin) for margin in margins]).astype(np.float32)
    return resize_area(square, image_size, image_size)
