"""Recognisers that learn from arrays, whether simulated or real. Nothing here imports the simulator.

Each name loads when it is first used: `__init__.pyi` lists them.
"""

from typing import Any

import lazy_loader

from polysense.core.extras import require_module

_load_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    try:
        return _load_attribute(name)
    except ModuleNotFoundError as error:
        require_module(error.name)  # fails again, now with the command that installs the extra
        raise
