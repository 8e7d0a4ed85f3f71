"""Sharing work among worker processes, and limiting the threads of numerical libraries."""

import multiprocessing
import os
import pickle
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
_QUEUED_PER_WORKER = 2  # items: one in progress and one waiting, so that no worker idles
_worker_function: Callable[[Any], Any]  # set in each worker process as it starts


def count_cores() -> int:
    """Return the number of processor cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):  # Linux only
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _get_thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> Any:
    """Return a context that limits BLAS to one thread, so that its sums are the same on any number of cores."""
    return _get_thread_pools().limit(limits=1, user_api="blas")


def map_in_parallel(
    work: Callable[[_Item], _Result], items: Sequence[_Item], workers: int
) -> Iterator[tuple[int, _Result]]:
    """Apply a function to items in worker processes.

    Args:
        work: The function. It is sent to each worker once, so it may keep state from one item to the next.
        items: Its arguments.
        workers: The most processes to start. With one, the work is done in this process.

    Yields:
        Each item's index and result, in the order in which they finish.

    Raises:
        PolysenseError: If a worker dies.
    """
    workers = min(workers, len(items))
    if workers <= 1:
        yield from enumerate(map(work, items))
        return
    import cloudpickle

    pool = ProcessPoolExecutor(
        workers,
        # Forking would copy OpenGL contexts and thread pools, which do not survive it.
        mp_context=multiprocessing.get_context("spawn"),
        initializer=_start_worker,
        initargs=(cloudpickle.dumps(work),),
    )
    waiting = enumerate(items)

    def submit(count: int) -> set[Any]:
        return {pool.submit(_run_item, index, item) for index, item in islice(waiting, count)}

    try:
        running = submit(_QUEUED_PER_WORKER * workers)
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= submit(len(done))
            for future in done:
                yield future.result()
    except BrokenProcessPool:
        raise PolysenseError(
            "a worker died (out of memory, or a script with no `if __name__ == '__main__':`); "
            "finished work is kept, so run the same command again"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(pickled_function: bytes) -> None:
    global _worker_function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides how to stop
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["OMP_NUM_THREADS"] = "1"  # for libraries that load later
    _worker_function = pickle.loads(pickled_function)
    threadpool_limits(1)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_item(index: int, item: Any) -> tuple[int, Any]:
    return index, _worker_function(item)
