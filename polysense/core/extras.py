"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from polysense.core.errors import PolysenseError


def require_module(module: str, extra: str = "learn") -> Any:
    """The module, or else an error that says how to get it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise PolysenseError(
            f'this needs {error.name}, which is not installed; install polysense again with "[{extra}]" after its'
            f' name or path, as in: pip install ".[{extra}]"'
        ) from None
