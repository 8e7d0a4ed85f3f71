"""Array types, and the decorators with which hot loops are compiled by numba."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any

Record = Any  # one element of a structured array, as a kernel sees it
Vector = tuple[float, float, float]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compile(function: _Function, **options: Any) -> _Function:
    # Imported here, so that a module that needs only the types does not load numba.
    from polysense.core.compiling import compiled

    return cast(_Function, compiled(function, **options))


def kernel(function: _Function) -> _Function:
    """Compile a function on first use, and cache its machine code on disk.

    Args:
        function: A module-level function that numba can compile in nopython mode.
    """
    return _compile(function)


def lean(function: _Function) -> _Function:
    """Compile a kernel without numba's reference counting, which can cost more than the arithmetic.

    Args:
        function: As for `kernel`, but it must allocate no arrays.
    """
    return _compile(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """Compile a helper that is inlined into the kernels that call it, so that it costs no call.

    Args:
        function: As for `kernel`, but it must allocate no arrays.
    """
    return _compile(function, forceinline=True, _nrt=False)


def strip_names(fields: tuple[Any, ...]) -> tuple[Any, ...]:
    """Turn a named tuple, and any within it, into plain tuples, for a kernel that gives them their names again.

    numba takes about a microsecond for each named tuple in a call, which matters to a kernel that takes a few.

    Args:
        fields: A named tuple.
    """
    return tuple(strip_names(field) if isinstance(field, tuple) else field for field in fields)
