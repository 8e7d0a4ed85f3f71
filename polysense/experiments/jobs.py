"""Running an experiment's independent parts on every core."""

import operator
import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from tqdm import tqdm

from polysense.core.processes import map_in_parallel

_Key = TypeVar("_Key", bound=Hashable)


def run_all(doing: str, jobs: Mapping[_Key, Callable[[], Any]], workers: int) -> dict[_Key, Any]:
    """What each job returns, by its key. They start in order, so put the longest first."""
    # Otherwise glibc hands each large array back to the system, and workers lose a fifth of their time to that.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
    done = dict(tqdm(map_in_parallel(operator.call, list(jobs.values()), workers), doing, len(jobs), unit="job"))
    return {key: done[position] for position, key in enumerate(jobs)}
