"""Running an experiment's independent parts on every core."""

import operator
import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from tqdm import tqdm

from polysense.core.processes import map_in_parallel

Job = Callable[[], Any]
_Key = TypeVar("_Key", bound=Hashable)


def run_all(description: str, jobs: Mapping[_Key, Job], workers: int) -> dict[_Key, Any]:
    """Run jobs in worker processes, with a progress bar.

    Args:
        description: The progress bar's label.
        jobs: Functions without arguments, by any key. They start in order, so put the longest first.
        workers: How many processes to use.

    Returns:
        What each job returned, by its key.
    """
    # Otherwise glibc hands each large array back to the system, and workers lose a fifth of their time to that.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**28))
    finished = map_in_parallel(operator.call, list(jobs.values()), workers)
    by_position = dict(tqdm(finished, desc=description, total=len(jobs), unit="job"))
    return {key: by_position[position] for position, key in enumerate(jobs)}
