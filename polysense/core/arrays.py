"""Array types, and the one way that hot loops are compiled."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = Any

Record = Any  # one element of a record array, as a kernel sees it
Vector = tuple[float, float, float]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compile(function: _Function, **options: Any) -> _Function:
    from polysense.core.compiling import compiled

    return cast(_Function, compiled(function, **options))


def kernel(function: _Function) -> _Function:
    """Compile on first use, and keep the machine code on disk."""
    return _compile(function)


def lean(function: _Function) -> _Function:
    """A kernel that makes no arrays, and so need not count references to them: that would cost more than
    the arithmetic."""
    return _compile(function, _nrt=False)


def inlined(function: _Function) -> _Function:
    """A piece of a kernel, pasted into its callers so that it costs no call. It makes no arrays either."""
    return _compile(function, forceinline=True, _nrt=False)
