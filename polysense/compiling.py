"""numba's cache of machine code, made safe against changes, damage and other processes."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Reordering lets loops vectorise. NaN and infinity keep their meaning, because kernels use both.
_MATHS = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Where kernels find helpers and constants from other files than their own, whose changes numba does not notice.
_SHARED = ("sim/**/*.py", "signals/transducer.py", "assets/gases.py", "assets/modes/eigen.py", "compiling.py")


@cache
def shared_stamp() -> str:
    files = sorted(file for pattern in _SHARED for file in Path(__file__).parent.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self._cache_file._source_stamp, shared_stamp()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file raises whatever it trips over
            self.flush()
            return None
        # Two processes that compile at once may each have taken the same file, for different types.
        return found if found and found.signature.args == tuple(signature) else None


def compiled(function: Any, **options: Any) -> Any:
    found = numba.njit(fastmath=_MATHS, error_model="numpy", **options)(function)
    found._cache = _Cache(function)
    return found
