"""Files that appear whole or not at all, and files that may be damaged or a stranger's."""

import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError

PARTIAL = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to, and move it to `path` once it is complete and on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        scratch.unlink(missing_ok=True)  # a link left there would be written through
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_inside(folder: Path, path: Path, error: type[Exception] = InputError) -> Path:
    """`path`, unless it is a link that leads out of `folder`, or a pipe or device, which would never end."""
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise error(f"{path} is a link that leads out of {folder}; if you trust it, copy the folder with `cp -rL`")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise error(f"{path} is not an ordinary file")
    return path


def unzipped_size(archive: zipfile.ZipFile) -> int:
    return sum(each.file_size for each in archive.infolist())


def read_arrays(path: Path, damaged: str) -> dict[str, Array]:
    """All that an .npz holds, checked against its checksums. Nothing is unpickled. `damaged` ends the error."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        with file, np.load(file) as stored:
            limits.ARRAYS.check(path, unzipped_size(stored.zip))
            if stored.zip.testzip() is None:
                return {name: stored[name].view() for name in stored}
    except InputError:
        raise
    except Exception:  # zipfile, zlib and numpy each raise whatever they trip over
        pass
    raise InputError(f"{path} is damaged, or {damaged}")


def count_pixels(file: BinaryIO) -> int:
    """Of a picture, from its header alone; 0 if it is not one."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file) as picture:
            return picture.width * picture.height
    except Image.DecompressionBombError as error:
        return int(re.findall(r"\d+", str(error))[0])
    except (OSError, ValueError):
        return 0
