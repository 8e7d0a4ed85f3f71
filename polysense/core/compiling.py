"""numba's cache of machine code, made safe against changes, damage and other processes.

numba stamps a cached function with its own file alone, yet compiles into it the helpers and constants of other files.
Here the stamp is a hash of every file and constant that the function reaches.
"""

import hashlib
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

# Reordering lets loops vectorise. NaN and infinity keep their meaning, because kernels use both.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# A kernel can use the SIMD type's operators without naming anything in its file.
_ALWAYS_REACHED = (Path(__file__), Path(__file__).with_name("simd.py"))


@cache
def _hash_file(path: str | Path) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def _names_used(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_used(constant)


def _globals_used(function: Any) -> Iterator[Any]:
    """The values that a function names: its module's, and those of the package's modules that it names."""
    names = sorted(set(_names_used(function.__code__)))
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType):
            if value.__name__.startswith("polysense."):
                yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value


@cache
def _hash_dependencies(function: Any) -> bytes:
    digest = hashlib.sha256(_hash_file(function.__code__.co_filename))
    for value in (*_globals_used(function), *function.__annotations__.values()):
        helper = getattr(value, "py_func", None)
        if helper is not None and helper is not function:
            digest.update(_hash_dependencies(helper))
        elif isinstance(value, np.ndarray):
            digest.update(value.tobytes())
        elif isinstance(value, int | float | str | tuple | np.generic | np.dtype):
            digest.update(repr(value).encode())
        elif inspect.isclass(value):  # a named tuple's fields are compiled to their positions
            digest.update(repr(getattr(value, "_fields", ())).encode())
    return digest.digest()


class _Cache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not at definition: a kernel may name helpers that are defined below it.
        self._cache_file._source_stamp = _hash_dependencies(self._py_func), *map(_hash_file, _ALWAYS_REACHED)
        try:
            found = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file raises whatever it trips over
            self.flush()
            return None
        # Two processes that compile at once may each have taken the same file, for different types.
        return found if found and found.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        # A caller is optimised together with its own copy of this function, which may round differently. If a call
        # were left, a process that has just compiled both would run the original, and one that loads the caller from
        # disk would run the copy. With no call left, a seed gives the same bits in both.
        for_callers = result.library._get_module_for_linking()
        for_callers.get_function(result.fndesc.mangled_name).add_function_attribute("alwaysinline")
        super().save_overload(signature, result)


def compiled(function: Any, **options: Any) -> Any:
    """Compile a function with numba on first use, and keep its machine code on disk.

    Args:
        function: A module-level function that numba can compile in nopython mode.
        **options: Further options of `numba.njit`.

    Returns:
        numba's dispatcher, which is called as the function is.
    """
    dispatcher = numba.njit(fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher
