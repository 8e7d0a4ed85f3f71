"""Sharing a job's episodes among processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from threadpoolctl import threadpool_limits

from polysense.errors import PolysenseError
from polysense.generation.job import Job

_job: Job


def run_episodes(job: Job, numbers: Sequence[int], workers: int) -> Iterator[None]:
    """Store the episodes, in any order, yielding as each one is done."""
    if min(workers, len(numbers)) <= 1:
        yield from map(job.run, numbers)
        return
    # Forking would copy OpenGL contexts and thread pools, which do not survive it.
    pool = ProcessPoolExecutor(
        min(workers, len(numbers)), multiprocessing.get_context("spawn"), _start, (job,)
    )
    waiting = iter(numbers)
    try:
        running = {pool.submit(_run, number) for number in islice(waiting, 2 * workers)}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            running |= {pool.submit(_run, number) for number in islice(waiting, len(done))}
            yield from (future.result() for future in done)
    except BrokenProcessPool:
        raise PolysenseError(
            "a worker died (out of memory, or a script with no `if __name__ == '__main__':`); "
            "finished episodes are kept, so run the same command again"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(job: Job) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides how to stop
    threadpool_limits(1)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(number: int) -> None:
    _job.run(number)
