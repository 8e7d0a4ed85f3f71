"""Optional dependencies: libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from polysense.core.errors import PolysenseError


def require_module(module: str, extra: str = "learn") -> Any:
    """Import an optional dependency.

    Args:
        module: Its import name.
        extra: The extra of polysense that installs it.

    Returns:
        The module.

    Raises:
        PolysenseError: If it is not installed. The message gives the command that installs it.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise PolysenseError(
            f'this needs {error.name}, which is not installed; install polysense again with "[{extra}]" after its'
            f' name or path, as in: pip install ".[{extra}]"'
        ) from None
