"""The `pybullet` module, loaded without the banner that it prints from C."""

import os
import sys
from pathlib import Path
from typing import Any

from polysense.core.extras import require_module


def _import_quietly() -> Any:
    sys.stderr.flush()
    real_stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            return require_module("pybullet", "pybullet")
    finally:
        os.dup2(real_stderr, 2)
        os.close(real_stderr)


bullet = _import_quietly()
