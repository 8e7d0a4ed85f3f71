"""The `pybullet` module, loaded without the banner that it prints from C."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polysense.core.extras import require_module

STDOUT = 1  # file descriptors
STDERR = 2
_C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_LOCK = threading.RLock()


@contextmanager
def silence_output(descriptor: int) -> Iterator[None]:
    """Discard what C code prints within a `with` block.

    Args:
        descriptor: `STDOUT` or `STDERR`.
    """
    with _LOCK, Path(os.devnull).open("w") as nowhere:
        _C_LIBRARY.fflush(None)
        original = os.dup(descriptor)
        try:
            os.dup2(nowhere.fileno(), descriptor)
            yield
        finally:
            _C_LIBRARY.fflush(None)
            os.dup2(original, descriptor)
            os.close(original)


with silence_output(STDERR):
    bullet: Any = require_module("pybullet", "pybullet")
