"""Sharing work among processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController, threadpool_limits

from polysense.core.errors import PolysenseError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_work: Callable[[Any], Any]


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """A context in which numpy's sums come out the same on any number of cores."""
    return _pools().limit(limits=1, user_api="blas")


def map_in_parallel(
    work: Callable[[_Item], _Result], items: Sequence[_Item], workers: int
) -> Iterator[tuple[int, _Result]]:
    """Each item's position and result, as they finish. `work` goes to each worker once, and may keep state."""
    workers = min(workers, len(items))
    if workers <= 1:
        yield from enumerate(map(work, items))
        return
    import cloudpickle

    # Forking would copy OpenGL contexts and thread pools, which do not survive it.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (cloudpickle.dumps(work),))
    waiting = enumerate(items)
    try:
        running = {pool.submit(_run, *each) for each in islice(waiting, 2 * workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(_run, *each) for each in islice(waiting, len(done))}
            yield from (future.result() for future in done)
    except BrokenProcessPool:
        raise PolysenseError(
            "a worker died (out of memory, or a script with no `if __name__ == '__main__':`); "
            "finished work is kept, so run the same command again"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(pickled: bytes) -> None:
    import pickle

    global _work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides how to stop
    threading.Thread(target=_die_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that load later
    _work = pickle.loads(pickled)
    threadpool_limits(1)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(position: int, item: Any) -> tuple[int, Any]:
    return position, _work(item)
